"""Runs the pool: each slot takes claims and jobs, and the lines come out in the order of true time."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from pipeline.simulate import ads, disconnects, events, steps
from pipeline.simulate import job_endings as ends
from pipeline.simulate.background import Background
from pipeline.simulate.faults import Failure, Fault, Faults
from pipeline.simulate.journal import Journal
from pipeline.simulate.maintenance import Maintenance, start_daemon
from pipeline.simulate.pool import Job, Pool, Slot
from pipeline.simulate.run import Run, Shadow, new_shadow
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.storms import inject
from pipeline.simulate.truth import Row, attempt_row, storm_row
from schemas.raw import Chunk

SHADOW_WORKLIFE = 3600
CLAIM_REUSE = 0.8
SCHEDD_INTERVAL = 300
QUEUE_STATS = "TransferQueueManager stats: active up=0/100 down=0/100; waiting up=0 down=0; wait time up=0s down=0s"
CHUNK_ENTRIES = 150  # keeps a chunk below 512 KiB
LAST_START = 5  # seconds before the logs end, so that each attempt has its starter in them


class Simulation:
    """Read `chunks()` or `steps()` once, then ask for `truth()`. The same scenario gives the same bytes."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.end = math.ceil(scenario.start + scenario.duration)
        self._random = Random(scenario.seed)
        self._pool = Pool(scenario, self._random)
        self._faults, self._journal = Faults(), Journal()
        self._storms = inject(self._pool, self._faults)
        self._maintenance = Maintenance(self._pool, self._faults, self._journal)
        if scenario.maintenance:
            self._maintenance.plan()
        self._background = Background(self._pool, self._faults)
        self._background.add_blips()
        self._attempts: list[Row] = []
        self.pilot_hosts = {slot.host.name for slot in self._pool.slots if slot.host.site}
        self._write_routine()

    def chunks(self, step: int = 10) -> Iterator[Chunk]:
        """Unmasked lines, as a shipper that polls every `step` seconds would find them."""
        for _, chunks in self.steps(step):
            yield from chunks

    def steps(self, step: int = 10) -> Iterator[tuple[int, list[Chunk]]]:
        """The true time, and the lines written in the `step` seconds before it."""
        scenario = self.scenario
        ramp = min(scenario.mean_runtime, scenario.duration / 10)
        starts = [scenario.start + self._random.uniform(0, ramp) for _ in self._pool.slots]
        slots = [self._serve(slot, start) for slot, start in zip(self._pool.slots, starts, strict=True)]
        waiting = sorted((start, index) for index, start in enumerate(starts))
        for begin in range(int(scenario.start), self.end, step):
            until = min(begin + step, self.end)
            while waiting[0][0] < until:
                index = waiting[0][1]
                heapq.heapreplace(waiting, (next(slots[index], math.inf), index))
            yield until, self._collect(begin, until)

    def storms(self, now: float) -> list[Row]:
        """The truth about each injected fault, from its failures before `now`."""
        past = (replace(fault, failures=[one for one in fault.failures if one.time < now]) for fault in self._storms)
        return [storm_row(fault) for fault in past]

    def truth(self) -> Row:
        storms = self.storms(self.end)
        hosts = [host for section in self._pool.sections for host in section.execute_hosts]
        return {
            "format": 1,
            "about": f"A simulated pool of {self.scenario.slots} slots, from seed {self.scenario.seed}.",
            "complete": True,
            "secrets": [disconnects.CLAIM_KEY[:16], ads.SECRET],
            "clock_offsets": {host.name: host.skew for host in hosts if host.skew},
            "storms": [storm for storm in storms if storm["threshold_reached"]],
            "below_threshold": [storm for storm in storms if not storm["threshold_reached"]],
            "maintenance": self._maintenance.done,
            "attempts": self._attempts,
        }

    def _write_routine(self) -> None:
        """What hosts write whether or not they have jobs."""
        start = self.scenario.start
        for section in self._pool.sections:
            for host in (*section.submit_hosts, *section.execute_hosts):
                start_daemon(self._journal, host, section, start, master=True)
            for host in section.submit_hosts:
                events.open_log(self._journal, host, start)
                for now in range(int(start) + SCHEDD_INTERVAL, self.end, SCHEDD_INTERVAL):
                    if self._faults.down_until(host, now) <= now:
                        self._journal.lines(host.sched_log, now, QUEUE_STATS, prefix=f"(pid:{host.daemon(now).pid}) ")

    def _collect(self, begin: int, until: int) -> list[Chunk]:
        chunks = []
        for log, parts in self._journal.take(begin, until).items():
            host, file_id = log.host, f"{self.scenario.seed}-{self.end}-{log.name}"
            for first in range(0, len(parts), CHUNK_ENTRIES):
                data = "".join(parts[first : first + CHUNK_ENTRIES]).encode()
                chunks.append(
                    Chunk(self.scenario.pool, host.name, log.name, file_id, log.size, data, until + host.skew)
                )
                log.size += len(data)
        return chunks

    def _serve(self, slot: Slot, now: float) -> Iterator[float]:
        """The life of one slot. Yields the time at which it next has something to decide."""
        while now < self.end - LAST_START:
            job = self._match(slot, now) if self._faults.down_until(slot.host, now) <= now else None
            if job:
                for now in self._claim(slot, job, now):  # noqa: B020
                    yield now
            now += self._random.uniform(1, min(40, self.scenario.mean_runtime / 4))
            yield now

    def _claim(self, slot: Slot, job: Job, now: float) -> Iterator[float]:
        """One shadow's life: it goes on to further jobs of the cluster while they complete."""
        shadow = new_shadow(job.cluster.host, now)
        while True:
            run = self._attempt(slot, job, shadow, now)
            now, shadow = run.now, run.process
            yield now
            self._requeue(run)
            following = self._reuse(run)
            if not following:
                break
            shadow.last_job, job = job.id, following
        if run.outcome == "completed":
            steps.end_shadow(run, 100)
        steps.release_claim(run)
        del run.submit.busy_until[shadow.pid]

    def _reuse(self, run: Run) -> Job | None:
        now, urgent = run.now, run.slot.section.urgent
        if run.outcome != "completed" or now > min(run.process.born + SHADOW_WORKLIFE, self.end - LAST_START):
            return None
        if (urgent and urgent[0][0] <= now) or run.execute.daemon(now) is not run.daemon:
            return None
        if any(self._faults.down_until(host, now) > now for host in (run.submit, run.execute)):
            return None
        return run.job.cluster.next_job() if self._random.random() < CLAIM_REUSE else None

    def _match(self, slot: Slot, now: float) -> Job | None:
        section, random, pinned = slot.section, self._random, slot.host.pinned
        job: Job | None
        if section.urgent and section.urgent[0][0] <= now:
            job = heapq.heappop(section.urgent)[2]
        elif pinned:
            if not (job := pinned[0].next_job()):
                pinned.popleft()
                return None
        else:
            index = random.randrange(len(section.clusters))
            if self._faults.down_until(section.clusters[index].host, now) > now:
                return None
            while not (job := section.clusters[index].next_job()):
                section.clusters[index] = self._pool.new_cluster(section)
        if (back := self._faults.down_until(job.cluster.host, now)) > now:
            heapq.heappush(section.urgent, (back, random.random(), job))
            return None
        return job

    def _requeue(self, run: Run) -> None:
        job, section = run.job, run.slot.section
        pause = next((fault.retry_after for fault in self._faults.on(job)), None)
        if run.outcome in ("completed", "removed") or (run.held and not pause):
            return
        if run.held:
            events.released(run)
        if job.cluster.unqueued:
            job.cluster.again.append(job)
        else:
            heapq.heappush(section.urgent, (run.now + (pause or 30), self._random.random(), job))

    def _attempt(self, slot: Slot, job: Job, shadow: Shadow, now: float) -> Run:
        run = Run(self._journal, self._random, slot, job, shadow, now)
        fault = self._first_fault(run)
        ending = fault.ending if fault else self._background.accident(run)
        steps.start_shadow(run)
        ending.write(run)
        while ending.survived:
            fault = self._first_fault(run)
            ending = fault.ending if fault else ends.COMPLETE
            ending.write(run)
        if run.starter_pid and run.windows:
            slot.host.busy_until[run.starter_pid] = run.now
        row = attempt_row(run, ending, self.end)
        self._attempts.append(row)
        if fault and fault.storm and run.failed_at and run.failed_at < self.end:
            key = f"{run.submit.name}#{job.id}"
            fault.failures.append(Failure(run.failed_at, key, run.blamed_file, slot.host.name))
            row["storm"] = fault.storm.name
        for extra in (*self._background.mistake(slot.section, now), *self._background.bug(slot.section)):
            heapq.heappush(slot.section.urgent, (now, self._random.random(), extra))
        return run

    def _first_fault(self, run: Run) -> Fault | None:
        """Of the faults on the attempt's hosts and its job, the one that strikes next."""
        first, first_time = None, math.inf
        for fault in (fault for victim in (run.execute, run.submit, run.job) for fault in self._faults.on(victim)):
            phase = fault.ending.phase
            if run.now >= fault.end or (run.executing and phase == "start"):
                continue
            time = run.finish if phase == "end" else run.now
            if fault.outage:
                time = fault.start
            elif phase == "run":
                time = max(time, fault.start) + self._random.uniform(4, min(240, run.job.cluster.runtime / 2 + 4))
            struck = fault.start <= time < min(fault.end, first_time) and time <= run.finish
            if struck and self._random.random() < fault.chance(run.now):
                first, first_time = fault, time
        if first:
            run.strike, run.repaired = first_time, first.end
        return first
