"""`make faults`: breaks every part of a running stack, then compares its results with an undisturbed run's."""

import argparse
import heapq
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.deployment import CONDORSCOPE, Deployment
from deploy.stack.kafka import KafkaServer
from pipeline.errors import UserError
from tests.drivers.stream.support import read_topic
from tests.tickets.fakes.github import FakeGitHub
from tools.faults.compare import compare_views, count_lines, omissions, ticket_faults
from tools.faults.injections import SECRET, WEIGHTS, Busy, Injector
from tools.faults.pool import Pool
from tools.faults.unsafe import SAFEGUARDS

FULL = {"faults": 120, "gap": 6.0, "hours": 6, "storms": 24, "slots": 48}
SHORT = {"faults": 14, "gap": 3.5, "hours": 1, "storms": 5, "slots": 24}
# Timing is the default. The simulated logs are dated in the past, and hours of storms come within minutes.
TICKETS = {"max_new": 1000, "backfill": True}
TICKET_PATIENCE = 600
STARTED = time.monotonic()


def say(text):
    print(f"{time.monotonic() - STARTED:6.0f} s  {text}", flush=True)


def plan(random, count):
    """Every kind once, and the rest by weight. Nothing moves while Kafka restarts, so a short run does that last."""
    by_weight = random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count - len(WEIGHTS))
    kinds = [kind for kind in WEIGHTS if kind is not Injector.restart_kafka] + by_weight
    random.shuffle(kinds)
    return [*kinds, Injector.restart_kafka]


def disturb(injector, seed, count, gap):
    """Faults overlap. One whose victims are all struck already waits for its turn."""
    random = Random(seed)
    began, due, at = time.monotonic(), [], 0.0
    for number, kind in enumerate(plan(random, count), 1):
        at += random.uniform(0.2, 1.8) * gap
        due.append((at, number, kind, None))
    injected = Counter()
    while due:
        injector.pool.write_until((time.monotonic() - began) / (at + 2 * gap))
        if crashed := injector.crashed():
            raise UserError(f"{crashed[0].name} ended by itself: see {crashed[0].log}")
        if due[0][0] > time.monotonic() - began:
            time.sleep(0.1)
            continue
        _, number, kind, running = heapq.heappop(due)
        fault = running or kind(injector, Random(f"{seed} {number}"))
        try:
            lasts = next(fault)
        except Busy:
            heapq.heappush(due, (time.monotonic() - began + 1, number, kind, None))
        except StopIteration:
            pass
        else:
            heapq.heappush(due, (time.monotonic() - began + lasts, number, kind, fault))
            if not running:
                injected[name := kind.__name__.replace("_", " ")] += 1
                say(f"fault {number}: {name}")
    injector.pool.write_until(1)
    return injected


def wait_for(find_faults, timeout):
    deadline = time.monotonic() + timeout
    while (faults := find_faults()) and time.monotonic() < deadline:
        time.sleep(1)
    return faults


def dead_letter_faults(deployment, expected):
    letters = read_topic(deployment, deployment.topics.dead_letters)
    reasons = Counter(dict(letter.headers)["reason"].decode() for letter in letters)
    faults = [] if len(letters) == expected else [f"{len(letters)} for {expected} malformed records: {dict(reasons)}"]
    return faults + ["a secret was not masked" for letter in letters if SECRET.encode() in letter.value]


def run(directory, seed, size, without):
    pool = Pool(directory / "logs", seed, size["hours"], size["storms"], size["slots"])
    say(f"seed {seed}: {len(pool.folders)} hosts write {pool.lines:,} lines; the stack's logs are in {directory}")
    with ExitStack() as stack:
        kafka = stack.enter_context(KafkaServer(directory / "kafka"))
        clickhouse = stack.enter_context(ClickHouseServer(directory / "clickhouse"))
        tracker = stack.enter_context(FakeGitHub(search_lag=0.5))
        os.environ.update(tracker.environment)

        def deploy(name, **sections):
            deployment = Deployment(kafka, clickhouse, directory / name, name, **sections)
            deployment.environment.update(tracker.environment)
            return stack.enter_context(deployment)

        disturbed = deploy(
            "disturbed",
            worker={"session_timeout": 4, "commit_interval": 0.5},
            clickhouse={"timeout": 5},
            ship={"poll_seconds": 0.5},
            tickets={**TICKETS, "targets": {"tracker": {**tracker.settings(), "search_lag": 1}}},
        )
        program = (sys.executable, "-m", "tools.faults.unsafe", without) if without else CONDORSCOPE
        injector = Injector(disturbed, kafka, clickhouse, tracker, pool, program)
        injector.workers[0].start()
        pool.write_until(0.02)
        injector.workers[0].wait_until(lambda: disturbed.store.query("SELECT 1 FROM attempts LIMIT 1").rows, "begin")
        injected = disturb(injector, seed, size["faults"], size["gap"])

        say("all mended; waiting for the last lines, and running the same logs undisturbed")
        clickhouse.start()
        undisturbed = deploy("undisturbed")
        undisturbed.worker()
        hosts = pool.folders.items()
        for host, logs in hosts:
            undisturbed.shipper(logs, pool.name, host, "--timezone=UTC", "--once").finish()

        undisturbed.drain()
        wait_for(lambda: count_lines(disturbed.store) < count_lines(undisturbed.store), 180)
        # Tickets wait for hosts that are away, so the shippers run until the tickets are in.
        wait_for(lambda: ticket_faults(disturbed.store, tracker, lasting=False), TICKET_PATIENCE)
        for shipper in injector.shippers.values():
            shipper.stop()
        disturbed.drain()

        checks = list(compare_views(disturbed.store, undisturbed.store))
        wait_for(lambda: ticket_faults(disturbed.store, tracker, lasting=False), 90)
        tickets = ticket_faults(disturbed.store, tracker, lasting=True)
        return injected, [
            ("undisturbed run", pool.attempts, list(omissions(undisturbed.store, pool))),
            *checks,
            ("tickets", len(tracker.tickets), tickets),
            ("dead letters", injector.sent_malformed, dead_letter_faults(disturbed, injector.sent_malformed)),
            (
                "processes",
                len(disturbed.workers) + len(hosts),
                [f"{one.name} ended" for one in injector.workers if not one.running],
            ),
        ]


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.faults", description=__doc__)
    parser.add_argument("--short", action="store_true", help="every kind of fault, in about two minutes")
    parser.add_argument("--faults", type=int, help=f"how many (default: {FULL['faults']})")
    parser.add_argument("--gap", type=float, help=f"mean seconds between them (default: {FULL['gap']:g})")
    parser.add_argument("--seed", type=int, default=1, help="chooses the pool, its storms and the faults")
    parser.add_argument("--without", choices=SAFEGUARDS, help="switch this safeguard off: the run must then fail")
    args = parser.parse_args()
    size = SHORT if args.short else FULL
    if (faults := args.faults or size["faults"]) < len(WEIGHTS):
        parser.error(f"there are {len(WEIGHTS)} kinds of fault, and each comes at least once")
    directory = Path(tempfile.mkdtemp(prefix="condorscope-faults-"))
    try:
        injected, checks = run(
            directory, args.seed, size | {"faults": faults, "gap": args.gap or size["gap"]}, args.without
        )
    except UserError as error:
        say(f"FAILED: {error}")
        return 1
    print(f"\n{injected.total()} faults: " + ", ".join(f"{count} {name}" for name, count in injected.most_common()))
    for name, count, faults in checks:
        print(f"{name:24}{count:10,}  {f'{len(faults):,} DIFFERENCES' if faults else 'ok'}")
        for fault in faults[:5]:
            print(f"    {fault[:900]}")
    if any(faults for _, _, faults in checks):
        say(f"FAILED. The logs and data are kept in {directory}")
        return 1
    shutil.rmtree(directory)
    say("passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
