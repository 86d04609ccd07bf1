"""The detector alone under loads that could exhaust it: CPU time per attempt, and peak memory as input grows."""

import argparse
import resource
import time
from itertools import islice

from pipeline.detect.step import Detector
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.records import EvidenceLine, Incident
from tests.detect.support import MISSING, STORAGE, attempt, failure

LINES = tuple(EvidenceLine("shadow", 0, "x" * 150) for _ in range(8))


def distinct_path(n):
    """20 failures a second, each with a file and a directory of its own."""
    return failure(n / 20, MISSING, file=f"/data/set/run{n}/in.dat", cluster=n // 500, on=f"e{n % 2000}", lines=LINES)


def burst(n):
    """100,000 failures in ten minutes."""
    return failure(n * 0.006, STORAGE, file=rf"\\fs\s{n % 5}\f{n}", cluster=n % 20, on=f"e{n % 2000}", lines=LINES)


def success(n):
    return attempt(n / 3, outcome="completed", ran=True, cluster=n // 500, on=f"e{n % 2000}")


LOADS = {"paths": (distinct_path, 1_000_000), "burst": (burst, 100_000), "successes": (success, 1_000_000)}


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.evaluation.scale", description=__doc__)
    parser.add_argument("load", choices=LOADS)
    make, count = LOADS[parser.parse_args().load]
    detector, incidents, cpu, longest = Detector(Settings(), State()), {}, 0.0, 0.0
    attempts = map(make, range(count))
    for quarter in range(1, 5):
        for record in islice(attempts, count // 4):
            before = time.process_time()
            output = detector.apply([record])
            cpu += (spent := time.process_time() - before)
            longest = max(longest, spent)
            incidents |= {item.id: item for item in output if isinstance(item, Incident)}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{quarter * count // 4:>9,} attempts: peak {peak} MB", flush=True)
    incidents |= {item.id: item for item in detector.finish() if isinstance(item, Incident)}
    print(f"{cpu / count * 1e6:.0f} µs of CPU per attempt, one per call; the longest call took {longest:.1f} s")
    print(*(f"{incident.state}: {incident.title}" for incident in incidents.values()), sep="\n")


if __name__ == "__main__":
    main()
