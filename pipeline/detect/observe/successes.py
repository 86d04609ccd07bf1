"""The attempts that got going, by host, site, cluster, workflow and owner. Failures are weighed against them."""

from collections import defaultdict
from functools import lru_cache
from math import inf
from operator import attrgetter

from msgspec.structs import asdict, astuple, replace

from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import BAD_EXIT, Origin, cause_of, origin_of, trouble_began
from pipeline.detect.observe.index import shared
from pipeline.detect.observe.readers import Readers, Reads
from pipeline.detect.observe.sites import Sites
from pipeline.detect.observe.timeline import STARTED, Changed, Success, Timeline
from pipeline.detect.rules import period_of, periods_between
from pipeline.state import State
from schemas.records import Attempt
from schemas.sources import EXECUTE_SOURCES

Key = tuple[str, str]  # a kind of culprit, and its name
POOL: Key = ("pool", "")  # the key under which every attempt counts


def success_of(attempt: Attempt, sites: Sites) -> Success | None:
    cause, completed = cause_of(attempt), attempt.outcome == "completed"
    ran = completed or bool(attempt.ran)
    if attempt.superseded or not (ran or (attempt.ran is None and attempt.outcome != "failed")):
        return None
    ended = attempt.ended or attempt.started
    success = Success(attempt.started, ended, "stopped", ran, shared(attempt.execute_host), origin_of(attempt, sites))
    if attempt.input_files or attempt.container_image:
        success.inputs = shared(tuple(filter(None, (*attempt.input_files, attempt.container_image))))
    success.site_inferred = bool(attempt.pilot) and not attempt.site
    success.watched = not EXECUTE_SOURCES.isdisjoint(attempt.logs)
    if completed:
        success.fate = "bad_exit" if cause == BAD_EXIT else "completed"
    elif cause or attempt.outcome == "failed":
        success.fate, success.ended = "lost", trouble_began(attempt)
    elif attempt.outcome == "unknown" and attempt.ended is None:
        success.fate, success.ended = "running", inf
    success.ended = max(success.ended, success.started)
    return success


_NONE = Timeline()
_PLACE = attrgetter("started", "execute_host", "origin")
_BEGINNING = attrgetter("ran", "inputs", "watched")


class Successes:
    def __init__(self, state: State, prefix: str, sites: Sites) -> None:
        self.table = state.table(f"{prefix}.started", Success)
        self.hosts: dict[str, float] = {}  # each with its first start
        self.submit_hosts: set[str] = set()
        self._timelines: dict[Key, Timeline] = {}
        self._readers = Readers()
        for success in sorted(self.table.values(), key=STARTED):
            if success.site_inferred:
                success.origin = replace(success.origin, site=sites.of(success.execute_host))
            success.origin, success.inputs = shared(success.origin), shared(success.inputs)
            success.execute_host = shared(success.execute_host)
            self._index(success)

    def of(self, key: Key) -> Timeline:
        return self._timelines.get(key, _NONE)

    def readers(self, path: Culprit, first: float, last: float) -> list[Success]:
        """Those whose inputs are at or under the path, and that started well between the two times."""
        found = (self._readers.of(path, self.of(POOL), period) for period in periods_between(first, last))
        return [each for readers in found for each in readers if first <= each.started <= last]

    def reads(self, path: Culprit, first: float, last: float) -> list[Reads]:
        """The same as counts, for each whole period."""
        return [self._readers.reads(path, self.of(POOL), period) for period in periods_between(first, last)]

    def first_seen(self, host: str | None) -> float:
        return self.hosts.get(host or "", inf)

    def set(self, attempt_id: str, new: Success | None) -> float:
        """Returns the time from which counts have changed, which is infinite if none has."""
        old = self.table.get(attempt_id)
        if (old and astuple(old)) == (new and astuple(new)):
            return inf
        if old and new and _PLACE(old) == _PLACE(new):
            since = min(old.ended, new.ended) if _BEGINNING(old) == _BEGINNING(new) else new.started
            self._revise(old, new)
            self.table.put(attempt_id, old)
            return since
        if old:
            self.table.drop(attempt_id)
            self._unindex(old)
        if new:
            self.table.put(attempt_id, new)
            self._index(new)
        return min(each.started for each in (old, new) if each)

    def place(self, host: str, site: str | None) -> float:
        """Moves the host's pilots to the site, and returns what `set` does. A restore infers their site anew."""
        moved = [s for s in self.of(("execute_host", host)).by_start if s.site_inferred and s.origin.site != site]
        for success in moved:
            self._unindex(success)
            success.origin = shared(replace(success.origin, site=site))
            self._index(success)
        return moved[0].started if moved else inf

    @property
    def running(self) -> int:
        everyone = self.of(POOL)
        return len(everyone.by_start) - len(everyone.by_end)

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
        self._readers.clear()
        for key in {key for success in going for key in keys_of(success)}:
            self._timelines[key].remove_all(going)
            self._prune(key)

    def _revise(self, success: Success, new: Success) -> None:
        """Cheaper than to take it out and file it anew, and nearly every attempt is revised twice."""
        changed, reads_otherwise = Changed(success, new), (success.ran, success.inputs) != (new.ran, new.inputs)
        for key in keys_of(success):
            self._timelines[key].revise(success, new, changed)
        if reads_otherwise:
            self._readers.remove(success)
        for name in success.__struct_fields__:
            setattr(success, name, getattr(new, name))
        if reads_otherwise:
            self._readers.add(success)

    def _index(self, success: Success) -> None:
        for key in keys_of(success):
            (self._timelines.get(key) or self._timelines.setdefault(key, Timeline())).add(success)
        if success.inputs:
            self._readers.add(success)
        if success.execute_host:
            self.hosts[success.execute_host] = min(success.started, self.first_seen(success.execute_host))
        if success.origin.submit_host:
            self.submit_hosts.add(success.origin.submit_host)

    def _unindex(self, success: Success) -> None:
        for key in keys_of(success):
            self._timelines[key].remove(success)
            self._prune(key)
        if success.inputs:
            self._readers.remove(success)

    def _prune(self, key: Key) -> None:
        if left := self._timelines[key].by_start:
            if key[0] == "execute_host":
                self.hosts[key[1]] = left[0].started
        else:
            del self._timelines[key]
            if key[0] == "execute_host":
                del self.hosts[key[1]]
            elif key[0] == "submit_host":
                self.submit_hosts.discard(key[1])


def keys_of(success: Success) -> tuple[Key, ...]:
    keys = _keys_of(success.origin)
    return (*keys, ("execute_host", success.execute_host)) if success.execute_host else keys


@lru_cache(maxsize=16384)
def _keys_of(origin: Origin) -> tuple[Key, ...]:
    return (POOL, *((kind, name) for kind, name in asdict(origin).items() if name))
