"""Faults that the score finds, and that are still no storms. Each of these has a test under its name."""

from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import Failure
from pipeline.detect.observe.restarts import REFUSED, WARM_UP
from pipeline.detect.observe.timeline import PAD
from pipeline.detect.score.trials import Trials

MAX_STRAYS = 1  # sure failures that may be among a vacate's by chance
MIN_WITNESSES = 3  # successes elsewhere that make bad exits a host's doing


def may_be_one_vacate(failures: list[Failure]) -> bool:
    """A vacate ends attempts at one stroke. A fault also fails jobs that had got going, or that start afterwards."""
    sure = sum(not failure.may_be_eviction for failure in failures)
    return sure <= MAX_STRAYS and all(failure.started <= failures[0].time for failure in failures)


def may_be_a_restart(failures: list[Failure]) -> bool:
    """A startd that restarts refuses its old claims for a moment, and only its own log would say why."""
    unexplained = all(failure.cause == REFUSED and "execute" not in failure.sides_heard for failure in failures)
    return unexplained and failures[-1].time - failures[0].time < WARM_UP


def is_the_jobs_own_bug(culprit: Culprit, failures: list[Failure], trials: Trials) -> bool:
    """Bad exits are the users' own business, unless they keep to a host or site while their peers do well elsewhere."""
    if culprit.within != "execute":
        return True
    there = set(culprit.hosts or [culprit.key])
    origins = {failure.origin for failure in failures}
    peers = {("workflow", each.workflow) if each.workflow else ("cluster", each.cluster or "") for each in origins}
    # One host can eat all the bad jobs at the end of a cluster, while the good ones still run elsewhere.
    since = failures[0].started - PAD if len(peers) == 1 or culprit.hosts else 0.0
    witnesses = [
        each
        for key in peers
        for each in trials.proven(key, failures)
        if (each.origin.site if culprit.kind == "site" else each.execute_host) not in there
        if each.started >= since and each.ended >= failures[0].time
    ]
    return len(witnesses) < MIN_WITNESSES
