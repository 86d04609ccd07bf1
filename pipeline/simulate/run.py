"""One attempt: its parties, its clock and its logs."""

from dataclasses import dataclass
from random import Random

from pipeline.simulate.journal import Journal
from pipeline.simulate.pool import Host, Job, Slot

INPUT_BYTES, OUTPUT_BYTES = 2078, 53
GRID_DATA = "https://origin.example.org"


@dataclass
class Shadow:
    pid: int
    socket: str
    born: float
    last_job: str | None = None


def new_shadow(host: Host, now: float) -> Shadow:
    host.spawns += 1
    shadow = Shadow(host.new_pid(now), f"{host.daemon(now).socket}_{host.spawns}", now)
    host.busy_until[shadow.pid] = float("inf")
    return shadow


class Run:
    """Writes at `now`, which the steps move on. A fault hits a running job at `strike`, and lasts until `repaired`."""

    def __init__(self, journal: Journal, random: Random, slot: Slot, job: Job, shadow: Shadow, now: float) -> None:
        self.journal, self.random, self.slot, self.job = journal, random, slot, job
        self.process = self.first_process = shadow
        self.submit, self.execute = job.cluster.host, slot.host
        self.release, self.windows = slot.host.release.number, slot.host.release.windows
        self.started = self.now = self.strike = self.repaired = self.transfer_started = now
        self.finish = now + 4 + job.cluster.runtime * random.uniform(0.6, 1.4)
        self.daemon = self.execute.daemon(now)  # the startd
        self.machine = "@".join(filter(None, (self.daemon.pilot, self.execute.name)))
        self.place = f"{slot.name}@{self.machine}"
        self.startd_address = self.execute.address("startd_", self.daemon.socket)
        self.starter_pid: int | None = None
        self.job_pid = 0
        self.starter_address = self.sandbox = ""
        self.file = job.file or "model.bin"
        self.blamed_file: str | None = None
        self.outcome = "failed"
        self.executing: float | None = None  # since
        self.exit_code = self.exit_signal = 0
        self.ending_from: float | None = None  # the first sign of the outcome
        self.failed_at: float | None = None
        self.held = False

    def shadow(self, *lines: str, job: str | None = None) -> None:
        prefix = f"({job or self.job.id}) ({self.process.pid}): "
        self.journal.lines(self.submit.shadow_log, self.now, *lines, prefix=prefix)

    def shadow_child(self, *lines: str) -> None:
        self.journal.lines(self.submit.shadow_log, self.now, *lines, prefix=self.child_prefix)

    def starter(self, *lines: str) -> None:
        self.journal.lines(self.slot.log, self.now, *lines, prefix=f"(pid:{self.starter_pid}) ")

    def starter_child(self, *lines: str) -> None:
        pid = (self.starter_pid or 0) + (not self.windows)
        self.journal.lines(self.slot.log, self.now, *lines, prefix=f"(pid:{pid}) ")

    def schedd(self, *lines: str) -> None:
        self.journal.lines(self.submit.sched_log, self.now, *lines, prefix=f"(pid:{self.submit.daemon(self.now).pid}) ")

    def startd(self, *lines: str) -> None:
        self.journal.lines(self.execute.start_log, self.now, *lines, prefix=f"{self.slot.name}: ")

    def wait(self, least: float, most: float) -> None:
        self.now += least + (most - least) * self.random.random()

    def fail(self) -> None:
        """From here on the logs show that the attempt has failed."""
        self.failed_at = self.now
        self.ending_from = self.ending_from or self.now

    def port(self, host: Host) -> str:
        return f"<{host.ip}:{self.random.randrange(32768, 61000)}>"

    def in_sandbox(self, path: str) -> str:
        return self.sandbox + ("\\" if self.windows else "/") + path.replace("\\", "/").rpartition("/")[2]

    @property
    def child_prefix(self) -> str:
        child = f">{self.process.pid + 1}" if self.release >= (25, 10) else ""
        return f"({self.job.id}) ({self.process.pid}{child}): "

    @property
    def shadow_address(self) -> str:
        return self.submit.address("shadow_", self.process.socket)

    @property
    def match(self) -> str:
        """The schedd knows a dynamic slot by its parent's name."""
        parent = self.slot.name.partition("_")[0]
        return f"{parent}@{self.machine} {self.startd_address} for {self.job.cluster.owner}"

    @property
    def program(self) -> str:
        return self.in_sandbox("run.sh" if self.release >= (23, 0) else "condor_exec.exe")

    @property
    def own_input(self) -> str:
        """The file that this job alone reads."""
        cluster = self.job.cluster
        folder = f"C:\\jobs\\{cluster.owner}\\" if self.windows else cluster.directory
        return f"{folder}part{self.job.id}.dat"

    @property
    def inputs(self) -> list[str]:
        """On the grid every job also fetches its software from a web server; that URL is the last."""
        job = self.job
        files = ["model.bin", self.own_input]
        if job.file and not job.file_is_output:
            files.append(job.file)
        if self.execute.site:
            files.append(f"{GRID_DATA}/{job.cluster.owner}/run{job.cluster.number}/env.tar")
        return files
