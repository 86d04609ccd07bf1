"""What an explanation costs. A cost is a negative log probability, so the cheapest explanation is the likeliest.

A failure is either an accident, or one of a fault's. A fault pays for its culprit (`KINDS`, and `_breadth` here), for
its length, and for how well one failure rate fits its failures and the culprit's successes meanwhile.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf, lgamma, log, log1p
from typing import NamedTuple

from pipeline.detect.observe.culprits import KINDS, Culprit, deepest_of, group_of
from pipeline.detect.observe.failures import Failure, Trial
from pipeline.detect.observe.index import commonest
from pipeline.detect.observe.paths import locate
from pipeline.detect.observe.successes import POOL
from pipeline.detect.observe.timeline import PAD, Tally
from pipeline.detect.score.trials import MOST_CLUSTERS, Trials, unseen_for
from schemas.records import Side

ACCIDENT: dict[Trial, float] = {"start": 5, "end": 5, "run": 6.5, "exit": 3.5}
USERS_ACCIDENT = 4.6
SLIP = 5  # what a cluster of a few jobs with a mistake of its own costs
STANDING = 1  # replaces the cost of a culprit whose storm is under way
GROUP = 5  # on top of one host's cost, before its hosts are named
SICK, ALL_SICK = 3, 6  # hosts with so many failures are sick in any case, and naming them all costs at most so much
ALIKE = 3  # for each cluster to which a host's or site's fault is confined
PINNED = 2.5  # for a cluster that runs at one site alone
UNFINISHED = 0.01  # of a success, for each running job: where all have just started, only users' mistakes end
TOP_SHARE = 0.2  # of the jobs and users whose inputs are unseen, taken to use a top directory
MANY = 20  # failures in one directory, beside which two elsewhere are strays
HOMES = ("home", "homes", "user", "users", "people", "scratch", "staging")
# For each further user who fails under one directory: in a shared data set, in their own folders, and in a top one.
SHARED, OWN_FOLDER, UNRELATED = 0.5, 1.5, 3.4

_HOPE = 0.3  # below 1, so that a fault is expected to fail most attempts

Peers = Callable[[Culprit, list[Failure], Trial], Tally]


def accident(failure: Failure) -> float:
    cost = ACCIDENT[failure.trial]
    return min(cost, USERS_ACCIDENT) if failure.side == "user" else cost


def fit(failed: int, succeeded: float) -> float:
    """-log(B(failed + 1, succeeded + 0.3) / B(1, 0.3)): near 0 where all fail, and dear where few do."""
    return lgamma(failed + succeeded + 1 + _HOPE) - lgamma(failed + 1) - lgamma(succeeded + _HOPE) - log(_HOPE)


@dataclass(eq=False, slots=True)
class Fault:
    culprit: Culprit
    failures: list[Failure]  # in order of time
    trial: Trial
    side: Side | None
    first: float  # from when successes count
    successes: float
    fixed: float  # all of the cost but the fit
    standing: bool

    @property
    def cost(self) -> float:
        return self.fixed + fit(len(self.failures), self.successes)

    @property
    def rate(self) -> float:
        return len(self.failures) / (len(self.failures) + self.successes)


class Standing(NamedTuple):
    """A culprit that was blamed a moment ago."""

    last: float
    in_group: bool


class Costs:
    """Prices faults among the failures of one stretch of time."""

    def __init__(self, trials: Trials, failures: list[Failure], standing: Mapping[Culprit, Standing], quiet: float):
        self.trials, self.standing = trials, standing
        self._failures, self._quiet = failures, quiet
        self.work = 0  # failures looked at

    def fault(self, culprit: Culprit, failures: list[Failure], worth: float = inf) -> Fault:
        """A group is cut down to the hosts that these failures are on, and a new directory to the one they are in.

        A fault that costs `worth` or more is of no use to the caller, and may be priced higher still.
        """
        self.work += len(failures)
        if culprit.hosts:
            culprit = group_of([failure.execute_host or "" for failure in failures])
        elif culprit.kind == "directory" and culprit not in self.standing:
            culprit = deepest_of(culprit, failures)
        trial, side = commonest([f.trial for f in failures]), commonest([f.side for f in failures])
        first, last = tried(failures[0]), failures[-1].time
        row = KINDS[culprit.kind]
        known = [
            was
            for was in map(self.standing.get, culprit.parts)
            if was and first - was.last <= self._quiet and (was.in_group or not culprit.hosts)
        ]
        if standing := 2 * len(known) >= len(culprit.parts):
            fixed, first = float(STANDING), min(first, max(was.last for was in known))
        else:
            fixed = row.cost_if.get(side, row.cost) + self._breadth(culprit, failures, side)
        if culprit.hosts:
            fixed += self.naming(failures) * (1 - len(known) / len(culprit.hosts))
        fixed += log1p((last - first) / (60 if trial == "run" else 600))  # running jobs are lost at one stroke
        # A burst needs the seconds around it to have any bystanders. A long fault may well be mended in them.
        trim = 0.0 if trial == "run" else min((last - first) / 20, PAD)
        against = self.trials.against(culprit, failures, trial)
        successes: float = sum([tally.count(first + trim, last - trim) for tally in against])
        if row.within == "paths" and failures[0].origin.site:
            fixed += self._only_at_one_site(failures, first, last)
        confined: tuple[float, Peers] | None = None  # what it costs to confine it to some jobs, and those jobs
        if culprit.kind == "directory" and self._is_top(culprit, failures):
            unseen = unseen_for(failures[0], trial)
            hosts = {failure.origin.submit_host or "" for failure in failures}
            everyone = sum(self.trials.count(("submit_host", host), trial, first, last, unseen) for host in hosts)
            successes = max(successes, TOP_SHARE * everyone)
        elif row.within == "execute" and successes > 2 and trial != "run" and not culprit.hosts:
            # It may be broken only for some kinds of job, such as those with a container or a URL.
            clusters = len({failure.origin.cluster for failure in failures})
            # Among many jobs any few accidents are each in some cluster, so naming it costs more, unless a URL tells.
            choice = 0.0 if all(locate(f.file or "").server for f in failures) else log(successes / clusters) + 1
            confined = ALIKE + clusters * max(ALIKE, choice), self.trials.alike
        elif culprit.kind == "owner" and side == "user" and len(failures) > MOST_CLUSTERS and trial in ("start", "end"):
            # A user's mistake is in what they submit from then on, and spares the clusters that ran before.
            confined = ALIKE, self.trials.submitted_since
        if confined and (extra := confined[0]) < min(as_a_whole := fit(len(failures), successes), worth - fixed):
            alike = confined[1](culprit, failures, trial).count(first, last)
            if extra + fit(len(failures), alike) < as_a_whole:
                fixed, successes = fixed + extra, alike
        if trial == "end" and side == "user" and row.within in ("execute", "submit"):
            running = sum([self.trials.count((part.kind, part.key), "run", last, last) for part in culprit.parts])
            successes = max(successes, UNFINISHED * running)
        return Fault(culprit, failures, trial, side, first, successes, fixed, standing)

    def least(self, culprit: Culprit, failures: list[Failure]) -> float:
        """No fault of the culprit among these failures costs less."""
        if culprit.hosts or culprit in self.standing:
            return STANDING
        row = KINDS[culprit.kind]
        return min([row.cost_if.get(side, row.cost) for side in {each.side for each in failures}], default=0)

    def naming(self, failures: list[Failure]) -> float:
        """The cost of saying which of the pool's hosts these are on: the log of the ways to choose so many."""
        counts = Counter([failure.execute_host for failure in failures]).values()
        size, pool = len(counts), self._hosts
        each = (lgamma(pool + 1) - lgamma(size + 1) - lgamma(pool - size + 1)) / size
        sick = sum(count >= SICK for count in counts)
        return min(each * sick, ALL_SICK) + each * (size - sick)

    @cached_property
    def _hosts(self) -> int:
        successes, last = self.trials.successes, self.trials.last
        only_failing = {each.execute_host for each in self._failures if successes.first_seen(each.execute_host) > last}
        return len(only_failing) + len([first for first in successes.hosts.values() if first <= last])

    def _breadth(self, culprit: Culprit, failures: list[Failure], side: Side | None) -> float:
        """What it costs to assume that things which often go wrong apart have gone wrong together."""
        if culprit.hosts:
            return GROUP if not failures[0].on_pilot else 1.0  # a site's pilots often go together
        if culprit.scope:  # a bare name tells less than its cluster does, and may be another file in each
            counts = sorted(Counter([failure.origin.cluster for failure in failures]).values())
            are_strays = counts[-1] > 2 and sum(counts[:-1]) <= max(1, counts[-1] / 4)
            return 0.2 + (SLIP if are_strays else 2.4) * (len(counts) - 1)
        if culprit.kind in ("job", "cluster", "file"):
            return 0.0
        if side != "user" and culprit.kind == "directory":
            # Storage seldom errs by accident, so only in a large storm or a top directory can one be a stray.
            strays = _strays(culprit, failures) if culprit.depth < 2 or len(failures) > MANY / 2 else 0.0
            return 0.15 * max(4 - culprit.depth, 0) - 0.001 * culprit.depth + strays
        if side != "user" or (culprit.within == "execute" and _exit_alike(failures)):
            return 0.0
        origins = {failure.origin for failure in failures}
        clusters = len({origin.cluster for origin in origins})
        if culprit.kind != "directory":
            return min(clusters - 1.0, MOST_CLUSTERS)
        cost = clusters - 1 - 0.001 * culprit.depth
        top, own_folders = self._is_top(culprit, failures), _has_users_folders(culprit, failures)
        depth = 1 if _is_homes(culprit, failures) else culprit.depth + bool(locate(culprit.key).server)
        if top or (clusters > 1 and not _is_shared(culprit, failures)):
            owners = len({origin.owner or origin.cluster for origin in origins})
            cost += 1.5 * max(4 - depth, 2 * own_folders)
            cost += (owners - 1) * (UNRELATED if top else OWN_FOLDER if own_folders else SHARED)
            cost += _strays(culprit, failures)
        return cost

    def _only_at_one_site(self, failures: list[Failure], first: float, last: float) -> float:
        """The coincidence that a server fails cluster after cluster at one site alone, while jobs start at others."""
        site = failures[0].origin.site or ""
        if not locate(failures[0].file or "").server or any(failure.origin.site != site for failure in failures):
            return 0.0
        here, anywhere = (
            self.trials.count(key, "start", first, last) + len(failures) for key in (("site", site), POOL)
        )
        return (len({failure.origin.cluster for failure in failures}) - 1) * min(log(anywhere / here), PINNED)

    def _is_top(self, directory: Culprit, failures: list[Failure]) -> bool:
        """Whether many unrelated things lie under it, as under /data or /home.

        Users' own folders lie also in a project's directory. What tells them apart is whether other users work there.
        """
        is_mount = directory.depth == 1 and not locate(failures[0].file or "").remote
        if is_mount or _is_homes(directory, failures):
            return True
        if not _has_users_folders(directory, failures):
            return False
        seen, unseen = self.trials.users_of(directory)
        failing = {failure.origin.owner for failure in failures}
        return len(seen - failing) + TOP_SHARE * len(unseen - failing) >= 1


def tried(failure: Failure) -> float:
    """When it was put to its trial. A job that exits badly was doomed from its start, if that is recent."""
    return max(failure.started, failure.time - 600) if failure.trial == "exit" else failure.time


def _strays(directory: Culprit, failures: list[Failure]) -> float:
    """An accident or two beside a lost directory must not widen it, so they cost as much within the wider one."""
    branches = Counter(locate(failure.file or "").folded(directory.depth + 1) for failure in failures)
    most = max(branches.values())
    strays = len(failures) - most
    return strays * accident(failures[0]) if most > 1 and strays <= 1 + (most >= MANY) else 0.0


def _exit_alike(failures: list[Failure]) -> bool:
    """Whether more than a few end with one telling code or signal, as programs with bugs of their own do not."""
    statuses = {failure.status for failure in failures}
    return len(failures) > MOST_CLUSTERS + 1 and len(statuses) == 1 and statuses.isdisjoint((0, 1))


def _is_shared(directory: Culprit, failures: list[Failure]) -> bool:
    """Whether each cluster has failed on several files in the directory itself, which is no coincidence."""
    if any(len(locate(failure.file or "").parts) != directory.depth + 1 for failure in failures):
        return False
    files = Counter(cluster for cluster, _ in {(failure.origin.cluster, failure.file) for failure in failures})
    return min(files.values()) > 1


def _has_users_folders(directory: Culprit, failures: list[Failure]) -> bool:
    return failures[0].origin.owner in locate(failures[0].file or "").parts[directory.depth :]


def _is_homes(directory: Culprit, failures: list[Failure]) -> bool:
    """Whether it is, or is above, a directory whose name says that everyone has a folder in it."""
    parts, owner = locate(failures[0].file or "").parts, failures[0].origin.owner
    above_users = parts[: parts.index(owner)] if owner in parts else parts[: directory.depth]
    return any(name.lower() in HOMES for name in above_users[max(directory.depth - 1, 0) :])
