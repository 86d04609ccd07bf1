"""Holds the halves of saved logs back until all logs have been read past them.

Logs are merged in pieces of up to an hour, so an attempt's halves would otherwise come in many batches: the more, the
larger the pool. Held back, they reach the pairer together and in their last version, and are diagnosed once.
"""

from collections.abc import Iterable
from math import inf

from pipeline.assemble.step import Result
from pipeline.state import State
from schemas.halves import Half
from schemas.jobs import JobEvent
from schemas.sources import SOURCES

_SAME_END = 120  # seconds within which an attempt's logs all tell of its end
# The detector needs to know of attempts that still run, too. They go on after one to two periods without news.
_PERIOD_SECONDS = 3600
_PERIOD_HALVES = 150_000


class Backlog:
    """Job events in UTC wait too, for the halves that show whether their host's logs are read in the right zone."""

    def __init__(self, state: State) -> None:
        self._halves = state.table("backlog", Half)
        self._events = state.table("backlog of job events", JobEvent)
        self._period_began = 0.0
        self._passed = 0

    def __len__(self) -> int:
        return len(self._halves) + len(self._events)

    def hold(self, records: Iterable[Result]) -> list[Result]:
        """Returns those that need not wait."""
        others: list[Result] = []
        for record in records:
            if isinstance(record, Half):
                self._halves.put(record.id, record)
            elif isinstance(record, JobEvent) and record.in_utc:
                self._events.put(f"{record.submit_host}\x1f{record.stream}\x1f{record.turn}", record)
            else:
                others.append(record)
        return others

    def take_due(self, read_up_to: float) -> list[Result]:
        """All of them, if the time is infinite."""
        ended, quiet = read_up_to - _SAME_END, 0.0
        if read_up_to == inf:
            quiet = inf
        elif read_up_to >= self._period_began + _PERIOD_SECONDS or self._passed >= _PERIOD_HALVES:
            quiet, self._period_began, self._passed = self._period_began, ended, 0
        # Until one of an attempt's logs on a host has told of its end, the others wait.
        old = [half for half in self._halves.values() if half.last < ended]
        over = {(half.host, half.job) for half in old if _has_ended(half)}
        halves = [half for half in old if half.last < quiet or (half.host, half.job) in over]
        events = {key: event for key, event in self._events.items() if event.time < quiet} if quiet else {}
        self._passed += len(halves)
        for half in halves:
            self._halves.drop(half.id)
        for key in events:
            self._events.drop(key)
        return [*halves, *events.values()]


def _has_ended(half: Half) -> bool:
    return (half.closed or half.daemon_exit is not None) and SOURCES[half.daemon].makes_attempts
