"""A real HTCondor pool has one fault; shippers, Kafka, workers and ClickHouse must open one RT ticket for it.

    make live ARGS="SCRIPTS WORK [--fault wrapper]"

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


def log_directory(host):
    """Where the host's overlay keeps /var/log/condor."""
    return host.dir / "upper/var/log/condor"


def read_log(host, pattern):
    return b"".join(path.read_bytes() for path in log_directory(host).glob(pattern))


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


def run_healthy_jobs(pool, store, count):
    pool.background(16)
    time_when(lambda: len(list(store.attempts(outcome="completed"))) == count, "the healthy jobs", 1)


class MissingInput:
    """A shared input file is deleted. Every host has a shipper."""

    FILE = "/data/ref/genome.fa"
    JOBS = 8

    def start(self, pool):
        """Starts the pool, and returns the hosts that get a shipper."""
        return pool.start()

    def inject(self, pool, store):
        submit = pool.submits[0]
        submit.write(self.FILE, 200_000)
        pool.submit(submit, "alice", 4, transfer_input_files=self.FILE)
        run_healthy_jobs(pool, store, 20)
        submit.path(self.FILE).unlink()
        pool.background(8)
        for user in ("alice", "bob"):
            pool.submit(submit, user, self.JOBS // 2, transfer_input_files=self.FILE)

    def failures(self, pool):
        """How many the pool has logged."""
        return read_log(pool.submits[0], "ShadowLog").count(b"DoUpload: (Condor error code 13, subcode 2)")

    def repair(self, pool):
        """The jobs are on hold, so the failures end by themselves."""

    def expected(self, pool):
        return "file", self.FILE, "input_missing", self.JOBS

    def faults(self, pool, attempts):
        if unpaired := [one.job for one in attempts if not (one.shadow_pid and one.starter_pid)]:
            yield f"{len(unpaired)} of {len(attempts)} attempts are unpaired"


class BadWrapper:
    """One execute host's job wrapper names a missing shell. Only starters see that, and their hosts have no shipper."""

    WRAPPER = "/usr/local/libexec/job_wrapper.sh"

    def write_wrapper(self, pool, shell):
        pool.execs[2].write(self.WRAPPER, f'#!{shell}\nexec "$@"\n', 0o755)

    def start(self, pool):
        pool.start(
            host_config={"exec3": f"USER_JOB_WRAPPER = {self.WRAPPER}"},
            before=lambda pool: self.write_wrapper(pool, "/bin/sh"),
        )
        return pool.submits

    def inject(self, pool, store):
        run_healthy_jobs(pool, store, 16)
        self.write_wrapper(pool, "/bin/ksh")
        pool.background(30, secs=(4, 9))

    def failures(self, pool):
        return read_log(pool.execs[2], "StarterLog*").count(b"Failed to start job, exiting")

    def repair(self, pool):
        self.write_wrapper(pool, "/bin/sh")

    def expected(self, pool):
        return "execute_host", pool.execs[2].fqdn, "exec_failed", self.failures(pool)

    def faults(self, pool, attempts):
        if len(attempts) != (real := sum(host.activations() for host in pool.execs)):
            yield f"{len(attempts)} attempts for {real} activations"


FAULTS = {"input": MissingInput, "wrapper": BadWrapper}


def faults(fault, pool, store, tracker):
    incidents = [(one.kind, one.key, one.cause, one.attempts) for one in store.incidents()]
    if incidents != [expected := fault.expected(pool)]:
        yield f"the incidents are {incidents}, not {expected}"
    titles = [ticket.title for ticket in tracker.tickets]
    if len(titles) != 1 or expected[1] not in titles[0]:
        yield f"the tickets are {titles}"
    yield from fault.faults(pool, list(store.attempts()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scripts", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--fault", choices=FAULTS, default="input", help=" ".join(f"{k}: {v.__doc__}" for k, v in FAULTS.items())
    )
    args = parser.parse_args()
    fault = FAULTS[args.fault]()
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
        for host in fault.start(pool):
            deployment.shipper(log_directory(host), "live", host.fqdn, "--timezone=UTC")
        fault.inject(pool, deployment.store)
        fifth_failure = time_when(lambda: fault.failures(pool) >= 5, "five failures", 0.02)
        in_sql = time_when(deployment.store.incidents, "an incident", 0.1)
        in_tracker = time_when(tracker.items, "a ticket", 0.25)
        fault.repair(pool)
        pool.drain()
        time.sleep(deployment.settings.tickets.settle + 5)  # time for a second ticket to show
        deployment.drain()
        found = list(faults(fault, pool, deployment.store, tracker))
        print(f"{tracker.tickets[0].title}\n\n{tracker.tickets[0].body}\n")
        print(f"Fifth failure to incident in SQL: {in_sql - fifth_failure:.1f} s")
        print(f"Fifth failure to ticket: {in_tracker - fifth_failure:.1f} s", end=" ")
        print(f"(tickets.settle is {deployment.settings.tickets.settle:g} s)")
    if found:
        sys.exit("; ".join(found))


if __name__ == "__main__":
    main()
