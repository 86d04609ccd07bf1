"""Finds the files below the given paths."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from pipeline.read.limits import Unreadable
from pipeline.read.readers import BLOCK, DiskFile, Opener, Scratch

Complain = Callable[[str, object], None]  # takes a file's label and what is wrong with it


@dataclass(slots=True)
class Source:
    """A file on disk or in an archive, which can be read from its start any number of times."""

    label: str  # how messages name it
    name: str
    home: str  # the given directory, or the one that holds the given file
    folders: tuple[str, ...]  # from `home` down to the file
    given: bool  # named on the command line, not found in a directory
    modified: float
    size: int
    open: Opener


def find_sources(paths: Iterable[str], scratch: Scratch, complain: Complain) -> Iterator[Source]:
    """Each file once, however many paths or links lead to it."""
    seen: set[tuple[int, int]] = set()
    files = []
    for path in paths:
        try:
            status = None if path == "-" else os.stat(path)
            if status is None or not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
                yield _piped(path, scratch)
            elif stat.S_ISREG(status.st_mode):
                files.append((path, status))
            elif _is_new(status, seen):
                before = len(seen)
                yield from _walk(path, os.path.abspath(path), (), seen, complain)
                if len(seen) == before and not os.listdir(path):
                    complain(path, "is an empty folder")
        except FileNotFoundError:
            complain(path, "does not exist")
        except OSError as error:
            complain(path, f"cannot be read: {error.strerror}")
        except Unreadable as error:
            complain(path, error)
    for path, status in files:  # last, because a file that is also in a given tree takes its host from there
        if _is_new(status, seen):
            yield _on_disk(path, status, os.path.dirname(os.path.abspath(path)), (), given=True)


def _is_new(status: os.stat_result, seen: set[tuple[int, int]]) -> bool:
    identity = (status.st_dev, status.st_ino)
    if identity in seen and status.st_ino:
        return False
    seen.add(identity)
    return True


def _walk(
    path: str, home: str, folders: tuple[str, ...], seen: set[tuple[int, int]], complain: Complain
) -> Iterator[Source]:
    for entry in sorted(os.scandir(path), key=lambda entry: (entry.is_symlink(), entry.name)):
        if entry.name.startswith("."):
            continue
        try:
            status = entry.stat()
            if stat.S_ISREG(status.st_mode) and _is_new(status, seen):
                yield _on_disk(entry.path, status, home, folders, given=False)
            elif stat.S_ISDIR(status.st_mode) and _is_new(status, seen):
                yield from _walk(entry.path, home, (*folders, entry.name), seen, complain)
        except OSError as error:
            complain(entry.path, f"cannot be read: {error.strerror}")


def _on_disk(path: str, status: os.stat_result, home: str, folders: tuple[str, ...], given: bool) -> Source:
    opener = DiskFile(path, status).open
    return Source(path, path.rpartition(os.sep)[2], home, folders, given, status.st_mtime, status.st_size, opener)


def _piped(path: str, scratch: Scratch) -> Source:
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as pipe:
        size, opener = scratch.keep(iter(partial(pipe.read, BLOCK), b""))
    return Source("standard input" if path == "-" else path, "", "", (), True, time.time(), size, opener)
