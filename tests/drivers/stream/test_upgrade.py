"""A deployment that the first release left in mid-storm carries on under today's workers and shippers.

The release's own programs made the fixture, so never make it anew. It holds every topic's records, with a backlog
before each step; the tables' rows; a Markdown ticket; the shippers' checkpoints and a spool; and the logs, which have
grown since.
"""

import json
import lzma
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx
import msgspec
from kafka import KafkaProducer

from deploy.stack.deployment import Deployment
from pipeline.drivers.local import analyze_records
from pipeline.drivers.stream.topics import STEPS, create_topics
from pipeline.read.logs import LogSet
from schemas import wire
from schemas.raw import Chunk
from tests.drivers.stream.conftest import QUICK
from tests.drivers.stream.support import read_topic
from tests.tickets.fakes.webhook import FakeReceiver

SAVED = Path(__file__).with_name("formats") / "deployment-1.msgpack.xz"
SCHEMA = Path(__file__).parents[2] / "store/fixtures/schema-1.sql"
NAME = "released"  # the checkpoints name their topic


def restore_files(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.replace(b"<folder>", bytes(folder)))


def restore_tables(rows, server):
    with httpx.Client(base_url=f"http://{server.host}:{server.http_port}", trust_env=False, timeout=60) as client:
        client.post("/", content=f"CREATE DATABASE {NAME}").raise_for_status()
        statements = [statement.encode() for statement in SCHEMA.read_text().split(";\n\n")]
        statements += [f"INSERT INTO {table} FORMAT Native\n".encode() + data for table, data in rows.items() if data]
        for statement in statements:
            client.post("/", params={"database": NAME}, content=statement).raise_for_status()


def restore_topics(topics, broker):
    """Transactions left holes among the offsets. A copy has none, so each saved position is counted anew."""
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
        sent = []
        for name, records in topics.items():
            for _, key, value in records:
                if key == b"/position" and name.endswith("-state"):
                    position, read = json.loads(value), topics[STEPS[name.removesuffix("-state")]]
                    position["offset"] = sum(offset < position["offset"] for offset, _, _ in read)
                    assert 0 < position["offset"] < len(read), f"no backlog before {name}"
                    value = json.dumps(position).encode()
                sent.append(producer.send(f"{NAME}.{name}", key=key, value=value))
        for future in sent:
            future.get(60)


def gist(attempts):
    return Counter((one.submit_host, one.job, one.execute_host, one.slot, one.outcome, one.cause) for one in attempts)


def test_nothing_is_lost_or_doubled_and_the_open_incident_keeps_its_id_and_ticket(kafka, clickhouse, tmp_path):
    saved = msgspec.msgpack.decode(lzma.decompress(SAVED.read_bytes()))
    restore_files(saved["files"], tmp_path)
    restore_tables(saved["rows"], clickhouse)
    (ticket_file,) = tmp_path.glob("tickets/*.md")
    with FakeReceiver() as hook:
        tickets = {"settle": 0.2, "directory": str(tmp_path / "tickets"), "targets": {"hook": hook.settings()}}
        # However old the fixture grows, its storm is news and its running attempts do not expire.
        tickets["max_age"] = 36500 * 86400
        sections = {"kafka": {"partitions": 1}, "worker": QUICK, "logs": {"max_open_days": 36500, "timezone": "UTC"}}
        with closing(deployment := Deployment(kafka, clickhouse, tmp_path, NAME, tickets=tickets, **sections)):
            deployment.environment |= hook.environment
            create_topics(deployment.settings.kafka)
            restore_topics(saved["topics"], kafka)
            store = deployment.store
            store.migrate()
            (before,) = store.incidents()
            worker = deployment.worker()
            hosts = sorted(tmp_path.glob("logs/*"))
            for shipper in [deployment.shipper(h, "default", h.name, "--timezone=UTC", "--once") for h in hosts]:
                shipper.finish()
            deployment.drain()
            worker.wait_until(lambda: hook.tickets and not worker.metric("condorscope_pending_tickets"), "update", 60)

            logs = [path.read_bytes() for path in tmp_path.glob("logs/*/*")]
            raw = [wire.decode(record.value) for record in read_topic(deployment, f"{NAME}.raw")]
            assert sum(len(one.data) for one in raw if isinstance(one, Chunk)) == sum(map(len, logs))
            assert store.query("SELECT count() FROM log_lines").rows == [(sum(log.count(b"\n") for log in logs),)]
            assert read_topic(deployment, deployment.topics.dead_letters) == []
            settings = deployment.settings
            expected = analyze_records(LogSet([tmp_path / "logs"], settings).chunks(), settings)
            assert gist(store.attempts()) == gist(expected.attempts)

            (storm,) = expected.incidents
            (after,) = [one for one in store.incidents() if one.cause == before.cause or one.state == "withdrawn"]
            assert (before.state, before.id, after.id) == ("open", saved["incident"], saved["incident"])
            assert before.attempts < after.attempts == storm.attempts == len(list(store.attempts(incident=after.id)))
            told = [message.body for message in hook.tickets if message.body["incident"]["cause"] == before.cause]
            assert {message["ticket"] for message in told} == {saved["ticket"]}
            assert "opened" not in [message["event"] for message in told]
            assert [path for path in tmp_path.glob("tickets/*.md") if before.key in path.read_text()] == [ticket_file]
