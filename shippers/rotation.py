"""Works out what became of one stream's files between two listings.

Content decides, because copying changes a file's inode and truncation keeps it. Inodes only break ties.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import NamedTuple

from schemas.sources import source_of
from shippers.files import HEAD_BYTES, Listed, Mark, OpenLog, digest

_FIRST_STAMPED_LINE = re.compile(rb"(?:\d:\d\d:\d\d|\d{9})[^\n]*\n")
# By a source's form: the line up to which two files are sure to differ.
_FIRST_RECORD = {"events": re.compile(rb"\d:\d\d:\d\d[^\n]*\n"), "ads": re.compile(rb"(?m)^\*\*\* [^\n]*\n")}
_FIRST_RECORD_BYTES = 64 << 10
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class Position(NamedTuple):
    """How far one file has been read."""

    file_id: str
    offset: int
    mark: Mark  # at the largest size seen
    file: Listed | None  # None once the file is gone
    copy: Mark | None = None  # a copy was seen beside it, so a truncation may follow
    open_ended: bool = False  # the file may have held more than was ever seen


class Followed(NamedTuple):
    known: list[Position]  # in the order given
    new: list[Position]  # oldest first; their ids may not be unique yet


def follow(
    directory: str, stream: str, positions: list[Position], files: list[Listed], warn: Callable[[str], None]
) -> Followed:
    """Raises `Moved` if a file changes under it. A rotated file that is listed as before stays closed."""
    known = list(positions)
    unchanged = {file for file in files if file.rotated} & {position.file for position in known}
    searching = [index for index, position in enumerate(known) if position.file and position.file not in unchanged]
    with ExitStack() as stack:
        logs: dict[Listed, OpenLog] = {}
        for file in files:
            if file.size and file not in unchanged:
                try:
                    logs[file] = stack.enter_context(closing(OpenLog(directory, file)))
                except PermissionError as error:
                    warn(f"cannot read {file.name} in {directory}: {error.strerror}")
                    searching = [index for index in searching if _inode(known[index]) != file.inode]
        # Marks are taken first: if a file is rewritten after this, it fails the comparisons below.
        free = {file: log.mark(file.size) for file, log in logs.items()}
        live = next((log for file, log in logs.items() if not file.rotated), None)
        copies = [file for file, mark in free.items() if file.rotated and live and live.holds(mark)]

        for index in sorted(searching, key=lambda index: -known[index].mark.size):
            found = _find(known[index], {file: logs[file] for file in free}, copies)
            newest = index == len(known) - 1
            known[index] = _moved(known[index], found, free.pop(found)) if found else _gone(known[index], newest)

        new = []
        for file, mark in free.items():
            head = logs[file].head(file.size)
            if head.startswith(_UTF16_MARKS):
                warn(f"skipping {file.name} in {directory}: it is UTF-16, which HTCondor does not write")
            elif file not in copies and (content_id := _content_id(stream, logs[file], head)):
                new.append(Position(content_id, 0, mark, file))
    copy = next((free[file] for file in copies if file in free), None)
    return Followed(_with_copy(known, copy), _with_copy(new, copy))


def _inode(position: Position) -> int | None:
    return position.file.inode if position.file else None


def _find(position: Position, free: dict[Listed, OpenLog], copies: list[Listed]) -> Listed | None:
    assert position.file
    # A rotated file never becomes the live one, and a copy is no successor while its original is whole.
    candidates = [
        file
        for file in free
        if (file.rotated or not position.file.rotated) and (file not in copies or file.inode == position.file.inode)
    ]
    candidates.sort(key=lambda file: not (file.rotated and file.inode == _inode(position)))
    for mark in (position.mark, position.copy):
        for file in candidates:
            if mark and (mark is position.mark or file.rotated) and free[file].holds(mark):
                return file
    return None


def _moved(position: Position, file: Listed, mark: Mark) -> Position:
    cut = file.size < position.mark.size  # lines were written between a copy and the truncation
    return position._replace(
        file=file, mark=mark, copy=None if file.rotated else position.copy, open_ended=position.open_ended or cut
    )


def _gone(position: Position, newest: bool) -> Position:
    """Whole files may have come and gone after the newest one that was seen."""
    assert position.file
    return position._replace(file=None, open_ended=position.open_ended or newest or not position.file.rotated)


def _with_copy(positions: list[Position], copy: Mark | None) -> list[Position]:
    return [one._replace(copy=copy) if copy and one.file and not one.file.rotated else one for one in positions]


def _content_id(stream: str, log: OpenLog, head: bytes) -> str | None:
    """The same for the same file even without a checkpoint, so that workers can trim a resend.

    None while the file has too little text to tell it from others.
    """
    source, file = source_of(stream), log.listed
    if source and source.form in _FIRST_RECORD:
        opening = log.read(0, min(file.size, _FIRST_RECORD_BYTES))
        if record := _FIRST_RECORD[source.form].search(opening):
            return digest(opening[: record.end()])
        return digest(opening) if len(opening) == _FIRST_RECORD_BYTES or file.rotated else None
    if not (b"\n" in head or len(head) == HEAD_BYTES or file.rotated):
        return None
    stamped = _FIRST_STAMPED_LINE.search(head)  # before 7.5.5, each new file starts with the same unstamped line
    return digest(head[: stamped.end()] if stamped else head.partition(b"\n")[0])
