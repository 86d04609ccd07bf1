"""Counts the successes that speak for a culprit."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from pipeline.detect.observe.culprits import Culprit, paths_of
from pipeline.detect.observe.failures import Failure, Trial
from pipeline.detect.observe.paths import locate
from pipeline.detect.observe.successes import IN_DOMAIN, NO_SITE_YET, POOL, Key, Success, Successes, domain_of
from pipeline.detect.rules import HISTORY

PAD = 5  # seconds around a fault's failures in which a success still counts
OWN_DOMAIN = 0.8  # a site with this share of a domain's attempts is taken to have all of its pilots

_ANY = ("running", "completed", "bad_exit", "stopped", "lost")
# The fates that pass a trial at an attempt's start, and those that pass it at its end.
_PASSED: dict[Trial, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "start": (_ANY, ()),
    "run": (_ANY, ()),
    "end": ((), ("completed", "bad_exit")),
    "exit": (("running", "stopped", "lost"), ("completed",)),
}


@dataclass(frozen=True, slots=True)
class Tally:
    """Successes over time. Each counts from its `rises` to its `falls`, unless it is `lost` by then."""

    rises: Sequence[float] = ()
    falls: Sequence[float] = ()
    lost: Sequence[float] = ()
    already: int = 0  # those that rose before the times at hand

    def until(self, last: float) -> int:
        return self.already + bisect_right(self.rises, last + PAD) - bisect_right(self.lost, last + PAD)

    def before(self, first: float) -> int:
        return bisect_left(self.falls, first - PAD)

    def count(self, first: float, last: float) -> int:
        return self.until(last) - self.before(first)

    def exactly(self, first: float, last: float) -> int:
        """Without the padding, for a figure that a reader may check."""
        return self.count(first + PAD, last - PAD)


def merged(tallies: list[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    return Tally(
        sorted(time for tally in tallies for time in tally.rises),
        sorted(time for tally in tallies for time in tally.falls),
        sorted(time for tally in tallies for time in tally.lost),
        sum(tally.already for tally in tallies),
    )


def _moments(successes: Iterable[Success], trial: Trial) -> Tally:
    at_end = _PASSED[trial][1]
    times = sorted([each.ended if each.fate in at_end else each.started for each in successes])
    return Tally(times, times)


class Trials:
    """The successes between two times. It remembers its answers, so it lasts only until they change."""

    def __init__(self, successes: Successes, first: float, last: float) -> None:
        self.successes, self.first, self.last = successes, first - PAD, last + PAD
        self.work = 0  # successes looked at
        self._tallies: dict[tuple[object, ...], Tally] = {}
        self._good: dict[Key, tuple[list[Success], list[Success]]] = {}
        self._readers: dict[Trial, dict[Culprit, list[Success]]] = {}
        self._users: dict[Culprit, set[str | None]] = {}

    def against(self, culprit: Culprit, failures: list[Failure], trial: Trial) -> list[Tally]:
        """No attempt is in two of them."""
        if culprit.kind == "job":
            return []
        if culprit.within == "paths":
            return [self.readers(culprit, failures, trial), *self.stand_ins(failures, trial)]
        if trial == "exit" and culprit.within == "jobs":  # a bug is not bound to a time
            return [Tally(already=len(self.proven((culprit.kind, culprit.key), failures)))]
        return [self.tally(key, trial) for key in self._keys_of(culprit, failures)]

    def _keys_of(self, culprit: Culprit, failures: list[Failure]) -> list[Key]:
        places = self._places_of(culprit.key, failures) if culprit.kind == "site" else ()
        return [*((part.kind, part.key) for part in culprit.parts), *((NO_SITE_YET, place) for place in places)]

    def _places_of(self, site: str, failures: list[Failure]) -> set[str]:
        """Its domains, or else its hosts. Without their running jobs, quick failures would be most of what it did."""

        def count(name: str) -> int:
            return self.successes.of((IN_DOMAIN, name)).started_by(self.last)

        hosts = {failure.execute_host for failure in failures if failure.execute_host}
        domains = set(map(domain_of, hosts)) - {"."}
        own = {domain for domain in domains if count(f"{domain} {site}") >= OWN_DOMAIN * count(domain)}
        if any(domain_of(host) not in own for host in hosts):
            seen = self.successes.of(("site", site)).started(self.first - HISTORY, self.last)
            hosts.update(each.execute_host for each in seen if each.execute_host)
        return own | {host for host in hosts if domain_of(host) not in own}

    def passed(self, key: Key, trial: Trial) -> list[Success]:
        """For `run`, only those that started between the two times."""
        timeline = self.successes.of(key)
        at_start, at_end = _PASSED[trial]
        found = [each for each in timeline.ended(self.first, self.last) if each.fate in at_end] if at_end else []
        if at_start:
            found += [each for each in timeline.started(self.first, self.last) if each.ran and each.fate in at_start]
        self.work += len(found)
        return found

    def tally(self, key: Key, trial: Trial, unseen: bool = False) -> Tally:
        """With `unseen`, only of attempts whose inputs are not known."""
        if (found := self._tallies.get((key, trial, unseen))) is None:
            if trial == "run":
                timeline = self.successes.of(key)
                ended = timeline.ended(self.first, self.last)
                found = Tally(
                    [each.started for each in timeline.started(self.first, self.last)],
                    [each.ended for each in ended if each.fate != "lost"],
                    [each.ended for each in ended if each.fate == "lost"],
                    timeline.running_at(self.first),
                )
                self.work += len(ended)
            else:
                found = _moments([each for each in self.passed(key, trial) if not (unseen and each.inputs)], trial)
            self._tallies[key, trial, unseen] = found
        return found

    def readers(self, path: Culprit, failures: list[Failure], trial: Trial) -> Tally:
        """Attempts whose ads name an input at or under the path; of a local one, where it is seen to fail."""
        if not names_inputs(failures[0], trial):
            return Tally()
        found = self._by_input(trial).get(path, [])
        if found and not locate(failures[0].file or "").remote:
            hosts = {failure.origin.submit_host for failure in failures}
            found = [each for each in found if each.origin.submit_host in hosts]
        return _moments(found, trial)

    def users_of(self, path: Culprit) -> tuple[set[str | None], set[str | None]]:
        """The owners whose jobs read from under the path, and those of whom it is unseen what they read."""
        if path not in self._users:
            self._users[path] = {each.origin.owner for each in self._by_input("start").get(path, [])}
        return self._users[path], self._unseen_users

    @cached_property
    def _unseen_users(self) -> set[str | None]:
        started = self.passed(POOL, "start")
        return {each.origin.owner for each in started} - {each.origin.owner for each in started if each.inputs}

    def _by_input(self, trial: Trial) -> dict[Culprit, list[Success]]:
        if trial not in self._readers:
            readers = self._readers[trial] = defaultdict[Culprit, list[Success]](list)
            alike = defaultdict(list)  # a cluster's jobs often have the same inputs
            for each in self.passed(POOL, trial):
                alike[each.inputs].append(each)
            for inputs, successes in alike.items():
                for read in {path for file in inputs for path in paths_of(file, "")}:
                    readers[read] += successes
                    self.work += len(successes)
        return self._readers[trial]

    def sees_inputs(self, failure: Failure, trial: Trial) -> bool:
        return names_inputs(failure, trial) and any(each.inputs for each in self.passed(POOL, trial))

    def stand_ins(self, failures: list[Failure], trial: Trial) -> list[Tally]:
        """The affected clusters' attempts, where it is unseen which paths they use."""
        clusters = {failure.origin.cluster for failure in failures}
        return [self.tally(("cluster", name), trial, names_inputs(failures[0], trial)) for name in clusters if name]

    def alike(self, culprit: Culprit, failures: list[Failure], trial: Trial) -> Tally:
        """The affected clusters' attempts on a host or at a site."""
        clusters = {failure.origin.cluster for failure in failures}
        there = (each for key in self._keys_of(culprit, failures) for each in self.passed(key, trial))
        return _moments([each for each in there if each.origin.cluster in clusters], trial)

    def proven(self, key: Key, failures: list[Failure]) -> list[Success]:
        """Attempts since the first of the two times that exited well, or far outlived these bad exits."""
        if key not in self._good:
            started = self.successes.of(key).started(self.first - HISTORY, self.last)
            self.work += len(started)
            recent = [each for each in started if each.ended >= self.first and each.ran]
            others = [each for each in recent if each.fate not in ("completed", "bad_exit")]
            self._good[key] = [each for each in recent if each.fate == "completed"], others
        completed, others = self._good[key]
        long_enough, now = 60 + 3 * median([each.time - each.started for each in failures]), failures[-1].time
        return completed + [each for each in others if each.started + long_enough < min(each.ended, now)]


def names_inputs(failure: Failure, trial: Trial) -> bool:
    """Whether a success with the failure's file would list it among its inputs."""
    return trial == "start" and not failure.written and not locate(failure.file or "").relative
