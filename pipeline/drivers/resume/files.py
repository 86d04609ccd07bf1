"""Recognises files that were read before, by their content, and notices input that does not continue them."""

from collections import defaultdict
from dataclasses import dataclass
from zlib import crc32

from msgspec import Struct

from pipeline.parse.names import is_ip
from pipeline.settings.core import LogSettings
from pipeline.state import State
from schemas.raw import Chunk, Gap
from schemas.records import LineBatch, derive_id

YEAR = 365.25 * 86400
_HEAD_BYTES = 512
_MISDATED = 2 * 86400
_REPEATED_HOUR = 3600


class KnownFile(Struct, kw_only=True, omit_defaults=True):
    id: str
    host: str
    stream: str
    turn: int  # its place in the order of reading
    head: bytes  # its first bytes
    size: int = 0  # the bytes read, with LF line ends
    checksum: int = 0  # of those
    begins: float = 0.0
    ends: float = 0.0
    last: bool = False  # the steps' reading of its stream stopped at its end
    replaced: bool = False  # a file that begins alike has other content


class KnownHost(Struct, omit_defaults=True):
    timezone: str | None = None
    moved: bool = False  # its stored lines have times that no longer hold


@dataclass
class _Cursor:
    file: KnownFile
    offset: int = 0
    checksum: int = 0
    grown: bool = False


class KnownFiles:
    """A reader gives each file from its start. `admit` cuts off what is known, and `note` then sees the new lines."""

    def __init__(self, state: State, settings: LogSettings) -> None:
        self.files = state.table("files", KnownFile)
        self.hosts = state.table("hosts", KnownHost)
        self.out_of_turn = False  # some input came too late for the steps, or changes what they have read
        self._settings = settings
        self._by_first_line: dict[tuple[str, bytes], list[KnownFile]] = defaultdict(list)
        for file in sorted(self.files.values(), key=lambda file: file.turn):
            self._by_first_line[_first_line(file.stream, file.head)].append(file)
        self.start_over()

    def start_over(self) -> None:
        """Prepares for a reader that begins at the start of every file again."""
        self.must_read_again = False  # a file was skipped in part, and then turned out to be another
        self.lines_skipped = 0
        self._cursors: dict[tuple[str, str, str], _Cursor] = {}
        self._taken: set[str] = set()
        self._names: dict[str, str] = {}
        self.set_last([file.id for file in self.files.values() if file.last])

    def set_last(self, ids: list[str]) -> None:
        """Says at which files' ends the steps stand."""
        wanted = set(ids)
        self._last: dict[tuple[str, str], list[KnownFile]] = defaultdict(list)
        for file in self.files.values():
            if file.last != (file.id in wanted):
                file.last = not file.last
                self.files.put(file.id, file)
            if file.last:
                self._last[file.host, file.stream].append(file)
        self._read_until = {stream: max(file.ends for file in files) for stream, files in self._last.items()}

    def span(self) -> tuple[float, float]:
        """The times of the first and the last line in the files that the reader has given."""
        files = [cursor.file for cursor in self._cursors.values()]
        return min((file.begins for file in files), default=0.0), max((file.ends for file in files), default=0.0)

    def admit(self, record: Chunk | Gap, at_rest: bool) -> Chunk | Gap | None:
        """The part that is new, under the name and offsets that the file has in the store."""
        handle = record.host, record.stream, record.file_id
        if isinstance(record, Gap):
            return self._gap(record, self._cursors[handle]) if handle in self._cursors else record
        data = record.data.replace(b"\r\n", b"\n") if b"\r" in record.data else record.data
        if handle not in self._cursors:
            self._cursors[handle] = _Cursor(self._identify(record._replace(data=data), at_rest))
        cursor = self._cursors[handle]
        file, start, known = cursor.file, cursor.offset, max(cursor.file.size - cursor.offset, 0)
        cursor.offset += len(data)
        if known and not file.replaced:
            self.lines_skipped += data.count(b"\n", 0, known)
            cursor.checksum = crc32(data[:known], cursor.checksum)
            if known <= len(data) and cursor.checksum != file.checksum:
                file.replaced = self.must_read_again = True
                self.files.put(file.id, file)
        if file.replaced or not (data := data[known:]):
            return None
        file.head = (file.head[: file.size] + data[:_HEAD_BYTES])[:_HEAD_BYTES]
        file.size, file.checksum = cursor.offset, crc32(data, file.checksum)
        self._admitted = cursor
        zone = self.hosts[file.host].timezone
        return record._replace(
            host=file.host, stream=file.stream, file_id=file.id, offset=start + known, data=data, timezone=zone
        )

    def note(self, chunk: Chunk, lines: LineBatch | None, at_rest: bool) -> None:
        """Takes the times of the chunk that `admit` gave last."""
        cursor = self._admitted
        file, stream = cursor.file, (chunk.host, chunk.stream)
        first, file.ends = (lines.times_ms[0] / 1000, lines.times_ms[-1] / 1000) if lines else (chunk.clock,) * 2
        if at_rest and self._read_until.get(stream) and abs(file.ends - chunk.clock) > _MISDATED:
            first = file.ends = chunk.clock  # without a year, the steps take an older file for a later one
            self._move(file.host)
        last = self._last[stream]
        if chunk.offset == 0:
            file.begins = first
            overlaps = first <= self._read_until.get(stream, -1)
            self.out_of_turn |= overlaps or any(first < other.begins - _REPEATED_HOUR for other in last)
        elif not cursor.grown and not file.last:
            self.out_of_turn = True
        cursor.grown = True
        for other in last:
            if other is not file:
                other.last = False
                self.files.put(other.id, other)
        file.last, last[:] = True, [file]
        self.files.put(file.id, file)

    def _gap(self, gap: Gap, cursor: _Cursor) -> Gap | None:
        file, start = cursor.file, cursor.offset
        cursor.offset += 0 if gap.end is None else gap.end - gap.start
        if file.replaced or (gap.end is not None and cursor.offset <= file.size):
            return None
        file.size = max(file.size, cursor.offset)
        self.files.put(file.id, file)
        end = None if gap.end is None else cursor.offset
        return gap._replace(host=file.host, stream=file.stream, file_id=file.id, start=start, end=end)

    def _identify(self, chunk: Chunk, at_rest: bool) -> KnownFile:
        head, host = chunk.data[:_HEAD_BYTES], self._names.get(chunk.host, chunk.host)
        alike = self._by_first_line[_first_line(chunk.stream, head)]
        fitting = [
            file
            for file in alike
            if not file.replaced
            and file.id not in self._taken
            and (file.head.startswith(head) or head.startswith(file.head))
            and (file.host == host or _is_nameless(file.host) != _is_nameless(host))
        ]
        if fitting:
            file = min(fitting, key=lambda file: (file.host != host, -len(file.head)))
            self._names[chunk.host] = file.host
            if at_rest and self._settings.year and (years := round((chunk.clock - file.begins) / YEAR)):
                self._move(file.host, years * YEAR)
        else:
            id_ = derive_id(host, *_first_line(chunk.stream, head), sum(other.host == host for other in alike))
            alike.append(file := KnownFile(id=id_, host=host, stream=chunk.stream, turn=len(self.files), head=head))
            self.files.put(id_, file)
        self._taken.add(file.id)
        self._settle_zone(file.host, chunk.timezone)
        return file

    def _settle_zone(self, name: str, timezone: str | None) -> None:
        """A zone that the user gave replaces the host's. This machine's, which is only a default, does not."""
        host = self.hosts.get(name)
        if host is None:
            self.hosts.put(name, KnownHost(timezone))
        elif self._settings.timezone and host.timezone != timezone:
            host.timezone = timezone
            self._move(name)

    def _move(self, name: str, seconds: float = 0.0) -> None:
        self.hosts[name].moved = self.out_of_turn = True
        self.hosts.put(name, self.hosts[name])
        for file in self.files.values() if seconds else ():
            if file.host == name:
                file.begins, file.ends = file.begins + seconds, file.ends + seconds
                self.files.put(file.id, file)


def log_of(stream: str) -> str:
    """The stream without the number that it gets beside another file of the same log and time."""
    log, _, suffix = stream.rpartition(":")
    return log if log and suffix.isdecimal() else stream


def _first_line(stream: str, head: bytes) -> tuple[str, bytes]:
    return log_of(stream).replace(":", ".").lower(), head.partition(b"\n")[0]


def _is_nameless(host: str) -> bool:
    return not host or is_ip(host)
