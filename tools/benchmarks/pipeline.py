"""`make bench`: the product and its peers in one run, as ratios."""

import argparse
import compileall
import gzip
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from pipeline.demo import DEMO_LOGS
from pipeline.simulate.files import write_tree
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from tools.benchmarks import peers, workers

CONDORSCOPE = [Path(sys.executable).with_name("condorscope")]
ANALYZE = [*CONDORSCOPE, "analyze", "--timezone", "UTC"]
PARTS = ("analyze", "growth", "startup", "workers")
ROUNDS = 5


def copy_captures(target, wanted):
    """The tests' real captures, each copy with hosts, addresses and data paths of its own."""
    lines = 0
    for number, capture in enumerate(cycle(sorted(Path(__file__).parents[2].glob("tests/captures/*/logs")))):
        if lines >= wanted:
            return
        site = f".s{number}.example."
        for log in capture.glob("*/*"):
            text = (gzip.decompress(log.read_bytes()) if log.suffix == ".gz" else log.read_bytes()).decode()
            text = text.replace(".example.", site).replace("192.0.2.", f"10.{number // 256}.{number % 256}.")
            folder = target / log.parent.name.replace(".example.", site)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / log.name.removesuffix(".gz")).write_text(
                re.sub(r" '?/(?=data/|home/)", rf"\g<0>s{number}/", text)
            )
            lines += text.count("\n")


def analyze_speed(tree, joined, lines, scratch):
    """A shared machine's speed swings by the minute, so the programs take turns and each one's best run counts."""
    store, rounds = scratch / "store", []
    for _ in range(ROUNDS):
        shutil.rmtree(store, ignore_errors=True)
        ours = (peers.cost([*ANALYZE, *flags, tree], runs=1) for flags in ([], ["--store", store]))
        rounds.append([peers.lnav(joined, scratch, runs=1), *ours])
    lnav, plain, stored = (sorted(costs) for costs in zip(*rounds, strict=True))
    for name, costs, target in (("lnav", lnav, None), ("analyze", plain, 0.5), ("analyze --store", stored, 0.25)):
        best, worst = costs[0], costs[-1]
        ratio = f", {lnav[0].cpu_seconds / best.cpu_seconds:.2f} x lnav (target {target})" if target else ""
        print(
            f"{name}: {lines / best.cpu_seconds:,.0f} lines per CPU second "
            f"(worst run {lines / worst.cpu_seconds:,.0f}){ratio}, {best.megabytes:.0f} MB"
        )


def growth(scratch):
    costs, sizes = [], []
    for hours in (6, 66):  # a pool that is filling up logs more, so ten times the lines take eleven times as long
        folder = scratch / f"{hours}h"
        write_tree(Simulation(Scenario(seed=1, slots=500, duration=hours * 3600, mean_runtime=600)), folder)
        costs.append(peers.cost([*ANALYZE, folder / "logs"], runs=1))
        lines = sum(log.read_bytes().count(b"\n") for log in folder.glob("logs/*/*"))
        print(
            f"  {hours} simulated hours, {lines:,} lines: {costs[-1].cpu_seconds:.1f} s, {costs[-1].megabytes:.0f} MB"
        )
        sizes.append(lines)
        shutil.rmtree(folder)
    cpu, memory = (long / short for short, long in zip(*costs, strict=True))
    print(
        f"{sizes[1] / sizes[0]:.1f} x the input: "
        f"{cpu:.1f} x the CPU time (target 11), "
        f"{memory:.2f} x the memory (target 1.5)"
    )


def startup(scratch):
    paste = scratch / "paste.txt"
    logs = [*DEMO_LOGS.glob("windows/ap1*/ShadowLog"), *DEMO_LOGS.glob("windows/render1*/StarterLog.slot1")]
    paste.write_text("".join(f"> {line}\n" for log in logs for line in log.read_text().splitlines()[-100:]))
    for words, target in ((["explain", paste], 0.5), (["--help"], 0.2)):
        seconds = []
        for _ in range(9):
            start = time.monotonic()
            subprocess.run([*CONDORSCOPE, *words], capture_output=True, check=True)
            seconds.append(time.monotonic() - start)
        print(f"{words[0]}: {statistics.median(seconds):.2f} s (target {target})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", nargs="?", type=Path, help="HOST/LOG files (default: copies of the tests' captures)")
    parser.add_argument("--only", choices=PARTS, action="append")
    args = parser.parse_args()
    parts = args.only or PARTS
    sys.stdout.reconfigure(line_buffering=True)
    for package in ("pipeline", "schemas", "shippers"):  # as pip does, and as Python may have been told not to
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="condorscope-bench-") as name:
        scratch = Path(name)
        if "analyze" in parts or "workers" in parts:
            peers.require_peers()
            if not (tree := args.tree):
                copy_captures(tree := scratch / "logs", 1_000_000)
            joined = scratch / "all.log"  # one file suits the peers best
            joined.write_bytes(b"".join(log.read_bytes() for log in sorted(tree.glob("*/*"))))
            lines = joined.read_bytes().count(b"\n")
            print(f"{lines:,} lines")
        if "analyze" in parts:
            analyze_speed(tree, joined, lines, scratch)
        if "growth" in parts:
            growth(scratch)
        if "startup" in parts:
            startup(scratch)
        if "workers" in parts:
            sec_rate = lines / peers.sec(joined, scratch).cpu_seconds
            print(f"SEC: {sec_rate:,.0f} lines per CPU second")
            workers.report(tree, sec_rate)


if __name__ == "__main__":
    main()
