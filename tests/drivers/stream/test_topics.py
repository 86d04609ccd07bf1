import pytest
from kafka.admin import ConfigResource

from deploy.stack.process import LOOPBACK, free_port
from pipeline.cli.main import main
from pipeline.drivers.stream.topics import STEPS, admin_client, check_topics, create_topics, pool_partition
from pipeline.errors import UserError
from pipeline.settings.kafka import KafkaSettings


@pytest.fixture
def settings(kafka, unique_name):
    return KafkaSettings(brokers=(kafka.address,), topic_prefix=unique_name, partitions=2)


def make_topic(settings, name, partitions):
    with admin_client(settings) as admin:
        topic = {"num_partitions": partitions, "replication_factor": 1}
        admin.create_topics({f"{settings.topic_prefix}.{name}": topic}, wait_for_metadata=True)


def test_migrate_is_safe_to_repeat(kafka, clickhouse, unique_name, tmp_path, capsys):
    config = tmp_path / "condorscope.toml"
    config.write_text(
        f'[kafka]\nbrokers = ["{kafka.address}"]\ntopic_prefix = "{unique_name}"\npartitions = 1\n'
        f'[clickhouse]\nport = {clickhouse.port}\ndatabase = "{unique_name}"\n'
    )
    assert main(["migrate", "--config", str(config)]) == 0
    first = capsys.readouterr().out
    assert f"created topic {unique_name}.raw" in first
    assert "are now at schema" in first
    assert main(["migrate", "--config", str(config)]) == 0
    assert [line.endswith("are up to date") for line in capsys.readouterr().out.splitlines()] == [True, True]


def test_a_raw_topic_made_by_hand_is_adopted_and_corrected(settings):
    make_topic(settings, "raw", 3)
    with pytest.raises(UserError, match=r"no topic .*halves.*condorscope migrate"):
        check_topics(settings)
    done = create_topics(settings)
    assert done[0].startswith("kept 3 partitions")
    assert done[1] == f"set message.timestamp.type=LogAppendTime on {settings.topic_prefix}.raw"
    assert check_topics(settings) == 3


def test_unequal_partition_counts_are_refused(settings):
    make_topic(settings, "raw", 2)
    make_topic(settings, "assemble-state", 1)
    with pytest.raises(UserError, match=r"raw has 2 partitions and .*assemble-state has 1"):
        create_topics(settings)


def test_migrate_names_a_broker_that_is_away(monkeypatch, capsys):
    address = f"{LOOPBACK}:{free_port()}"
    monkeypatch.setenv("CONDORSCOPE_KAFKA_BROKERS", address)
    assert main(["migrate", "--only", "topics"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"condorscope: cannot use Kafka at {address}")


def test_a_pools_partitions_never_move():
    """They hold its state."""
    assert [pool_partition("default", step, 8) for step in STEPS] == [7, 0, 1, 2]


def test_a_lone_broker_is_asked_to_sync_each_write(settings):
    assert create_topics(settings)[0].endswith(".raw with 1 replica")
    with admin_client(settings) as admin:
        found = admin.describe_configs([ConfigResource("TOPIC", raw := f"{settings.topic_prefix}.raw")])
    assert found["topic"][raw]["flush.messages"]["value"] == "1"
