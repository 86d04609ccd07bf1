"""What event logs and histories have in common: records of many lines, which a chunk may cut anywhere."""

from abc import abstractmethod
from collections.abc import Iterator

from pipeline.assemble.effects import fill_in, learn, with_fault, with_line, written_on_windows
from pipeline.assemble.findings import unreadable_finding
from pipeline.assemble.reader import Reader
from pipeline.assemble.stream import Unfinished
from pipeline.parse.classads import Unreadable
from pipeline.parse.clock import StreamClock
from pipeline.parse.faults import MAX_TEXT, Eviction
from pipeline.parse.lines import LineRun
from pipeline.parse.names import starter_named
from schemas.halves import Fault, Half
from schemas.raw import Chunk
from schemas.records import Phase

MAX_RECORD = 1 << 20  # characters of one event or ad, without blank lines


class RecordLog(Reader):
    @abstractmethod
    def cut(self, lines: list[str], record: Unfinished) -> Iterator[tuple[int, bool]]:
        """Adds lines to `record`. At each record's end, yields how many lines are used up and whether it is whole."""

    @abstractmethod
    def apply(self, lines: list[str], chunk: Chunk, clock: StreamClock) -> tuple[float | None, str | None]:
        """Applies one whole record, and returns its time and job. Raises `Unreadable` before it changes anything."""

    def foresee(self, lines: list[str], clock: StreamClock) -> tuple[float | None, str | None]:
        """The time and job of a record that the next chunk will finish, where its first lines tell them."""
        return None, None

    def read(self, chunk: Chunk, text: str, clock: StreamClock) -> list[LineRun]:
        stream, lines = self.stream, text.removesuffix("\n").split("\n")
        record = stream.unfinished_record or Unfinished()
        runs, done, failures = [], 0, stream.unreadable_records
        for used, whole in self.cut(lines, record):
            try:
                if record.size > MAX_RECORD:
                    raise Unreadable(f"it is longer than {MAX_RECORD >> 20} MiB")
                if not whole:
                    raise Unreadable("it breaks off, or does not begin as a record does")
                runs.append(LineRun(used - done, *self.apply(record.lines, chunk, clock), True))
            except Unreadable as error:
                self.count_unreadable(str(error))
                self.shared.counts.without_header += used - done
                runs.append(LineRun(used - done, None, None, False))
            record.lines, record.size, record.in_string, done = [], 0, False, used
        runs.append(LineRun(len(lines) - done, *self.foresee(record.lines, clock), True))
        stream.unfinished_record = record if record.size else None
        if stream.unreadable_records > failures:
            self.notices.append(unreadable_finding(stream, chunk.clock))
        return runs

    def skip(self, within_line: bool) -> None:
        if not within_line:  # or else the first half of one record would be read with the second half of another
            self.stream.unfinished_record = None
        elif self.stream.unfinished_record:
            self.stream.unfinished_record.in_string = False

    def count_unreadable(self, reason: str) -> None:
        self.stream.unreadable_records += 1
        self.stream.unreadable_because = reason

    def begin(self, key: str, job: str | None, time: float, start_seen: bool) -> Half:
        half = self.open(key, time, start_seen)
        half.job, half.stream = job, self.stream.name
        return half

    def tell(self, half: Half, time: float, text: str) -> None:
        """Adds a line of evidence."""
        half.last = max(half.last, time)
        half.lines = with_line(half.lines, time, text)

    def read_reason(
        self, text: str, time: float, codes: tuple[int | None, int | None], is_error: bool, phase: Phase | None = None
    ) -> Fault | Eviction:
        code, subcode = codes
        return self.shared.faults.read_reason(text, time, code=code, subcode=subcode, is_error=is_error, phase=phase)

    def end_for(self, half: Half, reason: Fault | Eviction, text: str) -> None:
        """Notes why the attempt was cut short."""
        if isinstance(reason, Fault):
            self.blame(half, reason)
        elif not any(fault.fails for fault in half.faults):
            half.evicted = True
            if reason.why != "unknown":
                half.stopped = "removed" if reason.why == "removed" else "evicted"
                learn(half, eviction=reason.why)
            if text or reason.why != "unknown":
                learn(half, eviction_reason=text[:MAX_TEXT] or self.shared.evictions.get(reason.why))

    def blame(self, half: Half, fault: Fault) -> None:
        half.faults = with_fault(half, fault)
        half.windows = half.windows or written_on_windows(fault.text, "shadow")
        if not (half.slot and half.peer_name):
            fill_in(half, {"name": starter_named(fault.text)})

    def hold(self, half: Half, text: str, codes: tuple[int | None, int | None]) -> None:
        half.held, (half.hold_code, half.hold_subcode) = True, codes
        learn(half, hold_reason=text[:MAX_TEXT] or None)


def add_line(record: Unfinished, line: str) -> None:
    """Past the limit, only the size grows."""
    record.size += len(line) + 1
    if record.size <= MAX_RECORD:
        record.lines.append(line)
