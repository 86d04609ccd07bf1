"""The three adapters that reach into Faust, aiokafka and kafka-python: an upgrade that removes a name fails here."""

import ast
import asyncio
import inspect
import re
import tomllib
from importlib.metadata import version
from pathlib import Path

import faust
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from faust.transport.drivers import aiokafka as driver
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.record import default_records, util

from pipeline.drivers.stream import aiokafka_internals, transport
from pipeline.drivers.stream.topics import Topics, create_topics
from pipeline.settings.kafka import KafkaSettings
from pipeline.settings.worker import WorkerSettings
from shippers import kafka_internals

ROOT = Path(__file__).parents[1]
ADAPTERS = {"faust-streaming": transport, "aiokafka": aiokafka_internals, "kafka-python": kafka_internals}
LIBRARY = re.compile(r"(?m)^\s*(?:from|import) ((?:faust|aiokafka|kafka)\b[\w.]*)")
DOCUMENTED = re.compile(r"\w+(\.(errors|admin|types))?")
STANDARD = {"_asdict", "_replace", "_fields", "_make", "_exit"}  # of named tuples and `os`


def private_reaches(source):
    return {
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr) and ast.unparse(node.value) != "self"
    } - STANDARD


def test_only_the_adapters_reach_inside():
    found = {}
    for path in (path for package in ("deploy", "pipeline", "shippers") for path in (ROOT / package).rglob("*.py")):
        modules = LIBRARY.findall(source := path.read_text())
        inner = {name for name in modules if not DOCUMENTED.fullmatch(name)}
        if modules and (names := inner | private_reaches(source)):
            found[path] = names
    assert set(found) == {Path(adapter.__file__) for adapter in ADAPTERS.values()}, found


@pytest.mark.parametrize("library", ADAPTERS)
def test_each_library_is_pinned_to_the_version_under_test(library):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"{library}=={version(library)}" in project["dependencies"]


@pytest.mark.parametrize(
    ("ours", "theirs", "added"),
    [
        (transport.App, faust.App, set()),
        (transport._Thread, driver.AIOKafkaConsumerThread, {"fetch", "probe", "notes", "_oldest"}),
        (transport._Consumer, driver.Consumer, set()),
    ],
)
def test_faust_has_each_method_that_we_replace(ours, theirs, added):
    methods = {name for name, value in vars(ours).items() if inspect.isfunction(value)}
    assert {name for name in methods if not hasattr(theirs, name)} == added


def test_faust_builds_our_consumer_with_the_parts_that_it_uses():
    async def build():
        consumer = transport.App("group", {}, WorkerSettings(), None).consumer
        assert type(consumer._thread) is transport._Thread
        assert not consumer._read_offset and consumer.app.consumer_generation_id == 0
        assert callable(consumer._thread._ensure_consumer)

    asyncio.run(build())


def test_aiokafka_gives_the_notes_on_a_groups_offsets(kafka, unique_name):
    async def use():
        place = TopicPartition(Topics(unique_name).input("assemble"), 0)
        async with AIOKafkaConsumer(bootstrap_servers=kafka.address, group_id=unique_name) as consumer:
            consumer.assign([place])
            await consumer.commit({place: (0, "note")})
            return await aiokafka_internals.offset_notes(consumer, [place, place._replace(partition=1)])

    create_topics(KafkaSettings(brokers=[kafka.address], topic_prefix=unique_name, partitions=2))
    assert [note for note in asyncio.run(use()) if note] == ["note"]


def test_aiokafka_shows_its_assignment_and_its_connection(kafka):
    async def use():
        async with AIOKafkaConsumer(bootstrap_servers=kafka.address) as consumer:
            assert await aiokafka_internals.broker_answers(consumer)
            assert not aiokafka_internals.Assignment(consumer).active
            consumer.assign([place := TopicPartition("none", 0)])
            assignment = aiokafka_internals.Assignment(consumer)
            assert (assignment.active, place in assignment, assignment.position(place)) == (True, True, None)
            consumer.seek(place, 7)
            assert assignment.position(place) == 7
            consumer.assign([TopicPartition("none", 1)])
            assert not assignment.active
        async with AIOKafkaProducer(bootstrap_servers=kafka.address) as producer:
            await aiokafka_internals.disconnect(producer)
        assert aiokafka_internals.uncompressed_batch(100).append(key=None, value=b"a", timestamp=None)

    asyncio.run(use())


def test_kafka_python_has_the_parts_that_we_replace():
    assert callable(KafkaTCPTransport._sock_recv) and callable(KafkaSSLTransport._sock_recv)
    assert hasattr(util, "crc32c_c")
    assert "calc_crc32c(" in inspect.getsource(default_records.DefaultRecordBatchBuilder)


def test_kafka_pythons_producer_can_be_aborted(kafka):
    producer = kafka_internals.start_producer(bootstrap_servers=kafka.address, enable_idempotence=False)
    assert producer._closed is False
    kafka_internals.abort(producer)
    with pytest.raises(Exception, match="closed"):
        producer.send("none", b"")
