"""Finds the attempts whose job ads name an input at or under a path."""

from bisect import bisect_left, insort
from operator import itemgetter

from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.paths import locate
from pipeline.detect.observe.timeline import Success, Timeline
from pipeline.detect.rules import PERIOD, period_of

_NAME = itemgetter(0)
_LAST = "\U0010ffff"  # sorts after any name


class Readers:
    """A period's inputs are kept in sorted order from the first time that they are asked for."""

    def __init__(self) -> None:
        self._periods: dict[int, list[tuple[str, Success]]] = {}

    def of(self, path: Culprit, everyone: Timeline, first: float, last: float) -> list[Success]:
        """Those that started well between the two times, in no order."""
        if path.kind == "file_server":
            prefix = f"{path.key}\0"
        else:
            place = locate(path.key)
            prefix = f"{place.server or ''}\0{path.key}{place.separator if path.kind == 'directory' else _LAST}"
        found: set[Success] = set()
        for period in range(period_of(first), period_of(last) + 1):
            if period not in self._periods:
                started = everyone.started(period * PERIOD, (period + 1) * PERIOD)
                own = [entry for each in started if period_of(each.started) == period for entry in _entries(each)]
                self._periods[period] = sorted(own, key=_NAME)
            entries = self._periods[period]
            within = entries[
                bisect_left(entries, prefix, key=_NAME) : bisect_left(entries, prefix + _LAST * 2, key=_NAME)
            ]
            found.update([each for _, each in within if first <= each.started <= last])
        return list(found)

    def add(self, success: Success) -> None:
        if (entries := self._periods.get(period_of(success.started))) is not None:
            for entry in _entries(success):
                insort(entries, entry, key=_NAME)

    def remove(self, success: Success) -> None:
        if (entries := self._periods.get(period_of(success.started))) is not None:
            for entry in _entries(success):
                del entries[entries.index(entry, bisect_left(entries, entry[0], key=_NAME))]

    def clear(self) -> None:
        self._periods.clear()


def _entries(success: Success) -> list[tuple[str, Success]]:
    places = map(locate, success.inputs if success.ran else ())
    return [(f"{place.server or ''}\0{place.folded()}{_LAST}", success) for place in places if not place.relative]
