"""Reads single stamps out of order, as the parser's clock will when it gets there."""

import re
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

from pipeline.parse.clock import ClockState, StreamClock
from pipeline.read.files import LogFile
from pipeline.times import DAY

_TAIL = 4096


class Reading(NamedTuple):
    time: float
    day_first: bool
    guessed: bool  # the other date order would give another day


def read_stamp(stamp: bytes, day_first: bool, zone: tzinfo, clock: float, after: float | None = None) -> Reading | None:
    """A missing year follows on from `after`, or else is the last that fits `clock`."""
    if not stamp:
        return None
    if stamp[-6:-2:3] != b"::" or stamp.count(b":") != 2:
        return _read_in_full(stamp, day_first, zone, clock, after)
    hour = _read_in_full(stamp[:-5] + b"00:00", day_first, zone, clock, after)  # all of an hour's stamps share this
    return hour and Reading(hour[0] + int(stamp[-5:-3]) * 60 + int(stamp[-2:]), hour[1], hour[2])


@lru_cache(maxsize=4096)
def _read_in_full(stamp: bytes, day_first: bool, zone: tzinfo, clock: float, after: float | None) -> Reading | None:
    state = ClockState(last=after, day_first=day_first)
    time = StreamClock(state, zone, clock).read(stamp.decode())
    return None if time is None else Reading(time, state.day_first, state.guessed_order)


def following(stamp: bytes, day_first: bool, zone: tzinfo, earlier: float) -> Reading | None:
    return read_stamp(stamp, day_first, zone, 0, earlier // DAY * DAY)


def last_reading(
    text: bytes, dated: re.Pattern[bytes], day_first: bool, zone: tzinfo, earlier: float
) -> Reading | None:
    found = dated.match(text, text.rfind(b"\n", 0, -1) + 1)
    if found and (reading := following(found[1], day_first, zone, earlier)):
        return reading
    for start in (max(len(text) - _TAIL, 0), 0):
        for stamp in reversed(dated.findall(text, start)):
            if reading := following(stamp, day_first, zone, earlier):
                return reading
    return None


def ending(file: LogFile, zone: tzinfo) -> float:
    """The time of the last line. Reads the whole file."""
    time = file.begins
    for block in file.blocks():
        if reading := last_reading(block.partition(b"\n")[2], file.dated, file.day_first, zone, time):
            time = reading.time
    return time
