"""Settles what the stamps leave open: the year in which each file begins, and the order of day and month."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo

from pipeline.errors import UserError
from pipeline.parse.clock import zone_of
from pipeline.read.files import DATED_LINE, LogFile
from pipeline.read.stamps import Reading, ending, read_stamp
from pipeline.read.zones import zone_name
from pipeline.settings.core import LogSettings
from pipeline.times import DAY

_SLACK = 2 * DAY  # the parser accepts a date this far after a chunk's clock
_HALF_YEAR = 182 * DAY
_LEAP_YEAR = 2000
_HTCONDORS_FORM = re.compile(rb"\d\d?/\d\d?(?:/\d\d)? ")


class Calendar:
    def __init__(self, settings: LogSettings) -> None:
        self.zone_name = zone_name(settings.timezone)
        self.utc_offset = 0 if self.zone_name else time.localtime().tm_gmtoff
        self.zone: tzinfo = zone_of(self.zone_name, self.utc_offset)
        self._year = settings.year
        self._order: str | None = settings.date_order

    def date_files(self, files: Sequence[LogFile]) -> list[str]:
        """Sets when each file begins, and returns any doubts about the date order."""
        for file in files:
            file.day_first = self._order == "day_first" and file.form == "lines"
        readings = [self._begin(file, file.source.modified // DAY * DAY + DAY) for file in files]
        # DEBUG_TIME_FORMAT has no say in an event's date.
        lines = {file: reading for file, reading in zip(files, readings, strict=True) if file.form == "lines"}
        doubts = self._check_order(list(lines), list(lines.values()))
        yearless = [file for file in files if self.lacks_year(file)]
        if self._year and yearless:
            clock = self._first_day(files, yearless, self._year) + 364 * DAY - _SLACK
            for file in yearless:
                self._begin(file, clock)
        elif yearless:
            self._date_copies(files, set(yearless))
        return doubts

    def _date_copies(self, files: Sequence[LogFile], yearless: set[LogFile]) -> None:
        """A copy's date is the day of copying, so files of one day take the year from those of them that state it."""
        by_day: dict[float, list[LogFile]] = defaultdict(list)
        for file in files:
            by_day[file.source.modified // DAY].append(file)
        for copies in by_day.values():
            dated = [file for file in copies if file.first_stamp and file not in yearless]
            latest = max((file.begins for file in dated), default=math.inf)
            if late := [file for file in copies if file in yearless and file.begins > latest + _HALF_YEAR]:
                clock = max(ending(file, self.zone) for file in dated) + _HALF_YEAR
                for file in late:
                    self._begin(file, min(clock, file.begins))

    def _begin(self, file: LogFile, clock: float) -> Reading | None:
        reading = read_stamp(file.first_stamp, file.day_first, self.zone, clock)
        file.begins = reading.time if reading else clock
        file.day_first = reading.day_first if reading else file.day_first
        return reading

    def lacks_year(self, file: LogFile) -> bool:
        stamp = file.first_stamp
        early, late = (read_stamp(stamp, file.day_first, UTC, _end_of(year)) for year in (_LEAP_YEAR, _LEAP_YEAR + 4))
        return early != late

    def _first_day(self, files: Sequence[LogFile], yearless: Sequence[LogFile], year: int) -> float:
        """The logs begin after the longest stretch of the calendar that none of them covers."""
        lengths = {}
        for file in yearless:
            self._begin(file, _end_of(_LEAP_YEAR))
            lengths[file] = ending(file, self.zone) - file.begins
        spans = sorted((self._in_year(file.begins, _LEAP_YEAR), lengths.get(file, 0)) for file in files)
        covered = max(start + length for start, length in spans) - 366 * DAY
        gaps = []
        for start, length in spans:
            gaps.append((start - covered, start))
            covered = max(covered, start + length)
        return self._in_year(max(gaps)[1], year)

    def _in_year(self, moment: float, year: int) -> float:
        local = datetime.fromtimestamp(moment, self.zone)
        return local.replace(year=year, day=1).timestamp() + (local.day - 1) * DAY

    def _check_order(self, files: Sequence[LogFile], readings: Sequence[Reading | None]) -> list[str]:
        if self._order:
            against = (file for file in files if file.day_first != (self._order == "day_first"))
            return [
                f"{_place(file, 1, file.first_stamp)} does not fit --date-order {self._order}, and is read as it fits"
                for file in against
            ][:1]
        turned = {
            (file.host, file.daemon): file for file in files if file.day_first and b"." not in file.first_stamp[:3]
        }
        for file, reading in zip(files, readings, strict=True):
            if not reading or not reading.guessed or (not turned and _HTCONDORS_FORM.match(file.first_stamp)):
                continue
            self.refuse_day_first(turned.get((file.host, file.daemon), file))
            if not any(self._proofs(file)):
                return [
                    f"{_place(file, 1, file.first_stamp)} could have its day or its month first. It is read as month "
                    "first; give --date-order day_first or month_first to settle it"
                ]
        return []

    def refuse_day_first(self, file: LogFile) -> None:
        """Raises if the file shows that dates read so far as month first were not. It is no use to go on then."""
        line, stamp, day_first = next(self._proofs(file), (0, b"", False))
        if day_first and not self._order:
            raise UserError(
                f"{_place(file, line, stamp)} has its day first, so earlier dates would be misread; "
                "give --date-order day_first"
            )

    def _proofs(self, file: LogFile) -> Iterator[tuple[int, bytes, bool]]:
        """Line number, stamp and order of each new date that can only be read one way."""
        line, rest, date = 1, b"", b"\n"
        for block in file.blocks():
            text, _, rest = (rest[:100] + block).rpartition(b"\n")
            for found in DATED_LINE.finditer(text):
                if not found[0].startswith(date):
                    date = found[0][:5]
                    one, other = (read_stamp(found[0], order, UTC, _end_of(_LEAP_YEAR)) for order in (False, True))
                    if one and one == other:
                        yield line + text.count(b"\n", 0, found.start()), found[0], one.day_first
            line += text.count(b"\n") + 1


def _end_of(year: int) -> float:
    return datetime(year, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp() - _SLACK


def _place(file: LogFile, line: int, stamp: bytes) -> str:
    return f"{file.source.label}, line {file.title_lines + line}: the date in {stamp.decode()!r}"
