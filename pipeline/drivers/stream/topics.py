"""The topics: their names, how they are created, and whether they are fit for use."""

import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    InvalidConfigurationError,
    InvalidReplicationFactorError,
    NotCoordinatorError,
    PolicyViolationError,
    TopicAlreadyExistsError,
)
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from pipeline.drivers.stream.connection import KafkaUnavailable, client_options, explained
from pipeline.errors import UserError
from pipeline.settings.kafka import KafkaSettings
from pipeline.text import counted
from schemas.wire import raw_topic

# Each step, and the topic that it reads.
STEPS = {"assemble": "raw", "pair": "halves", "detect": "attempts", "deliver": "incidents"}
# A restart reads all that is not yet compacted, and Kafka compacts only closed segments.
_SMALL_SEGMENTS = {"segment.bytes": str(8 << 20), "segment.ms": "3600000", "delete.retention.ms": "3600000"}


class Topics(NamedTuple):
    prefix: str

    def input(self, step: str) -> str:
        return raw_topic(self.prefix) if step == "assemble" else f"{self.prefix}.{STEPS[step]}"

    def state(self, step: str) -> str:
        return f"{self.prefix}.{step}-state"

    @property
    def tickets(self) -> str:
        return f"{self.prefix}.tickets"

    @property
    def dead_letters(self) -> str:
        return f"{self.prefix}.dead-letters"

    @property
    def group(self) -> str:
        return f"{self.prefix}.workers"

    def needs(self) -> dict[str, dict[str, str]]:
        """Every topic, with the settings that results depend on."""
        flow = {"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}
        compacted = {"cleanup.policy": "compact"}
        return {
            **{self.input(step): flow for step in STEPS},
            **{self.state(step): compacted for step in STEPS},
            self.tickets: compacted,
            self.dead_letters: {"cleanup.policy": "delete"},
        }


def pool_partition(pool: str, step: str, partitions: int) -> int:
    """One pool's steps take neighbouring partitions, which the group gives to different workers."""
    return (zlib.crc32(pool.encode()) + list(STEPS).index(step)) % partitions


@contextmanager
def admin_client(settings: KafkaSettings) -> Iterator[KafkaAdminClient]:
    options = client_options(settings)
    with explained(settings), closing(KafkaAdminClient(**options, bootstrap_timeout_ms=5000)) as admin:
        yield admin


def create_topics(settings: KafkaSettings) -> list[str]:
    """Creates what is missing, corrects what results depend on, and says what it did."""
    topics = Topics(settings.topic_prefix)
    done = []
    with admin_client(settings) as admin:
        counts = _partition_counts(admin, topics)
        partitions = _common_count(counts) or settings.partitions
        if partitions != settings.partitions:
            done.append(f"kept {partitions} partitions: kafka.partitions applies only to a new kafka.topic_prefix")
        for name, wrong in _wrong_configs(admin, topics, list(counts)).items():
            answer = admin.alter_configs([ConfigResource("TOPIC", name, wrong)])["topic"][name]
            if answer != "OK":  # kafka-python returns the error rather than raising it
                raise UserError(f"Kafka refused to set {_spell(wrong)} on {name}: {answer}")
            done.append(f"set {_spell(wrong)} on {name}")
        if new := {name: needs for name, needs in topics.needs().items() if name not in counts}:
            done += _create(admin, settings, new, partitions)
    return done


def _create(
    admin: KafkaAdminClient, settings: KafkaSettings, new: dict[str, dict[str, str]], partitions: int
) -> list[str]:
    """Asks for the best, and settles for less only where Kafka refuses.

    Before Kafka 4 a cluster lists only the brokers that are up, though it places replicas on the others too.
    """
    replicas, segments, notes = settings.replication or 3, _SMALL_SEGMENTS, []
    while True:
        asked = {name: _options(settings, needs, partitions, replicas, segments) for name, needs in new.items()}
        try:
            admin.create_topics(asked, validate_only=True)
            admin.create_topics(asked, wait_for_metadata=True)
            break
        except TopicAlreadyExistsError:  # another `migrate` is at work
            admin.wait_for_topics(list(new))
            break
        except InvalidReplicationFactorError:
            if settings.replication or replicas == 1:
                raise
            replicas -= 1
        except (PolicyViolationError, InvalidConfigurationError):  # as hosted clusters do
            if not segments:
                raise
            segments = {}
            notes.append("this cluster refuses small segments, so a worker's restart may take longer")
    return [*(f"created topic {name} with {counted(replicas, 'replica')}" for name in new), *notes]


def check_topics(settings: KafkaSettings) -> int:
    """The number of partitions, or a UserError that says what is wrong and how to mend it."""
    topics = Topics(settings.topic_prefix)
    with admin_client(settings) as admin:
        counts = _partition_counts(admin, topics)
        if missing := [name for name in topics.needs() if name not in counts]:
            raise KafkaUnavailable(f"Kafka has no topic {missing[0]} that this user may see: run `condorscope migrate`")
        for name, wrong in _wrong_configs(admin, topics, list(counts)).items():
            raise UserError(f"topic {name} needs {_spell(wrong)}: run `condorscope migrate`")
    return _common_count(counts)


@retry(  # a new cluster makes the group's coordinator when it is first asked for
    retry=retry_if_exception_type((CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError)),
    wait=wait_fixed(0.25),
    stop=stop_after_delay(20),
    reraise=True,
)
def backlog(admin: KafkaAdminClient, topics: Topics, partitions: int) -> dict[str, int]:
    """By step, the offsets that workers have yet to commit. All zero means that every result is in ClickHouse."""
    done = admin.list_group_offsets(topics.group).get(topics.group, {})  # first, or later output would be missed
    steps = {TopicPartition(topics.input(step), number): step for step in STEPS for number in range(partitions)}
    left = dict.fromkeys(STEPS, 0)
    for place, end in admin.list_partition_offsets(dict.fromkeys(steps, OffsetSpec.LATEST)).items():
        left[steps[place]] += max(0, end.offset - (max(0, done[place].offset) if place in done else 0))
    return left


def _options(
    settings: KafkaSettings, needs: dict[str, str], partitions: int, replicas: int, segments: dict[str, str]
) -> dict[str, Any]:
    configs = {"min.insync.replicas": "2" if replicas > 2 else "1", "max.message.bytes": str((1 << 20) + 12), **needs}
    if replicas == 1:  # Kafka trusts in replicas, not in its disk, and a shipper forgets what Kafka has taken
        configs["flush.messages"] = "1"
    if needs["cleanup.policy"] == "delete":
        configs |= {"retention.ms": str(round(settings.retention_days * 86_400_000)), "retention.bytes": "-1"}
    else:
        configs |= segments
    return {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}


def _partition_counts(admin: KafkaAdminClient, topics: Topics) -> dict[str, int]:
    # Asking by name could make a broker create the topic with its own defaults.
    ours = topics.needs()
    return {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics() if topic["name"] in ours}


def _common_count(counts: dict[str, int]) -> int:
    if len(set(counts.values())) > 1:
        fewest, most = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
        raise UserError(
            f"topic {most} has {counts[most]} partitions and {fewest} has {counts[fewest]}, but state is kept by "
            "partition, so all need the same number: start again under a new kafka.topic_prefix"
        )
    return max(counts.values(), default=0)


def _wrong_configs(admin: KafkaAdminClient, topics: Topics, names: list[str]) -> dict[str, dict[str, str]]:
    if not names:
        return {}
    needs = topics.needs()
    asked = [ConfigResource("TOPIC", name, list(needs[name])) for name in names]
    found = admin.describe_configs(asked, config_filter="all").get("topic", {})
    if hidden := [name for name in names if not found.get(name)]:  # kafka-python drops the error
        raise UserError(f"cannot check the settings of topic {hidden[0]}: grant this user DescribeConfigs on it")
    wrong = {
        name: {key: value for key, value in needs[name].items() if key in configs and configs[key]["value"] != value}
        for name, configs in found.items()
    }
    return {name: configs for name, configs in wrong.items() if configs}


def _spell(configs: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in configs.items())
