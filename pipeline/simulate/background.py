"""A normal day's troubles: unrelated failures, buggy programs, evictions, removals and harmless disconnects."""

from collections import defaultdict

from pipeline.simulate import disconnects, transfers
from pipeline.simulate import job_endings as ends
from pipeline.simulate.faults import Ending, Fault, Faults
from pipeline.simulate.pool import Cluster, Job, Pool, Section
from pipeline.simulate.run import Run

# Of the background failures: mistakes in small clusters of their own, and accidents to any job.
MISTAKES = 0.4
MISTAKE_ENDINGS = (
    (transfers.INPUT_MISSING, "{folder}input.csv"),
    (transfers.INPUT_MISSING, "{folder}mesh 2.stl"),
    (transfers.INPUT_UNREADABLE, "{folder}keys.tsv"),
    (transfers.OUTPUT_UNWRITABLE, "{folder}result.dat"),
    (transfers.OUTPUT_MISSING, "plot{cluster}.png"),
    (ends.BAD_PROGRAM, ""),
    (ends.OVER_MEMORY, ""),
)
ACCIDENTS = (ends.REFUSED, ends.REFUSED, disconnects.STARTER_KILLED, disconnects.CUT, transfers.SEND_BREAKS)
HARMLESS = (ends.PREEMPT, ends.PREEMPT, ends.REMOVE, disconnects.BLIP)
HARMLESS_SHARE = 0.04
BLIPS_PER_HOST_DAY = 0.5
BLIP_SECONDS = (10, 90)
BLIP_HEALED = 300  # seconds after its start by which every shadow has tried again
BUGGY_PER_FAILURE = 0.02  # clusters whose every job soon exits 1


class Background:
    """Chance alone must not make a true storm, so no owner or execute host gets five alike in ten minutes."""

    def __init__(self, pool: Pool, faults: Faults) -> None:
        self.faults = faults
        self.pool, self.random, self.share = pool, pool.random, pool.scenario.background
        self.recent: defaultdict[tuple[Ending, str], list[float]] = defaultdict(list)

    def add_blips(self) -> None:
        """Short cuts of a whole host, after which all its jobs reconnect before the logs end."""
        scenario = self.pool.scenario
        hosts = [host for section in self.pool.sections for host in section.execute_hosts]
        for _ in range(round(len(hosts) * scenario.duration / 86400 * BLIPS_PER_HOST_DAY)):
            start = scenario.start + self.random.uniform(0, max(scenario.duration - BLIP_HEALED, 0))
            blip = Fault(disconnects.BLIP, start, start + self.random.uniform(*BLIP_SECONDS), outage=True)
            self.faults.place(blip, self.random.choice(hosts))

    def _admit(self, ending: Ending, key: str, now: float, time: float, count: int) -> bool:
        times = self.recent[ending, key] = [other for other in self.recent[ending, key] if other > now - 900]
        if sum(abs(other - time) < 900 for other in times) + count > 4:
            return False
        times += [time] * count
        return True

    def mistake(self, section: Section, now: float) -> list[Job]:
        """Now and then, a cluster of one to three jobs that are bound to fail."""
        random = self.random
        if random.random() >= self.share * MISTAKES / 1.6:
            return []
        (ending, name), owner = random.choice(MISTAKE_ENDINGS), random.choice(self.pool.owners)
        count = random.choice((1, 1, 1, 2, 3))
        if not self._admit(ending, owner, now, now, count):
            return []
        cluster = Cluster(random.choice(section.submit_hosts), owner, min(120, self.pool.scenario.mean_runtime))
        file = name.format(folder=cluster.directory, cluster=cluster.number)
        jobs = [cluster.new_job(file, output=ending.phase == "end") for _ in range(count)]
        self.faults.place(Fault(ending), *jobs)
        return jobs

    def bug(self, section: Section) -> list[Job]:
        """Rarely, a cluster with a buggy program. Its jobs are returned, unless its owner pins them to one host."""
        random = self.random
        if random.random() >= self.share * BUGGY_PER_FAILURE:
            return []
        host, owner = random.choice(section.submit_hosts), random.choice(self.pool.owners)
        cluster = Cluster(host, owner, random.uniform(1, 30), exit_code=1)
        size = random.choice((10, 20, 50))
        if random.random() < 0.5:
            return [cluster.new_job() for _ in range(size)]
        cluster.unqueued = size
        random.choice(section.execute_hosts).pinned.append(cluster)
        return []

    def accident(self, run: Run) -> Ending:
        draw = self.random.random()
        if draw >= HARMLESS_SHARE + self.share * (1 - MISTAKES):
            return ends.COMPLETE
        run.strike = self.random.uniform(run.now, run.finish)
        if draw < HARMLESS_SHARE:
            run.repaired = run.strike + self.random.uniform(8, 200)
            return self.random.choice(HARMLESS)
        ending = self.random.choice(ACCIDENTS)
        if not self._admit(ending, run.execute.name, run.now, run.strike if ending.phase == "run" else run.now, 1):
            return ends.COMPLETE
        run.file = run.own_input
        return ending
