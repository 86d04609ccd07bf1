"""`make evaluate`: simulated logs through the whole pipeline, scored against what was injected."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import median, quantiles

from tabulate import tabulate

from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.storms import random_storms
from tools.evaluation.baseline import Alarm, count_per_file
from tools.evaluation.replay import replay
from tools.evaluation.scoring import Score

HELD_OUT_SEED = 900_000  # seeds from here on are for reporting: tune with --seed below 1000
STEP = 5  # seconds between a host's shipments
QUIET_STEP = 60
MIN_F1, MAX_ALARMS_PER_STORM = 0.97, 1.05

# Each with the number of storms injected into it.
POOLS = (
    (Scenario(slots=200, duration=2 * 3600, mean_runtime=600), 8),
    (Scenario(slots=1000, duration=2 * 3600, mean_runtime=1200), 11),
    (Scenario(slots=120, duration=6 * 3600, mean_runtime=600), 14),
    (Scenario(slots=160, duration=3600, mean_runtime=120, background=0.05), 6),
    (Scenario(slots=5000, duration=5400, mean_runtime=7200), 14),
)
# Each has one outage, of a rack or of a submit host by turns: the two write the same messages.
OUTAGE_POOLS = (
    Scenario(slots=200, duration=3600, mean_runtime=600),
    Scenario(slots=640, duration=4800, mean_runtime=7200, releases=("23.9",)),
    Scenario(slots=2600, duration=4800, mean_runtime=10_000),
)
QUIET_DAY = Scenario(slots=20_000, duration=86400, mean_runtime=10_000)


def stormy_pool(seed):
    scenario, count = POOLS[seed % len(POOLS)]
    scenario = replace(scenario, seed=seed)
    return replace(scenario, storms=random_storms(scenario, count))


def outage_pool(seed):
    scenario = OUTAGE_POOLS[seed % len(OUTAGE_POOLS)]
    storm = Storm(("rack_cut", "submit_cut")[seed % 2], scenario.duration - 2700 + seed * 97 % 600)
    return replace(scenario, seed=seed, storms=(storm,))


def measure(scenario, step):
    result = replay(scenario, step)
    ours = [
        Alarm(i.kind, i.key, i.cause, i.first_failure, i.last_failure, result.first_announced(i))
        for i in result.incidents
    ]
    retracted = [f"{i.title} (for {result.withdrawn[i.id] - result.announced[i.id]:.0f} s)" for i in result.retracted]
    baseline = list(count_per_file(result.failures.values()))
    return result.truth["storms"], len(result.truth["attempts"]), ours, baseline, retracted


def options():
    parser = argparse.ArgumentParser(prog="python -m tools.evaluation", description=__doc__)
    parser.add_argument("--seed", type=int, default=HELD_OUT_SEED, help="the first seed")
    parser.add_argument("--pools", type=int, default=25, help="pools with storms, each from its own seed")
    parser.add_argument("--outages", type=int, default=12, help="pools that lose a rack or a submit host")
    parser.add_argument("--quiet-hours", type=float, default=24, help="length of the quiet day; 0 skips it")
    parser.add_argument("--jobs", type=int, default=2, help="processes to use")
    return parser.parse_args()


def main():
    args = options()
    ours, baseline, retracted, attempts = Score(), Score(), [], 0
    quiet_ours, quiet_baseline, quiet_retracted, quiet_attempts = Score(), Score(), [], 0
    seeds = range(args.seed, args.seed + args.pools)
    with ProcessPoolExecutor(args.jobs) as executor:
        if args.quiet_hours:
            day = replace(QUIET_DAY, seed=seeds.stop, duration=args.quiet_hours * 3600)
            quiet = executor.submit(measure, day, QUIET_STEP)
        for seed, run in [(seed, executor.submit(measure, stormy_pool(seed), STEP)) for seed in seeds]:
            storms, count, alarms, counted_alarms, withdrawn = run.result()
            ours.add(f"seed {seed}", storms, alarms)
            baseline.add(f"seed {seed}", storms, counted_alarms)
            retracted += [f"seed {seed}: withdrawn: {title}" for title in withdrawn]
            attempts += count
        outages, outage_seeds = Score(), range(args.seed, args.seed + args.outages)
        for seed, run in [(seed, executor.submit(measure, outage_pool(seed), STEP)) for seed in outage_seeds]:
            storms, _, alarms, _, withdrawn = run.result()
            outages.add(f"outage {seed}", storms, alarms)
            retracted += [f"outage {seed}: withdrawn: {title}" for title in withdrawn]
        if args.quiet_hours:
            _, quiet_attempts, alarms, counted_alarms, quiet_retracted = quiet.result()
            quiet_ours.add("quiet day", [], alarms)
            quiet_baseline.add("quiet day", [], counted_alarms)

    notes = [*ours.errors, *retracted, *quiet_ours.errors, *(f"quiet day: withdrawn: {t}" for t in quiet_retracted)]
    print(*notes, *outages.errors, "", sep="\n")
    by_name = [(name, count, ours.found[name], baseline.found[name]) for name, count in sorted(ours.storms.items())]
    print(tabulate(by_name, ["storm", "injected", "condorscope", "count per file"]), end="\n\n")
    print(f"Simulated: {ours.storms.total()} storms among {attempts:,} attempts, seeds {seeds.start} to {seeds.stop}\n")
    rows = [
        ("precision", *(f"{score.precision:.3f}" for score in (ours, baseline)), ""),
        ("recall", *(f"{score.recall:.3f}" for score in (ours, baseline)), ""),
        ("F1 for the culprit", *(f"{score.f1:.3f}" for score in (ours, baseline)), f">= {MIN_F1}"),
        ("incidents per storm", *(f"{s.alarms_per_storm:.3f}" for s in (ours, baseline)), f"<= {MAX_ALARMS_PER_STORM}"),
        ("announced, then withdrawn", len(retracted) + len(quiet_retracted), "", ""),
        (f"incidents in {quiet_attempts:,} quiet attempts", quiet_ours.alarms, quiet_baseline.alarms, "0"),
    ]
    rows += [(f"{name} found", f"{outages.found[name]} of {n}", "", "") for name, n in sorted(outages.storms.items())]
    rows.append(("incidents for those outages", outages.alarms, "", ""))
    if len(ours.delays) > 1 and len(baseline.delays) > 1:
        rows.append(("delay from threshold, median", *(f"{median(s.delays):.0f} s" for s in (ours, baseline)), ""))
        rows.append(
            ("delay, 90th percentile", *(f"{quantiles(s.delays, n=10)[-1]:.0f} s" for s in (ours, baseline)), "")
        )
    print(tabulate(rows, ["", "condorscope", "count per file", "target"], disable_numparse=True))
    storms_hold = not args.pools or (ours.f1 >= MIN_F1 and ours.alarms_per_storm <= MAX_ALARMS_PER_STORM)
    return 0 if storms_hold and not quiet_ours.alarms else 1


if __name__ == "__main__":
    sys.exit(main())
