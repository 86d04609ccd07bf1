"""Lists and reads log files, and recognises a file by its content."""

from __future__ import annotations

import hashlib
import os
import stat
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from shippers.event_header import HEADER_BYTES, without_header
from shippers.names import is_rotation_of, oldest_first, stream_of

if sys.platform == "win32":
    from shippers.windows import open_shared, status_of
else:

    def open_shared(path: str) -> int:
        return os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def status_of(entry: os.DirEntry[str], rotated: bool) -> os.stat_result:
        return entry.stat()


HEAD_BYTES = 1024
TAIL_BYTES = 1024


class Moved(Exception):
    """The file was renamed or cut since it was listed. The next listing will show how."""


class Listed(NamedTuple):
    name: str  # the whole path of a file that a setting names
    rotated: bool
    inode: int
    size: int
    modified_ns: int


class Mark(NamedTuple):
    """Identifies content: a digest of the file's first bytes and of those just before `size`."""

    size: int
    digest: str


def list_logs(directory: str) -> dict[str, list[Listed]]:
    """Each stream's files, oldest first."""
    return _list(directory, stream_of, "")


def list_named(directory: str, streams: Mapping[str, str]) -> dict[str, list[Listed]]:
    """The same for files that settings name. `streams` maps each live file's name to its stream."""

    def recognise(name: str) -> tuple[str, bool] | None:
        if name in streams:
            return streams[name], False
        return next(((stream, True) for live, stream in streams.items() if is_rotation_of(live, name)), None)

    return _list(directory, recognise, directory)


def _list(directory: str, recognise: Callable[[str], tuple[str, bool] | None], prefix: str) -> dict[str, list[Listed]]:
    streams: dict[str, list[Listed]] = {}
    for entry in list(os.scandir(directory)):
        named = recognise(entry.name)
        if not named:
            continue
        try:
            status = status_of(entry, rotated=named[1])
        except OSError as error:
            if isinstance(error, FileNotFoundError) or entry.is_symlink():
                continue
            raise
        if stat.S_ISREG(status.st_mode):
            name = os.path.join(prefix, entry.name) if prefix else entry.name
            listed = Listed(name, named[1], status.st_ino, status.st_size, status.st_mtime_ns)
            streams.setdefault(named[0], []).append(listed)
    for files in streams.values():
        if len(files) > 1:
            files.sort(key=lambda file: oldest_first(file.name))
    return streams


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


class OpenLog:
    """A listed file, open for a moment."""

    def __init__(self, directory: str, listed: Listed) -> None:
        self.listed = listed
        try:
            self._descriptor = open_shared(os.path.join(directory, listed.name))
        except FileNotFoundError:
            raise Moved from None

    def close(self) -> None:
        os.close(self._descriptor)

    def read(self, offset: int, length: int) -> bytes:
        """An event log's header reads as a blank line, so that its rewriting at rotation changes no mark."""
        if offset >= HEADER_BYTES:
            return self._read(offset, length)
        head = self._read(0, max(offset + length, min(self.listed.size, HEADER_BYTES)))
        return without_header(head)[offset : offset + length]

    def _read(self, offset: int, length: int) -> bytes:
        os.lseek(self._descriptor, offset, os.SEEK_SET)
        data = os.read(self._descriptor, length)
        if len(data) < length:
            raise Moved
        return data

    def head(self, size: int) -> bytes:
        return self.read(0, min(size, HEAD_BYTES))

    def mark(self, size: int) -> Mark:
        length = min(size, TAIL_BYTES)
        return Mark(size, digest(self.head(size) + self.read(size - length, length)))

    def holds(self, mark: Mark) -> bool:
        return self.listed.size >= mark.size and self.mark(mark.size) == mark
