"""Tells which of a log's files a line is from, and whether that line has come before.

A path names another file after each rotation, and an inode is used again. So a file is known by its first line, and
a later line by the offset at which it continues one, or else by its time stamp.
"""

import math

from msgspec import Struct

from pipeline.foreign.events import Event
from schemas.records import derive_id

# Bytes that may lie between two lines with nothing missing: shippers drop carriage returns and empty lines.
SLACK = 16
DISORDER = 1  # seconds by which processes that share a log write out of order
_MAX_FILES = 32
_MAX_RUNS = 64


class Run(Struct, array_like=True):
    """Lines with none missing between them. `end` is inexact where a shipper replaced bytes that are not UTF-8."""

    first: int
    last: int
    end: int

    def leads_to(self, offset: int) -> bool:
        return self.last < offset <= self.end + SLACK


class File(Struct, kw_only=True, omit_defaults=True, eq=False):
    id: str
    name: str
    identity: str | None = None
    runs: list[Run] = []
    first_time: float = math.inf
    first_time_to: int = 0  # the last offset with that stamp
    last_time: float = 0.0
    last_time_from: int = 0  # the first offset with that stamp
    latest: Run | None = None  # the line that came last, repeat or not
    latest_time: float = 0.0
    passed_on: int | None = None  # where the last line that went to the assembler ends

    def has(self, offset: int) -> bool:
        return any(run.first <= offset <= run.last for run in self.runs)

    def may_have_had(self, offset: int, time: float) -> bool:
        not_before = (time, -offset) >= (self.first_time, -self.first_time_to)
        return not_before and (time, -offset) <= (self.last_time, -self.last_time_from)

    def note_stamp(self, offset: int, time: float) -> None:
        self.latest_time = time
        if (time, -offset) < (self.first_time, -self.first_time_to):
            self.first_time, self.first_time_to = time, offset
        if (time, -offset) > (self.last_time, -self.last_time_from):
            self.last_time, self.last_time_from = time, offset

    def add(self, offset: int, size: int) -> None:
        self.runs.append(Run(offset, offset, offset + size))
        self.runs.sort(key=lambda run: run.first)
        joined = self.runs[:1]
        for run in self.runs[1:]:
            if joined[-1].leads_to(run.first):
                joined[-1].last, joined[-1].end = run.last, run.end
            else:
                joined.append(run)
        if len(joined) > _MAX_RUNS:  # the oldest hole is given up
            joined[1].first = joined[0].first
            del joined[0]
        self.runs = joined


def file_of(files: list[File], event: Event, time: float | None) -> File:
    """The line's file, which moves to the end of `files` or is added there."""
    if event.offset is None:
        own_id, found = event.chunk.file_id, None
    else:
        own_id = derive_id(*event.chunk[:3], event.offset, event.chunk.data.hex())
        found = _find(files, event, event.offset, time) if event.offset else None
    file = found or next((one for one in files if one.id == own_id), None) or File(id=own_id, name=event.name)
    files[:] = [*(one for one in files[1 - _MAX_FILES :] if one is not file), file]
    file.name, file.identity = event.name, event.identity
    if event.offset is not None:
        file.latest = Run(event.offset, event.offset, event.offset + len(event.chunk.data))
    if time is not None:
        file.note_stamp(event.offset or 0, time)
    return file


def _find(files: list[File], event: Event, offset: int, time: float | None) -> File | None:
    """Of files that fit equally, the one that was heard from last wins."""
    known = [file for file in reversed(files) if file.runs and file.identity == event.identity]
    timely = [file for file in known if time is None or _was_live(file, known, time)]
    # The file in hand needs no stamp to vouch for its next line, as a clock can be set back.
    continued = [
        (abs(time - then) if time else 0, offset != run.end, file.name != event.name, rank)
        for rank, file in enumerate(known)
        for run, then in ((file.runs[-1], file.last_time), (file.latest, file.latest_time))
        if run and run.leads_to(offset)
        if (file in timely and (time or then) >= then - DISORDER)
        or (rank == 0 and run is file.runs[-1] and 0 <= offset - run.end <= 1)
    ]
    if continued:
        return known[min(continued)[-1]]
    # The shipper has jumped: back to send lines again, or ahead past some that are late or lost.
    fitting = [file for file in timely if time is None or not file.has(offset) or file.may_have_had(offset, time)]
    return min(fitting, key=lambda file: (max(0, offset - file.runs[-1].end), file.name != event.name), default=None)


def _was_live(file: File, files: list[File], time: float) -> bool:
    """Whether it was the file being written at that time."""
    replaced = min((other.first_time for other in files if other.first_time > file.first_time), default=math.inf)
    return file.first_time - DISORDER <= time <= max(replaced, file.last_time) + DISORDER
