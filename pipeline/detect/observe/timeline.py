"""Attempts that got going, in order of time, with running counts of those that passed each trial."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from pipeline.detect.observe.failures import Origin, Trial

PAD = 5  # seconds around a fault's failures in which a success still counts
BRIEF = 60  # seconds: a job that is lost or stopped sooner had no time to exit badly

Check = Trial | Literal["late_exit"]  # that is passed by ending well

Only = Literal["unseen", "watched"] | None  # those whose inputs are not known, or whose execute host's logs are read

STARTED: Callable[["Success"], float] = attrgetter("started")
_ENDED: Callable[["Success"], float] = attrgetter("ended")


class Success(Struct, array_like=True, eq=False, gc=False):
    """An attempt that has not failed at its start. A pool holds very many."""

    started: float
    ended: float  # infinite while it runs
    fate: Literal["running", "completed", "bad_exit", "stopped", "lost"]
    ran: bool  # known to have started well
    execute_host: str | None
    origin: Origin
    inputs: tuple[str, ...] = ()  # empty if unseen
    site_inferred: bool = False  # it is a pilot's, and no ad has named its site
    watched: bool = False  # a log of its execute host tells of it

    def is_among(self, only: Only) -> bool:
        return self.watched if only == "watched" else not (only and self.inputs)

    def passed_at(self, trial: Check) -> float | None:
        """When it passed the trial, if it has. It passes `run` from then until its end."""
        if trial == "end":
            return self.ended if self.fate in ("completed", "bad_exit") else None
        if trial == "late_exit":
            return self.ended if self.fate == "completed" else None
        is_brief = self.fate != "completed" and self.ended - self.started < BRIEF
        if trial == "exit" and (self.fate == "bad_exit" or is_brief):
            return None
        if trial == "run":
            return None if self.fate == "lost" and self.ended - self.started <= PAD else self.started
        return self.started if self.ran else None


@dataclass(frozen=True, slots=True)
class Tally:
    """Successes over time. Each counts from its `rises` to its `falls`, unless it is `lost` by then."""

    rises: list[float] = field(default_factory=list)
    falls: list[float] = field(default_factory=list)
    lost: list[float] = field(default_factory=list)
    already: int = 0  # those that rose before the times at hand
    lead: float = PAD  # seconds after a failure in which one that rises counts. A job that starts then has not run on

    @classmethod
    def of(cls, successes: list[Success], trial: Check) -> "Tally":
        rises = sorted([time for each in successes if (time := each.passed_at(trial)) is not None])
        if trial != "run":
            return cls(rises, rises)
        falls = sorted([each.ended for each in successes if each.fate not in ("lost", "running")])
        lost = sorted([each.ended for each in successes if each.fate == "lost" and each.passed_at(trial) is not None])
        return cls(rises, falls, lost, lead=0)

    def until(self, last: float) -> int:
        return self.already + bisect_right(self.rises, last + self.lead) - bisect_right(self.lost, last + PAD)

    def before(self, first: float) -> int:
        return bisect_left(self.falls, first - PAD)

    def count(self, first: float, last: float) -> int:
        return self.until(last) - self.before(first)

    def exactly(self, first: float, last: float) -> int:
        """Without the padding, for a figure that a reader may check."""
        gone = bisect_right(self.lost, last) + bisect_left(self.falls, first)
        return self.already + bisect_right(self.rises, last) - gone

    def add(self, success: Success, trial: Check, only: Only) -> None:
        for times, time in self._places(success, trial, only):
            insort(times, time)

    def remove(self, success: Success, trial: Check, only: Only) -> None:
        for times, time in self._places(success, trial, only):
            del times[bisect_left(times, time)]

    def _places(self, success: Success, trial: Check, only: Only) -> list[tuple[list[float], float]]:
        """The lists that hold the success, each with its time there."""
        if (only and not success.is_among(only)) or (time := success.passed_at(trial)) is None:
            return []
        if trial != "run" or success.fate == "running":
            return [(self.rises, time)]
        return [(self.rises, time), (self.lost if success.fate == "lost" else self.falls, success.ended)]


def merged(tallies: list[Tally], first: float, last: float) -> Tally:
    """Their sum, good for counts between the two times."""
    if len(tallies) == 1:
        return tallies[0]
    total, already = Tally(), 0
    for tally in tallies:
        already += tally.already
        for times, into, sign in (
            (tally.rises, total.rises, 1),
            (tally.falls, total.falls, -1),
            (tally.lost, total.lost, -1),
        ):
            start = bisect_left(times, first - PAD)
            already += sign * start
            into += times[start : bisect_right(times, last + PAD)]
    return Tally(
        sorted(total.rises),
        sorted(total.falls),
        sorted(total.lost),
        already,
        min([each.lead for each in tallies], default=PAD),
    )


class Timeline:
    """One key's attempts. A tally that was once asked for is kept up, so that no scoring counts a large pool anew."""

    __slots__ = ("_tallies", "by_end", "by_start")

    def __init__(self) -> None:
        self.by_start: list[Success] = []
        self.by_end: list[Success] = []  # without those that still run
        self._tallies: dict[tuple[Check, Only], Tally] | None = None

    def started(self, first: float, last: float) -> list[Success]:
        return _between(self.by_start, STARTED, first, last)

    def ended(self, first: float, last: float) -> list[Success]:
        return _between(self.by_end, _ENDED, first, last)

    def tally(self, trial: Check, only: Only = None) -> Tally:
        if self._tallies is None:
            self._tallies = {}
        if (found := self._tallies.get((trial, only))) is None:
            counted = [each for each in self.by_start if each.is_among(only)] if only else self.by_start
            found = self._tallies[trial, only] = Tally.of(counted, trial)
        return found

    def add(self, success: Success) -> None:
        insort(self.by_start, success, key=STARTED)
        if success.ended < inf:
            insort(self.by_end, success, key=_ENDED)
        for (trial, only), tally in self._tallies.items() if self._tallies else ():
            tally.add(success, trial, only)

    def remove(self, success: Success) -> None:
        _take_out(self.by_start, STARTED, success)
        _take_out(self.by_end, _ENDED, success)
        for (trial, only), tally in self._tallies.items() if self._tallies else ():
            tally.remove(success, trial, only)

    def revise(self, success: Success, new: Success, changed: Mapping[tuple[Check, Only], bool]) -> None:
        """Files it as `new`, which has the same start. The caller then gives it the new one's values."""
        if success.ended != new.ended:
            _take_out(self.by_end, _ENDED, success)
            if new.ended < inf:
                self.by_end.insert(bisect_right(self.by_end, new.ended, key=_ENDED), success)
        for counted, tally in self._tallies.items() if self._tallies else ():
            if changed[counted]:
                tally.remove(success, *counted)
                tally.add(new, *counted)

    def remove_all(self, going: set[Success]) -> None:
        self.by_start = [each for each in self.by_start if each not in going]
        self.by_end = [each for each in self.by_end if each not in going]
        self._tallies = None


class Changed(dict[tuple[Check, Only], bool]):
    """Which tallies count a success's new version otherwise than the old. Most revisions concern few."""

    def __init__(self, old: Success, new: Success) -> None:
        self._versions = old, new

    def __missing__(self, counted: tuple[Check, Only]) -> bool:
        trial, only = counted
        old, new = (
            (each.is_among(only), each.passed_at(trial), trial == "run" and (each.ended, each.fate))
            for each in self._versions
        )
        self[counted] = old != new
        return self[counted]


def _take_out(ordered: list[Success], time: Callable[[Success], float], success: Success) -> None:
    if time(success) < inf:
        del ordered[ordered.index(success, bisect_left(ordered, time(success), key=time))]


def _between(ordered: list[Success], time: Callable[[Success], float], first: float, last: float) -> list[Success]:
    return ordered[bisect_left(ordered, first, key=time) : bisect_right(ordered, last, key=time)]
