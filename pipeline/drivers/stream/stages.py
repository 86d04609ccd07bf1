"""Each step as a worker runs it: how its input is read, what it stores, and what it hands on.

Apart from lines, a stage stores what it reads rather than what it makes. ClickHouse thus sees only what Kafka has
committed, and each kind of record gets its versions from one partition.
"""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.assemble.step import Assembler
from pipeline.detect.step import Detector
from pipeline.drivers.stream import metrics
from pipeline.drivers.stream.connection import client_options
from pipeline.drivers.stream.sink import Row, Sink
from pipeline.drivers.stream.ticket_journal import TicketJournal
from pipeline.drivers.stream.topics import Topics
from pipeline.foreign.events import Event, decode_any
from pipeline.foreign.order import LineOrder
from pipeline.pair.step import Pairer
from pipeline.redaction import redactor_for
from pipeline.settings.root import Settings
from pipeline.state import State
from pipeline.tickets.service import TicketService
from schemas import envelope
from schemas.halves import Half
from schemas.raw import Chunk
from schemas.records import Attempt, HostStatus, Incident, Record

# A record with no content but the broker's time. A stage that waits has one sent to its own partition at each commit.
TICK = b"\x00tick"
_REST = 8  # times as long as the detector took to do all that it had put off


class Applied(NamedTuple):
    rows: Sequence[Row]
    onward: Sequence[Record]


def is_urgent(record: object) -> bool:
    """Whether it tells of trouble, and so should not wait for the next regular commit."""
    if isinstance(record, Half):
        return bool(record.faults) or record.disconnected_since is not None
    if isinstance(record, Attempt):
        return record.outcome == "failed" or record.disconnected_since is not None
    return isinstance(record, Incident)


class Stage:
    """The constructor may block."""

    following: str | None = None
    batched = True  # gets all of a commit's items at once: an attempt that changed thrice is then judged once

    def __init__(self, settings: Settings, state: State, sink: Sink, partition: int) -> None: ...

    def read(self, key: bytes | None, value: bytes, received: float) -> tuple[Sequence[Any], int]:
        """The items in a Kafka record, and their size in bytes. Changes no state."""
        return envelope.unpack(value), len(value)

    def apply(self, items: Sequence[Any], received: float) -> Applied:
        raise NotImplementedError

    def settle(self) -> Sequence[Record]:
        """Before each commit: does what the step has put off, and returns more to hand on."""
        return ()

    async def hand_over(self, records: Sequence[Record]) -> None:
        """Takes what a last stage hands on, and returns once that is safe."""
        raise NotImplementedError

    def waiting(self) -> bool:
        """Whether it holds something back until time has moved on."""
        return False

    def displaced(self) -> bool:
        """Whether another worker has taken over something that this stage holds."""
        return False

    def close(self) -> None:
        """May block."""


class Assemble(Stage):
    following = "pair"
    batched = False

    def __init__(self, settings: Settings, state: State, sink: Sink, partition: int) -> None:
        self._pool = settings.pool
        self._redactor = redactor_for(settings.logs)
        self._assembler = Assembler(settings, state, keep_lines=True)
        self._foreign = LineOrder(settings.logs, state)

    def read(self, key: bytes | None, value: bytes, received: float) -> tuple[Sequence[Any], int]:
        if value == TICK:
            return [None], 0
        record = decode_any(value, key, received, self._pool, self._redactor)
        return [record], len(value) + (len(record.data) if isinstance(record, Chunk) else 0)

    def apply(self, items: Sequence[Any], received: float) -> Applied:
        (item,) = items
        raw = self._foreign.add(item, received) if isinstance(item, Event) else [item] if item else []
        assembled = [self._assembler.apply(record, received) for record in [*raw, *self._foreign.release(received)]]
        return Applied([one.lines for one in assembled if one.lines], [r for one in assembled for r in one.records])

    def waiting(self) -> bool:
        return self._foreign.waiting


class Pair(Stage):
    following = "detect"

    def __init__(self, settings: Settings, state: State, sink: Sink, partition: int) -> None:
        self._pairer = Pairer(settings, state)

    def apply(self, items: Sequence[Any], received: float) -> Applied:
        return Applied([], self._pairer.apply(items))


class Detect(Stage):
    following = "deliver"

    def __init__(self, settings: Settings, state: State, sink: Sink, partition: int) -> None:
        self._detector = Detector(settings, state)
        self._statuses: dict[tuple[str, str], HostStatus] = {}
        self._rests_until, self._unfinished = 0.0, False
        self._longest_rest = settings.detect.silent_after / 4  # hosts whose statuses wait too long look silent

    def read(self, key: bytes | None, value: bytes, received: float) -> tuple[Sequence[Any], int]:
        return ([], 0) if value == TICK else super().read(key, value, received)

    def apply(self, items: Sequence[Any], received: float) -> Applied:
        self._statuses |= {(item.pool, item.host): item for item in items if isinstance(item, HostStatus)}
        return Applied(items, self._detector.apply(items))

    def settle(self) -> Sequence[Record]:
        """Statuses go last: to tickets, one means that all of its host's earlier lines have been judged.

        On a large pool that takes seconds, so it rests in between. `apply` still scores as the throttle allows.
        """
        began = time.monotonic()
        self._unfinished = began < self._rests_until
        if self._unfinished:
            return ()
        statuses, self._statuses = self._statuses, {}
        records = [*self._detector.finish(), *statuses.values()]
        ended = time.monotonic()
        self._rests_until = ended + min(_REST * (ended - began), self._longest_rest)
        return records

    def waiting(self) -> bool:
        return self._unfinished


class Deliver(Stage):
    def __init__(self, settings: Settings, state: State, sink: Sink, partition: int) -> None:
        topic = Topics(settings.kafka.topic_prefix).tickets
        self._service = TicketService(
            settings,
            TicketJournal(client_options(settings.kafka), topic, partition),
            report=sink.report,
            silences=sink.store.silences,
            answers=sink.store.answers,
            default_directory=Path(settings.worker.directory) / "tickets",
            expect_former_hosts=True,
        )
        _services.add(self._service)

    def apply(self, items: Sequence[Any], received: float) -> Applied:
        return Applied([item for item in items if not isinstance(item, HostStatus)], items)

    async def hand_over(self, records: Sequence[Record]) -> None:
        await asyncio.shield(asyncio.wrap_future(self._service.submit(records)))

    def displaced(self) -> bool:
        return self._service.lost

    def close(self) -> None:
        _services.discard(self._service)
        self._service.close()


STAGES: dict[str, type[Stage]] = {"assemble": Assemble, "pair": Pair, "detect": Detect, "deliver": Deliver}

_services: set[TicketService] = set()
metrics.PENDING_TICKETS.set_function(lambda: sum(service.pending() for service in _services.copy()))
