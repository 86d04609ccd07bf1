"""Proposes groups of execute hosts as culprits. A rack has no name in the logs, so only time joins its hosts."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline.detect.observe.culprits import Culprit, group_of
from pipeline.detect.observe.failures import BY_TIME, Failure
from pipeline.detect.score.cost import Costs
from pipeline.detect.score.runs import runs
from pipeline.detect.score.trials import check_for

WAVE_GAP = 180  # hosts fail together if each begins within so many seconds of the last
LONGEST_WAVE = 420  # of hosts that lose a single job: a shadow may take 6 minutes to notice


def groups(by_culprit: dict[Culprit, list[Failure]], costs: Costs) -> Iterator[tuple[Culprit, list[Failure]]]:
    sick: dict[str, list[list[Failure]]] = defaultdict(list)  # by cause: each host's runs of failures
    for culprit, failures in by_culprit.items():
        if culprit.kind == "execute_host":
            for cause in {failure.cause for failure in failures}:
                alike = [failure for failure in failures if failure.cause == cause]
                sick[cause] += [run for run in runs(alike, 2 * WAVE_GAP) if _is_sick(culprit, run, costs)]
    for cause in sorted(sick):
        onsets = {run[0]: run for run in sick[cause]}
        first = sorted(onsets, key=BY_TIME)
        # In a large pool of one-slot hosts some job is always being lost.
        steady = {f for wave in runs(first, WAVE_GAP) if wave[-1].time - wave[0].time > LONGEST_WAVE for f in wave}
        for wave in runs([f for f in first if len(onsets[f]) > 1 or f not in steady], WAVE_GAP):
            failures = sorted([failure for onset in wave for failure in onsets[onset]], key=BY_TIME)
            if (group := group_of([failure.execute_host or "" for failure in failures])).hosts:
                yield group, failures


def _is_sick(host: Culprit, run: list[Failure], costs: Costs) -> bool:
    if len(run) == 1 and run[0].trial != "run" and not run[0].on_pilot and host not in costs.standing:
        return False
    spared = costs.trials.count((host.kind, host.key), check_for(run, run[0].trial), run[0].time, run[-1].time)
    return spared <= 2 * (len(run) - 1)
