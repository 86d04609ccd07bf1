"""What admins do on purpose: drains, restarts and upgrades. Jobs are evicted or reconnect, and it is no storm."""

from pipeline.simulate import disconnects
from pipeline.simulate import job_endings as ends
from pipeline.simulate.faults import Ending, Fault, Faults
from pipeline.simulate.journal import Journal, banner
from pipeline.simulate.pool import Host, Log, Pool, Section
from pipeline.simulate.truth import Row
from pipeline.text import iso_time

ROUND = 6 * 3600  # each kind of work is done once in so many seconds, or in a shorter run
MOST_HOSTS = 40
RESTART_DELAY = 11
UPGRADE = 600  # seconds in which all hosts get theirs


def _daemon_of(host: Host, section: Section) -> tuple[str, Log]:
    return ("schedd", host.sched_log) if host in section.submit_hosts else ("startd", host.start_log)


def start_daemon(journal: Journal, host: Host, section: Section, now: float, *, master: bool) -> None:
    """Logs the start of a host's schedd or startd, and first that of its `master`."""
    daemon, (name, log) = host.daemon(now), _daemon_of(host, section)
    if master:
        journal.lines(host.master_log, now, *banner(host, daemon, "master", host.master_pid))
    started = f'Started DaemonCore process "{host.program(name)}", pid and pgroup = {daemon.pid}'
    journal.lines(host.master_log, now, started)
    prefix = f"(pid:{daemon.pid}) " if name == "schedd" else ""
    journal.lines(log, now, *banner(host, daemon, name, daemon.pid), prefix=prefix)


class Maintenance:
    """Plans the work. It spares hosts with a fault, so that what happens there has one reason."""

    def __init__(self, pool: Pool, faults: Faults, journal: Journal) -> None:
        self.pool, self.random, self.faults, self.journal = pool, pool.random, faults, journal
        self.done: list[Row] = []

    def plan(self) -> None:
        scenario, random = self.pool.scenario, self.random
        rounds = max(1, int(scenario.duration // ROUND))
        length = scenario.duration / rounds
        for number in range(rounds):
            for work in (self._drain, self._restart_startds, self._upgrade, self._restart_schedd):
                section = random.choice([one for one in self.pool.sections if not one.is_grid] or self.pool.sections)
                times = [scenario.start + length * (number + random.uniform(0.15, 0.8)) for _ in range(10)]
                if now := next((time for time in times if not self._during_outage(section, time)), None):
                    work(section, now)

    def _during_outage(self, section: Section, now: float) -> bool:
        """An attempt that is waiting for its lease to end could not take notice of a restart."""
        faults = (fault for host in (*section.submit_hosts, *section.execute_hosts) for fault in self.faults.on(host))
        return any(fault.storm and fault.outage and fault.start - UPGRADE < now < fault.end + 60 for fault in faults)

    def _pick(self, name: str, hosts: list[Host], now: float, count: int) -> list[Host]:
        free = [host for host in hosts if not host.site and not self.faults.on(host)]
        if chosen := self.random.sample(free, min(len(free), count)):
            self.done.append({"name": name, "began": iso_time(now), "hosts": [host.name for host in chosen]})
        return chosen

    def _some(self, name: str, section: Section, now: float) -> list[Host]:
        count = min(MOST_HOSTS, max(1, len(section.execute_hosts) // 4))
        return self._pick(name, section.execute_hosts, now, count)

    def _drain(self, section: Section, now: float) -> None:
        """All at once, as before work on a rack."""
        end = now + self.random.uniform(120, 900)
        for host in self._some("drain", section, now):
            self.faults.place(Fault(ends.DRAIN, now, end, outage=True), host)
            request = f"Processing drain request from <{host.ip}:33045>"
            self.journal.lines(host.start_log, now, request, "Initiating quick draining.")
            resuming = "As specified in draining request, resuming normal operation after completion of draining."
            self.journal.lines(host.start_log, end, resuming)

    def _restart_startds(self, section: Section, now: float) -> None:
        for host in self._some("restart", section, now):
            self._restart(host, section, now + self.random.uniform(0, 5), ends.SHUTDOWN)

    def _upgrade(self, section: Section, now: float) -> None:
        """One host after another."""
        for number, host in enumerate(self._some("upgrade", section, now)):
            turn = now + number * UPGRADE / MOST_HOSTS
            self._restart(host, section, turn, ends.SHUTDOWN, host.release.patched_version)

    def _restart_schedd(self, section: Section, now: float) -> None:
        """On Windows a shadow's end is worded in a way that we have no sample of."""
        for host in self._pick("schedd_restart", section.submit_hosts * (not section.release.windows), now, 1):
            self._restart(host, section, now, disconnects.SCHEDD_RESTART)

    def _restart(self, host: Host, section: Section, now: float, ending: Ending, version: str | None = None) -> None:
        write, (name, log), pid = self.journal.lines, _daemon_of(host, section), host.daemon(now).pid
        gone, back, master = now + 1, now + RESTART_DELAY, host.program("master")
        self.faults.place(Fault(ending, now, back, outage=True), host)
        prefix = f"(pid:{pid}) " if name == "schedd" else ""
        write(log, now, "Got SIGTERM. Performing graceful shutdown.", prefix=prefix)
        last = "All shadows are gone, exiting." if name == "schedd" else "All resources are free, exiting."
        exiting = f"**** condor_{name} (condor_{name.upper()}) pid {pid} EXITING WITH STATUS 0"
        write(log, gone, last, exiting, prefix=prefix)
        exited = f"The {name.upper()} (pid {pid}) exited with status 0"
        if version:
            modified = f"{master} was modified ({int(now) - 60} != 1700000000), restarting {master} Gracefully."
            write(host.master_log, now, modified, f"Sent SIGTERM to {name.upper()} (pid {pid})")
            write(host.master_log, gone, exited, "All daemons are gone.  Restarting.", "Restarting master right away.")
        else:
            write(host.master_log, gone, exited, f"restarting {host.program(name)} in 10 seconds")
        host.restart(back, self.random, version)
        start_daemon(self.journal, host, section, back, master=bool(version))
