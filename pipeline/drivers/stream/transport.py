"""Makes Faust fetch each partition from the position in its saved state, and only while the partition has room.

Faust's own offsets cannot be saved together with state, and it drops or repeats records around a rebalance. This file
holds every use of Faust beyond its documented API, which is why Faust is pinned exactly.
`tests/test_library_internals.py` fails when one of these names goes.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import faust
import tenacity
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaConnectionError, KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, Message

from pipeline.drivers.stream.aiokafka_internals import Assignment, SameSeats, broker_answers, offset_notes
from pipeline.settings.worker import WorkerSettings

_POLL_MS = 100
_PROBE_TIMEOUT = 5
_APPEND_TIME = 1  # a kind of time stamp
_NO_PARTITION = TopicPartition("", -1)


class Input(NamedTuple):
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp: float  # the broker's append time


class Fetched(NamedTuple):
    start: int  # the position that was asked for
    records: Sequence[Input]
    next: int  # beyond the records, and beyond any transaction markers after them
    out_of_range: bool = False  # Kafka does not have `start`, and `next` is the oldest offset that it has


class Reader(Protocol):
    async def positions(self) -> Mapping[TP, int]:
        """Where to fetch from, for each partition that has room."""

    def announce(self, place: TP, fetched: Fetched) -> bool:
        """If it returns True, the first record goes to the agent, and stands for all: an event costs Faust 100 µs."""

    def in_transit(self) -> bool:
        """Whether an agent has yet to see some of what was announced."""

    def committed(self) -> Mapping[TP, tuple[int, str]]:
        """The saved positions, each with a note for the other workers."""

    def followed(self) -> Sequence[TP]:
        """The other workers' partitions whose notes it wants."""

    def noted(self, notes: list[str]) -> None: ...

    def probed(self, ends: Mapping[TP, int] | None) -> None:
        """Every few seconds: where each partition ends, or None if Kafka does not answer."""


class App(faust.App):
    def __init__(self, group: str, options: Mapping[str, Any], settings: WorkerSettings, reader: Reader) -> None:
        session_timeout = settings.session_timeout
        self.reader = reader
        self.consumer_options = {
            **options,
            "group_id": group,
            "partition_assignment_strategy": [SameSeats],
            "session_timeout_ms": round(session_timeout * 1000),
            "rebalance_timeout_ms": round(session_timeout * 2000),
            "heartbeat_interval_ms": round(session_timeout * 100),
            "request_timeout_ms": round(session_timeout * 2000) + 10_000,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": _POLL_MS,
            "max_partition_fetch_bytes": 256 << 10,
        }
        super().__init__(
            group,
            broker="kafka://",  # the brokers are among the options
            broker_session_timeout=session_timeout,
            broker_commit_interval=2 * settings.commit_interval,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            stream_wait_empty=False,
            monitor=None,
        )
        self.boot_strategy.enable_kafka_producer = False  # output goes out with the state: see journal.py

    async def on_first_start(self) -> None:
        """A worker keeps nothing on disk, so it needs none of Faust's folders."""

    def _new_transport(self) -> driver.Transport:
        return _Transport(self.conf.broker_consumer, self)

    async def _producer_flush(self, logger: Any) -> None:
        """Faust's producer is never started."""


class _Thread(driver.AIOKafkaConsumerThread):
    app: App

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(**self.app.consumer_options)

    @tenacity.retry(retry=tenacity.retry_if_exception_type(KafkaConnectionError), wait=tenacity.wait_fixed(1))
    async def on_start(self) -> None:
        """Kafka may go away between the worker's look at it and this."""
        try:
            await super().on_start()
        except KafkaConnectionError:
            self.app.reader.probed(None)
            await self._ensure_consumer().stop()
            raise

    async def fetch(self, positions: Mapping[TP, int]) -> dict[TP, Fetched]:
        """Runs in the consumer's thread."""
        consumer = self._ensure_consumer()
        assignment = Assignment(consumer)
        if not assignment.active:
            await asyncio.sleep(_POLL_MS / 1000)
            return {}
        wanted = {TopicPartition(*place): start for place, start in positions.items() if place in assignment}
        for place, start in wanted.items():
            if assignment.position(place) != start:
                consumer.seek(place, start)
        try:
            # Asking for no partition would mean all, and not asking would end our membership.
            records = await consumer.getmany(*wanted or [_NO_PARTITION], timeout_ms=_POLL_MS)
        except OffsetOutOfRangeError as error:
            return await self._oldest({place: wanted[place] for place in error.args[0]})
        except NoOffsetForPartitionError:  # a rebalance came between the seek and the fetch
            return {}
        if not assignment.active:
            return {}
        return {
            TP(*place): Fetched(start, [_input(record) for record in records.get(place, ())], reached)
            for place, start in wanted.items()
            if (reached := assignment.position(place)) is not None
        }

    async def _oldest(self, positions: Mapping[TopicPartition, int]) -> dict[TP, Fetched]:
        try:
            oldest = await self._ensure_consumer().beginning_offsets(list(positions))
        except KafkaError:
            return {}
        return {TP(*place): Fetched(start, (), oldest[place], out_of_range=True) for place, start in positions.items()}

    async def probe(self, positions: Mapping[TP, tuple[int, str]]) -> dict[TP, int] | None:
        """Also publishes group offsets. They are for Kafka's lag tools: no worker resumes from them."""
        consumer = self._ensure_consumer()
        held = consumer.assignment()
        try:
            async with asyncio.timeout(_PROBE_TIMEOUT):
                if not await broker_answers(consumer):
                    return None
                ends = await consumer.end_offsets(list(held)) if held else {}
        except (KafkaError, TimeoutError):
            return None
        ours = {TopicPartition(*place): offset for place, offset in positions.items() if place in held}
        if ours and not self.app.rebalancing:
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(consumer.commit(ours), _PROBE_TIMEOUT)
        return {TP(*place): end for place, end in ends.items()}

    async def notes(self, places: Sequence[TP]) -> list[str]:
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(_PROBE_TIMEOUT):
                return await offset_notes(self._ensure_consumer(), [TopicPartition(*place) for place in places])
        return []


def _input(record: Any) -> Input:
    return Input(record.offset, record.key, record.value, record.timestamp / 1000)


class _Consumer(driver.Consumer):
    app: App
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        reader = self.app.reader
        await self.wait(self.can_resume_flow)  # type: ignore[arg-type]
        for _ in range(100):  # what has not arrived by then was dropped, and is fetched again
            if not reader.in_transit():
                break
            await asyncio.sleep(0)
        positions = await reader.positions()
        self._read_offset.clear()  # or Faust would filter out what is fetched again
        for place, fetched in (await self._thread.call_thread(self._thread.fetch, positions)).items():
            if self.flow_active and reader.announce(place, fetched) and fetched.records:
                offset, key, value, timestamp = fetched.records[0]
                fields = place.topic, place.partition, offset, timestamp, _APPEND_TIME, None, key, value, None
                yield place, ConsumerMessage(*fields, tp=place, generation_id=self.app.consumer_generation_id)

    async def perform_seek(self) -> None:
        """Every fetch seeks for itself."""

    async def commit(self, *_: Any, **__: Any) -> bool:
        reader = self.app.reader
        reader.probed(await self._thread.call_thread(self._thread.probe, reader.committed()))
        if followed := reader.followed():
            reader.noted(await self._thread.call_thread(self._thread.notes, followed))
        return True

    async def verify_all_partitions_active(self) -> None:
        """Faust's check takes a paused partition for a stuck one; the health check tells them apart."""


class _Transport(driver.Transport):
    Consumer = _Consumer
