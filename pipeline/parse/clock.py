"""Turns one log's time stamps into UTC. It is stateful because many stamps lack a year and all lack a zone."""

import re
from copy import copy
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct

from pipeline.parse.header import ZONE_NAME

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_PARTS = re.compile(
    r"(?P<date>.+?)[ T_:-](?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
    # A name such as CST means several zones, so the host's own stands in.
    rf"(?: (?P<half>[AP])M)?(?: ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)| {ZONE_NAME})?(?: (?P<year>\d{{4}}))?"
    r"\]?(?: ?\.(?P<milliseconds>\d{3}))?$"
)
_EPOCH = re.compile(r"\(?(\d+(?:\.\d+)?)\)?$")
_MINUTES = re.compile(r"(?m)^[^\t\n]{0,40}?(\d\d?:\d\d):\d\d")
_LATEST = 4_102_444_800  # the year 2100
_CLOCK_SLACK = 2 * 86400
_BACKWARD_SLACK = 90  # from the start of the minute: processes that share a log write slightly out of order
_JUST_WRITTEN = 90  # from the start of the minute


class _Parts(NamedTuple):
    year: int  # 0 if not stated
    first: int
    second: int
    order_known: bool  # `first` is the month
    dotted: bool
    hour: int
    minute: int
    seconds: float
    zone: tzinfo | None


class ClockState(Struct):
    last: float | None = None
    day_first: bool = False
    guessed_order: bool = False  # a date that fits either order has been read
    contradicted: str | None = None  # the stamp that showed such a reading to be wrong
    # The first of two like hours at the end of daylight saving, while lines read into it may belong to the second.
    doubtful_hour: tuple[float, float] | None = None


@lru_cache(maxsize=256)
def zone_of(name: str | None, utc_offset: int) -> tzinfo:
    if name:
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            pass
    return timezone(timedelta(seconds=max(-86399, min(86399, utc_offset))))


class StreamClock:
    """`reference` is a time not before the lines were written: a missing year is the latest that fits it.

    `text` is the lines that will be read, or None if they were saved: `reference` then says nothing of their hour.
    """

    def __init__(self, state: ClockState, zone: tzinfo, reference: float, text: str | None = "") -> None:
        self._text = text
        self.state = state
        self._zone = zone
        self._reference = min(max(reference, 0.0), _LATEST)
        self._minute = ""
        self._minute_start = 0.0
        self._last_before = state.last

    def read(self, stamp: str) -> float | None:
        """None for a stamp that names no real time."""
        if stamp[:-2] == self._minute:
            time: float | None = self._minute_start + int(stamp[-2:])
        elif stamp[-3:-2] == ":" and stamp.count(":") == 2:  # it ends in whole seconds
            if (time := self._read_in_full(stamp[:-2] + "00", stamp)) is not None:
                self._minute, self._minute_start = stamp[:-2], time
                time += int(stamp[-2:])
        else:
            time = self._read_in_full(stamp, stamp)
        if time is None or not 0 <= time < _LATEST:
            self._minute = ""
            return None
        self.state.last = time
        return time

    def peek(self, stamp: str) -> float | None:
        """What `read` would give, without moving on."""
        ahead = copy(self)
        ahead.state = copy(self.state)
        return ahead.read(stamp)

    def _read_in_full(self, text: str, stamp: str) -> float | None:
        parts = _split(text)
        if not isinstance(parts, _Parts):
            return parts
        month, day = self._month_and_day(parts, stamp)
        last, latest, years = self.state.last, float("inf"), [parts.year]
        if not parts.year:
            near = datetime.fromtimestamp(self._reference if last is None else last, UTC).year
            # After the first line, time runs on: a month back is disorder, and more is New Year.
            latest = self._reference + _CLOCK_SLACK if last is None else last + 335 * 86400
            years = [near + 1, near, near - 1]
        for year in years:
            times = _local_minute(year, month, day, parts.hour, parts.minute, parts.zone or self._zone)
            if times and times[0] <= latest:
                return (times[0] if times[0] == times[1] else self._occurrence(*times)) + parts.seconds
        return None

    def _occurrence(self, first: float, second: float) -> float:
        """Chooses between a minute's two occurrences: the first, unless the log or the host's clock rules it out."""
        state, last = self.state, self.state.last
        if last is not None and first < last - _BACKWARD_SLACK:
            if state.doubtful_hour and last < state.doubtful_hour[1]:  # the step back vouches for all before it
                state.doubtful_hour = None
            return second
        ends_a_silence = last == self._last_before and (last is None or first > last + _BACKWARD_SLACK)
        if ends_a_silence and 0 <= self._reference - second <= _JUST_WRITTEN and self._is_brief():
            return second
        change = next(
            time for time in range(int(first), int(second) + 1, 60) if datetime.fromtimestamp(time, self._zone).fold
        )
        state.doubtful_hour = change - (second - first), float(change)
        return first

    def _is_brief(self) -> bool:
        """The first line of an hour's backlog may show the present time of day too, and was not just written."""
        return self._text is not None and len(set(_MINUTES.findall(self._text))) <= _JUST_WRITTEN // 60 + 1

    def _month_and_day(self, parts: _Parts, stamp: str) -> tuple[int, int]:
        first, second, state = parts.first, parts.second, self.state
        if parts.order_known:
            return first, second
        if parts.dotted:
            state.day_first = True
        elif min(first, second) <= 12 < max(first, second) <= 31:
            if state.day_first != (first > 12) and state.guessed_order:
                state.contradicted = stamp
            state.day_first, state.guessed_order = first > 12, False
        elif first != second:
            state.guessed_order = True
        return (second, first) if state.day_first else (first, second)


@lru_cache(maxsize=4096)
def _split(stamp: str) -> _Parts | float | None:
    """An epoch stamp gives its time at once."""
    if epoch := _EPOCH.match(stamp):
        return float(epoch[1])
    if not (parts := _PARTS.match(stamp)):
        return None
    date = parts["date"]
    fields = re.findall(r"\d+", date)
    if len(fields[0]) == 8:
        fields = [fields[0][:4], fields[0][4:6], fields[0][6:]]
    numbers = [int(field) for field in fields]
    if month := next((number for number, name in enumerate(_MONTHS, 1) if name in date), 0):
        numbers.insert(0, month)
    elif len(fields[0]) > 2:
        numbers = numbers[1:] + numbers[:1]
    hour = int(parts["hour"])
    return _Parts(
        year=_full_year(numbers[2]) if len(numbers) > 2 else int(parts["year"] or 0),
        first=numbers[0],
        second=numbers[1],
        order_known=bool(month) or len(fields[0]) > 2,
        dotted="." in date,
        hour=hour % 12 + 12 * (parts["half"] == "P") if parts["half"] else hour,
        minute=int(parts["minute"]),
        seconds=float(f"{parts['second']}.{parts['fraction'] or parts['milliseconds'] or 0}"),
        zone=_stated_zone(parts["zone"]) if parts["zone"] else None,
    )


@lru_cache(maxsize=4096)
def _local_minute(year: int, month: int, day: int, hour: int, minute: int, zone: tzinfo) -> tuple[float, float] | None:
    """Its first and its second occurrence, which differ in the hour when daylight saving ends."""
    try:
        local = datetime(year, month, day, hour, minute, tzinfo=zone)
        return local.timestamp(), max(local.timestamp(), local.replace(fold=1).timestamp())
    except (ValueError, OverflowError):
        return None


def _full_year(year: int) -> int:
    return year if year >= 100 else year + (1900 if year >= 90 else 2000)


def _stated_zone(text: str) -> tzinfo:
    if text[0] not in "+-":
        return UTC
    return zone_of(None, int(text[0] + "1") * (int(text[1:3]) * 3600 + int(text[3:].lstrip(":") or 0) * 60))
