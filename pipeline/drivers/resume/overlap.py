"""Puts one log's stored files into order, and finds the lines that an earlier one holds too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

HASH_BYTES = 8
_DISORDER = 90  # seconds by which a log's stamps may run backwards
_LATE_LINE = 5  # a process may still write to a file that has just been rotated
_MAX_TRIES = 32


@dataclass(eq=False)
class Part:
    """A file, as far as order and overlap go."""

    begins: float
    ends: float
    turn: int
    hashes: bytes  # one for each line
    line: Callable[[int], str]
    first: int = 0  # its lines from here on are its own
    stop: int = 0
    reaches_end: bool = False  # of its run

    def __post_init__(self) -> None:
        self.stop = len(self.hashes) // HASH_BYTES


@dataclass
class _Run:
    parts: list[Part] = field(default_factory=list)
    hashes: bytearray = field(default_factory=bytearray)
    ends: float = 0.0
    starts: list[tuple[float, int]] = field(default_factory=list)  # each part's end in time, and start in `hashes`


def arrange(parts: Sequence[Part]) -> list[list[Part]]:
    """Runs of files that follow each other: several only where different files cover one time. Sets their own lines."""
    runs: list[_Run] = []
    for part in _in_order(parts):
        run = next((run for run in runs if _trim(run, part)), None)
        run = run or next((run for run in runs if run.ends <= part.begins + _LATE_LINE), None)
        if run is None:
            runs.append(run := _Run())
        if part.first < part.stop:
            for earlier in run.parts:
                earlier.reaches_end = False
            part.reaches_end = True
            run.starts.append((part.ends, len(run.hashes)))
            run.hashes += part.hashes[part.first * HASH_BYTES :]
            run.ends = part.ends
        run.parts.append(part)
    return [run.parts for run in runs]


def _in_order(parts: Sequence[Part]) -> list[Part]:
    """By time. Of files that begin at about the same time, one that begins within another comes after it."""
    timed = sorted(parts, key=lambda part: (part.begins, part.turn))
    places = {part: (part.begins, 0) for part in timed}
    for index, part in enumerate(timed):
        for later in islice(timed, index + 1, index + _MAX_TRIES):
            if later.begins <= part.begins + _DISORDER and any(at for at in _places(later.hashes, part.hashes, 0)):
                places[part] = max(places[part][0], later.begins), places[part][1] + 1
    return sorted(timed, key=places.__getitem__)


def _trim(run: _Run, part: Part) -> bool:
    """Takes from `part` what it shares with the run, and says whether there was any."""
    start = min((at for ends, at in run.starts if ends >= part.begins - _DISORDER), default=len(run.hashes))
    for at in _places(run.hashes, part.hashes, start):
        shared = min(len(run.hashes) - at, len(part.hashes))
        ends_run, last = at + shared == len(run.hashes), shared // HASH_BYTES - 1
        if run.hashes[at + shared - HASH_BYTES : at + shared] == part.hashes[shared - HASH_BYTES : shared]:
            part.first, part.reaches_end = last + 1, ends_run
            return True
        # A file that was copied in mid-write ends in half a line.
        holder = next(one for one in reversed(run.parts) if one.first < one.stop)
        if ends_run and part.line(last).startswith(holder.line(holder.stop - 1)):
            holder.stop -= 1
            del run.hashes[-HASH_BYTES:]
            part.first = last
            return True
        if shared == len(part.hashes) and _line_at(run, at // HASH_BYTES + last).startswith(part.line(last)):
            part.first = last + 1
            return True
    return False


def _line_at(run: _Run, index: int) -> str:
    for part in run.parts:
        if index < part.stop - part.first:
            return part.line(part.first + index)
        index -= part.stop - part.first
    raise IndexError(index)


def _places(whole: bytes | bytearray, part: bytes, start: int) -> Iterator[int]:
    """Where `part` begins in `whole` and agrees with it until either ends, but perhaps for that last line."""
    at = start - 1
    for _ in range(_MAX_TRIES):
        at = whole.find(part[:HASH_BYTES], at + 1)
        if at < 0:
            return
        if at % HASH_BYTES == 0 and whole.startswith(part[: min(len(whole) - at, len(part)) - HASH_BYTES], at):
            yield at
