"""Hosts, slots and jobs."""

from __future__ import annotations

import math
from bisect import bisect_right, insort
from collections import deque
from dataclasses import dataclass, field
from operator import attrgetter
from random import Random
from typing import NamedTuple

from pipeline.simulate.scenario import RELEASES, Release, Scenario

SLOTS_PER_HOST = 8
SLOTS_PER_EXTRA_SUBMIT_HOST = 2500
SKEWS = (3, -7, 48, -180, 420, 3600, -18000, 19800, 86400)
PILOT_LIFE = (2 * 3600, 8 * 3600)
WORKFLOW_SHARE = 0.1
BROKER = "198.19.255.1:9618%3faddrs%3d198.19.255.1-9618%26alias%3dcm.example.org%26noUDP%26sock%3dcollector"


@dataclass(eq=False)
class Log:
    host: Host
    name: str
    kept: bool  # whether the simulation hands it out
    size: int = 0


class Daemon(NamedTuple):
    """One life of a host's schedd or startd, until a restart or the next pilot."""

    since: float
    pid: int
    socket: str
    version: str
    pilot: str | None


class Host:
    """`logs` says whether its daemon logs can be had, and `records` whether its other files can."""

    def __init__(
        self, name: str, number: int, release: Release, random: Random, *, logs: bool, records: bool, site: str = ""
    ) -> None:
        self.name, self.release, self.site = name, release, site
        self.ip = f"198.18.{number // 250}.{number % 250 + 1}"
        self.skew = self.spawns = 0
        self.last_cluster = random.randrange(1, 90_000)
        self.busy_until: dict[int, float] = {}
        self.pinned: deque[Cluster] = deque()  # clusters that may run nowhere else
        self._pid = self.master_pid = 4 * random.randrange(250, 7000)
        self._daemons: list[Daemon] = []
        self.restart(0, random)
        self.shadow_log, self.sched_log = Log(self, "ShadowLog", logs), Log(self, "SchedLog", logs)
        self.start_log, self.master_log = Log(self, "StartLog", logs), Log(self, "MasterLog", records and not site)
        self.event_log, self.transfer_log = Log(self, "EventLog", records), Log(self, "XferStatsLog", records)
        self.history = Log(self, "history", records)
        self.epoch_history = Log(self, "epoch_history", records and release.has_epoch_history)

    def daemon(self, now: float) -> Daemon:
        return self._daemons[bisect_right(self._daemons, now, key=attrgetter("since")) - 1]

    def restart(self, now: float, random: Random, version: str | None = None) -> Daemon:
        """From `now` on the host has a new daemon: at a site, a new pilot."""
        pid = self.master_pid + 4 * (len(self._daemons) + 1)
        version = version or (self.daemon(now).version if self._daemons else self.release.version)
        pilot = f"glidein_{random.randrange(1000, 4_000_000)}_{random.randrange(10**7, 10**9)}" if self.site else None
        daemon = Daemon(now, pid, f"{pid}_{random.getrandbits(16):04x}", version, pilot)
        insort(self._daemons, daemon, key=attrgetter("since"))
        self.busy_until[pid] = math.inf
        return daemon

    def program(self, name: str) -> str:
        return f"C:\\condor\\bin\\condor_{name}.exe" if self.release.windows else f"/usr/sbin/condor_{name}"

    def address(self, role: str, socket: str) -> str:
        """A pilot has a port of its own in place of a socket's name, and is reached through a broker."""
        if self.site:
            port = 32768 + sum(index * ord(letter) for index, letter in enumerate(role + socket)) % 28000
            route = f"CCBID={BROKER}#{port % 997}&PrivNet={self.name}"
            return f"<{self.ip}:{port}?{route}&addrs={self.ip}-{port}&alias={self.name}>"
        alias, role = (f"alias={self.name}&", role) if self.release.number >= (8, 9) else ("", "")
        return f"<{self.ip}:9618?addrs={self.ip}-9618&{alias}noUDP&sock={role}{socket}>"

    def new_pid(self, now: float) -> int:
        """Windows pids are multiples of four and soon come round again."""
        while True:
            self._pid = self._pid % 65_000 + 4 if self.release.windows else self._pid % 4_194_000 + 3
            if self._pid > 400 and self._pid != self.master_pid and self.busy_until.get(self._pid, 0) < now:
                return self._pid


@dataclass(eq=False)
class Cluster:
    """With `is_workflow` it is DAGMan's own cluster, and each job is a node in a cluster of its own."""

    host: Host
    owner: str
    runtime: float
    unqueued: int = 0
    is_workflow: bool = False
    exit_code: int | None = None  # of every job, where the program is buggy
    queued: int = 0
    submitted: int | None = None
    again: deque[Job] = field(default_factory=deque)

    def __post_init__(self) -> None:
        self.host.last_cluster += 1
        self.number = self.host.last_cluster
        self.key = f"{self.host.name}#{self.number}"

    @property
    def directory(self) -> str:
        if self.host.release.windows:
            return f"\\\\files1\\users\\{self.owner}\\run{self.number}\\"
        return f"/home/{self.owner}/run{self.number}/"

    def new_job(self, file: str = "", *, output: bool = False) -> Job:
        self.queued += 1
        if not self.is_workflow:
            return Job(self, self.number, self.queued - 1, file, output)
        self.host.last_cluster += 1
        return Job(self, self.host.last_cluster, 0, file, output, node=f"step{self.queued}")

    def next_job(self) -> Job | None:
        if self.again:
            return self.again.popleft()
        if not self.unqueued:
            return None
        self.unqueued -= 1
        return self.new_job()


@dataclass(eq=False)
class Job:
    cluster: Cluster
    number: int
    process: int
    file: str = ""  # one that a fault is about
    file_is_output: bool = False
    node: str | None = None
    queued: int = 0  # when
    starts: int = 0
    ad: dict[str, object] = field(default_factory=dict)  # what one run leaves behind stays until another replaces it

    def __post_init__(self) -> None:
        self.id = f"{self.number}.{self.process}"


@dataclass(eq=False)
class Section:
    """The hosts of one release, or the grid of pilots. Jobs stay in their section; file servers are shared."""

    release: Release
    is_grid: bool = False
    submit_hosts: list[Host] = field(default_factory=list)
    execute_hosts: list[Host] = field(default_factory=list)
    clusters: list[Cluster] = field(default_factory=list)
    urgent: list[tuple[float, float, Job]] = field(default_factory=list)  # a heap: due time, tie-break, job


@dataclass(eq=False)
class Slot:
    section: Section
    host: Host
    name: str
    log: Log


class Pool:
    def __init__(self, scenario: Scenario, random: Random) -> None:
        self.scenario, self.random = scenario, random
        hosts = math.ceil(scenario.slots / SLOTS_PER_HOST)
        sections = [Section(RELEASES[name]) for name in dict.fromkeys(scenario.releases)]
        if scenario.first_site:
            sections.clear()
        if scenario.sites:
            sections.insert(0, Section(scenario.grid_release, is_grid=True))
        self.sections = sections[:hosts]
        self.owners = [f"user{number:03}" for number in range(1, 21 + scenario.slots // 50)]
        self.slots: list[Slot] = []
        submit_hosts = 2 * len(self.sections) + scenario.slots // SLOTS_PER_EXTRA_SUBMIT_HOST
        for number in range(submit_hosts):
            section, name = self.sections[number % len(self.sections)], f"submit{number + 1}.example.org"
            host = Host(name, number, section.release, random, logs=True, records=scenario.files != "daemons")
            section.submit_hosts.append(host)
        for number in range(hosts):
            self._add_execute_host(number, submit_hosts + number)
        for section in self.sections:
            section.clusters = [self.new_cluster(section) for _ in range(4 + len(section.execute_hosts) // 4)]

    def _add_execute_host(self, number: int, address: int) -> None:
        random, scenario, section = self.random, self.scenario, self.sections[number % len(self.sections)]
        logs, records = scenario.files != "submit", scenario.files == "all"
        if section.is_grid:
            host = self._worker_node(section, address, logs)
        else:
            host = Host(f"exec{number + 1}.example.org", address, section.release, random, logs=logs, records=records)
        host.skew = random.choice(SKEWS) if random.random() < scenario.skewed else 0
        section.execute_hosts.append(host)
        stem = "slot1_" if section.is_grid or (not section.release.windows and random.random() < 0.6) else "slot"
        for index in range(1, 1 + min(SLOTS_PER_HOST, scenario.slots - len(self.slots))):
            log = Log(host, f"StarterLog.{stem}{index}", host.start_log.kept)
            self.slots.append(Slot(section, host, f"{stem}{index}", log))

    def _worker_node(self, grid: Section, address: int, logs: bool) -> Host:
        """Only some give us their pilots' logs. On the others pilots retire, and new ones take the new jobs."""
        node, site = self._node_and_site(len(grid.execute_hosts))
        name, gives = f"wn{node}.site{site}.example.edu", node % 5 == 1 if self.scenario.first_site else site == 1
        host = Host(name, address, grid.release, self.random, logs=logs and gives, records=False, site=f"Site{site}")
        now = self.scenario.start + self.random.uniform(0, PILOT_LIFE[1])
        while not gives and now < self.scenario.start + self.scenario.duration:
            host.restart(now, self.random)
            now += self.random.uniform(*PILOT_LIFE)
        return host

    def _node_and_site(self, number: int) -> tuple[int, int]:
        scenario = self.scenario
        of_first = math.ceil(scenario.first_site * scenario.slots / SLOTS_PER_HOST)
        if number < of_first:
            return number + 1, 1
        filled = int(of_first > 0)
        node, site = divmod(number - of_first, scenario.sites - filled)
        return node + 1, site + 1 + filled

    def new_cluster(self, section: Section) -> Cluster:
        """Most clusters are small and short; a few are large or long."""
        random = self.random
        runtime = self.scenario.mean_runtime * random.choices((0.1, 0.5, 1, 3, 8), (25, 35, 25, 12, 3))[0]
        size = random.choices((3, 20, 100, 500), (30, 40, 25, 5))[0]
        host, owner = random.choice(section.submit_hosts), random.choice(self.owners)
        return Cluster(host, owner, runtime, size, is_workflow=random.random() < WORKFLOW_SHARE)
