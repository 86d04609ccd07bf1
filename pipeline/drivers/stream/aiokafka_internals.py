"""Every use of aiokafka beyond its documented API, which is why it is pinned exactly.

`tests/test_library_internals.py` fails when one of these names goes.
"""

from collections.abc import Iterable, Mapping

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.cluster import ClusterMetadata
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata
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


class SameSeats(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """Deals the partitions round, with each worker in the seat that it last had among others.

    Kafka's own order is by member id, so one worker's restart could make all of them restore another's state.
    """

    seat = b""  # this process's

    @classmethod
    def metadata(cls, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        return ConsumerProtocolMemberMetadata(cls.version, list(topics), cls.seat)

    @classmethod
    def assign(
        cls, cluster: ClusterMetadata, members: Mapping[str, ConsumerProtocolMemberMetadata]
    ) -> dict[str, ConsumerProtocolMemberAssignment]:
        seats = [b"%03d" % number for number in range(len(members))]
        seated = {members[name].user_data: name for name in sorted(members) if members[name].user_data in seats}
        newcomers = iter(sorted(members.keys() - seated.values()))
        names = {seat.decode(): seated.get(seat) or next(newcomers) for seat in seats}
        dealt = super().assign(cluster, {seat: members[name] for seat, name in names.items()})
        for seat in dealt if len(members) > 1 else ():
            dealt[seat].user_data = seat.encode()
        return {names[seat]: share for seat, share in dealt.items()}

    @classmethod
    def on_assignment(cls, assignment: ConsumerProtocolMemberAssignment) -> None:
        cls.seat = assignment.user_data or cls.seat


async def broker_answers(consumer: AIOKafkaConsumer) -> bool:
    """Asks for metadata, which also works for a consumer that holds no partition."""
    return bool(await consumer._client.force_metadata_update())


async def offset_notes(consumer: AIOKafkaConsumer, places: list[TopicPartition]) -> list[str]:
    """The texts that the group has published with these partitions' offsets. `committed` gives only the numbers."""
    found = await consumer._coordinator.fetch_committed_offsets(places)
    return [offset.metadata or "" for offset in found.values()]


def uncompressed_batch(size: int) -> BatchBuilder:
    """Makes a batch for a transaction. A producer's own batches all have its one compression."""
    return BatchBuilder(size, 0, is_transactional=1)


async def disconnect(producer: AIOKafkaProducer) -> None:
    """Closes the sockets, which `stop` leaves open when it fails."""
    await producer.client.close()
