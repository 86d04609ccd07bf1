"""`make grid`: two workers find an hour of a large grid waiting in Kafka, and one of them is killed half-way.

The grid's jobs run for about an hour, its submit hosts and a fifth of its execute hosts have shippers, and it loses a
site with a fifth of its slots. Exits 1 if a target is missed.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tabulate import tabulate

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.deployment import Deployment
from deploy.stack.kafka import KafkaServer
from pipeline.drivers.stream.topics import STEPS, admin_client, backlog
from pipeline.errors import UserError
from pipeline.settings.kafka import KafkaSettings
from pipeline.tickets.hosts import longest_wait
from tests.tickets.fakes.github import FakeGitHub
from tools.grid.observe import Offsets, cpu_seconds, resident, worker_cpu
from tools.grid.recording import HOUR, LOST_SITE, Recording
from tools.grid.shippers import send_the_hour, staying_alive

LEAST_SPEED = 3
LONGEST_RESTART = 30
PATIENCE = 600  # seconds without any progress
STARTED = time.monotonic()


def say(text):
    print(f"{time.monotonic() - STARTED:6.0f} s  {text}", flush=True)


class Trial:
    """The workers' way through the backlog, and what it cost."""

    def __init__(self, deployment, offsets, servers):
        self._deployment, self._offsets = deployment, offsets
        self._backlog = offsets.ends("assemble")
        self.cpu, self.peak = Counter(), 0
        before, began = {server: cpu_seconds(server) for server in servers}, time.monotonic()
        self._workers = [deployment.worker(), deployment.worker()]
        for worker in self._workers:
            worker.start()
        self._wait_for(Counter({place: end // 2 for place, end in self._backlog.items()}), in_sum=True)
        self.restart = self._kill_one()
        self._wait_for(self._backlog)
        for step in list(STEPS)[1:]:
            self._wait_for(offsets.ends(step))
        self.seconds = time.monotonic() - began
        for worker in self._workers:
            self.cpu.update(worker_cpu(worker))
        self.cpu.update({server.name: cpu_seconds(server) - before[server] for server in servers})

    def _kill_one(self):
        """Kills the worker with more memory and starts it again. It is back once each of its partitions commits."""
        victim = max(self._workers, key=lambda worker: resident([worker]))
        self.cpu.update(worker_cpu(victim))
        say(f"killing {victim.name}, which holds {resident([victim]) / 1e6:,.0f} MB")
        killed = time.monotonic()
        victim.kill()
        victim.start()
        victim.wait_until(lambda: victim.metric("condorscope_partitions"), "join")
        # Asked only now, so that what was committed before the partitions were shared anew does not count.
        done, ends = self._offsets.committed(), self._offsets.ends(*STEPS)
        own = self._offsets.held_by(victim)
        self._wait_for(Counter({place: min(done[place] + 1, ends[place]) for place in own}))
        say("it is back")
        return time.monotonic() - killed

    def _wait_for(self, wanted, in_sum=False):
        moved, told, reached = time.monotonic(), time.monotonic(), -1
        while True:
            done, now = self._offsets.committed(), time.monotonic()
            self.peak = max(self.peak, resident(self._workers))
            if sum(done[place] for place in wanted) >= wanted.total() if in_sum else not wanted - done:
                return
            if reached < (reached := (done & wanted).total()):
                moved = now
            if now - moved > PATIENCE or not all(worker.running for worker in self._workers):
                raise UserError(f"the workers stopped short: see their logs in {self._deployment.directory}")
            if now - told > 60:
                told, behind = now, self._offsets.ends(*STEPS) - done
                left = {step: sum(n for at, n in behind.items() if self._offsets.steps[at] == step) for step in STEPS}
                say("records to go: " + ", ".join(f"{count:,} to {step}" for step, count in left.items()))
            time.sleep(0.5)


def wait_for_tickets(deployment, tracker):
    """Until the first has come, and a second has had its time."""
    settle = deployment.settings.tickets.settle
    deadline = time.monotonic() + longest_wait(settle) + settle
    while not tracker.tickets and time.monotonic() < deadline:
        time.sleep(1)
    time.sleep(settle + 5)


def checks(trial, contents, store, tracker):
    """Each one's name, result, target, and whether that is met."""
    speed, incidents = HOUR / trial.seconds, [one for one in store.incidents() if one.state != "withdrawn"]
    ((attempts,),) = store.query("SELECT count() FROM attempts").rows
    found = [f"{one.kind} {one.key}" for one in incidents]
    counted = sum(one.attempts for one in incidents if one.key == LOST_SITE)
    titles = [ticket.title for ticket in tracker.tickets]
    return [
        ("times faster than written", f"{speed:.2f}", f"{LEAST_SPEED} or more", speed >= LEAST_SPEED),
        (
            "seconds from kill to work",
            f"{trial.restart:.1f}",
            f"{LONGEST_RESTART} or less",
            trial.restart <= LONGEST_RESTART,
        ),
        ("attempts", f"{attempts:,}", f"{contents.attempts:,}", attempts == contents.attempts),
        ("incidents", f"{len(found)}: {', '.join(found[:3])}", f"1: site {LOST_SITE}", found == [f"site {LOST_SITE}"]),
        ("attempts in it", f"{counted:,}", f"{contents.lost:,}, within 1%", abs(counted / contents.lost - 1) <= 0.01),
        (
            "tickets",
            f"{len(titles)}: {' | '.join(title[:70] for title in titles[:2])}",
            "1",
            len(titles) == 1 and LOST_SITE in titles[0],
        ),
    ]


def print_costs(trial, slots):
    rows = [
        (stage, seconds, seconds / HOUR, seconds / HOUR * 1e6 / slots)
        for stage, seconds in [*trial.cpu.items(), ("all", trial.cpu.total())]
    ]
    headers = ["stage", "CPU seconds", "cores to keep up", "at a million slots"]
    print("\n" + tabulate(rows, headers, floatfmt=("", ",.0f", ".3f", ".2f")))
    print(
        "\nA pool's pair and detect have one core each; the last column takes cost to be linear.\n"
        f"The work took {trial.seconds:,.0f} s and {trial.cpu.total() / trial.seconds:.2f} of {os.cpu_count()} cores, "
        f"at a load of {os.getloadavg()[1]:.1f}. The workers together held {trial.peak / 1e6:,.0f} MB at most.\n"
    )


def run(directory, recording):
    contents, slots, sites = recording.contents, recording.scenario.slots, recording.scenario.sites
    say(
        f"{slots:,} slots at {sites} sites make {contents.attempts:,} attempts; {len(contents.skews):,} hosts ship "
        f"{contents.lines:,} lines ({contents.size / 1e6:,.0f} MB) in {contents.records:,} records"
    )
    with ExitStack() as stack:
        kafka = stack.enter_context(KafkaServer(directory / "kafka"))
        clickhouse = stack.enter_context(ClickHouseServer(directory / "clickhouse"))
        tracker = stack.enter_context(FakeGitHub())
        tickets = {"backfill": True, "targets": {"tracker": tracker.settings()}}  # the simulated hour is long past
        partitions = {"partitions": KafkaSettings().partitions}
        deployment = Deployment(kafka, clickhouse, directory, "grid", kafka=partitions, tickets=tickets)
        deployment.environment.update(tracker.environment)
        stack.enter_context(deployment)
        send_the_hour(deployment, recording)
        say("all is in Kafka; starting two workers")
        stack.enter_context(staying_alive(deployment, recording))
        admin = stack.enter_context(admin_client(deployment.settings.kafka))
        backlog(admin, deployment.topics, partitions["partitions"])  # waits until Kafka can keep a group
        trial = Trial(deployment, Offsets(admin, deployment), [kafka, clickhouse])
        say("all is in ClickHouse; waiting for tickets")
        print_costs(trial, slots)
        wait_for_tickets(deployment, tracker)
        return checks(trial, contents, deployment.store, tracker)


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.grid", description=__doc__)
    parser.add_argument("--slots", type=int, default=100_000, help="default: %(default)s")
    parser.add_argument("--sites", type=int, default=50, help="default: %(default)s")
    parser.add_argument("--anew", action="store_true", help="simulate again, though the cache has this size")
    args = parser.parse_args()
    directory = Path(tempfile.mkdtemp(prefix="condorscope-grid-"))
    try:
        results = run(directory, Recording(args.slots, args.sites, args.anew))
    except UserError as error:
        say(f"FAILED: {error}")
        return 1
    rows = [(name, result, target, "ok" if met else "MISSED") for name, result, target, met in results]
    print(tabulate(rows, ["", "result", "target", ""], disable_numparse=True))
    if not all(met for *_, met in results):
        say(f"FAILED. The logs and data are kept in {directory}")
        return 1
    shutil.rmtree(directory)
    say("passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
