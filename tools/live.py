"""A real HTCondor pool loses a shared input file; shippers, Kafka, workers and ClickHouse must open one RT ticket.

    make live ARGS="SCRIPTS WORK"

SCRIPTS holds a pool.py whose `Pool` runs HTCondor hosts in namespaces, on the root file system in WORK/root. Those
scripts are not part of this project. It needs root, and exits 1 unless there is exactly one ticket and it is right.
"""

import argparse
import importlib
import shutil
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.deployment import Deployment
from deploy.stack.kafka import KafkaServer
from tests.tickets.fakes.server import SECRET_VARIABLE
from tests.tickets.servers import RequestTrackerServer, RtView

SHARED_FILE = "/data/ref/genome.fa"
FAILING_JOBS = 8
FAILURE = b"DoUpload: (Condor error code 13, subcode 2)"


def log_directory(host):
    """Where the host's overlay keeps /var/log/condor."""
    return host.dir / "upper/var/log/condor"


def time_when(condition, what, pause, timeout=300):
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(pause)
    return time.monotonic()


def start_stack(stack, folder):
    (folder / "rt").mkdir(parents=True)
    server = stack.enter_context(RequestTrackerServer(folder / "rt"))
    tracker = RtView(server)
    kafka = stack.enter_context(KafkaServer(folder / "kafka"))
    clickhouse = stack.enter_context(ClickHouseServer(folder / "clickhouse"))
    deployment = Deployment(kafka, clickhouse, folder, "live", tickets={"targets": {"rt": tracker.settings()}})
    deployment.environment[SECRET_VARIABLE] = server.tokens["condorscope"]
    stack.enter_context(deployment)
    for worker in [deployment.worker(), deployment.worker()]:
        worker.start()
    return deployment, tracker


def break_the_pool(pool, deployment):
    """Healthy jobs first, some of which read the file. Returns when the fifth failure was logged."""
    submit = pool.submits[0]
    submit.write(SHARED_FILE, 200_000)
    pool.submit(submit, "alice", 4, transfer_input_files=SHARED_FILE)
    pool.background(16)
    time_when(lambda: len(list(deployment.store.attempts(outcome="completed"))) == 20, "the healthy jobs", 1)
    submit.path(SHARED_FILE).unlink()
    pool.background(8)
    for user in ("alice", "bob"):
        pool.submit(submit, user, FAILING_JOBS // 2, transfer_input_files=SHARED_FILE)
    shadow_log = log_directory(submit) / "ShadowLog"
    return time_when(lambda: shadow_log.read_bytes().count(FAILURE) >= 5, "five failures", 0.02)


def faults(store, tracker):
    incidents = [(one.kind, one.key, one.cause, one.attempts) for one in store.incidents()]
    if incidents != [("file", SHARED_FILE, "input_missing", FAILING_JOBS)]:
        yield f"the incidents are {incidents}"
    titles = [ticket.title for ticket in tracker.tickets]
    if len(titles) != 1 or SHARED_FILE not in titles[0]:
        yield f"the tickets are {titles}"
    attempts = list(store.attempts())
    if unpaired := [one.job for one in attempts if not (one.shadow_pid and one.starter_pid)]:
        yield f"{len(unpaired)} of {len(attempts)} attempts are unpaired"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scripts", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    for needed in (args.scripts / "pool.py", args.work / "root"):
        if not needed.exists():
            parser.error(f"{needed} is missing")
    sys.path.append(str(args.scripts))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    folder = args.work / "live-stack"
    shutil.rmtree(folder, ignore_errors=True)
    with ExitStack() as stack:
        deployment, tracker = start_stack(stack, folder)
        pool = importlib.import_module("pool").Pool(args.work, "live")
        stack.callback(pool.stop)
        for host in pool.start():
            deployment.shipper(log_directory(host), "live", host.fqdn, "--timezone=UTC")
        fifth_failure = break_the_pool(pool, deployment)
        in_sql = time_when(deployment.store.incidents, "an incident", 0.1)
        in_tracker = time_when(tracker.items, "a ticket", 0.25)
        pool.drain()
        time.sleep(deployment.settings.tickets.settle + 5)  # time for a second ticket to show
        deployment.drain()
        found = list(faults(deployment.store, tracker))
        print(f"{tracker.tickets[0].title}\n\n{tracker.tickets[0].body}\n")
        print(f"Fifth failure to incident in SQL: {in_sql - fifth_failure:.1f} s")
        print(f"Fifth failure to ticket: {in_tracker - fifth_failure:.1f} s", end=" ")
        print(f"(tickets.settle is {deployment.settings.tickets.settle:g} s)")
    if found:
        sys.exit("; ".join(found))


if __name__ == "__main__":
    main()
