"""Works out from a file's first lines which source it is, and where its text begins."""

import hashlib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

from pipeline.parse.decode import encoding_of
from pipeline.parse.header import STAMP
from pipeline.read.dagman import as_events
from pipeline.read.display import undo_display
from pipeline.read.limits import MAX_FIRST_AD, MAX_TITLE, Unreadable
from pipeline.read.readers import BLOCK, Scratch
from pipeline.read.sniff import daemon_named, daemon_of, signed_by, standard_name, stream_for, subsystem_of
from pipeline.read.sources import Source
from pipeline.read.strangers import named_otherwise, other_daemon, refuse_lookalike, what_it_is
from schemas.sources import SOURCES, SourceName
from shippers.event_header import HEADER_BYTES, without_header

DATED_LINE = re.compile(rb"(?m)^(" + STAMP.encode() + b")")
# By a source's form: a line that tells the time. The one group is the stamp.
_DATED = {
    "lines": DATED_LINE,
    "events": re.compile(
        rb'(?m)^(?:\d{3} \([-\d.]{5,40}\) |[^\n]*?"EventTime"(?:\s*:\s*"|><s>))'
        rb"((?:\d{4}-\d\d-\d\d[ T]|\d\d?/\d\d?(?:/\d{2,4})? )\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)"
    ),
    "ads": re.compile(rb"(?m)^\*\*\* [^\n]*(?:CurrentTime|CompletionDate) ?= ?(\d{9,10})\b"),
}
_FIRST_EVENT = re.compile(rb"(?m)^(?:\d{3} \(-?\d|\[? *\{|\[\s*$|<(?:c|classads)>|<\?xml)")
_FIRST_ATTRIBUTE = re.compile(rb"(?m)^\w+ ?= ?\S")
_FIRST_LINE = 400
_WRITTEN_BY_HTCONDOR = ("utf-8", "cp1252")  # these stay bytes, so that offsets are the shipper's


class EmptyLog(Unreadable):
    pass


@dataclass(slots=True, eq=False)
class LogFile:
    source: Source
    title_bytes: int = 0
    title_lines: int = 0
    first_line: bytes = b""
    identity: bytes = b""  # text that tells it from other files, and stays as it grows
    first_stamp: bytes = b""
    daemon: SourceName = "shadow"
    stream: str = ""
    renamed: bool = True
    host: str = ""
    file_id: str = ""
    begins: float = 0.0
    day_first: bool = False
    stop: int | None = None  # from this offset on, another file has the same text

    @property
    def form(self) -> str:
        return SOURCES[self.daemon].form

    @property
    def dated(self) -> re.Pattern[bytes]:
        return _DATED[self.form]

    @property
    def is_users(self) -> bool:
        """A user chose its name and its folder."""
        return SOURCES[self.daemon].setting is None

    def open(self) -> IO[bytes]:
        reader = self.source.open()
        reader.seek(self.title_bytes)
        return reader

    def read(self, reader: IO[bytes], size: int) -> bytes:
        """The next bytes of what `open` gave, with a blank line for an event log's header."""
        at_header = self.daemon == "events" and reader.tell() == self.title_bytes
        return without_header(reader.read(size)) if at_header else reader.read(size)

    def head(self, size: int) -> bytes:
        try:
            return self.read(self.open(), size)
        except Unreadable:
            return b""  # reported when the file's turn comes

    def blocks(self) -> Iterator[bytes]:
        """The text with LF line ends, up to its end or to any damage."""
        reader, rest = self.open(), b""
        try:
            while data := self.read(reader, BLOCK):
                data, rest = (rest + data[:-1], b"\r") if data.endswith(b"\r") else (rest + data, b"")
                if data:
                    yield data.replace(b"\r\n", b"\n")
        except Unreadable:
            return


def probe(source: Source, head: bytes, scratch: Scratch) -> LogFile:
    """`head` is the first bytes of `source`."""
    refusal = named_otherwise(source.name)
    if refusal and not (source.given and DATED_LINE.match(head)):
        raise refusal
    encoding = encoding_of(head)
    if encoding not in _WRITTEN_BY_HTCONDOR or (b"\r" in head and b"\n" not in head):
        source = _as_utf8(source, encoding, scratch)
        head = source.open().read(len(head))
    if b"(CONDOR_DAGMAN) STARTING UP" in head or source.name.endswith(".dagman.out"):
        source = _as_event_log(source, scratch)
        head = source.open().read(len(head))
    file = LogFile(source)
    text = undo_display(head)
    if not DATED_LINE.match(text) or b"\n" not in text:
        text = _find_first_record(file)
    if file.form == "lines":
        _tell_daemon(file, text)
    stamp = file.dated.search(text)
    if file.form == "events" and not stamp:
        raise EmptyLog("holds no event")
    file.first_stamp = stamp[1] if stamp else b""
    if file.form == "lines":
        file.identity = file.first_line = text[:_FIRST_LINE].partition(b"\n")[0].rstrip()
    else:
        file.first_line = text[:HEADER_BYTES].partition(b"\n")[0].removesuffix(b"\r")
        opening = text[: stamp.end() if stamp else 0] + text[stamp.end() if stamp else 0 :].partition(b"\n")[0]
        file.identity = hashlib.blake2b(b"".join(opening.split()), digest_size=16).digest()
    named = standard_name(source.name)
    if named and named[0] == file.daemon:
        file.stream, file.renamed = named[1], False
    else:
        file.stream = stream_for(file.daemon, source.name, _sample(file) if file.daemon == "starter" else "")
    return file


def _tell_daemon(file: LogFile, text: bytes) -> None:
    """What the text proves outranks the name, and the name outranks what the text suggests."""
    named, opening = standard_name(file.source.name), text[:1024].decode("latin-1")
    subsystem = subsystem_of(opening)
    if named and named[0] == "transfers":  # its lines have a shadow's prefix
        subsystem = named[0]
    elif named and SOURCES[named[0]].form == "lines":
        subsystem = subsystem or named[0]
    elif all(re.search(SOURCES["transfers"].signature, line) for line in opening.split("\n")[:2] if line):
        subsystem = "transfers"
    elif not subsystem:
        sample = _sample(file)
        subsystem = subsystem_of(sample) or daemon_of(sample) or daemon_named(file.source.name)
    if not subsystem:
        raise named_otherwise(file.source.name) or Unreadable(
            "is no HTCondor log, or shows no sign of its daemon; name it ShadowLog, StarterLog or the like"
        )
    if subsystem not in SOURCES:
        raise other_daemon(subsystem)
    file.daemon = subsystem


def _sample(file: LogFile) -> str:
    return undo_display(file.head(MAX_TITLE)).decode("latin-1")


def _as_utf8(source: Source, encoding: str, scratch: Scratch) -> Source:
    """A copy in UTF-8, with LF line ends."""
    text = io.TextIOWrapper(source.open(), encoding, "backslashreplace")
    size, opener = scratch.keep(block.encode() for block in iter(partial(text.read, BLOCK), ""))
    return replace(source, size=size, open=opener)


def _as_event_log(source: Source, scratch: Scratch) -> Source:
    """A copy of a dagman.out, with only the events that it reports."""
    text = io.TextIOWrapper(source.open(), "latin-1")
    events = as_events(iter(partial(text.readline, BLOCK), ""))
    size, opener = scratch.keep(f"{line}\n".encode("latin-1") for line in events)
    if not size:
        raise EmptyLog("is a dagman.out in which no job was submitted; read its last ERROR line")
    return replace(source, size=size, open=opener)


def _find_first_record(file: LogFile) -> bytes:
    """Passes over a title and blank lines, and returns the text from there. Events and ads show their source."""
    saved = file.head(MAX_TITLE)
    text = undo_display(saved)
    if not text.strip():
        raise EmptyLog("is empty")
    first = DATED_LINE.search(text)
    above = text[: first.start()] if first else text
    named = standard_name(file.source.name)
    if _DATED["events"].search(above):
        is_global = (named and named[0] == "events") or signed_by(above.decode("latin-1"), "events") == "events"
        file.daemon, first = "events" if is_global else "job_log", _FIRST_EVENT.search(text)
    elif (attribute := _FIRST_ATTRIBUTE.search(above)) and not (first and named):
        if not first and not _DATED["ads"].search(text):
            text = undo_display(file.head(MAX_FIRST_AD))
        sample = text.decode("latin-1")
        by_name = named[0] if named and SOURCES[named[0]].form == "ads" else None
        if not by_name:
            refuse_lookalike(sample)
        if source := signed_by(sample, "ads") or by_name:
            file.daemon, first = source, attribute
    if not first:
        refuse_lookalike(text.decode("latin-1"))
        raise what_it_is(text[:MAX_TITLE].decode("latin-1"))
    file.title_lines = text.count(b"\n", 0, first.start())
    file.title_bytes = len(saved) - len(saved.split(b"\n", file.title_lines)[-1])
    return without_header(text[first.start() :])
