"""What the readers of all sources have in common: each keeps one stream's open halves, and reports their changes."""

from abc import ABC, abstractmethod
from functools import cache

from msgspec.structs import replace

from pipeline.assemble.counts import LineCounts
from pipeline.assemble.effects import fill_in
from pipeline.assemble.stream import IdleJob, Stream
from pipeline.knowledge.tables import Knowledge
from pipeline.parse.clock import StreamClock
from pipeline.parse.faults import FaultReader
from pipeline.parse.lines import LineRun
from pipeline.parse.scanner import Scanner
from pipeline.settings.core import LogSettings
from pipeline.state import State
from schemas.halves import Half
from schemas.raw import Chunk
from schemas.records import DaemonChange, Finding, derive_id
from schemas.sources import SourceName, site_attributes

LINGER = 600  # seconds for which an ended half still claims its stray lines


class Shared:
    """What one assembler's readers share."""

    def __init__(self, settings: LogSettings, knowledge: Knowledge, state: State) -> None:
        self.counts = LineCounts()
        self.halves = state.table("halves", Half)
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
        self.idle_jobs: dict[str, IdleJob] = {}
        self.notices: list[Finding | DaemonChange] = []
        self.prefix = key + "\x1f"
        self._table = shared.halves
        self._changed: dict[str, Half] = {}

    @abstractmethod
    def read(self, chunk: Chunk, text: str, clock: StreamClock) -> list[LineRun] | None:
        """Applies a chunk's text. Returns its lines' times, unless each line has a header that tells its own."""

    def skip(self, within_line: bool) -> None:  # noqa: B027
        """Bytes are missing before the next chunk."""

    def restore(self, key: str, half: Half) -> None:
        self.halves[key] = half

    def take_changes(self) -> list[Half | Finding | DaemonChange]:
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

    def expire_all(self) -> None:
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
        self.stream.next_sweep = time + LINGER
        for key, half in sorted(item for item in self.halves.items() if item[1].last < time - LINGER):
            if half.closed or half.daemon_exit is not None or half.last < time - self.shared.max_open:
                self._expire(key)

    def _expire(self, key: str) -> None:
        half = self.halves[key]
        if not half.closed:
            half.expired = half.daemon_exit is None
            self.close(key, half)
        self.forget(key)
