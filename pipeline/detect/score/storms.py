"""Scores one family's failures around one period, and keeps the faults that the settings call storms."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from pipeline.detect.hosts import Hosts
from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import BAD_EXIT, Failure, Failures
from pipeline.detect.observe.index import commonest
from pipeline.detect.observe.restarts import Restarts
from pipeline.detect.observe.successes import Successes
from pipeline.detect.observe.templates import templates_of
from pipeline.detect.rules import HISTORY, PERIOD, Rule, Rules, period_of
from pipeline.detect.score.cost import Costs, Fault, Standing, tried
from pipeline.detect.score.exceptions import is_the_jobs_own_bug, may_be_a_restart, may_be_one_vacate
from pipeline.detect.score.search import by_culprit, explain
from pipeline.detect.score.trials import Trials, peers_of

LINGERING = 0.45  # the failure rate that keeps a storm going below its threshold
STILL_RUNNING = 0.25  # what an attempt that runs on counts for in a share
FROZEN = 0.25  # the least share of its starters that notice a frozen submit host
MIN_HISTORY = 20  # attempts that give a usual rate


class Storm(NamedTuple):
    culprit: Culprit
    failures: list[Failure]  # also those of the periods on either side
    reached: float  # when it reached the threshold
    loop: bool = False
    usual: float | None = None  # the culprit's failure rate in the hours before


class Scorer:
    def __init__(
        self, failures: Failures, successes: Successes, hosts: Hosts, restarts: Restarts, rules: Rules
    ) -> None:
        self._hosts = hosts
        self._failures, self._successes, self._restarts, self._rules = failures, successes, restarts, rules
        self.work = 0  # in failures looked at; the caller resets it

    def trials(self, first: float, last: float, last_failure: float) -> Trials:
        return Trials(self._successes, first, last, self._hosts.unread(self._successes.submit_hosts, last_failure))

    def storms(self, family: str, period: int, standing: dict[Culprit, Standing]) -> Iterator[Storm]:
        rules = self._rules
        frame = self._failures.during(family, range(period - rules.reach, period + rules.reach + 1))
        self.work += 5 + len(frame)
        if not standing and sum(failure.weight for failure in frame) < rules.least_threshold:
            return
        alike: dict[str | None, list[Failure]] = defaultdict(list)
        templates = templates_of(failure.shape for failure in frame if failure.shape is not None)
        # Starters' logs can be ahead. Their failures wait, since the successes to weigh them against have not come.
        unread = self._hosts.unread(self._successes.submit_hosts, frame[-1].time)
        for failure in frame:
            is_ahead = unread and failure.time > unread.get(failure.origin.submit_host or "", inf)
            if not (is_ahead or self._restarts.excuses(failure)):
                alike[templates.get(failure.shape or "")].append(failure)
        for failures in alike.values():
            first = min([*map(tried, failures), *(was.last for was in standing.values())])
            trials = self.trials(first, (period + rules.reach + 1) * PERIOD, failures[-1].time)
            costs = Costs(trials, failures, standing, rules.settings.resolve_after)
            gap = max(rules.longest_window, rules.settings.resolve_after if standing else 0)
            accused = by_culprit(failures)
            if family == BAD_EXIT and not standing and not self._may_be_a_black_hole(accused, trials):
                continue
            for fault in explain(accused, costs, gap):
                in_period = any(period_of(failure.time) == period for failure in fault.failures)
                if in_period and (storm := self._storm(fault, trials)):
                    yield storm
            self.work += costs.work // 10 + trials.work // 100

    def _may_be_a_black_hole(self, accused: dict[Culprit, list[Failure]], trials: Trials) -> bool:
        """Saves the search where jobs exit badly by their own doing, as some always do."""
        least = self._rules.of(BAD_EXIT).threshold
        return not all(is_the_jobs_own_bug(host, own, trials) for host, own in accused.items() if len(own) >= least)

    def _storm(self, fault: Fault, trials: Trials) -> Storm | None:
        culprit, failures = fault.culprit, fault.failures
        rule = self._rules.of(commonest([failure.cause for failure in failures]))
        reached = _reached(failures, rule)
        if reached is None and fault.standing and fault.rate >= LINGERING and any(f.weight for f in failures):
            reached = failures[-1].time
        if reached is None or (fault.trial == "exit" and is_the_jobs_own_bug(culprit, failures, trials)):
            return None
        if not fault.standing and (may_be_one_vacate(failures) or may_be_a_restart(failures)):
            return None
        share, trial = _share(fault, trials), "end" if fault.trial == "run" else fault.trial
        if share < rule.min_share:
            return None
        if fault.standing or fault.rate >= 0.5:
            return Storm(culprit, failures, reached)
        start = failures[0].time
        earlier = self._failures.during(failures[0].family, range(period_of(start - HISTORY), period_of(start)))
        until = period_of(start) * PERIOD
        self.work += len(earlier) // 5
        history = Trials(self._successes, period_of(start - HISTORY) * PERIOD, until, {})
        failed = sum(not failure.blamed for failure in culprit.among(earlier))  # so that no storm becomes usual
        tried_before = failed + sum(
            tally.count(history.first, until) for tally in history.against(culprit, failures, trial)
        )
        usual = failed / tried_before if tried_before >= MIN_HISTORY else None
        if usual and share < min(0.5, self._rules.settings.usual_ratio * usual):
            return None
        return Storm(culprit, failures, reached, usual=usual)


def _share(fault: Fault, trials: Trials) -> float:
    """How many of the culprit's attempts fail. A disconnect that may yet heal counts by its weight."""
    culprit, failures, successes = fault.culprit, fault.failures, fault.successes
    if fault.trial == "run":  # shares are mostly of attempts that end, or long jobs would hide any loss
        span = fault.first, failures[-1].time
        if peers_of(culprit, failures, "run") and fault.rate < FROZEN:
            successes = trials.count((culprit.kind, culprit.key), "run", *span)
        ended = sum(tally.count(*span) for tally in trials.against(culprit, failures, "end"))
        successes = ended + STILL_RUNNING * max(successes - ended, 0)
    failed = sum(failure.weight for failure in failures)
    return failed / (failed + successes)


def _reached(failures: list[Failure], rule: Rule) -> float | None:
    """When enough of them had fallen within the window."""
    start, weight = 0, 0.0
    for failure in failures:
        weight += failure.weight
        while failure.time - failures[start].time > rule.window:
            weight -= failures[start].weight
            start += 1
        if weight >= rule.threshold:
            return failure.time
    return None
