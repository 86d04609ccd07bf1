"""Gives the assembler each of another shipper's lines once, and in the order in which it was written.

Those shippers read a log and its rotated files at the same time, and retry out of order. So from a new file or a jump
ahead, a log's lines are held until no earlier line has come for `QUIET_SECONDS`. All other lines pass at once.
Time here is the broker's, so a worker that is behind decides as one that is not.
"""

import math
import re
from collections.abc import Iterator

from msgspec import Struct

from pipeline.foreign.events import Event
from pipeline.foreign.files import SLACK, File, file_of
from pipeline.foreign.repeats import RecentLines, is_repeat
from pipeline.parse.clock import ClockState, StreamClock, zone_of
from pipeline.parse.header import STAMP
from pipeline.settings.core import LogSettings
from pipeline.state import State
from schemas.raw import Chunk, Gap

QUIET_SECONDS = 12  # Filebeat looks for new files and lines every 10 s by default
_LONGEST_HOLD = 600
MAX_HELD_BYTES = 128 << 20  # for a partition; past it, the log that grows is passed on as it is
_LINE_OVERHEAD = 200
_BLOCK_LINES = 100
_LINES_AT_ONCE = 20_000
_STAMP = re.compile(STAMP, re.ASCII)


class Line(Struct, array_like=True):
    file_id: str
    offset: int | None
    data: bytes
    time: float  # its stamp, or the one before it
    clock: float
    utc_offset: int


class Log(Struct, kw_only=True, omit_defaults=True):
    timezone: str | None = None
    heard: float = 0.0
    files: list[File] = []
    # While lines are held.
    since: float = 0.0
    until: float | None = None
    held: int = 0
    starts: dict[str, tuple[float, float]] = {}  # orders the files that have lines held
    # For lines without an offset.
    count: int = 0
    doubtful: list[Line] = []  # known lines in a row, which may yet prove to be a repeat
    repeating: bool = False


class LineOrder:
    def __init__(self, settings: LogSettings, state: State) -> None:
        self._day_first = settings.date_order == "day_first"
        self._max_idle = settings.max_open_days * 86400
        self._logs = state.table("foreign logs", Log)
        self._held = state.table("foreign lines", list[Line])
        self._recent = RecentLines(state)
        self._held_bytes = sum(_cost(line) for block in self._held.values() for line in block)
        due = sorted((log.until, key) for key, log in self._logs.items() if log.until is not None)
        self._due = {key: until for until, key in due}  # soonest first
        self._next_sweep = 0.0

    @property
    def waiting(self) -> bool:
        """Whether `release` will have more to give once time has passed."""
        return bool(self._due)

    def add(self, event: Event, received: float) -> list[Chunk | Gap]:
        chunk, offset = event.chunk, event.offset
        key = "\x1f".join(chunk[:3])
        log = self._logs.get(key) or Log()
        log.heard, log.timezone = received, chunk.timezone
        self._logs.put(key, log)
        known = {file.id for file in log.files}
        time = self._time(chunk)
        file = file_of(log.files, event, time)
        line = Line(file.id, offset, chunk.data, file.latest_time, chunk.clock, chunk.utc_offset)
        if offset is None:
            lines = self._without_repeats(key, log, line, file.last_time - time if time else 0)
            unsettled = file.id not in known or bool(log.doubtful and log.until is None)
        elif file.has(offset):
            return []
        else:
            lines, unsettled = [line], not file.runs or not file.runs[-1].leads_to(offset)
            file.add(offset, len(line.data))
        if log.until is None and not unsettled:
            return list(_records(key, log, lines))
        if log.until is None:
            log.since = received
        self._hold(key, log, lines)
        overtaken = file.id in log.starts and log.starts[file.id] < max(log.starts.values())
        if self._held_bytes > MAX_HELD_BYTES or received > log.since + _LONGEST_HOLD:
            return self._release(key)
        if unsettled or overtaken:
            self._due.pop(key, None)
            self._due[key] = log.until = received + QUIET_SECONDS
        return []

    def release(self, received: float) -> list[Chunk | Gap]:
        """The lines whose wait is over. If they are many, some stay for the next call."""
        records: list[Chunk | Gap] = []
        lines = 0
        while self._due and lines < _LINES_AT_ONCE and self._due[key := next(iter(self._due))] <= received:
            lines += self._logs[key].held
            records += self._release(key)
        if received >= self._next_sweep:
            self._next_sweep = received + 3600
            for key in [key for key, log in self._logs.items() if log.heard < received - self._max_idle]:
                if key not in self._due:
                    self._logs.drop(key)
                    self._recent.forget(key)
        return records

    def _time(self, chunk: Chunk) -> float | None:
        stamp = _STAMP.match(chunk.data[:100].decode("latin-1"))
        clock = StreamClock(ClockState(day_first=self._day_first), zone_of(None, 0), chunk.clock)
        return clock.read(stamp[0]) if stamp else None

    def _without_repeats(self, key: str, log: Log, line: Line, seconds_behind: float) -> list[Line]:
        if self._recent.has(key, line.data):
            log.doubtful.append(line)
            if log.repeating or is_repeat([one.data for one in log.doubtful], seconds_behind):
                log.doubtful, log.repeating = [], True
            return []
        self._recent.add(key, log.count, line.data)
        lines = [*log.doubtful, line]
        log.count, log.doubtful, log.repeating = log.count + 1, [], False
        return lines

    def _hold(self, key: str, log: Log, lines: list[Line]) -> None:
        for line in lines:
            if line.time and line.file_id not in log.starts:
                began = next((file.first_time for file in log.files if file.id == line.file_id), line.time)
                log.starts[line.file_id] = line.time, began
            block_key = f"{key}\x1f{log.held // _BLOCK_LINES}"
            self._held.put(block_key, [*self._held.get(block_key, ()), line])
            log.held += 1
            self._held_bytes += _cost(line)

    def _release(self, key: str) -> list[Chunk | Gap]:
        log = self._logs[key]
        lines: list[Line] = []
        for number in range(math.ceil(log.held / _BLOCK_LINES)):
            lines += self._held[f"{key}\x1f{number}"]
            self._held.drop(f"{key}\x1f{number}")
        self._held_bytes -= sum(map(_cost, lines))
        lines += log.doubtful
        lines.sort(key=lambda line: (log.starts.get(line.file_id, (math.inf,)), line.file_id, line.offset or 0))
        log.until, log.held, log.starts, log.doubtful = None, 0, {}, []
        self._due.pop(key, None)
        self._logs.put(key, log)
        return list(_records(key, log, lines))


def _cost(line: Line) -> int:
    return len(line.data) + _LINE_OVERHEAD


def _records(key: str, log: Log, lines: list[Line]) -> Iterator[Chunk | Gap]:
    """The chunks have no offset, as a shipper's line is not always as long as the file's."""
    pool, host, stream = key.split("\x1f")
    files = {file.id: file for file in log.files}
    run: list[Line] = []

    def chunk() -> Chunk:
        data, last = b"".join(line.data for line in run), run[-1]
        return Chunk(pool, host, stream, last.file_id, None, data, last.clock, last.utc_offset, log.timezone)

    for line in lines:
        skipped = 0
        if (file := files.get(line.file_id)) and line.offset is not None:
            skipped = 0 if file.passed_on is None else line.offset - file.passed_on
            file.passed_on = max(file.passed_on or 0, line.offset + len(line.data))
        if run and (skipped > SLACK or line.file_id != run[-1].file_id or len(run) == _BLOCK_LINES):
            yield chunk()
            run.clear()
        if skipped > SLACK:
            yield Gap(pool, host, stream, line.file_id, 0, None, line.clock, f"its shipper skipped {skipped:,} bytes")
        run.append(line)
    if run:
        yield chunk()
