"""The detector alone under loads that could exhaust it: CPU time per record, and peak memory as input grows."""

import argparse
import resource
import time
from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from pipeline.detect.step import Detector
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.records import EvidenceLine, Incident
from tests.detect.support import LOST, MISSING, START, STORAGE, attempt, failure, status

LINES = tuple(EvidenceLine("shadow", 0, "x" * 150) for _ in range(8))
SUBMIT_HOSTS = [f"submit{n}" for n in range(5)]
HOUR, CUT, NOTICE, LEASE = 3600, 1800, 60, 2400


def paths(count):
    """20 failures a second, each with a file and a directory of its own."""
    for n in range(count):
        file = f"/data/set/run{n}/in.dat"
        yield [failure(n / 20, MISSING, file=file, cluster=n // 500, on=f"e{n % 2000}", lines=LINES)]


def burst(count):
    """100,000 failures in ten minutes."""
    for n in range(count):
        file = rf"\\fs\s{n % 5}\f{n}"
        yield [failure(n * 0.006, STORAGE, file=file, cluster=n % 20, on=f"e{n % 2000}", lines=LINES)]


def successes(count):
    for n in range(count):
        yield [attempt(n / 3, outcome="completed", ran=True, cluster=n // 500, on=f"e{n % 2000}")]


def grid(slots, named=True, step=5):
    """Hour-long jobs at 50 sites, of which one in 30 exits 1. The site that has a fifth of the slots is cut off."""
    running, due = {}, defaultdict(list)

    def start(slot, at):
        site = 0 if slot // 8 % 5 == 0 else 1 + slot // 8 % 49
        place = {"on": f"wn{slot // 8}", "site": f"Site{site}" if named else None, "pilot": "glidein_1"}
        job = attempt(at, ran=True, ended=None, submit=SUBMIT_HOSTS[slot % 5], cluster=slot // 997, **place)
        running[slot] = job
        if site == 0 and at + HOUR >= CUT:
            lost = START + CUT + slot * 7 % NOTICE
            due[(lost - START) // step].append(replace(job, disconnected_since=lost, logs=("shadow",)))
            ends = {"lost_contact": lost, "failed_at": lost + LEASE, "ended": lost + LEASE}
            due[(lost + LEASE - START) // step].append(replace(job, outcome="failed", **LOST, **ends))
        else:
            due[(at + HOUR) // step].append(slot)
        return job

    yield [start(slot, -(slot * 7919 % HOUR)) for slot in range(slots)]
    for now in range(0, CUT + LEASE + 5 * NOTICE, step):
        batch = []
        for item in due.pop(now // step, ()):
            if isinstance(item, int):
                ends = {"outcome": "completed", "ended": START + now, "exit_code": int(item * 31 % 997 < 33)}
                batch += [replace(running[item], **ends), start(item, now)]
            else:
                batch.append(item)
        yield batch + [status(host, now + step, last_heard=START + now + step) for host in SUBMIT_HOSTS]


LOADS = {
    "paths": (paths, 1_000_000),
    "burst": (burst, 100_000),
    "successes": (successes, 1_000_000),
    "site": (grid, 100_000),
    "unnamed-site": (partial(grid, named=False), 100_000),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.evaluation.scale", description=__doc__)
    parser.add_argument("load", choices=LOADS)
    parser.add_argument("--size", type=int, help="attempts, or for a site the pool's slots")
    args = parser.parse_args()
    make, size = LOADS[args.load]
    detector, incidents, records, cpu, longest = Detector(Settings(), State()), {}, 0, 0.0, 0.0
    for batch in make(args.size or size):
        before = time.process_time()
        output = detector.apply(batch)
        cpu += (spent := time.process_time() - before)
        longest = max(longest, spent)
        incidents |= {item.id: item for item in output if isinstance(item, Incident)}
        if (records := records + len(batch)) % 250_000 < len(batch):
            print(f"{records:>9,} records: peak {peak()} MB", flush=True)
    incidents |= {item.id: item for item in detector.finish() if isinstance(item, Incident)}
    print(f"{records:,} records, {cpu / records * 1e6:.0f} µs of CPU each; longest call {longest:.1f} s; {peak()} MB")
    print(*(f"{incident.state}: {incident.title}" for incident in incidents.values()), sep="\n")


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if __name__ == "__main__":
    main()
