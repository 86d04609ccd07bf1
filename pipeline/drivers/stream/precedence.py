"""Lets a restore or a later step's batch have a worker's interpreter to itself.

Otherwise it would share one core with the reading of raw logs, whose results can only wait for it.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Precedence:
    def __init__(self) -> None:
        self._until: dict[object, float] = {}
        self._over = asyncio.Event()

    @property
    def is_claimed(self) -> bool:
        """While it is, no partition fetches."""
        return time.monotonic() < max(self._until.values(), default=0)

    @contextmanager
    def claimed(self, seconds: float) -> Iterator[None]:
        """For no more than so many seconds, so that one pool's trouble does not stop the others."""
        claim = object()
        self._until[claim] = time.monotonic() + seconds
        try:
            yield
        finally:
            del self._until[claim]
            self._over.set()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.is_claimed:
                    self._over.clear()
                    await self._over.wait()
