"""What the readers of all sources have in common: each keeps one stream's open halves, and reports their changes."""

from abc import ABC, abstractmethod
from functools import cache
from math import inf
from typing import Any

from msgspec.structs import replace

from pipeline.assemble import quiet
from pipeline.assemble.counts import LineCounts
from pipeline.assemble.effects import fill_in
from pipeline.assemble.quiet import PartlyPacked, Quiet
from pipeline.assemble.stream import IdleJob, Stream
from pipeline.knowledge.tables import Knowledge
from pipeline.parse.clock import StreamClock
from pipeline.parse.faults import FaultReader
from pipeline.parse.lines import LineRun
from pipeline.parse.scanner import Scanner
from pipeline.settings.core import LogSettings
from pipeline.state import State
from pipeline.times import DAY
from schemas.halves import Half
from schemas.jobs import JobEvent, JobEventKind
from schemas.raw import Chunk
from schemas.records import DaemonChange, Finding, derive_id
from schemas.sources import SourceName, site_attributes

LINGER = 600  # seconds for which an ended half still claims its stray lines
MAX_IDLE_JOBS = 200_000  # per log; of further ones the queue wait, or an unlogged release, stays unknown


class Shared:
    """What one assembler's readers share."""

    def __init__(self, settings: LogSettings, knowledge: Knowledge, state: State) -> None:
        self.counts = LineCounts()
        self.halves = state.table("halves", Half)
        self.quiet = Quiet(state)
        self.idle_jobs = state.table("idle jobs", IdleJob)
        self.faults = FaultReader(knowledge)
        self.evictions = knowledge.codes["eviction"]
        self.scanner = cache(lambda source: Scanner(knowledge, source))
        self.max_open = settings.max_open_days * 86400
        self.site_attributes = [name.lower() for name in site_attributes(settings.site_attribute)]


class Reader(ABC):
    def __init__(self, key: str, stream: Stream, source: SourceName, shared: Shared) -> None:
        self.stream = stream
        self.source = source
        self.shared = shared
        self.halves: dict[str, Half] = {}
        self.idle_jobs: dict[str, IdleJob] = {}  # an event log's waiting jobs, or any other log's held ones
        self.notices: list[Finding | DaemonChange | JobEvent] = []
        self.prefix = key + "\x1f"
        self._table = shared.halves
        self._changed: dict[str, Half] = {}
        self._fewest_halves = 0  # since it last packed some

    @abstractmethod
    def read(self, chunk: Chunk, text: str, clock: StreamClock) -> list[LineRun] | None:
        """Applies a chunk's text. Returns its lines' times, unless each line has a header that tells its own."""

    def skip(self, within_line: bool) -> None:  # noqa: B027
        """Bytes are missing before the next chunk."""

    def restore(self, key: str, half: Half) -> None:
        self.halves[key] = half

    def restore_packed(self, key: str, job: str | None) -> None:
        self._partly_packed()

    def pack_halves(self) -> None:
        """Only for a log that looks its halves up by key, as a submit host's do."""
        self._fewest_halves = min(self._fewest_halves, len(self.halves))
        if len(self.halves) > self._fewest_halves + 2 * quiet.MAX_HALVES:
            self._partly_packed().pack_oldest()
            self._fewest_halves = len(self.halves)

    def _partly_packed(self) -> PartlyPacked:
        """Until then it has a plain dict, which is faster."""
        if not isinstance(halves := self.halves, PartlyPacked):
            halves = PartlyPacked(self.prefix, self.source, self.shared.quiet, self._table)
            halves.update(self.halves)
            self.halves = halves
        return halves

    def _unpack_before(self, time: float) -> None:
        if isinstance(self.halves, PartlyPacked):
            self.halves.unpack_before(time)

    def take_changes(self) -> list[Half | Finding | DaemonChange | JobEvent]:
        changed, self._changed = self._changed, {}
        notices, self.notices = self.notices, []
        return [*notices, *[copy for half in changed.values() for copy in self.copies(half)]]

    def copies(self, half: Half) -> list[Half]:
        """What is handed on for a half that has changed. Each node of a parallel job is an attempt."""
        if not half.nodes:
            return [replace(half)]
        copies = [replace(half, nodes=())]
        for node, place in enumerate(half.nodes, 1):
            other = replace(half, id=derive_id(half.id, node), node=node, nodes=(), exit_code=None, exit_signal=None)
            other.slot = other.peer_name = other.peer_ip = other.peer_pid = other.pilot = None
            fill_in(other, {"address" if place.startswith("<") else "name": place})
            copies.append(other)
        return copies

    def note_job(self, kind: JobEventKind, job: str, time: float, **fields: Any) -> JobEvent:
        stream = self.stream
        stream.job_events += 1
        event = JobEvent(
            pool=stream.pool,
            submit_host=stream.host,
            job=job,
            kind=kind,
            time=time,
            source=self.source,
            stream=stream.name,
            turn=stream.job_events,
            **fields,
        )
        self.notices.append(event)
        return event

    def note_hold(self, job: str, time: float, **fields: Any) -> None:
        """For logs that condor_release leaves no trace in: the job's next start will stand for its release."""
        self.note_job("held", job, time, **fields)
        self.remember_idle(job, IdleJob(time))

    def note_start(self, job: str, time: float, **fields: Any) -> None:
        if job in self.idle_jobs and time >= self.idle_jobs[job].since:
            self.forget_idle(job)
            self.note_job("released", job, time, inferred=True, **fields)

    def remember_idle(self, job: str, idle: IdleJob) -> None:
        if job in self.idle_jobs or len(self.idle_jobs) < MAX_IDLE_JOBS:
            self.idle_jobs[job] = idle
            self.shared.idle_jobs.put(self.prefix + job, idle)

    def forget_idle(self, job: str) -> None:
        if self.idle_jobs.pop(job, None):
            self.shared.idle_jobs.drop(self.prefix + job)

    def expire_all(self) -> None:
        for job in list(self.idle_jobs):
            self.forget_idle(job)
        self._unpack_before(inf)
        for key in sorted(self.halves):
            self._expire(key)

    def open(self, key: str, time: float, start_seen: bool) -> Half:
        stream, previous = self.stream, self.halves.get(key)
        if previous:
            self.close(key, previous)
        stream.serial += 1
        twin = previous.id if previous and previous.started == time else ""
        half = self.halves[key] = Half(
            pool=stream.pool,
            id=derive_id(stream.pool, stream.host, stream.name, key, time, twin),
            daemon=self.source,
            host=stream.host,
            started=time,
            last=time,
            serial=stream.serial,
            start_seen=start_seen,
            slot=stream.slot,
            windows=stream.windows,
            own_ip=stream.own_ip,
            own_name=stream.own_name,
            version=stream.version,
        )
        return half

    def move(self, old_key: str, key: str) -> Half:
        half = self.halves.pop(old_key)
        self._table.drop(self.prefix + old_key)
        if other := self.halves.get(key):
            self.close(key, other)
        self.halves[key] = half
        return half

    def close(self, key: str, half: Half) -> None:
        if not half.closed:
            half.closed = True
            self.save(key, half)

    def save(self, key: str, half: Half, announce: bool = True) -> None:
        hour = self.stream.clock.doubtful_hour
        half.doubtful_hour = hour if hour and half.started < hour[1] and half.last >= hour[0] else None
        if self._table.changed is not None:
            self._table.put(self.prefix + key, half)
        if announce:
            self._changed[half.id] = half

    def forget(self, key: str) -> None:
        del self.halves[key]
        self._table.drop(self.prefix + key)

    def sweep(self, time: float) -> None:
        """Forgets the halves that no later line will speak of."""
        if time // DAY != (self.stream.next_sweep - LINGER) // DAY:
            for job in [job for job, idle in self.idle_jobs.items() if idle.since < time - self.shared.max_open]:
                self.forget_idle(job)
            self._unpack_before(time - self.shared.max_open)
        self.stream.next_sweep = time + LINGER
        lingered, expired = time - LINGER, time - max(LINGER, self.shared.max_open)
        over = (
            key
            for key, half in self.halves.items()
            if half.last < (lingered if half.closed or half.daemon_exit is not None else expired)
        )
        for key in sorted(over):
            self._expire(key)

    def _expire(self, key: str) -> None:
        half = self.halves[key]
        if not half.closed:
            half.expired = half.daemon_exit is None
            self.close(key, half)
        self.forget(key)
