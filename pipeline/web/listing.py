"""The failed attempts, packed so that a browser unpacks only those that someone opens."""

import base64
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from pipeline.text import printable
from schemas.records import Attempt

MAX_BYTES = 12 << 20  # about 17 MB in the page, which most mail servers still take
MAX_ROWS = 150_000
_PAGE = 100
_CELL = 300


class _Page(NamedTuple):
    number: int  # within its cause
    size: int
    rows: bytes  # what the table shows and filters by
    details: bytes


@dataclass
class _Cause:
    waiting: list[Attempt] = field(default_factory=list)
    pages: list[_Page] = field(default_factory=list)
    filled: int = 0
    stride: int = 1  # every so-manyth page is kept


class Listing:
    """Past its limits it thins out the commonest cause, evenly over time, so that rare causes stay whole."""

    def __init__(self, render: Callable[[Attempt], str]) -> None:
        self.rows = 0
        self._bytes = 0
        self._render = render
        self._causes: dict[str | None, _Cause] = {}

    def add(self, attempt: Attempt) -> None:
        cause = self._causes.get(attempt.cause) or self._causes.setdefault(attempt.cause, _Cause())
        cause.waiting.append(attempt)
        if len(cause.waiting) == _PAGE:
            self._close_page(cause)

    def finish(self) -> list[tuple[str, str]]:
        """Each page's rows and details: JSON, deflated, in base64."""
        for cause in self._causes.values():
            if cause.waiting:
                self._close_page(cause)
        pages = [page for cause in self._causes.values() for page in cause.pages]
        return [(base64.b64encode(page.rows).decode(), base64.b64encode(page.details).decode()) for page in pages]

    def _close_page(self, cause: _Cause) -> None:
        attempts, cause.waiting = cause.waiting, []
        if cause.filled % cause.stride == 0:
            rows, details = _pack([_row(one) for one in attempts]), _pack([self._render(one) for one in attempts])
            cause.pages.append(page := _Page(cause.filled, len(attempts), rows, details))
            self._count(page, 1)
        cause.filled += 1
        while self._bytes > MAX_BYTES or self.rows > MAX_ROWS:
            commonest = max(self._causes.values(), key=lambda cause: len(cause.pages))
            if len(commonest.pages) == 1:
                return
            commonest.stride *= 2
            for page in commonest.pages:
                self._count(page, -1 if page.number % commonest.stride else 0)
            commonest.pages = [page for page in commonest.pages if page.number % commonest.stride == 0]

    def _count(self, page: _Page, sign: int) -> None:
        self.rows += sign * page.size
        self._bytes += sign * (len(page.rows) + len(page.details))


def _row(attempt: Attempt) -> list[object]:
    """In the order that report.js reads them."""
    what = attempt.file or attempt.error
    place = attempt.execute_host, attempt.site
    cells = attempt.job, attempt.submit_host, attempt.owner, *place, attempt.cause or "unknown", what
    return [int(attempt.failed_at or attempt.started), *(printable((cell or "")[:_CELL]) for cell in cells)]


def _pack(values: object) -> bytes:
    return zlib.compress(msgspec.json.encode(values))
