"""A partition's fenced journal, with the blocking calls that the ticket service's threads need."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Any

from pipeline.drivers.stream.journal import Journal, Position
from pipeline.tickets.journal import JournalLost


class TicketJournal:
    """It has an event loop of its own, so a busy step does not hold up a ticket."""

    complete = True

    def __init__(self, client_options: Mapping[str, Any], topic: str, partition: int) -> None:
        async def run() -> None:
            self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
            async with AsyncExitStack() as closing:
                try:
                    self._journal = Journal(client_options, topic, partition)
                    closing.push_async_callback(self._journal.close)
                    opened.set_result((await self._journal.open())[0])
                except Exception as error:
                    opened.set_exception(error)
                else:
                    await self._closing.wait()

        opened: Future[dict[str, bytes]] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=(run(),), name="tickets-journal", daemon=True)
        self._thread.start()
        self._entries = opened.result()

    def load(self) -> Mapping[str, bytes]:
        """The entries as they were when the journal was opened."""
        return self._entries

    def save(self, changes: Mapping[str, bytes | None]) -> None:
        if self._closing.is_set():
            raise JournalLost("the ticket journal is closed")
        try:
            asyncio.run_coroutine_threadsafe(self._journal.commit((), changes.items(), Position()), self._loop).result()
        except Exception as error:
            raise JournalLost(f"Kafka refused a write to the ticket journal: {error!r}") from error

    def close(self) -> None:
        """Abandons a write that is under way."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
