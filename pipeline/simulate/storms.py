"""The storms that can be injected. Each picks its culprit and queues the jobs that will meet it."""

import heapq
from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from pipeline.errors import UserError
from pipeline.simulate import disconnects, transfers
from pipeline.simulate import job_endings as ends
from pipeline.simulate.faults import Ending, Fault, Faults
from pipeline.simulate.pool import Cluster, Host, Pool, Section
from pipeline.simulate.scenario import Scenario, Storm

SLOW_LOOP = 4 * 3600
RACK_HOSTS = 40


class Need(NamedTuple):
    """The hosts that a storm can strike."""

    hosts: str  # in words, with how to get them
    met: Callable[[Section], bool]


ANY = Need("hosts", lambda _: True)
WINDOWS = Need("Windows hosts: add such a release, or more slots", lambda section: section.release.windows)
LINUX = Need("Linux hosts: add such a release, or more slots", lambda section: not section.release.windows)
OWN_HOSTS = Need("hosts outside the grid: add more slots", lambda section: not section.is_grid)
JOB_ADS = Need(
    "an epoch history: add the release 23.9 or 25.14, and keep the submit hosts' files",
    lambda section: section.submit_hosts[0].epoch_history.kept,
)
SITES = Need(
    "pilots at two sites or more: add sites or slots, and keep the submit hosts' files",
    lambda section: JOB_ADS.met(section) and len({host.site for host in section.execute_hosts}) > 1,
)


class Stage:
    """Sets one storm up. `number` keeps its paths and servers apart from those of other storms."""

    def __init__(self, pool: Pool, faults: Faults, storm: Storm, number: int, need: Need) -> None:
        self.pool, self.faults, self.random, self.number = pool, faults, pool.random, number
        self.sections = [section for section in pool.sections if need.met(section)]
        if not self.sections:
            raise UserError(f"the storm {storm.name} needs {need.hosts}")
        self.section = self.random.choice(self.sections)
        self.windows = self.section.release.windows
        start = pool.scenario.start + storm.start
        self.fault = Fault(ends.COMPLETE, start, start + storm.duration, storm.share, storm=storm)

    def strike(self, ending: Ending, *culprits: tuple[str, str]) -> None:
        self.fault.ending, self.fault.culprits = ending, list(culprits)

    def path(self, *parts: str) -> str:
        if self.windows:
            return "\\".join((f"\\\\store{self.number}", "projects", *parts))
        return "/".join((f"/data/project{self.number}", *parts))

    def cluster(self, section: Section, host: Host | None = None) -> Cluster:
        runtime = min(self.pool.scenario.mean_runtime, (self.fault.end - self.fault.start) / 10, 120)
        return Cluster(host or self.random.choice(section.submit_hosts), self.random.choice(self.pool.owners), runtime)

    def queue(self, section: Section, cluster: Cluster, file: str, due: float) -> None:
        file = file.replace("$job", f"{cluster.number}_{cluster.queued}")
        job = cluster.new_job(file, output=self.fault.ending.phase == "end")
        self.faults.place(self.fault, job)
        heapq.heappush(section.urgent, (due, self.random.random(), job))

    def workload(self, files: Sequence[str], *, local: bool = False, begin: float = 0, bursts: bool = False) -> Cluster:
        """One cluster per file. Its jobs come before, during and after the storm; `begin` delays them into it."""
        fault, random = self.fault, self.random
        length = fault.end - fault.start
        alike = [section for section in self.sections if section.release.windows == self.windows]
        count = max(8, round(random.choice((16, 30, 80)) * max(1, length / 600) / fault.share / len(files)))
        for file in files:
            section = self.section if local else random.choice(alike)
            cluster = self.cluster(section, section.submit_hosts[0] if local else None)
            shares = [random.uniform(begin, 1) for _ in range(count)]
            if bursts:
                shares = [round(share * 3) / 4 if random.random() < 0.8 else share for share in shares]
            shares += [random.uniform(1, 1.5) for _ in range(3)]
            shares += [random.uniform(-0.5, 0) for _ in range(0 if begin else 3)]
            for share in sorted(shares):
                self.queue(section, cluster, file, fault.start + share * length)
        return cluster

    def host(self, hosts: list[Host]) -> Host:
        host = self.random.choice([host for host in hosts if not self.faults.on(host)] or hosts)
        self.faults.place(self.fault, host)
        return host

    def outage(self, cut_off: Sequence[Host] = ()) -> None:
        """Makes the fault strike all running jobs at once, and outlast their leases."""
        self.fault.outage, self.fault.end = True, self.fault.start + disconnects.OUTAGE
        self.fault.cut_off = [host.name for host in cut_off]

    def moments(self) -> list[float]:
        """When a storm's one-job clusters are submitted."""
        fault = self.fault
        return sorted(self.random.uniform(fault.start, fault.end) for _ in range(self.random.choice((16, 30, 80))))


def _shared_file(stage: Stage, ending: Ending) -> None:
    file = stage.path("Ref", "Genome.fa")
    spellings = [file, file.lower(), "\\\\?\\UNC" + file[1:]] if stage.windows else [file, file]
    stage.strike(ending, *(("file", spelling) for spelling in dict.fromkeys(spellings)))
    stage.workload(spellings, local=not stage.windows)


def _missing_url(stage: Stage) -> None:
    url = f"https://data{stage.number}.example.org/sets/calibration.tar"
    stage.strike(transfers.URL_MISSING, ("file", url))
    stage.workload([url, url + "?part=$job"])


def _directory(stage: Stage, ending: Ending) -> None:
    stage.strike(ending, ("directory", stage.path("run7")))
    stage.workload([stage.path("run7", "$job.dat")] * 2, local=not stage.windows)


def _broken_mount(stage: Stage) -> None:
    mount = f"/nfs/lab{stage.number}"
    stage.strike(stage.random.choice((transfers.INPUT_IO_ERROR, transfers.INPUT_STALE)), ("directory", mount))
    stage.workload([f"{mount}/{folder}/$job.dat" for folder in ("samples", "images", "models")])


def _web_server(stage: Stage) -> None:
    server = f"data{stage.number}.example.org"
    stage.strike(transfers.URL_REFUSED, ("file_server", server))
    stage.workload([f"https://{server}/{folder}/$job.tar" for folder in ("sets", "models")])


def _smb_server(stage: Stage, *, spreading: bool = False, overload: bool = False) -> None:
    server = f"\\\\store{stage.number}"
    stage.strike(transfers.SHARE_DROPS, ("file_server", server))
    stage.fault.crowd = 8 * overload
    stage.workload([f"{server}\\apps\\solver\\core.dll"] * 2, bursts=overload)
    stage.workload([f"{server}\\apps\\solver\\lib$job.dll"], begin=spreading / 3, bursts=overload)
    stage.workload([f"{server}\\data\\$job.bin", f"{server}\\maps\\$job.tif"], begin=spreading * 2 / 3, bursts=overload)


def _sick_host(stage: Stage, ending: Ending, kind: str, *, outage: bool = False) -> None:
    host = stage.host(stage.section.execute_hosts if kind == "execute_host" else stage.section.submit_hosts)
    stage.strike(ending, (kind, host.name))
    if outage:
        stage.outage([host] if kind == "execute_host" else [])


def _silent(stage: Stage) -> Ending:
    return stage.random.choice((ends.EXITS_AT_ONCE, ends.CRASHES_AT_ONCE))


def _sick_site(stage: Stage, ending: Ending) -> list[Host]:
    hosts = stage.section.execute_hosts
    sick = {host.site for host in hosts if stage.faults.on(host)}
    site = stage.random.choice([host for host in hosts if host.site not in sick] or hosts).site
    site = (stage.fault.storm and stage.fault.storm.site) or site
    nodes = [host for host in hosts if host.site == site]
    stage.faults.place(stage.fault, *nodes)
    stage.strike(ending, ("site", site))
    return nodes


def _pilots_killed(stage: Stage) -> None:
    nodes = _sick_site(stage, disconnects.PILOT_KILLED)
    stage.outage()
    for host in nodes:
        host.restart(stage.fault.end, stage.random)


def _rack(stage: Stage) -> None:
    """At most half of a release's hosts, so that its submit hosts have others."""
    hosts = stage.section.execute_hosts
    rack = stage.random.sample(hosts, min(len(hosts), RACK_HOSTS, max(3, len(hosts) // 2)))
    stage.faults.place(stage.fault, *rack)
    stage.strike(disconnects.CUT, *(("execute_host", host.name) for host in rack))
    stage.outage(rack)


def _bad_cluster(stage: Stage, ending: Ending, file: str = "") -> None:
    stage.strike(ending)
    cluster = stage.workload([file], begin=0.001)
    stage.strike(ending, ("cluster", cluster.key), *([("file", file)] if file else []))


def _bad_workflow(stage: Stage) -> None:
    workflow = stage.cluster(stage.section)
    workflow.is_workflow = True
    stage.strike(transfers.OUTPUT_MISSING, ("workflow", workflow.key))
    for due in stage.moments():
        stage.queue(stage.section, workflow, "calls$job.vcf", due)


def _bad_owner(stage: Stage) -> None:
    owner = stage.random.choice(stage.pool.owners)
    stage.strike(stage.random.choice((ends.BAD_PROGRAM, ends.OVER_MEMORY)), ("owner", owner))
    for due in stage.moments():
        cluster = stage.cluster(stage.section)
        cluster.owner = owner
        stage.queue(stage.section, cluster, "", due)


def _loop(stage: Stage, *, slow: bool) -> None:
    cluster = stage.cluster(stage.section)
    file = f"C:\\vm\\disk{stage.number}.img" if slow and stage.windows else cluster.directory + "input.dat"
    stage.queue(stage.section, cluster, file, stage.fault.start)
    ending = transfers.SEND_BREAKS if slow else transfers.INPUT_MISSING
    stage.strike(ending, ("job", f"{cluster.key}.0"), ("file", file))
    stage.fault.slow, stage.fault.retry_after = slow, stage.random.uniform(*((400, 900) if slow else (5, 30)))


class Recipe(NamedTuple):
    about: str
    stage: Callable[[Stage], object]
    hosts: Need = ANY
    partial: bool = False  # whether it is plausible for only some attempts to fail
    needs: float = 0  # seconds that it takes to play out, where that is more than its length
    by_name_only: bool = False  # it takes so many hosts that other storms would lose theirs


_execute = partial(_sick_host, kind="execute_host")
_submit = partial(_sick_host, kind="submit_host")

STORMS = {
    "missing_file": Recipe("a shared input is deleted", partial(_shared_file, ending=transfers.INPUT_MISSING)),
    "unreadable_file": Recipe(
        "a shared input loses its permissions", partial(_shared_file, ending=transfers.INPUT_UNREADABLE)
    ),
    "missing_url": Recipe("one URL answers 404", _missing_url, hosts=LINUX),
    "missing_directory": Recipe("an input directory is moved", partial(_directory, ending=transfers.INPUT_MISSING)),
    "unwritable_directory": Recipe(
        "an output directory is read-only", partial(_directory, ending=transfers.OUTPUT_UNWRITABLE)
    ),
    "broken_mount": Recipe("an NFS mount fails on several submit hosts", _broken_mount, hosts=LINUX, partial=True),
    "web_server": Recipe("a web server refuses connections", _web_server, hosts=LINUX, partial=True),
    "smb_server": Recipe("a Windows file server drops connections", _smb_server, hosts=WINDOWS, partial=True),
    "spreading": Recipe(
        "one file fails, then its directory, then its server", partial(_smb_server, spreading=True), hosts=WINDOWS
    ),
    "overload": Recipe(
        "a file server fails when many attempts start at once", partial(_smb_server, overload=True), hosts=WINDOWS
    ),
    "full_disk": Recipe("an execute disk is full", partial(_execute, ending=transfers.DISK_FULL), partial=True),
    "bad_wrapper": Recipe(
        "an execute host's job wrapper is broken", partial(_execute, ending=ends.BAD_WRAPPER), OWN_HOSTS
    ),
    "refused_claims": Recipe("a startd refuses jobs", partial(_execute, ending=ends.REFUSED), partial=True),
    "killed_starters": Recipe(
        "an execute host's starters die", partial(_execute, ending=disconnects.STARTER_KILLED), partial=True
    ),
    "network_cut": Recipe(
        "an execute host is cut off for longer than the job lease",
        partial(_execute, ending=disconnects.CUT, outage=True),
        needs=disconnects.OUTAGE,
    ),
    "rack_cut": Recipe(
        f"up to {RACK_HOSTS} execute hosts are cut off together",
        _rack,
        OWN_HOSTS,
        needs=disconnects.OUTAGE,
        by_name_only=True,
    ),
    "black_hole": Recipe(
        "jobs soon exit non-zero or crash on one execute host",
        lambda stage: _execute(stage, _silent(stage)),
        partial=True,
    ),
    "site_black_hole": Recipe("they do so at one site", lambda stage: _sick_site(stage, _silent(stage)), SITES),
    "site_proxy": Recipe(
        "one site's web proxy refuses every URL", partial(_sick_site, ending=transfers.URL_FORBIDDEN), SITES, True
    ),
    "pilots_killed": Recipe("a site kills all its pilots", _pilots_killed, SITES, needs=disconnects.OUTAGE),
    "submit_cut": Recipe(
        "a submit host is cut off for longer than the job lease",
        partial(_submit, ending=disconnects.CUT, outage=True),
        needs=disconnects.OUTAGE,
        by_name_only=True,
    ),
    "killed_shadows": Recipe(
        "a submit host's shadows are killed",
        partial(_submit, ending=disconnects.SHADOW_KILLED),
        hosts=LINUX,
        partial=True,
    ),
    "frozen_shadows": Recipe(
        "a submit host stops answering",
        partial(_submit, ending=disconnects.SHADOW_FROZEN, outage=True),
        needs=disconnects.OUTAGE,
    ),
    "missing_output": Recipe(
        "a cluster never writes a declared output",
        partial(_bad_cluster, ending=transfers.OUTPUT_MISSING, file="model.ckpt"),
        partial=True,
    ),
    "bad_program": Recipe("a cluster's program cannot start", partial(_bad_cluster, ending=ends.BAD_PROGRAM)),
    "over_memory": Recipe(
        "a cluster outgrows its memory request", partial(_bad_cluster, ending=ends.OVER_MEMORY), partial=True
    ),
    "bad_workflow": Recipe("no node of a DAG writes its output", _bad_workflow, JOB_ADS),
    "bad_owner": Recipe("one user's many one-job clusters fail alike", _bad_owner),
    "job_loop": Recipe("one job is held and released over and over", partial(_loop, slow=False)),
    "slow_loop": Recipe("one job retries for hours and never runs", partial(_loop, slow=True), needs=SLOW_LOOP),
}


def inject(pool: Pool, faults: Faults) -> list[Fault]:
    """Places the scenario's storms, and returns them."""
    storms = []
    for number, storm in enumerate(pool.scenario.storms, 1):
        if storm.name not in STORMS:
            raise UserError(f"there is no storm called {storm.name}; choose from {', '.join(STORMS)}")
        stage = Stage(pool, faults, storm, number, STORMS[storm.name].hosts)
        STORMS[storm.name].stage(stage)
        storms.append(stage.fault)
    return storms


def random_storms(scenario: Scenario, count: int) -> tuple[Storm, ...]:
    """Storms that fit the scenario, at random times, so that some overlap. No name repeats until all are used."""
    random = Random(f"storms {scenario.seed}")
    sections = Pool(scenario, Random(0)).sections
    room = 0.8 * scenario.duration
    names = [name for name, recipe in STORMS.items() if any(map(recipe.hosts.met, sections)) and recipe.needs < room]
    names = [name for name in names if not STORMS[name].by_name_only]
    random.shuffle(names)
    storms = []
    for index in range(count):
        name = names[index % len(names)]
        length = STORMS[name].needs or min(random.uniform(300, 1200), room / 2)
        share = random.uniform(0.3, 0.8) if STORMS[name].partial and random.random() < 0.5 else 1
        start = 0.1 * scenario.duration + random.uniform(0, room - length)
        storms.append(Storm(name, round(start), round(length), round(share, 2)))
    return tuple(sorted(storms, key=lambda storm: storm.start))
