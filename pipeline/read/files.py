"""Works out from a file's first lines whether it is a daemon log, whose, and where its text begins."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

from pipeline.parse.decode import encoding_of
from pipeline.parse.header import STAMP
from pipeline.read.display import undo_display
from pipeline.read.limits import MAX_TITLE, Unreadable
from pipeline.read.readers import BLOCK, Scratch
from pipeline.read.sniff import (
    LOG_NAMES,
    daemon_named,
    daemon_of,
    is_other_condor_file,
    standard_name,
    stream_for,
    subsystem_of,
)
from pipeline.read.sources import Source
from schemas.records import Daemon

DATED_LINE = re.compile(rb"(?m)^(?:" + STAMP.encode() + b")")
_FIRST_LINE = 400
_WRITTEN_BY_HTCONDOR = ("utf-8", "cp1252")  # these stay bytes, so that offsets are the shipper's


class OtherLog(Unreadable):
    """A log of a daemon that says nothing about attempts."""


class EmptyLog(Unreadable):
    pass


@dataclass(slots=True, eq=False)
class LogFile:
    source: Source
    title_bytes: int = 0
    title_lines: int = 0
    first_line: bytes = b""
    first_stamp: bytes = b""
    daemon: Daemon = "shadow"
    stream: str = ""
    renamed: bool = True
    host: str = ""
    file_id: str = ""
    begins: float = 0.0
    day_first: bool = False
    stop: int | None = None  # from this offset on, another file has the same text

    def open(self) -> IO[bytes]:
        reader = self.source.open()
        reader.seek(self.title_bytes)
        return reader

    def head(self, size: int) -> bytes:
        try:
            return self.open().read(size)
        except Unreadable:
            return b""  # reported when the file's turn comes

    def blocks(self) -> Iterator[bytes]:
        """The text with LF line ends, up to its end or to any damage."""
        reader, rest = self.open(), b""
        try:
            while data := reader.read(BLOCK):
                data, rest = (rest + data[:-1], b"\r") if data.endswith(b"\r") else (rest + data, b"")
                if data:
                    yield data.replace(b"\r\n", b"\n")
        except Unreadable:
            return


def probe(source: Source, head: bytes, scratch: Scratch) -> LogFile:
    """`head` is the first bytes of `source`."""
    if not source.given and is_other_condor_file(source.name):  # XferStatsLog has lines like a shadow's
        raise OtherLog("is another of HTCondor's files")
    encoding = encoding_of(head)
    if encoding not in _WRITTEN_BY_HTCONDOR or (b"\r" in head and b"\n" not in head):
        source = _as_utf8(source, encoding, scratch)
        head = source.open().read(len(head))
    file = LogFile(source)
    text = undo_display(head)
    if not (stamp := DATED_LINE.match(text)) or b"\n" not in text:
        stamp = _find_first_line(file)
        text = stamp.string[stamp.start() :]
    file.first_stamp = stamp[0]
    file.first_line = text[:_FIRST_LINE].partition(b"\n")[0].rstrip()

    named = standard_name(source.name)
    subsystem = subsystem_of(text[:1024].decode("latin-1"))
    if named and subsystem in (None, named[0]):
        file.daemon, file.stream = named
        file.renamed = False
        return file
    sample = undo_display(file.head(MAX_TITLE)).decode("latin-1")
    subsystem = subsystem or subsystem_of(sample) or daemon_of(sample) or daemon_named(source.name)
    if not subsystem:
        raise Unreadable(
            "is no HTCondor log, or shows no sign of its daemon; name it ShadowLog, StarterLog or the like"
        )
    if subsystem not in LOG_NAMES:
        raise OtherLog(f"is the log of condor_{subsystem}; only shadow, starter, startd and schedd logs are read")
    file.daemon = subsystem
    file.stream = stream_for(file.daemon, source.name, sample)
    return file


def _as_utf8(source: Source, encoding: str, scratch: Scratch) -> Source:
    """A copy in UTF-8, with LF line ends."""
    text = io.TextIOWrapper(source.open(), encoding, "backslashreplace")
    size, opener = scratch.keep(block.encode() for block in iter(partial(text.read, BLOCK), ""))
    return replace(source, size=size, open=opener)


def _find_first_line(file: LogFile) -> re.Match[bytes]:
    """Passes over a title and blank lines."""
    text = file.head(MAX_TITLE)
    if not text.strip():
        raise EmptyLog("is empty")
    found = DATED_LINE.search(text)
    if not found:
        binary = b"\0" in text[:1024]
        raise Unreadable(f"is no HTCondor daemon log: {'it is not text' if binary else 'no line begins with a time'}")
    file.title_bytes = found.start()
    file.title_lines = text.count(b"\n", 0, found.start())
    return found
