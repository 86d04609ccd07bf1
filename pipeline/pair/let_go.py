"""A note of 22 bytes on each attempt that was let go, so that a log which comes later still does not count it again."""

import struct
from collections.abc import Iterator
from zlib import crc32

import msgspec

from pipeline.pair.accounts import SLACK
from pipeline.pair.outline import Outline
from pipeline.parse.names import is_ip, short_name
from pipeline.state import Table

MAX_PAGES = 4000
PAGE_NOTES = 500
_NOTE = struct.Struct("<IIIIIH")  # checksums of the job and of both hosts, the start, the end, and the closed logs
_INSIDE = 60  # seconds into an attempt at which no other attempt of its job can be running
_EXECUTE_SLACK = 30


class Page(msgspec.Struct, gc=False):
    latest: float  # the last end on this page and on all before it
    notes: bytes = b""
    ends: dict[str, tuple[float, float]] = {}  # the first and the last, by submit host


class LetGo:
    """One pool's notes. Only the newest page changes, so little has to be saved."""

    def __init__(self, pool: str, table: Table[Page]) -> None:
        self._prefix = pool + "\x1f"
        self._table = table
        numbers = [int(key.removeprefix(self._prefix)) for key in table if key.startswith(self._prefix)]
        self._numbers = range(min(numbers, default=0), max(numbers, default=-1) + 1)

    def note(self, attempt: Outline) -> None:
        page = self._page(self._numbers[-1]) if self._numbers else None
        if page is None or len(page.notes) >= PAGE_NOTES * _NOTE.size:
            page = Page(page.latest if page else 0.0)
            self._numbers = range(self._numbers.start, self._numbers.stop + 1)
        start, end = (int(max(0, min(time, 2**32 - 1))) for time in (attempt.started, attempt.ended + 0.999))
        page.notes += _NOTE.pack(*_checksums(attempt), start, end, attempt.closed)
        page.latest = max(page.latest, attempt.ended)
        if (host := attempt.submit_host) is not None:
            first, last = page.ends.get(host, (attempt.ended,) * 2)
            page.ends[host] = min(first, attempt.ended), max(last, attempt.ended)
        self._table.put(f"{self._prefix}{self._numbers[-1]}", page)

    def excess(self) -> Iterator[Page]:
        """Drops the oldest pages, while there are too many."""
        while len(self._numbers) > MAX_PAGES:
            yield self._page(self._numbers[0])
            self._table.drop(f"{self._prefix}{self._numbers[0]}")
            self._numbers = self._numbers[1:]

    @property
    def latest(self) -> float:
        """No attempt that starts after this can be one that was let go."""
        return self._page(self._numbers[-1]).latest + _EXECUTE_SLACK if self._numbers else 0.0

    def has(self, attempt: Outline) -> bool:
        """Whether its job then ran on one of its hosts, in an attempt to which its logs had more to add."""
        time = min(attempt.started + _INSIDE, (attempt.started + attempt.ended) / 2)
        slack = _EXECUTE_SLACK if attempt.submit_host is None else SLACK
        job, submit, execute = _checksums(attempt)
        needle = job.to_bytes(4, "little")
        for number in reversed(self._numbers):
            if (page := self._page(number)).latest < time - slack:
                break
            at = -1
            while (at := page.notes.find(needle, at + 1)) >= 0:
                if at % _NOTE.size == 0:
                    _, its_submit, its_execute, start, end, closed = _NOTE.unpack_from(page.notes, at)
                    same = submit == its_submit if submit and its_submit else execute == its_execute
                    if same and start - slack <= time <= end + slack and not closed & attempt.logs:
                        return True
        return False

    def _page(self, number: int) -> Page:
        return self._table[f"{self._prefix}{number}"]


def _checksums(attempt: Outline) -> tuple[int, int, int]:
    """Zero for a submit host that is not known."""
    host = attempt.execute_host
    texts = attempt.job, f"@{attempt.submit_host}", host if is_ip(host) else short_name(host)
    job, submit, execute = (crc32(text.encode(errors="replace")) for text in texts)
    return job, 0 if attempt.submit_host is None else submit, execute
