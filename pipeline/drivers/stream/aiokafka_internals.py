"""Every use of aiokafka beyond its documented API, which is why it is pinned exactly.

`tests/test_library_internals.py` fails when one of these names goes.
"""

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.producer.message_accumulator import BatchBuilder


class Assignment:
    """A consumer's partitions until the next rebalance. The library's own calls would wait that out, or raise."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        subscription = consumer._subscription.subscription
        self._own = subscription and subscription.assignment

    @property
    def active(self) -> bool:
        return bool(self._own and self._own.active)

    def __contains__(self, place: tuple[str, int]) -> bool:
        return place in self._own.tps

    def position(self, place: TopicPartition) -> int | None:
        """The next offset to fetch, beyond any transaction markers. None before the first seek."""
        state = self._own.state_value(place)
        return state.position if state.has_valid_position else None


async def broker_answers(consumer: AIOKafkaConsumer) -> bool:
    """Asks for metadata, which also works for a consumer that holds no partition."""
    return bool(await consumer._client.force_metadata_update())


def uncompressed_batch(size: int) -> BatchBuilder:
    """Makes a batch for a transaction. A producer's own batches all have its one compression."""
    return BatchBuilder(size, 0, is_transactional=1)


async def disconnect(producer: AIOKafkaProducer) -> None:
    """Closes the sockets, which `stop` leaves open when it fails."""
    await producer.client.close()
