"""The share of a core that `watch --store` takes while it follows logs: `make bench-watch`."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import psutil

from deploy.stack.process import Process
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation

BACKLOG_SECONDS = 300
SETTLE_SECONDS = 15
# Slots, and whether the pool goes on writing.
CASES = {"quiet": (20_000, False), "busy": (64, True)}


class Watch(Process):
    def ready(self):
        return "Watching." in self.output()


def append(chunks, logs):
    for chunk in chunks:
        (logs / chunk.host).mkdir(parents=True, exist_ok=True)
        with (logs / chunk.host / chunk.stream).open("ab") as log:
            log.write(chunk.data)


def measure(slots, writing, seconds, folder):
    """The hosts, and the share of a core."""
    scenario = Scenario(
        slots=slots, start=int(time.time()) - BACKLOG_SECONDS, duration=3600, mean_runtime=9600 - 9000 * writing
    )
    steps, logs = Simulation(scenario).steps(1), folder / "logs"
    for now, chunks in steps:
        append(chunks, logs)
        if now >= scenario.start + BACKLOG_SECONDS:
            break
    flags = ["--timezone=UTC", f"--store={folder / 'store'}"]
    watch = Watch("watch", [sys.executable, "-m", "pipeline", "watch", *flags, str(logs)], folder / "watch.log")
    watch.launch()
    try:
        watch.wait_until(watch.ready, "read the backlog", timeout=600)
        readings = []
        for length in (SETTLE_SECONDS, seconds):
            until = time.time() + length
            while time.time() < until:
                now, chunks = next(steps) if writing else (until, ())
                time.sleep(max(0, now - time.time()))
                append(chunks, logs)
            readings.append((time.monotonic(), sum(psutil.Process(watch.pid).cpu_times()[:2])))
    finally:
        watch.kill()
    (began, before), (ended, after) = readings
    return len(list(logs.iterdir())), (after - before) / (ended - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=" or ".join(CASES))
    parser.add_argument("--seconds", type=int, default=120)
    args = parser.parse_args()
    for name in args.cases:
        slots, writing = CASES[name]
        with tempfile.TemporaryDirectory(prefix="condorscope-bench-") as folder:
            hosts, share = measure(slots, writing, args.seconds, Path(folder))
        print(f"watch --store, {name} pool of {slots:,} slots on {hosts:,} hosts: {share:.1%} of a core", flush=True)


if __name__ == "__main__":
    main()
