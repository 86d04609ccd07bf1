"""The first step: raw records in; halves, host progress and findings out."""

from collections import OrderedDict
from functools import cache
from pkgutil import resolve_name
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.assemble import quiet
from pipeline.assemble.findings import date_order_finding
from pipeline.assemble.hosts import Hosts
from pipeline.assemble.reader import Reader, Shared
from pipeline.assemble.stream import Stream
from pipeline.knowledge.tables import load_knowledge
from pipeline.parse.clock import ClockState, StreamClock, zone_of
from pipeline.parse.decode import decode_lines
from pipeline.parse.lines import line_batch, record_batch
from pipeline.parse.names import daemon_and_slot
from pipeline.parse.quoted import without_false_headers
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.halves import Half
from schemas.jobs import JobEvent
from schemas.raw import OVERLONG, WITHHELD, Chunk, Gap, Heartbeat, RawRecord
from schemas.records import DaemonChange, Finding, HostStatus, LineBatch, derive_id
from schemas.sources import SOURCES, SUBMIT_SOURCES, SourceName, source_of
from shippers.mask import mask_after, open_line

_IDLE_CHECK_SECONDS = 3600
_PACKED_AT_ONCE = 100

Result = Half | HostStatus | Finding | DaemonChange | JobEvent


class Assembled(NamedTuple):
    lines: LineBatch | None
    records: list[Result]


class Assembler:
    def __init__(self, settings: Settings, state: State, keep_lines: bool = False) -> None:
        self._shared = Shared(settings.logs, load_knowledge(settings.logs.rules), state)
        self.counts = self._shared.counts
        self._settings = settings.logs
        self._max_open = settings.logs.max_open_days * 86400
        self._keep_lines = keep_lines
        self._hosts = Hosts(state)
        self._times = state.table("times", float)
        self._streams = state.table("streams", Stream)
        self._open_secrets = state.table("open secrets", bytes)
        self._readers: dict[str, Reader] = {}
        self._quiet = self._shared.quiet
        # The logs that can be packed and are not, the longest quiet first.
        heard = sorted((one.heard or 0.0, key) for key, one in self._streams.items() if _is_packed_whole(one))
        self._recent = OrderedDict.fromkeys(key for _, key in heard)
        for full_key, half in self._shared.halves.items():
            key, _, own_key = full_key.rpartition("\x1f")
            if reader := self._reader(key):
                reader.restore(own_key, half)
        for full_key, packed in self._quiet.halves.items():
            key, _, own_key = full_key.rpartition("\x1f")
            if reader := self._reader(key):
                reader.restore_packed(own_key, packed.job)
        for full_key, idle in self._shared.idle_jobs.items():
            key, _, job = full_key.rpartition("\x1f")
            if reader := self._reader(key):
                reader.idle_jobs[job] = idle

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
        records: list[Result] = []
        expected = stream.positions.get(chunk.file_id)
        offset = (expected or 0) if chunk.offset is None else chunk.offset
        if expected is not None and offset > expected:
            reason = "they never reached the worker"
            records += self._skip(Gap(*chunk[:4], expected, offset, chunk.clock, reason))
        repeated = max(0, (expected or 0) - offset)
        if repeated >= len(chunk.data):
            return Assembled(None, records)
        if repeated or chunk.offset is None:
            chunk = chunk._replace(offset=offset + repeated, data=chunk.data[repeated:])
        stream.advance(chunk.file_id, offset + repeated + len(chunk.data))
        stream.heard = received

        chunk = self._with_secret_closed(key, chunk)
        text, not_utf8 = decode_lines(chunk.data, chunk.code_page)
        self.counts.read += text.count("\n") + (not text.endswith("\n"))
        self.counts.not_utf8 += not_utf8
        zone = zone_of(chunk.timezone, chunk.utc_offset)
        lines, runs, stamp_before = None, None, stream.clock.last
        as_written, live_text = text, None if received is None else text
        if stream.daemon and SOURCES[stream.daemon].form == "lines":
            text = without_false_headers(text, lambda: StreamClock(replace(stream.clock), zone, chunk.clock))
        if reader := self._reader(key):
            runs = reader.read(chunk, text, StreamClock(stream.clock, zone, chunk.clock, live_text))
            records += reader.take_changes()
        if self._keep_lines and runs is not None:
            lines = record_batch(chunk, text, runs, stamp_before, stream.daemon)
        elif self._keep_lines:
            clock = StreamClock(stream.line_clock, zone, chunk.clock, live_text)
            lines = line_batch(chunk, text, clock, stream.daemon, stream.slot)
            if text is not as_written:
                lines.texts = [line.rstrip("\r") for line in as_written.removesuffix("\n").split("\n")]
        if stream.clock.contradicted:
            records.append(date_order_finding(stream))
            stream.clock.contradicted = None
        records += self._hosts.after_chunk(stream, chunk, stamp_before, received)
        self._streams.put(key, stream)
        if reader and received is not None:  # saved logs are read in long runs, and would gain too little
            self._pack_around(key, reader)
        return Assembled(lines, records)

    def _pack_around(self, key: str, reader: Reader) -> None:
        if not _is_packed_whole(reader.stream):
            reader.pack_halves()
            return
        self._recent[key] = None
        self._recent.move_to_end(key)
        for _ in range(min(len(self._recent) - quiet.MAX_LOGS, _PACKED_AT_ONCE)):
            oldest = self._recent.popitem(last=False)[0]
            halves = known.halves if (known := self._readers.pop(oldest, None)) else {}
            self._quiet.pack_log(oldest, self._streams[oldest], halves)
            self._streams.drop(oldest)
            for own_key in halves:
                self._shared.halves.drop(f"{oldest}\x1f{own_key}")

    def _unpack(self, key: str) -> None:
        stream, halves = self._quiet.unpack_log(key)
        self._streams.put(key, stream)
        self._recent[key] = None
        if reader := self._reader(key):
            for own_key, half in halves.items():
                reader.restore(own_key, half)
                self._shared.halves.put(reader.prefix + own_key, half)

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
        return chunk if data is chunk.data else chunk._replace(data=data)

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
        if reader := self._reader(key):
            reader.skip(within_line=gap.reason in (OVERLONG, WITHHELD))
        self._streams.put(key, stream)
        if gap.reason == WITHHELD:
            return []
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
        if key in self._quiet.logs:
            self._unpack(key)
        elif key not in self._streams:
            daemon, slot = daemon_and_slot(record.stream)
            has_headers = daemon is None or SOURCES[daemon].form == "lines"  # DEBUG_TIME_FORMAT shapes no others
            day_first = has_headers and self._settings.date_order == "day_first"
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

    def _reader(self, key: str) -> Reader | None:
        if key not in self._readers and (source := (stream := self._streams[key]).daemon):
            self._readers[key] = _reader_class(source)(key, stream, source, self._shared)
        return self._readers.get(key)

    def _expire_idle(self, since: float) -> list[Result]:
        """A host that is gone for good writes no line that would end its halves."""
        expired: list[Result] = []
        for key in [key for key, log in self._quiet.logs.items() if (log.heard or since) < since]:
            self._unpack(key)
        for key in sorted(key for key, stream in self._streams.items() if (stream.heard or since) < since):
            if reader := self._readers.pop(key, None):
                reader.expire_all()
                expired += reader.take_changes()
            self._streams.drop(key)
            self._recent.pop(key, None)
            if key in self._open_secrets:
                self._open_secrets.drop(key)
        self._hosts.forget_unheard(since)
        return expired


def _is_packed_whole(stream: Stream) -> bool:
    """A submit host's logs are few and busy, and the others many and small."""
    return stream.daemon is not None and stream.daemon not in SUBMIT_SOURCES


@cache
def _reader_class(source: SourceName) -> type[Reader]:
    found: type[Reader] = resolve_name(f"{__package__}.{SOURCES[source].reader}")
    return found
