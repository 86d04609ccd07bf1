"""Files that keep no descriptor of their own, so that any number of them can be open at once."""

import io
import os
import tempfile
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import IO, cast

from pipeline.read.limits import Unreadable

BLOCK = 256 * 1024

Opener = Callable[[], IO[bytes]]


class _Range(io.RawIOBase):
    """`size` bytes of a file, which `read_at(length, offset)` reads."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        left = self._size - self._position
        if left <= 0 or size == 0:
            return b""
        try:
            data = self._read_at(left if size < 0 else min(size, left), self._position)
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}") from None
        if not data:
            raise Unreadable("was truncated while it was being read")
        self._position += len(data)
        return data


class DiskFile:
    """A file as it was when it was listed. It follows the file if rotation renames it."""

    __slots__ = ("_inode", "_path", "_size")

    def __init__(self, path: str, status: os.stat_result) -> None:
        self._path, self._inode, self._size = path, status.st_ino, status.st_size

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], _Range(self._read_at, self._size))

    def _read_at(self, length: int, offset: int) -> bytes:
        descriptor = self._descriptor()
        try:
            return os.pread(descriptor, length, offset)
        finally:
            os.close(descriptor)

    def _descriptor(self) -> int:
        descriptor = os.open(self._path, os.O_RDONLY)
        if os.fstat(descriptor).st_ino == self._inode:
            return descriptor
        os.close(descriptor)
        for entry in list(os.scandir(os.path.dirname(self._path) or ".")):
            if entry.inode() == self._inode:
                self._path = entry.path
                return os.open(self._path, os.O_RDONLY)
        raise Unreadable("was replaced while it was being read")


class Scratch:
    """Holds unpacked and piped text in one temporary file. That has no name, so not even a kill leaves it behind."""

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def keep(self, blocks: Iterable[bytes]) -> tuple[int, Opener]:
        """Writes the blocks, and returns their size and a way to read them."""
        try:
            start = self._file.tell()
            self._file.writelines(blocks)
            self._file.flush()
        except OSError as error:
            raise Unreadable(f"cannot be copied to {tempfile.gettempdir()}: {error.strerror}; set TMPDIR") from None
        size = self._file.tell() - start
        return size, cast(Opener, partial(_Range, partial(self._read_at, start), size))

    def _read_at(self, start: int, length: int, offset: int) -> bytes:
        return os.pread(self._file.fileno(), length, start + offset)
