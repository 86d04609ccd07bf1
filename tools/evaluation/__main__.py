"""`make evaluate`: simulated logs through the whole pipeline, scored against what was injected. A miss exits 1."""

import argparse
import gc
import random
import sys
from concurrent.futures import ProcessPoolExecutor

from tools.evaluation.measure import measure
from tools.evaluation.pools import FULL, SHORT, outage_pool, quiet_pool, stormy_pool
from tools.evaluation.report import Report

FRESH_SEEDS = (1_000_000, 1_000_000_000)  # tune on lower ones
SHORT_SEED = 900_000  # fixed, so that only a change can make CI fail
STEP, QUIET_STEP = 5, 60  # seconds between a host's shipments


def options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.evaluation", description=__doc__)
    parser.add_argument("--short", action="store_true", help="a few small pools, from a fixed seed")
    parser.add_argument("--seed", type=int, help="the first seed (default: a random one)")
    parser.add_argument("--pools", type=int, help="pools with storms, each from its own seed")
    parser.add_argument("--outages", type=int, help="pools that lose a rack or a submit host")
    parser.add_argument("--quiet-hours", type=float, help="length of the quiet day; 0 skips it")
    parser.add_argument("--jobs", type=int, default=2, help="processes to use")
    short = parser.parse_args(arguments).short
    plan, seed = (SHORT, SHORT_SEED) if short else (FULL, random.randrange(*FRESH_SEEDS))
    hours = plan.quiet.duration / 3600
    parser.set_defaults(plan=plan, seed=seed, pools=plan.pools, outages=plan.outage_pools, quiet_hours=hours)
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    args, report = options(arguments), Report()
    gc.set_threshold(100_000, 10, 100)  # as in a worker
    print(f"Seeds from {args.seed}", flush=True)
    pools = {f"seed {seed}": stormy_pool(args.plan, seed) for seed in range(args.seed, args.seed + args.pools)}
    pools |= {f"outage {seed}": outage_pool(args.plan, seed) for seed in range(args.seed, args.seed + args.outages)}
    with ProcessPoolExecutor(args.jobs) as executor:
        day = args.quiet_hours and quiet_pool(args.plan, args.seed, args.quiet_hours)
        quiet = day and executor.submit(measure, day, QUIET_STEP)
        for label, run in [(label, executor.submit(measure, pool, STEP)) for label, pool in pools.items()]:
            for line in report.add(label, run.result()):
                print(line, flush=True)
        for line in report.add_quiet(quiet.result()) if quiet else ():
            print(line)
    print(f"\n{report}")
    figures = report.figures()
    return 0 if figures and all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
