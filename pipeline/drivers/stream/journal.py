"""One partition's durable memory: output, state changes and input position go to Kafka in one transaction.

Opening a journal fences whoever had it before. A worker that was frozen and wakes up can therefore commit nothing,
and neither a reader nor compaction ever sees half of a commit.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from pipeline.drivers.stream.aiokafka_internals import disconnect, uncompressed_batch
from pipeline.errors import UserError

FORMAT = 1
# Kafka's default limit is 1 MiB for a batch; this leaves room for keys and headers.
MAX_VALUE_BYTES = 900_000
_BATCH_BYTES = 512 << 10
_PATIENCE = 30
# No step's key can start like these: each starts with the name of a table.
_POSITION_KEY = b"/position"
_PART_KEY = b"/part/"


class Position(msgspec.Struct, frozen=True):
    offset: int = 0  # the next input record
    version: int = 0  # what the store was last given
    format: int = FORMAT


class Outgoing(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()
    compressed: bool = True  # with zstd, which not every client can read


class StateLayout:
    """State as the records of a compacted topic. A long value continues under `/part/N/KEY`."""

    def __init__(self) -> None:
        self._parts: dict[bytes, int] = {}

    def records(
        self, changes: Iterable[tuple[str, bytes | None]], position: Position
    ) -> Iterator[tuple[bytes, bytes | None]]:
        for name, value in changes:
            key = name.encode(errors="surrogatepass")
            if len(value or b"") > MAX_VALUE_BYTES or key in self._parts:
                yield from self._in_parts(key, value or b"")
            else:
                yield key, value
        yield _POSITION_KEY, msgspec.json.encode(position)

    def _in_parts(self, key: bytes, value: bytes) -> Iterator[tuple[bytes, bytes | None]]:
        count = -(-len(value) // MAX_VALUE_BYTES)
        for number in range(max(count, self._parts.pop(key, 0))):
            part = value[number * MAX_VALUE_BYTES : (number + 1) * MAX_VALUE_BYTES]
            yield b"%b%d/%b" % (_PART_KEY, number, key) if number else key, part or None
        if count > 1:
            self._parts[key] = count

    def restore(self, latest: dict[bytes, bytes]) -> tuple[dict[str, bytes], Position]:
        """`latest` is each key's last value, and is used up."""
        position = Position()
        if saved := latest.pop(_POSITION_KEY, None):
            if (found := msgspec.json.decode(saved)["format"]) > FORMAT:
                raise UserError(
                    f"the saved state has format {found}, and this condorscope reads up to {FORMAT}: upgrade it"
                )
            position = msgspec.json.decode(saved, type=Position)
        parts = [(key.split(b"/", 3), latest.pop(key)) for key in list(latest) if key.startswith(_PART_KEY)]
        for (_, _, number, key), part in sorted(parts, key=lambda item: int(item[0][2])):
            latest[key] += part
            self._parts[key] = int(number) + 1
        return {key.decode(errors="surrogatepass"): value for key, value in latest.items()}, position


class Journal:
    """After any exception it is unknown whether the last commit took effect: close it, and open a new one."""

    def __init__(self, options: Mapping[str, Any], topic: str, partition: int) -> None:
        self._options = options
        self._place = TopicPartition(topic, partition)
        self._layout = StateLayout()
        self._producer = AIOKafkaProducer(
            **options,
            transactional_id=f"{topic}-{partition}",
            compression_type="zstd",
            max_batch_size=_BATCH_BYTES,
        )

    async def open(self) -> tuple[dict[str, bytes], Position]:
        async with asyncio.timeout(_PATIENCE):
            await self._producer.start()  # fences the former owner, and settles its last transaction
        reader = AIOKafkaConsumer(**self._options, isolation_level="read_committed", auto_offset_reset="earliest")
        try:
            return self._layout.restore(await self._read(reader))
        finally:
            await _stop(reader)

    async def _read(self, reader: AIOKafkaConsumer) -> dict[bytes, bytes]:
        place = self._place
        latest: dict[bytes, bytes] = {}
        async with asyncio.timeout(_PATIENCE) as deadline:
            await reader.start()
            reader.assign([place])
            end = (await reader.end_offsets([place]))[place]
            reached = await reader.position(place)
            while reached < end:
                for record in (await reader.getmany(timeout_ms=100)).get(place, ()):
                    if record.value is None:
                        latest.pop(record.key, None)
                    else:
                        latest[record.key] = record.value
                if reached < (reached := await reader.position(place)):
                    deadline.reschedule(asyncio.get_running_loop().time() + _PATIENCE)
        return latest

    async def commit(
        self, output: Iterable[Outgoing], changes: Iterable[tuple[str, bytes | None]], position: Position
    ) -> int:
        """Returns the bytes of state that it saved."""
        topic, partition = self._place
        state = [Outgoing(topic, partition, key, value) for key, value in self._layout.records(changes, position)]
        async with asyncio.timeout(_PATIENCE) as deadline:
            await self._producer.begin_transaction()
            sent = []
            try:
                for topic, partition, batch in self._batches([*output, *state]):
                    sent.append(await self._producer.send_batch(batch, topic, partition=partition))
                    deadline.reschedule(asyncio.get_running_loop().time() + _PATIENCE)
                await asyncio.gather(*sent)  # aiokafka would commit a transaction whose sends failed
            finally:
                for future in sent:
                    future.cancel()
            await self._producer.commit_transaction()
        return sum(len(record.key or b"") + len(record.value or b"") for record in state)

    def _batches(self, records: Iterable[Outgoing]) -> Iterator[tuple[str, int, Any]]:
        filling: dict[tuple[str, int], Any] = {}
        for topic, partition, key, value, headers, compressed in records:
            batch = filling.get((topic, partition))
            # An empty batch takes a record of any size, so this runs at most twice.
            while not (batch and batch.append(key=key, value=value, headers=list(headers), timestamp=None)):
                if batch:
                    yield topic, partition, batch
                batch = filling[topic, partition] = (
                    self._producer.create_batch() if compressed else uncompressed_batch(_BATCH_BYTES)
                )
        for (topic, partition), batch in filling.items():
            yield topic, partition, batch

    async def close(self) -> None:
        await _stop(self._producer)
        await disconnect(self._producer)


async def _stop(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    """A client that has failed may raise again, or wait for a broker that is gone."""
    stopping = asyncio.ensure_future(client.stop())
    await asyncio.wait([stopping], timeout=2)
    stopping.cancel()
    if stopping.done():
        with suppress(Exception, asyncio.CancelledError):
            stopping.result()
