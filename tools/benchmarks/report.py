"""Writes an HTML report of many attempts and times it in Chromium: python -m tools.benchmarks.report."""

import argparse
import resource
import shutil
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path

from msgspec import structs
from playwright.sync_api import sync_playwright

from pipeline.drivers.local import analyze_records
from pipeline.settings.root import Settings
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.storms import random_storms
from pipeline.web.report import temporary_store, write_report
from tools.benchmarks.store_history import TIMES


def repeated(attempts, period):
    """The simulated attempts again and again, each time later, and on the next of 20 sets of hosts."""
    for copy in count():
        shift = copy * period
        for one in attempts:
            yield structs.replace(
                one,
                id=f"{copy}-{one.id}",
                **{name: time + shift for name in TIMES if (time := getattr(one, name, None))},
                execute_host=f"r{copy % 20}-{one.execute_host}",
                lines=tuple(structs.replace(line, time=line.time + shift) for line in one.lines),
            )


@contextmanager
def timed(label, devtools):
    """Also in CPU time of the page's process, which other work on the machine hardly changes."""

    def cpu_seconds():
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    cpu, wall = cpu_seconds(), time.perf_counter()
    yield
    print(f"{label}: {cpu_seconds() - cpu:.2f} CPU s, {time.perf_counter() - wall:.2f} s")


def use(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable")
        with timed("load, to a filled list", devtools):
            page.goto(path.as_uri())
            page.wait_for_selector("#list button")
        print(page.text_content("#status"))
        with timed("open an attempt", devtools):
            page.click("#list button")
            page.wait_for_selector(".details dl")
        with timed("search", devtools):
            page.fill("#search", "no such thing")
            page.wait_for_selector("#list button", state="detached")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--all-failed", action="store_true")
    parser.add_argument("--keep", type=Path, help="write the report here")
    args = parser.parse_args()
    base = Scenario(seed=7, slots=800, duration=7200)
    results = analyze_records(Simulation(replace(base, storms=random_storms(base, 6))).chunks(60), Settings())
    sample = [one for one in results.attempts if one.outcome == "failed" or not args.all_failed]
    share = sum(one.outcome == "failed" for one in sample) / len(sample)
    print(f"{args.attempts:,} attempts, {share:.1%} failed, repeating {len(sample):,} simulated ones")
    with tempfile.TemporaryDirectory() as scratch:
        path = (args.keep or Path(scratch, "report.html")).resolve()
        start = time.process_time()
        attempts = islice(repeated(sample, base.duration), args.attempts)
        with temporary_store(chain(attempts, results.incidents, results.findings)) as store:
            write_report(path, store)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"write: {time.process_time() - start:.0f} CPU s, peak {peak:.0f} MiB, {path.stat().st_size / 1e6:.1f} MB"
        )
        use(path)


if __name__ == "__main__":
    main()
