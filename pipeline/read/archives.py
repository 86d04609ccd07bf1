"""Looks through compression and into archives, by content and never by name.

A member's name only labels it: nothing is created under that name, and links are passed over.
"""

import bz2
import gzip
import lzma
import re
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

from pipeline.packing import zstd
from pipeline.read.limits import FREE_EXPANSION, MAX_EXPANSION, MAX_NESTING, OverLimit, Unreadable
from pipeline.read.readers import BLOCK, Opener, Scratch
from pipeline.read.sources import Complain, Source

HEAD = 4096
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_UNSUPPORTED = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR", b"\x04\x22\x4d\x18": "LZ4"}
_SUFFIX = re.compile(r"(?i)(?:\.(?:tar|t?gz|t?bz2?|t?xz|t?zst|zip))+$")
# zipfile raises a RuntimeError for encryption and for a method that it lacks.
_DAMAGE = (OSError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


class Unpacker:
    def __init__(self, scratch: Scratch, complain: Complain) -> None:
        self._scratch, self._complain = scratch, complain
        self._allowance = 0

    def unpack(self, source: Source) -> Iterator[tuple[Source, bytes]]:
        """The unpacked files in `source`, or `source` itself, each with its first bytes."""
        self._allowance = max(FREE_EXPANSION, MAX_EXPANSION * source.size)
        try:
            yield from self._unpack(source, 0)
        except OverLimit as error:
            self._complain(source.label, error)

    def _unpack(self, source: Source, depth: int) -> Iterator[tuple[Source, bytes]]:
        if depth > MAX_NESTING:
            raise OverLimit(f"is packed more than {MAX_NESTING} layers deep, the limit")
        try:
            head = source.open().read(HEAD)
            if (contents := self._contents(source, head)) is None:
                yield source, head
            for content in contents or ():
                yield from self._unpack(content, depth + 1)
        except Unreadable as error:
            self._complain(source.label, error)

    def _contents(self, source: Source, head: bytes) -> Iterator[Source] | None:
        if head[257:262] == b"ustar":
            return _tar_members(source)
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return self._zip_members(source)
        if kind := _UNSUPPORTED.get(head[:4]):
            raise Unreadable(f"is packed with {kind}; unpack it first, or use gzip, bzip2, xz, zstd, tar or zip")
        for magic, decompress in _COMPRESSED.items():
            if head.startswith(magic):
                size, opener = self._scratch.keep(self._blocks(source.label, partial(decompress, source.open())))
                return iter([replace(source, size=size, open=opener)])
        return None

    def _zip_members(self, archive: Source) -> Iterator[Source]:
        try:
            zipped = zipfile.ZipFile(archive.open())
        except _DAMAGE as error:
            raise Unreadable(f"is a damaged or incomplete zip archive: {error}") from None
        for entry in zipped.infolist():
            if entry.file_size and not _is_clutter(entry.filename):
                blocks = self._blocks(f"{archive.label}:{entry.filename}", partial(zipped.open, entry.filename))
                modified = time.mktime((*entry.date_time, 0, 0, -1))
                yield _member(archive, entry.filename, modified, *self._scratch.keep(blocks))

    def _blocks(self, label: str, opener: Callable[[], Any]) -> Iterator[bytes]:
        """The unpacked bytes, up to any damage."""
        try:
            with opener() as file:
                while block := file.read1(BLOCK):
                    self._allowance -= len(block)
                    if self._allowance < 0:
                        raise OverLimit(
                            f"unpacks to more than {MAX_EXPANSION} times its size, the limit; unpack it yourself"
                        )
                    yield block
        except EOFError:
            self._complain(label, "ends early: the compressed data is cut short")
        except _DAMAGE as error:
            self._complain(label, f"is damaged or cannot be unpacked: {error}")


def _tar_members(archive: Source) -> Iterator[Source]:
    try:
        tar = tarfile.TarFile(fileobj=archive.open())
        for entry in tar:
            if entry.size < 0:
                raise ValueError("a member has a negative size")
            entry.size = min(entry.size, archive.size - entry.offset_data)  # a cut-off member gives what it has
            if entry.isreg() and not entry.issparse() and entry.size > 0 and not _is_clutter(entry.name):
                opener = cast(Opener, partial(tar.extractfile, entry))
                yield _member(archive, entry.name, entry.mtime, entry.size, opener)
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise Unreadable(f"is a damaged tar archive: {error}") from None


def _is_clutter(path: str) -> bool:
    return "__MACOSX" in path or path.rpartition("/")[2].startswith(".")


def _member(archive: Source, path: str, modified: float, size: int, opener: Opener) -> Source:
    """An archive counts as a folder of its name: one found in a tree can name a host, one that was given is a home."""
    *folders, name = [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")] or [""]
    stem = _SUFFIX.sub("", archive.name)
    home = archive.home
    if archive.given and not archive.folders:
        home = f"{home}/{stem}"
    elif folders:
        folders = [*archive.folders, stem, *folders]
    else:
        folders = list(archive.folders) or [stem]
    return Source(f"{archive.label}:{path}", name, home, tuple(folders), False, modified, size, opener)
