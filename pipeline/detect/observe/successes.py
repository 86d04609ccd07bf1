"""The attempts that got going, by host, site, cluster, workflow and owner. Failures are weighed against them."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from math import inf
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from pipeline.detect.observe.failures import BAD_EXIT, Origin, cause_of, origin_of
from pipeline.detect.observe.index import shared
from pipeline.detect.rules import period_of
from pipeline.state import State
from schemas.records import Attempt

Key = tuple[str, str]  # a kind of culprit, and its name
POOL: Key = ("pool", "")  # the key under which every attempt counts
# A pilot's site is in the ad that is written at the end. Until then its attempt is filed by host and by domain.
NO_SITE_YET = "no site yet"
IN_DOMAIN = "in domain"  # those with a site, by domain, and by domain and site

_STARTED: Callable[["Success"], float] = attrgetter("started")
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
    on_pilot: bool = False


def success_of(attempt: Attempt) -> Success | None:
    cause, completed = cause_of(attempt), attempt.outcome == "completed"
    ran = completed or bool(attempt.ran)
    if attempt.superseded or not (ran or (attempt.ran is None and attempt.outcome != "failed")):
        return None
    ended = attempt.ended or attempt.started
    success = Success(attempt.started, ended, "stopped", ran, shared(attempt.execute_host), origin_of(attempt))
    success.inputs = shared(tuple(filter(None, (*attempt.input_files, attempt.container_image))))
    success.on_pilot = bool(attempt.pilot)
    if completed:
        success.fate = "bad_exit" if cause == BAD_EXIT else "completed"
    elif cause or attempt.outcome == "failed":
        success.fate = "lost"
        success.ended = attempt.lost_contact or attempt.failed_at or attempt.disconnected_since or ended
    elif attempt.outcome == "unknown" and attempt.ended is None:
        success.fate, success.ended = "running", inf
    success.ended = max(success.ended, success.started)
    return success


class Timeline:
    """One key's attempts, in order of their start and of their end."""

    __slots__ = ("by_end", "by_start")

    def __init__(self) -> None:
        self.by_start: list[Success] = []
        self.by_end: list[Success] = []  # without those that still run

    def started(self, first: float, last: float) -> list[Success]:
        return _between(self.by_start, _STARTED, first, last)

    def ended(self, first: float, last: float) -> list[Success]:
        return _between(self.by_end, _ENDED, first, last)

    def started_by(self, time: float) -> int:
        return bisect_right(self.by_start, time, key=_STARTED)

    def running_at(self, time: float) -> int:
        return bisect_left(self.by_start, time, key=_STARTED) - bisect_left(self.by_end, time, key=_ENDED)


def _between(ordered: list[Success], time: Callable[[Success], float], first: float, last: float) -> list[Success]:
    return ordered[bisect_left(ordered, first, key=time) : bisect_right(ordered, last, key=time)]


_NONE = Timeline()


class Successes:
    def __init__(self, state: State, prefix: str) -> None:
        self.table = state.table(f"{prefix}.started", Success)
        self._timelines: dict[Key, Timeline] = {}
        self._hosts: set[str] = set()
        for success in sorted(self.table.values(), key=_STARTED):
            success.origin, success.inputs = shared(success.origin), shared(success.inputs)
            success.execute_host = shared(success.execute_host)
            self._index(success)

    def of(self, key: Key) -> Timeline:
        return self._timelines.get(key, _NONE)

    def hosts_until(self, time: float) -> set[str]:
        return {host for host in self._hosts if self._timelines["execute_host", host].by_start[0].started <= time}

    def set(self, attempt_id: str, new: Success | None) -> float:
        """Returns the time from which counts have changed, which is infinite if none has."""
        old = self.table.get(attempt_id)
        if (old and astuple(old)) == (new and astuple(new)):
            return inf
        if old:
            self.table.drop(attempt_id)
            self._unindex(old)
        if new:
            self.table.put(attempt_id, new)
            self._index(new)
        if old and new and new.fate in ("completed", "stopped"):
            as_it_ran = replace(new, ended=inf, fate="running")
            if astuple(old) == astuple(as_it_ran):
                return new.ended
        return min(each.started for each in (old, new) if each)

    @property
    def running(self) -> int:
        return len(self.of(POOL).by_start) - len(self.of(POOL).by_end)

    def ended_by_period(self) -> defaultdict[int, list[str]]:
        ended = defaultdict(list)
        for id_, success in self.table.items():
            if success.ended < inf:
                ended[period_of(success.ended)].append(id_)
        return ended

    def keep_running(self, count: int) -> None:
        """Forgets those that have run longest: their ends are the likeliest to have been lost."""
        running = sorted((each.started, id_) for id_, each in self.table.items() if each.ended == inf)
        self.forget([id_ for _, id_ in running[:-count]])

    def forget(self, attempt_ids: list[str]) -> None:
        going = {self.table[id_] for id_ in attempt_ids}
        for id_ in attempt_ids:
            self.table.drop(id_)
        for key in {key for success in going for key in _keys(success)}:
            timeline = self._timelines[key]
            timeline.by_start = [each for each in timeline.by_start if each not in going]
            timeline.by_end = [each for each in timeline.by_end if each not in going]
            self._prune(key)

    def _index(self, success: Success) -> None:
        for key in _keys(success):
            timeline = self._timelines.get(key) or self._timelines.setdefault(key, Timeline())
            insort(timeline.by_start, success, key=_STARTED)
            if success.ended < inf:
                insort(timeline.by_end, success, key=_ENDED)
        if success.execute_host:
            self._hosts.add(success.execute_host)

    def _unindex(self, success: Success) -> None:
        for key in _keys(success):
            timeline = self._timelines[key]
            for ordered, time in ((timeline.by_start, _STARTED), (timeline.by_end, _ENDED)):
                if time(success) < inf:
                    del ordered[ordered.index(success, bisect_left(ordered, time(success), key=time))]
            self._prune(key)

    def _prune(self, key: Key) -> None:
        if not self._timelines[key].by_start:
            del self._timelines[key]
            if key[0] == "execute_host":
                self._hosts.discard(key[1])


def _keys(success: Success) -> tuple[Key, ...]:
    keys, host, site = _keys_of(success.origin), success.execute_host, success.origin.site
    if not host:
        return keys
    if site:
        return (*keys, ("execute_host", host), (IN_DOMAIN, domain_of(host)), (IN_DOMAIN, f"{domain_of(host)} {site}"))
    if success.on_pilot:
        return (*keys, ("execute_host", host), (NO_SITE_YET, host), (NO_SITE_YET, domain_of(host)))
    return (*keys, ("execute_host", host))


def domain_of(host: str) -> str:
    """With its dot, so that it is no host's name."""
    return "." + host.partition(".")[2]


@lru_cache(maxsize=4096)
def _keys_of(origin: Origin) -> tuple[Key, ...]:
    return (POOL, *((kind, name) for kind, name in asdict(origin).items() if name))
