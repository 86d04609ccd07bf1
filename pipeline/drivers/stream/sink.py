"""A worker's writes to ClickHouse. Each waits for as long as the server is away."""

import asyncio
import time
from collections.abc import Sequence

from pipeline.drivers.stream import metrics
from pipeline.drivers.stream.dead_letters import describe
from pipeline.drivers.stream.health import Health
from pipeline.errors import UserError
from pipeline.store.store import Store
from schemas.records import Delivery, LineBatch, Record

Row = LineBatch | Record
Refused = list[tuple[Row, str]]


class Sink:
    def __init__(self, store: Store, health: Health) -> None:
        self.store = store
        self._health = health
        self._waiting: list[tuple[Sequence[Row], int, asyncio.Future[Refused]]] = []
        self._asked = asyncio.Event()

    async def write(self, rows: Sequence[Row], version: int) -> Refused:
        """Returns the rows that can never be stored, each with the reason."""
        if not rows:
            return []
        written: asyncio.Future[Refused] = asyncio.get_running_loop().create_future()
        self._waiting.append((rows, version, written))
        self._asked.set()
        return await written

    async def run(self) -> None:
        while True:
            await self._asked.wait()
            await asyncio.sleep(0.01)  # partitions commit on the same tick
            self._asked.clear()
            waiting, self._waiting = self._waiting, []
            # ClickHouse wants few, large inserts, and a line never changes, so all lines can share one version.
            of_lines = [request for request in waiting if all(isinstance(row, LineBatch) for row in request[0])]
            others = [[request] for request in waiting if not all(isinstance(row, LineBatch) for row in request[0])]
            for requests in [*others, of_lines]:
                rows = [row for request in requests for row in request[0]]
                refused = await self._insert(rows, max(request[1] for request in requests)) if rows else []
                for own, _, written in requests:
                    if not written.done():
                        written.set_result([item for item in refused if any(row is item[0] for row in own)])

    async def _insert(self, rows: Sequence[Row], version: int, doubted: bool = False) -> Refused:
        def write() -> None:
            with metrics.STORE_FAILURES.count_exceptions(UserError):
                self.store.write(rows, version)

        try:
            await self._health.wait_for("ClickHouse", write, (UserError,))
        except Exception as error:
            if half := len(rows) // 2:
                return await self._insert(rows[:half], version) + await self._insert(rows[half:], version)
            if not doubted:  # the first time, a connection that broke in mid-answer may be to blame
                return await self._insert(rows, version, doubted=True)
            return [(rows[0], f"it cannot be stored: {describe(error)}")]
        return []

    def report(self, deliveries: list[Delivery]) -> None:
        """For the ticket service's threads. A delivery has no input position, so the clock gives its version."""
        self.store.write(deliveries, time.time_ns())
