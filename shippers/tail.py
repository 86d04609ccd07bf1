"""Follows one host's log directory and turns what is new into redacted chunks and gaps."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from schemas.raw import FULL_CHUNK, MAX_LINE, Chunk, Gap
from shippers.files import Listed, Moved, OpenLog, digest, list_logs, list_named
from shippers.host import code_page
from shippers.mask import LOOK_BACK, mask_after
from shippers.record_ends import whole_records
from shippers.redact import Redactor, needs_earlier_lines, why_cut
from shippers.rotation import Followed, Position, follow

log = logging.getLogger(__name__)

CHUNK_BYTES = MAX_LINE
POLL_BYTES = 1 << 20
LATE_LINE_SECONDS = 5  # how long an unfinished ad or event waits, and a rotated file's unfinished last line
QUIET_SECONDS = 60  # a file this idle that is deleted while we watch is taken to have been complete
_RETRY_SECONDS = 30
_REMEMBERED_IDS = 256
_GAPS_PER_STREAM = 100


class Progress(NamedTuple):
    """All that a tailer needs to carry on after a restart."""

    streams: dict[str, list[Position]]  # oldest file first
    ids: dict[str, int]  # how many recent files began with the same line


class Tailer:
    """No file stays open between calls. Problems are logged once each, and never raised.

    `configured` has the paths of streams that are not found by their names in `directory`.
    """

    def __init__(
        self,
        directory: str,
        pool: str,
        host: str,
        timezone: str | None = None,
        progress: Progress | None = None,
        clock: Callable[[], float] = time.time,
        redactor: Redactor | None = None,
        configured: Mapping[str, str] | None = None,
    ) -> None:
        self.directory, self.pool, self.host, self.timezone = directory, pool, host, timezone
        self.problems: set[str] = set()
        self.unsure = True  # files have changed in a way that only another look can settle
        self._clock = clock
        self._redactor = redactor or Redactor()
        self._elsewhere: dict[str, dict[str, str]] = {}  # by folder, the stream of each file's name
        for stream, path in (configured or {}).items():
            if path != os.path.join(directory, stream):
                self._elsewhere.setdefault(os.path.dirname(path), {})[os.path.basename(path)] = stream
        self._retried_at = clock()
        self._streams = dict(progress.streams) if progress else {}
        self._ids = dict(progress.ids) if progress else {}
        self._listing: dict[str, list[Listed]] = {}
        self._unread = dict.fromkeys(self._streams)  # an ordered set: streams take turns

    def poll(self, limit: int = POLL_BYTES) -> list[Chunk | Gap]:
        """About `limit` new bytes at most. Call it again at once unless the list is empty."""
        self.look()
        return self.read(limit)

    def paths(self) -> list[str]:
        """The files that it follows, as they are now."""
        with suppress(OSError):
            return [os.path.join(self.directory, one.name) for files in self._list().values() for one in files]
        return []

    def progress(self) -> Progress:
        return Progress(dict(self._streams), dict(self._ids))

    def lag_bytes(self) -> int:
        return sum(max(0, one.mark.size - one.offset) for known in self._streams.values() for one in known if one.file)

    def look(self) -> bool:
        """Notes growth, rotation and loss, without reading on. True if there are new files."""
        self.unsure = False
        if self.problems and abs(self._clock() - self._retried_at) > _RETRY_SECONDS:
            self._listing, self._retried_at = {}, self._clock()  # mended permissions do not show in a listing
        try:
            listing = self._list()
            if listing == self._listing and self._streams.keys() <= listing.keys():
                return False
            changes = self._changes(listing)
            # A rotation in the middle of all this would look like a lost file and a new one.
            moved = {name for name, change in changes.items() if _rearranged(self._streams.get(name, []), change)}
            again = self._list() if moved else listing
        except OSError as error:
            self._warn(f"cannot list {self.directory}: {error.strerror}")
            return False
        found = False
        for name, change in changes.items():
            if name not in moved or _same_files(listing.get(name, []), again.get(name, [])):
                self._accept(name, change, listing.get(name, []))
                found |= bool(change.new)
            else:
                self.unsure = True
        return found

    def read(self, limit: int = POLL_BYTES, at_rest: bool = False) -> list[Chunk | Gap]:
        """What the last `look` saw. With `at_rest`, nothing waits for `LATE_LINE_SECONDS`."""
        records: list[Chunk | Gap] = []
        waiting: dict[str, None] = {}
        while self._unread and limit > 0:
            name = next(iter(self._unread))
            del self._unread[name]
            try:
                step = self._step(name, at_rest)
            except Moved:
                self._listing.pop(name, None)
                self.unsure = True
                continue
            if step:
                records += step
                limit -= sum(map(weight, step))
                self._unread[name] = None
            elif any(_has_rest(position) for position in self._streams.get(name, [])):
                waiting[name] = None
        self._unread.update(waiting)
        return records

    def _warn(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.add(problem)
            log.warning("%s", problem)

    def _list(self) -> dict[str, list[Listed]]:
        """A stream that lies elsewhere has an entry, perhaps empty, only if its folder could be listed."""
        listing = list_logs(self.directory)
        for folder, streams in self._elsewhere.items():
            for stream in streams.values():
                listing.pop(stream, None)
            try:
                listing.update({stream: [] for stream in streams.values()} | list_named(folder, streams))
            except OSError as error:
                self._warn(f"cannot list {folder}, for {' and '.join(streams)}: {error.strerror}")
        return listing

    def _changes(self, listing: dict[str, list[Listed]]) -> dict[str, Followed]:
        changes = {}
        for name in {**self._listing, **self._streams, **listing}:
            files = listing.get(name, [])
            if name not in listing and any(
                one.file and os.path.isabs(one.file.name) for one in self._streams.get(name, [])
            ):
                continue  # out of sight is not gone
            if files != self._listing.get(name) and (files or name in self._streams or name in self._listing):
                try:
                    changes[name] = follow(self.directory, name, self._streams.get(name, []), files, self._warn)
                except Moved:
                    self.unsure = True
                except OSError as error:
                    self._warn(f"cannot read {name} in {self.directory}: {error.strerror}")
        return changes

    def _accept(self, name: str, change: Followed, files: list[Listed]) -> None:
        known = change.known
        if not files and self._listing.get(name):
            known = [new for old, new in zip(self._streams.get(name, []), known) if not self._is_quiet(old)]
        gone = [index for index, position in enumerate(known) if not position.file]
        if len(gone) > _GAPS_PER_STREAM:  # a long outage: the last gap that is kept stands for the later ones
            known[gone[_GAPS_PER_STREAM - 1]] = known[gone[_GAPS_PER_STREAM - 1]]._replace(open_ended=True)
            known = [position for index, position in enumerate(known) if index not in gone[_GAPS_PER_STREAM:]]
        for position in change.new:
            known.append(position._replace(file_id=self._unique(name, position.file_id, known)))
        self._keep(name, known)
        if files:
            self._listing[name] = files
        else:
            self._listing.pop(name, None)
        self._unread[name] = None

    def _is_quiet(self, position: Position) -> bool:
        file = position.file
        return bool(file and position.offset >= file.size and self._clock() - file.modified_ns / 1e9 > QUIET_SECONDS)

    def _unique(self, stream: str, content_id: str, known: list[Position]) -> str:
        """No two files of a host share an id, even where they begin with the same line."""
        content_id = digest(f"{stream}/{content_id}".encode())
        in_use = [one.file_id.partition("-") for one in known]
        count = max((int(number or 0) + 1 for base, _, number in in_use if base == content_id), default=0)
        count = max(count, self._ids.pop(content_id, 0))
        self._ids[content_id] = count + 1
        if len(self._ids) > _REMEMBERED_IDS:
            del self._ids[next(iter(self._ids))]
        return f"{content_id}-{count}" if count else content_id

    def _keep(self, name: str, positions: list[Position]) -> None:
        kept = [one for one in positions if one.file or one.open_ended or one.offset < one.mark.size]
        if kept:
            self._streams[name] = kept
        else:
            self._streams.pop(name, None)

    def _step(self, name: str, at_rest: bool) -> list[Chunk | Gap]:
        """The next records of the stream's oldest file that has any."""
        positions = list(self._streams.get(name, []))
        for index, position in enumerate(positions):
            records: list[Chunk | Gap] = []
            if position.file and position.offset < position.mark.size:
                try:
                    records, offset = self._next_lines(name, position, position.file, at_rest)
                except OSError as error:
                    self._warn(f"cannot read {position.file.name} in {self.directory}: {error.strerror}")
                    continue
                positions[index] = position._replace(offset=offset)
            elif position.open_ended or position.offset < position.mark.size:
                records = [self._loss(name, position)]
                positions[index] = position._replace(offset=max(position.offset, position.mark.size), open_ended=False)
            if records:
                self._keep(name, positions)
                return records
        return []

    def _next_lines(self, name: str, position: Position, file: Listed, at_rest: bool) -> tuple[list[Chunk | Gap], int]:
        start, size, modified = position.offset, position.mark.size, max(0, file.modified_ns) / 1e9
        is_late = at_rest or abs(self._clock() - modified) > LATE_LINE_SECONDS
        finished = file.rotated and is_late
        with closing(OpenLog(self.directory, file)) as opened:
            data = opened.read(start, min(CHUNK_BYTES, size - start))
            whole = data.rfind(b"\n") + 1
            in_records, is_last = whole_records(name, data[:whole]), start + len(data) == size
            if in_records >= (1 if is_last else FULL_CHUNK):
                whole = in_records
            elif whole and is_last and not is_late:
                return [], start
            end = (
                start + whole if whole else _line_end(opened, start + len(data), size) or (size if finished else start)
            )
            back = min(start, LOOK_BACK) if needs_earlier_lines(name, data) else 0
            before = opened.read(start - back, back) if back else b""
            if not opened.holds(position.mark):
                raise Moved
        if end == start:
            return [], start
        overlong = end > start + len(data)
        data = self._redactor.redact(name, data[:-1] + b"\n" if overlong else data[: end - start])
        data = mask_after(before, data)
        # The file's time, not the present: it gives last year's logs last year's date and UTC offset.
        clock = modified or self._clock()
        zone = time.localtime(clock).tm_gmtoff, self.timezone
        records: list[Chunk | Gap] = [
            Chunk(self.pool, self.host, name, position.file_id, start, data, clock, *zone, code_page())
        ]
        if overlong:
            records.append(
                Gap(self.pool, self.host, name, position.file_id, start + len(data), end, clock, why_cut(data))
            )
        return records, end

    def _loss(self, name: str, position: Position) -> Gap:
        unread = max(0, position.mark.size - position.offset)
        reason = "the file was truncated, overwritten or deleted "
        reason += f"with at least {unread} bytes unread" if unread else "and may have had more lines"
        end = None if position.open_ended else position.mark.size
        return Gap(self.pool, self.host, name, position.file_id, position.offset, end, self._clock(), reason)


def weight(record: Chunk | Gap) -> int:
    """What a record counts against a limit."""
    return len(record.data) if isinstance(record, Chunk) else 256


def _line_end(opened: OpenLog, offset: int, size: int) -> int | None:
    for start in range(offset, size, CHUNK_BYTES):
        found = opened.read(start, min(CHUNK_BYTES, size - start)).find(b"\n")
        if found >= 0:
            return start + found + 1
    return None


def _has_rest(position: Position) -> bool:
    return bool(position.file and position.offset < position.mark.size)


def _rearranged(before: list[Position], change: Followed) -> bool:
    names = [[position.file and position.file.name for position in side] for side in (before, change.known)]
    return bool(change.new) or names[0] != names[1]


def _same_files(first: list[Listed], second: list[Listed]) -> bool:
    """Nothing happened between two listings but that the live file grew."""
    return len(first) == len(second) and all(
        one == other
        or (not one.rotated and (one.name, one.inode) == (other.name, other.inode) and one.size <= other.size)
        for one, other in zip(first, second)
    )
