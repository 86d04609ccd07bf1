"""Counts the successes that speak for a culprit."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import chain
from math import inf
from statistics import median

from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import Failure, Trial
from pipeline.detect.observe.paths import locate
from pipeline.detect.observe.readers import Reads
from pipeline.detect.observe.successes import POOL, Key, Successes
from pipeline.detect.observe.timeline import PAD, Check, Only, Success, Tally
from pipeline.detect.rules import HISTORY

AT_ONCE = 180  # seconds
MOST_CLUSTERS = 4  # of one owner or workflow, that can fail alike by coincidence


class Trials:
    """The successes between two times. It remembers its answers, so it lasts only until they change.

    `unread` has the submit hosts whose logs are still to come, each with how far its jobs are known to run.
    """

    def __init__(self, successes: Successes, first: float, last: float, unread: Mapping[str, float]) -> None:
        self.successes, self.first, self.last = successes, first - PAD, last + PAD
        self.work = 0  # successes looked at
        self._unread = unread
        self._taken_out: dict[tuple[Key, Only], Tally] = {}
        self._good: dict[Key, tuple[list[Success], list[Success]]] = {}
        self._clusters: dict[tuple[Culprit, Check], dict[str | None, list[Success]]] = {}
        self._reads: dict[Culprit, list[Reads]] = {}
        self._read: dict[tuple[Culprit, frozenset[str | None]], Tally] = {}

    def against(self, culprit: Culprit, failures: list[Failure], trial: Trial) -> list[Tally]:
        """Their sum counts no attempt twice."""
        if culprit.kind == "job":
            return []
        if culprit.within == "paths":
            return [self.readers(culprit, failures, trial), *self._stand_ins(culprit, failures, trial)]
        if trial == "exit" and culprit.within == "jobs":  # a bug is not bound to a time
            return [Tally(already=len(self.proven((culprit.kind, culprit.key), failures)))]
        check, only = check_for(failures, trial), peers_of(culprit, failures, trial)
        return [tally for part in culprit.parts for tally in self.of((part.kind, part.key), check, only)]

    def of(self, key: Key, trial: Check, only: Only = None) -> list[Tally]:
        tally = self.successes.of(key).tally(trial, only)
        return [tally, self._unheard(key, only)] if trial == "run" and self._unread else [tally]

    def count(self, key: Key, trial: Check, first: float, last: float, only: Only = None) -> int:
        return sum([tally.count(first, last) for tally in self.of(key, trial, only)])

    def _unheard(self, key: Key, only: Only) -> Tally:
        """Takes running jobs out from where their logs end. Or a lost site would look like the host read first."""
        if (key, only) not in self._taken_out:
            started, unread = self.successes.of(key).by_start, self._unread
            self.work += len(started)
            ends = [
                max(unread[host], each.started)
                for each in started
                if each.ended == inf and (host := each.origin.submit_host or "") in unread and each.is_among(only)
            ]
            self._taken_out[key, only] = Tally(falls=sorted(ends))
        return self._taken_out[key, only]

    def readers(self, path: Culprit, failures: list[Failure], trial: Trial) -> Tally:
        """Attempts whose ads name an input at or under the path; of a local one, where it is seen to fail."""
        if not names_inputs(failures[0], trial):
            return Tally()
        remote = locate(failures[0].file or "").remote
        hosts = frozenset(() if remote else (failure.origin.submit_host for failure in failures))
        if (path, hosts) not in self._read:
            lists = (own for reads in self._reads_of(path) for at, own in reads.starts.items() if remote or at in hosts)
            starts = sorted(chain.from_iterable(lists))
            self.work += len(starts)
            self._read[path, hosts] = Tally(starts, starts)
        return self._read[path, hosts]

    def users_of(self, path: Culprit) -> tuple[set[str | None], set[str | None]]:
        """The owners whose jobs read from under the path, and those of whom it is unseen what they read."""
        return {owner for reads in self._reads_of(path) for owner in +reads.owners}, self._unseen_users

    @cached_property
    def _unseen_users(self) -> set[str | None]:
        started = [each for each in self.successes.of(POOL).started(self.first, self.last) if each.ran]
        self.work += len(started)
        return {each.origin.owner for each in started} - {each.origin.owner for each in started if each.inputs}

    def _reads_of(self, path: Culprit) -> list[Reads]:
        if path not in self._reads:
            self._reads[path] = self.successes.reads(path, self.first, self.last)
        return self._reads[path]

    def sees_inputs(self, failure: Failure, trial: Trial) -> bool:
        span = self.first + PAD, self.last - PAD
        return names_inputs(failure, trial) and self.count(POOL, trial, *span) > self.count(
            POOL, trial, *span, "unseen"
        )

    def _stand_ins(self, path: Culprit, failures: list[Failure], trial: Trial) -> list[Tally]:
        """The affected clusters' attempts, where it is unseen which paths they use.

        A bare name in many clusters is its owner's habit, and says no more than the owner's name does.
        """
        keys = [("cluster", name) for name in {failure.origin.cluster for failure in failures} if name]
        if path.scope and len(keys) > MOST_CLUSTERS:
            keys = [("owner", path.scope)]
        return [tally for key in keys for tally in self.of(key, trial, unseen_for(failures[0], trial))]

    def alike(self, culprit: Culprit, failures: list[Failure], trial: Trial) -> Tally:
        """The affected clusters' attempts on a host or at a site."""
        clusters, check = {failure.origin.cluster for failure in failures}, check_for(failures, trial)
        there = self._by_cluster(culprit, check)
        return Tally.of([each for cluster in clusters for each in there.get(cluster, ())], check)

    def submitted_since(self, owner: Culprit, failures: list[Failure], trial: Trial) -> Tally:
        """The owner's attempts in the affected clusters, and in those that first ran when these had begun to fail."""
        affected, since = {failure.origin.cluster for failure in failures}, failures[0].started - PAD
        check = check_for(failures, trial)
        new = [
            each
            for cluster, own in self._by_cluster(owner, check).items()
            if not cluster
            or cluster in affected
            or self.successes.of(("cluster", cluster)).by_start[0].started >= since
            for each in own
        ]
        return Tally.of(new, check)

    def _by_cluster(self, culprit: Culprit, check: Check) -> dict[str | None, list[Success]]:
        if (culprit, check) not in self._clusters:
            timeline = self.successes.of((culprit.kind, culprit.key))
            found = (timeline.ended if check in ("end", "late_exit") else timeline.started)(self.first, self.last)
            self.work += len(found)
            grouped = self._clusters[culprit, check] = defaultdict[str | None, list[Success]](list)
            for each in found:
                grouped[each.origin.cluster].append(each)
        return self._clusters[culprit, check]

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


def check_for(failures: list[Failure], trial: Trial) -> Check:
    """Jobs that exit at once are weighed against those that started then; older ones say nothing of a new fault."""
    is_late = trial == "exit" and 2 * sum([each.time - each.started > AT_ONCE for each in failures]) > len(failures)
    return "late_exit" if is_late else trial


def peers_of(culprit: Culprit, failures: list[Failure], trial: Trial) -> Only:
    """A frozen submit host logs nothing. Where only starters can have noticed, the others' jobs are no evidence."""
    is_submit_host = culprit.kind == "submit_host" and trial == "run"
    return "watched" if is_submit_host and all("execute" in each.sides_heard for each in failures) else None


def unseen_for(failure: Failure, trial: Trial) -> Only:
    return "unseen" if names_inputs(failure, trial) else None


def names_inputs(failure: Failure, trial: Trial) -> bool:
    """Whether a success with the failure's file would list it among its inputs."""
    return trial == "start" and not failure.written and not locate(failure.file or "").relative
