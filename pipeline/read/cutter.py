"""Cuts one file into runs of whole lines, none of which spans much time."""

import os

from pipeline.read.dates import Calendar
from pipeline.read.display import undo_display
from pipeline.read.files import LogFile
from pipeline.read.stamps import following, last_reading
from schemas.raw import MAX_LINE
from shippers.record_ends import whole_records
from shippers.redact import Redactor, why_cut

SPAN = 3600.0  # so no stream runs further than this ahead of the others
_FIRST_READ, _SMALLEST_READ = 32 << 10, 4 << 10


class Cutter:
    """It reads each byte once. Between runs it holds what it has read ahead, which is about one run."""

    def __init__(self, file: LogFile, calendar: Calendar, redactor: Redactor, live: bool) -> None:
        """A `live` file keeps its title and its colours, and an unfinished last line is left for later."""
        self.time = file.begins  # of the next run's first line
        self.finished = False
        self.why_cut = ""  # the reason for a gap, while `within_line`
        self._live = live
        if live:
            file.title_bytes = 0
        self._reader = file.open()
        self._size, self._ahead = _FIRST_READ, b""
        self._file = file
        self._calendar, self._redactor = calendar, redactor
        self._day_first = file.day_first
        self._offset = 0
        self._left = file.stop
        self._cut_at = b""  # the last byte read of an overlong line, until its rest is skipped

    @property
    def within_line(self) -> bool:
        """The last run was the beginning of an overlong line: call `skip_line` next."""
        return bool(self._cut_at)

    def cut(self) -> tuple[int, bytes, float]:
        """The next run's offset, its redacted text, which may be empty, and the time of its last line.

        Of an overlong line only the beginning is given, as by the shipper.
        """
        text, last = self._next_run()
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n")
        if self._left is not None:
            text = text[: self._left]
            self._left -= len(text)
            self.finished |= not self._left
        text = text[: text.rfind(b"\n") + 1] if self._live else undo_display(text)
        if text and not text.endswith(b"\n"):
            text += b"\n"
        self._offset += len(text)
        text = self._redactor.redact(self._file.stream, text)
        self.why_cut = why_cut(text)
        return self._offset - len(text), text, last

    def _next_run(self) -> tuple[bytes, float]:
        text = self._whole_lines()
        reading = last_reading(text, self._file.dated, self._day_first, self._calendar.zone, self.time)
        if reading and reading.day_first and not self._day_first:
            self._calendar.refuse_day_first(self._file)
        self._day_first = reading.day_first if reading else self._day_first
        last = following_time = reading.time if reading else self.time
        if last > self.time + SPAN:
            end, last, following_time = self._first_line_after(text, self.time + SPAN, last)
            if end < len(text):
                text = self._put_back(text, whole_records(self._file.stream, text[:end]) or end)
        self.time = following_time
        # A run that ended with the text, and not with its span, could have been longer.
        growth = 2 if following_time > last else 8
        self._size = min(max(growth * len(text), _SMALLEST_READ), MAX_LINE)
        return text, last

    def _whole_lines(self) -> bytes:
        """At most MAX_LINE bytes, so that an overlong line shows without a search for it."""
        text, self._ahead = self._ahead, b""
        if len(text) <= self._size * 3 // 4:
            text += self._file.read(self._reader, self._size - len(text))
        while (end := text.rfind(b"\n") + 1) == 0:
            if len(text) == MAX_LINE:
                self._cut_at = text[-1:]
                return text[:-1] + b"\n"
            more = self._reader.read(min(len(text) + 1, MAX_LINE - len(text)))
            if not more:
                self.finished = True
                return text
            text += more
        if self._reader.tell() == self._file.source.size:
            self.finished = True
            return text
        return self._put_back(text, whole_records(self._file.stream, text[:end]) or end)

    def _put_back(self, text: bytes, end: int) -> bytes:
        self._ahead, self.finished = text[end:] + self._ahead, False
        return text[:end]

    def skip_line(self) -> tuple[int, int]:
        """Passes over the rest of an overlong line, and returns its offsets."""
        skipped, line_end = 0, b""
        last_byte, self._cut_at = self._cut_at, b""
        while not line_end and (text := self._reader.read(MAX_LINE)):
            part, line_end, rest = text.partition(b"\n")
            self._reader.seek(-len(rest), os.SEEK_CUR)
            skipped += len(part) + len(line_end)
            last_byte = part[-1:] or last_byte
        skipped -= last_byte + line_end == b"\r\n"  # offsets count LF line ends
        if self._left is not None:
            skipped = min(skipped, self._left)
            self._left -= skipped
        self._offset += skipped
        return self._offset - skipped, self._offset

    def _first_line_after(self, text: bytes, horizon: float, last: float) -> tuple[int, float, float]:
        """By bisection: where a line later than `horizon` begins, the time before it, and its own time."""
        low, high, end, before, after = 0, len(text), len(text), self.time, last
        while low < high:
            middle = (low + high) // 2
            found = self._file.dated.search(text, middle)
            if not found or found.start() >= high:
                high = middle
                continue
            reading = following(found[1], self._day_first, self._calendar.zone, self.time)
            time = reading.time if reading else before
            if time > horizon:
                high, end, after = middle, found.start(), time
            else:
                low, before = found.end(), time
        return end, before, after
