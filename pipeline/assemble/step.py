"""The first step: raw records in; halves, host progress and findings out."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.assemble.counts import LineCounts
from pipeline.assemble.findings import date_order_finding, header_findings
from pipeline.assemble.hosts import Hosts
from pipeline.assemble.log import Log
from pipeline.assemble.schedd import ScheddLog
from pipeline.assemble.shadow import ShadowLog
from pipeline.assemble.startd import StartdLog
from pipeline.assemble.starter import StarterLog
from pipeline.assemble.stream import Stream
from pipeline.knowledge.tables import load_knowledge
from pipeline.parse.clock import ClockState, StreamClock, zone_of
from pipeline.parse.decode import decode_lines
from pipeline.parse.faults import FaultReader
from pipeline.parse.lines import line_batch
from pipeline.parse.names import daemon_and_slot
from pipeline.parse.quoted import without_false_headers
from pipeline.parse.scanner import Scanner
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.halves import Half
from schemas.raw import Chunk, Gap, Heartbeat, RawRecord
from schemas.records import Daemon, Finding, HostStatus, LineBatch, derive_id
from schemas.sources import source_of
from shippers.mask import mask_after, open_line

_LOGS: Mapping[Daemon, type[Log]] = {
    "shadow": ShadowLog,
    "schedd": ScheddLog,
    "starter": StarterLog,
    "startd": StartdLog,
}
_IDLE_CHECK_SECONDS = 3600


class Assembled(NamedTuple):
    lines: LineBatch | None
    records: list[Half | HostStatus | Finding]


class Assembler:
    def __init__(self, settings: Settings, state: State, keep_lines: bool = False) -> None:
        self.counts = LineCounts()
        self._settings = settings.logs
        self._max_open = settings.logs.max_open_days * 86400
        self._keep_lines = keep_lines
        self._knowledge = load_knowledge(settings.logs.rules)
        self._faults = FaultReader(self._knowledge)
        self._scanners: dict[Daemon, Scanner] = {}
        self._hosts = Hosts(state)
        self._times = state.table("times", float)
        self._streams = state.table("streams", Stream)
        self._halves = state.table("halves", Half)
        self._open_secrets = state.table("open secrets", bytes)
        self._logs: dict[str, Log] = {}
        for full_key, half in self._halves.items():
            key, _, own_key = full_key.rpartition("\x1f")
            if log := self._log(key):
                log.restore(own_key, half)

    def apply(self, record: RawRecord, received: float | None = None) -> Assembled:
        """`received` is when the record reached the broker: a clock that no host can skew."""
        if isinstance(record, Chunk):
            assembled = self._apply_chunk(record, received)
        elif isinstance(record, Heartbeat):
            assembled = Assembled(None, [self._hosts.after_heartbeat(record, received)])
        else:
            assembled = Assembled(None, list(self._skip(record)))
        if received is not None and received >= self._times.get("idle check", 0.0):
            self._times.put("idle check", received + _IDLE_CHECK_SECONDS)
            assembled.records.extend(self._expire_idle(received - self._max_open))
        return assembled

    def _apply_chunk(self, chunk: Chunk, received: float | None) -> Assembled:
        key, stream = self._stream(chunk)
        records: list[Half | HostStatus | Finding] = []
        expected = stream.positions.get(chunk.file_id)
        offset = (expected or 0) if chunk.offset is None else chunk.offset
        if expected is not None and offset > expected:
            reason = "they never reached the worker"
            records += self._skip(Gap(*chunk[:4], expected, offset, chunk.clock, reason))
        repeated = max(0, (expected or 0) - offset)
        if repeated >= len(chunk.data):
            return Assembled(None, records)
        chunk = chunk._replace(offset=offset + repeated, data=chunk.data[repeated:])
        stream.advance(chunk.file_id, offset + repeated + len(chunk.data))
        stream.heard = received

        chunk = self._with_secret_closed(key, chunk)
        text, not_utf8 = decode_lines(chunk.data, chunk.code_page)
        self.counts.read += text.count("\n") + (not text.endswith("\n"))
        self.counts.not_utf8 += not_utf8
        zone = zone_of(chunk.timezone, chunk.utc_offset)
        lines, stamp_before = None, stream.clock.last
        as_written = text
        if stream.daemon:
            text = without_false_headers(text, lambda: StreamClock(replace(stream.clock), zone, chunk.clock))
        if self._keep_lines:
            clock = StreamClock(stream.line_clock, zone, chunk.clock)
            lines = line_batch(chunk, text, clock, stream.daemon, stream.slot)
            if text is not as_written:
                lines.texts = [line.rstrip("\r") for line in as_written.removesuffix("\n").split("\n")]
        if log := self._log(key):
            if log.daemon not in self._scanners:
                self._scanners[log.daemon] = Scanner(self._knowledge, log.daemon)
            clock = StreamClock(stream.clock, zone, chunk.clock)
            recognised = log.read(text, self._scanners[log.daemon], clock, self.counts)
            records += header_findings(stream, text, recognised, chunk.clock)
            records += log.take_changes()
        if stream.clock.contradicted:
            records.append(date_order_finding(stream))
            stream.clock.contradicted = None
        records += self._hosts.after_chunk(stream, chunk, stamp_before, received)
        self._streams.put(key, stream)
        return Assembled(lines, records)

    def _with_secret_closed(self, key: str, chunk: Chunk) -> Chunk:
        """Masks arguments that go on from the last chunk, which whoever masked this one may not have seen."""
        source = source_of(chunk.stream)
        if not source or source.form == "ads" or chunk.data.isspace():
            return chunk
        before = self._open_secrets.get(key) or b""
        data = mask_after(before, chunk.data)
        if line := open_line(data):
            self._open_secrets.put(key, line)
        elif before:
            self._open_secrets.drop(key)
        return chunk._replace(data=data)

    def _skip(self, gap: Gap) -> list[Finding]:
        """Reports the part of a gap that did not arrive after all."""
        key, stream = self._stream(gap)
        start = max(gap.start, stream.positions.get(gap.file_id, 0))
        if gap.end is not None:
            if start >= gap.end:
                return []
            stream.advance(gap.file_id, gap.end)
        stream.forget_banners()
        stream.addresses, stream.unfinished = {}, None
        self._streams.put(key, stream)
        size = f"{gap.end - start:,} bytes" if gap.end is not None else "an unknown number of bytes"
        finding = Finding(
            pool=gap.pool,
            id=derive_id("gap", gap.pool, gap.host, gap.file_id, start),
            kind="gap",
            host=gap.host,
            time=gap.clock,
            message=f"{size} of {gap.stream} on {gap.host} are missing: {gap.reason}",
            stream=gap.stream,
            start=start,
            end=gap.end,
        )
        return [finding]

    def _stream(self, record: Chunk | Gap) -> tuple[str, Stream]:
        key = f"{record.pool}\x1f{record.host}\x1f{record.stream}"
        if key not in self._streams:
            daemon, slot = daemon_and_slot(record.stream)
            day_first = self._settings.date_order == "day_first"
            stream = Stream(
                pool=record.pool,
                host=record.host,
                name=record.stream,
                daemon=daemon,
                slot=slot,
                clock=ClockState(day_first=day_first),
                line_clock=ClockState(day_first=day_first),
            )
            self._streams.put(key, stream)
        return key, self._streams[key]

    def _log(self, key: str) -> Log | None:
        stream = self._streams[key]
        if key not in self._logs and stream.daemon:
            self._logs[key] = _LOGS[stream.daemon](key, stream, self._halves, self._faults, self._max_open)
        return self._logs.get(key)

    def _expire_idle(self, since: float) -> list[Half]:
        """A host that is gone for good writes no line that would end its halves."""
        expired: list[Half] = []
        for key in sorted(key for key, stream in self._streams.items() if (stream.heard or since) < since):
            if log := self._logs.pop(key, None):
                log.expire_all()
                expired += log.take_changes()
            self._streams.drop(key)
            if key in self._open_secrets:
                self._open_secrets.drop(key)
        self._hosts.forget_unheard(since)
        return expired
