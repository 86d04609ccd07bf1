"""What stands in a worker's way. Each trouble is logged when it starts and when it ends, and fails the health check."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import TypeVar

import tenacity

from pipeline.text import printable

log = logging.getLogger(__name__)

T = TypeVar("T")
_STUCK_AFTER = 60


class Health:
    def __init__(self) -> None:
        self._troubles: dict[str, str] = {}
        self._last_beat = time.monotonic()
        self.joined = False

    def report(self, subject: str, trouble: str) -> None:
        if self._troubles.get(subject) != trouble:
            log.warning("%s. Retrying; nothing is lost.", printable(trouble).rstrip("."))
        self._troubles[subject] = trouble

    def clear(self, subject: str, announce: bool = True) -> None:
        if self._troubles.pop(subject, None) and announce:
            log.info("%s works again.", subject)

    async def wait_for(self, server: str, call: Callable[[], T], away: tuple[type[Exception], ...]) -> T:
        """Repeats a blocking call for as long as it raises one of `away`, and reports that meanwhile."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(away),
            wait=tenacity.wait_exponential(0.25, max=4),
            before_sleep=lambda state: self.report(server, str(state.outcome and state.outcome.exception())),
        )
        answer: T = await retrying(asyncio.to_thread, call)
        self.clear(server)
        return answer

    def has(self, subject: str) -> bool:
        return subject in self._troubles

    def beat(self) -> None:
        """Shows that the worker is still asking for records."""
        self._last_beat = time.monotonic()

    def problems(self) -> list[str]:
        """Safe to call from another thread."""
        found = [printable(trouble) for trouble in self._troubles.copy().values()]
        if not self.joined:
            return found or ["waiting to join the other workers"]
        if (silence := time.monotonic() - self._last_beat) > _STUCK_AFTER:
            found.append(f"has not asked for records for {silence:.0f} s")
        return found
