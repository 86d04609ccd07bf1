"""Finds the attempts whose job ads name an input at or under a path."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter

from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.paths import locate
from pipeline.detect.observe.timeline import Success, Timeline
from pipeline.detect.rules import PERIOD, period_of

POPULAR = 300  # readers in a period, from which a path's reads are kept up, and not counted anew
MAX_POPULAR = 50  # paths in a period
_NAME = itemgetter(0)
_LAST = "\U0010ffff"  # sorts after any name


class Reads:
    """Who read from under one path in one period."""

    def __init__(self, readers: set[Success]) -> None:
        self.starts: defaultdict[str | None, list[float]] = defaultdict(list)  # by submit host, in order
        self.owners = Counter([each.origin.owner for each in readers])  # a count may be 0
        for each in readers:
            self.starts[each.origin.submit_host].append(each.started)
        for times in self.starts.values():
            times.sort()

    def add(self, reader: Success) -> None:
        insort(self.starts[reader.origin.submit_host], reader.started)
        self.owners[reader.origin.owner] += 1

    def remove(self, reader: Success) -> None:
        times = self.starts[reader.origin.submit_host]
        del times[bisect_left(times, reader.started)]
        self.owners[reader.origin.owner] -= 1


class Readers:
    """A period's inputs are kept in sorted order from the first time that they are asked for."""

    def __init__(self) -> None:
        self._periods: dict[int, list[tuple[str, Success]]] = {}
        self._popular: defaultdict[int, dict[str, Reads]] = defaultdict(dict)  # by period and prefix

    def of(self, path: Culprit, everyone: Timeline, period: int) -> set[Success]:
        """Those that started well in the period."""
        if period not in self._periods:
            started = everyone.started(period * PERIOD, (period + 1) * PERIOD)
            own = [(name, each) for each in started if period_of(each.started) == period for name in _names(each)]
            self._periods[period] = sorted(own, key=_NAME)
        entries, prefix = self._periods[period], _prefix(path)
        first, end = (bisect_left(entries, name, key=_NAME) for name in (prefix, prefix + _LAST * 2))
        return {each for _, each in entries[first:end]}

    def reads(self, path: Culprit, everyone: Timeline, period: int) -> Reads:
        popular, prefix = self._popular[period], _prefix(path)
        if not (reads := popular.get(prefix)):
            reads = Reads(readers := self.of(path, everyone, period))
            if len(readers) >= POPULAR and len(popular) < MAX_POPULAR:
                popular[prefix] = reads
        return reads

    def add(self, success: Success) -> None:
        if (entries := self._periods.get(period_of(success.started))) is not None:
            for name in (names := _names(success)):
                insort(entries, (name, success), key=_NAME)
            for reads in self._popular_among(names, success):
                reads.add(success)

    def remove(self, success: Success) -> None:
        if (entries := self._periods.get(period_of(success.started))) is not None:
            for name in (names := _names(success)):
                del entries[entries.index((name, success), bisect_left(entries, name, key=_NAME))]
            for reads in self._popular_among(names, success):
                reads.remove(success)

    def clear(self) -> None:
        self._periods.clear()
        self._popular.clear()

    def _popular_among(self, names: list[str], success: Success) -> Iterator[Reads]:
        popular = self._popular[period_of(success.started)]
        return map(popular.__getitem__, {prefix for name in names for prefix in popular if name.startswith(prefix)})


def _prefix(path: Culprit) -> str:
    """What the names at and under it begin with."""
    if path.kind == "file_server":
        return f"{path.key}\0"
    place = locate(path.key)
    return f"{place.server or ''}\0{path.key}{place.separator if path.kind == 'directory' else _LAST}"


def _names(success: Success) -> list[str]:
    places = map(locate, success.inputs if success.ran else ())
    return [f"{place.server or ''}\0{place.folded()}{_LAST}" for place in places if not place.relative]
