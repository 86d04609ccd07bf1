"""`make bench`: the product and its peers in one run, as a table of ratios. It takes about 20 minutes."""

import argparse
import compileall
import shutil
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from pathlib import Path

from pipeline.demo import DEMO_LOGS
from pipeline.simulate.files import write_tree
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from tools.benchmarks import peers, real_logs, table, watch, workers
from tools.benchmarks.stack import local_stack

CONDORSCOPE = [sys.executable, "-m", "pipeline"]
ANALYZE = [*CONDORSCOPE, "analyze", "--timezone", "UTC"]
ROUNDS = 3


class Input:
    def __init__(self, scratch, tree):
        self.scratch, self._tree = scratch, tree

    @cached_property
    def tree(self):
        return self._tree or real_logs.unpack("daemons", 5, self.scratch / "logs")

    @cached_property
    def joined(self):
        """One file suits the peers best."""
        path = self.scratch / "all.log"
        path.write_bytes(b"".join(log.read_bytes() for log in sorted(self.tree.glob("*/*"))))
        return path

    @cached_property
    def lines(self):
        return count_lines(self.tree)

    def rate(self, cost):
        return f"{self.lines / cost.cpu_seconds:,.0f} lines per CPU second"


def count_lines(tree):
    return sum(log.read_bytes().count(b"\n") for log in tree.glob("*/*"))


def analyze(logs):
    """A shared machine's speed swings by the minute, so the programs take turns and each one's best run counts."""
    store, rounds = logs.scratch / "store", []
    for _ in range(ROUNDS):
        shutil.rmtree(store, ignore_errors=True)
        lnav = peers.lnav(logs.joined, logs.scratch)
        plain, spread = (peers.cost([*ANALYZE, logs.tree], cores=cores) for cores in (1, 2))
        rounds.append([lnav, plain, peers.cost([*ANALYZE, "--store", store, logs.tree]), spread])
    lnav, plain, stored, _ = map(min, zip(*rounds, strict=True))
    yield table.peer(f"lnav, on {logs.lines:,} lines", logs.rate(lnav))
    for work, cost, target in (("`analyze` on one core", plain, 0.4), ("`analyze --store`", stored, 0.2)):
        measured = f"{logs.rate(cost)}, {cost.megabytes:.0f} MB"
        yield table.at_least(work, measured, lnav.cpu_seconds / cost.cpu_seconds, target, "x lnav")
    spread = min((costs[-1] for costs in rounds), key=lambda cost: cost.seconds)
    measured = f"{spread.seconds:.1f} s for {spread.cpu_seconds:.1f} CPU seconds"
    yield table.at_most("`analyze` on two cores", measured, spread.seconds / spread.cpu_seconds, 0.65, "x its CPU")


def events(logs):
    tree = real_logs.unpack("events", 20, logs.scratch / "events")
    files = sorted(tree.glob("*/*"))
    count = sum(log.read_bytes().count(b"\n...\n") for log in files)
    rounds = [(peers.job_event_log(files), peers.cost([*ANALYZE, tree], cores=1)) for _ in range(2)]
    theirs, ours = (count / min(costs).cpu_seconds for costs in zip(*rounds, strict=True))
    yield table.peer(f"HTCondor's `JobEventLog`, on {count:,} events", f"{theirs:,.0f} events per CPU second")
    yield table.at_least("`analyze` on them", f"{ours:,.0f} events per CPU second", ours / theirs, 1, "x")


def simulate(scenario, folder):
    write_tree(Simulation(scenario), folder)
    return folder / "logs"


def growth(logs):
    """A pool that is filling up logs more, so the ratio is scaled to exactly ten times the lines."""
    wide = [Scenario(slots=slots, duration=1200, mean_runtime=1200, files="all") for slots in (2000, 20_000)]
    long = [Scenario(slots=200, duration=hours * 3600) for hours in (3, 33)]
    folders = [logs.scratch / f"growth{number}" for number in range(4)]
    with ProcessPoolExecutor(2) as processes:
        trees = list(processes.map(simulate, wide + long, folders))
    for work, pair, target in (
        ("2,000 and 20,000 slots, every source", trees[:2], 12),
        ("3 and 33 hours", trees[2:], 11),
    ):
        lines = [count_lines(tree) for tree in pair]
        # The best of some short runs would catch the machine at a speed that no long run has: so their mean counts.
        runs = [peers.cost([*ANALYZE, tree], cores=1) for tree in (*[pair[0]] * ROUNDS, pair[1], *[pair[0]] * ROUNDS)]
        large = runs.pop(ROUNDS)
        costs = [peers.Cost(*map(statistics.mean, zip(*runs, strict=True))), large]
        measured = "; ".join(
            f"{count:,} lines in {cost.cpu_seconds:.1f} s, {cost.megabytes:.0f} MB"
            for count, cost in zip(lines, costs, strict=True)
        )
        ratio = 10 * costs[1].cpu_seconds / costs[0].cpu_seconds * lines[0] / lines[1]
        yield table.at_most(f"CPU for 10 x the lines: {work}", measured, ratio, target, "x")
    for folder in folders:
        shutil.rmtree(folder)


def worker(logs):
    sec = peers.sec(logs.joined, logs.scratch)
    yield table.peer("SEC", logs.rate(sec))
    with local_stack() as stack:
        yield workers.throughput(stack, logs.tree, logs.lines / sec.cpu_seconds)


def memory(_):
    with local_stack() as stack:
        yield workers.memory(stack)


def latency(_):
    for load in workers.LOADS:
        with local_stack() as stack:
            yield workers.latency(stack, load)


def watching(logs):
    for name, (slots, writing) in watch.CASES.items():
        hosts, share = watch.measure(slots, writing, 20, logs.scratch / name)
        yield table.at_most(
            f"`watch --store`, {name}", f"{slots:,} slots on {hosts:,} hosts", 100 * share, 3, "% of a core"
        )


def startup(logs):
    paste = logs.scratch / "paste.txt"
    files = [*DEMO_LOGS.glob("windows/ap1*/ShadowLog"), *DEMO_LOGS.glob("windows/render1*/StarterLog.slot1")]
    paste.write_text("".join(f"> {line}\n" for log in files for line in log.read_text().splitlines()[-100:]))
    for work, words, target in (("`explain` on a paste", ["explain", paste], 0.5), ("`--help`", ["--help"], 0.2)):
        seconds = statistics.median(peers.cost([*CONDORSCOPE, *words]).seconds for _ in range(5))
        yield table.at_most(work, "median of five runs", seconds, target, "s")


PARTS = {part.__name__: part for part in (analyze, events, worker, latency, memory, growth, watching, startup)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", nargs="?", type=Path, help="HOST/LOG files (default: a million lines of real pools)")
    parser.add_argument("--only", choices=PARTS, action="append")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    peers.require_peers()
    for package in ("pipeline", "schemas", "shippers"):  # as pip does, and as Python may have been told not to
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    print(table.HEADING)
    with tempfile.TemporaryDirectory(prefix="condorscope-bench-") as scratch:
        logs = Input(Path(scratch), args.tree)
        for name in args.only or PARTS:
            for row in PARTS[name](logs):
                print(row)


if __name__ == "__main__":
    main()
