import asyncio
import re
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.deployment import CONDORSCOPE, Deployment
from deploy.stack.process import LOOPBACK, free_port
from pipeline.drivers.local import analyze_records
from pipeline.drivers.stream.topics import admin_client, backlog, create_topics
from pipeline.drivers.stream.transport import App
from pipeline.settings.worker import WorkerSettings
from schemas.raw import Chunk
from tests.drivers.stream.conftest import QUICK
from tests.drivers.stream.samples import by_id, count_lines, one_storm, without_aliases


def says(worker, words):
    """Waits until the health check fails for this reason."""
    worker.wait_until(lambda: (answer := worker.get("/health"))[0] == 503 and words in answer[1], f"say {words}")


def test_state_survives_kills_and_a_frozen_worker_that_wakes(deploy):
    deployment = deploy(worker={**QUICK, "session_timeout": 3})
    chunks = one_storm()
    parts = [chunks[start : start + len(chunks) // 4 + 1] for start in range(0, len(chunks), len(chunks) // 4 + 1)]
    first = deployment.worker()
    deployment.send(parts[0])
    deployment.drain()
    first.freeze()
    second = deployment.worker()
    deployment.send(parts[1])
    deployment.drain()
    second.kill()
    first.thaw()
    deployment.send(parts[2] + parts[1])
    deployment.drain()
    assert "Another worker has had" in first.output()
    deployment.send(parts[3])
    deployment.drain()

    expected = analyze_records(chunks, deployment.settings)
    assert by_id(deployment.store.attempts()) == by_id(expected.attempts)
    assert without_aliases(deployment.store.incidents()) == without_aliases(expected.incidents) != []
    assert deployment.store.query("SELECT count() FROM log_lines").rows == [(count_lines(chunks),)]


def test_with_clickhouse_away_it_stops_fetching_then_catches_up(deploy, tmp_path):
    line = b"03/02/26 08:00:00 " + b"Nothing that the diagnosis needs. " * 30 + b"\n"
    data = line * 250
    chunks = [Chunk("default", "exec1", "StartLog", "f", n * len(data), data, 1.8e9) for n in range(200)]
    with ClickHouseServer(tmp_path / "clickhouse") as server:
        deployment = deploy(server=server, kafka={"partitions": 1})
        worker = deployment.worker()
        worker.start()
        server.kill()
        deployment.send(chunks)
        says(worker, "cannot reach ClickHouse")
        worker.wait_until(lambda: worker.metric("condorscope_store_failures_total") > 3, "retry")
        worker.wait_until(lambda: worker.metric("condorscope_lag_records", step="assemble") == 200, "show its lag")
        assert 0 < worker.metric("condorscope_uncommitted_bytes") < len(chunks) * len(data) / 3
        with admin_client(deployment.settings.kafka) as admin:
            assert backlog(admin, deployment.topics, 1)["assemble"] == 200

        server.start()
        deployment.drain()
        assert deployment.store.query("SELECT count() FROM log_lines").rows == [(count_lines(chunks),)]
        worker.wait_until(lambda: worker.get("/health") == (200, "ok\n"), "be healthy again")
        assert worker.metric("condorscope_lag_records", step="assemble") == 0
        assert worker.output().count("cannot reach ClickHouse") <= 2


def test_it_waits_for_migrate_and_documents_its_metrics(kafka, clickhouse, tmp_path, unique_name):
    deployment = Deployment(kafka, clickhouse, tmp_path, unique_name, worker=QUICK)
    with closing(deployment):
        worker = deployment.worker()
        says(worker, f"no topic {unique_name}.raw")
        assert worker.metric("condorscope_healthy") == 0
        create_topics(deployment.settings.kafka)
        says(worker, "no tables")
        deployment.store.migrate()
        worker.start()
        assert worker.metric("condorscope_healthy") == 1
        assert worker.get("/tables")[0] == 404
        served = set(re.findall(r"(?m)^# TYPE (condorscope_\w+)", worker.get("/metrics")[1]))
    manual = (Path(__file__).parents[3] / "docs" / "operations.md").read_text()
    assert served == set(re.findall(r"`(condorscope_\w+)`", manual))


def test_a_replay_through_new_topics_replaces_the_rows(deploy, unique_name):
    chunks = one_storm()
    first = deploy(kafka={"partitions": 1})
    first.worker()
    first.send(chunks[:1] * 500 + chunks[: len(chunks) // 2])  # so that its offsets are the higher ones
    first.drain()
    unfinished = {attempt.id for attempt in first.store.attempts(outcome="unknown")}
    replay = deploy(f"{unique_name}_again", kafka={"partitions": 1}, clickhouse={"database": unique_name})
    replay.worker()
    replay.send(chunks)
    replay.drain()

    expected = by_id(analyze_records(chunks, first.settings).attempts)
    assert any(expected[id].outcome != "unknown" for id in unfinished & expected.keys())
    assert {id: attempt for id, attempt in by_id(first.store.attempts()).items() if id in expected} == expected
    assert first.store.query("SELECT count() FROM log_lines").rows == [(count_lines(chunks),)]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('worker.listen = "everywhere"', "worker.listen must be ADDRESS:PORT or off"),
        ('kafka.ca_file = "no-such.pem"', "cannot use kafka.ca_file {folder}/no-such.pem"),
        ('tickets.targets.chat = {type = "slack", secret_env = "NOT_SET_ANYWHERE"}', "ticket target chat"),
    ],
)
def test_a_bad_setting_stops_it_at_once_with_one_line(settings, complaint, tmp_path):
    config = tmp_path / "condorscope.toml"
    config.write_text(f'kafka.brokers = ["{LOOPBACK}:{free_port()}"]\n{settings}\n')
    done = subprocess.run([*CONDORSCOPE, "worker", f"--config={config}"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"condorscope: {complaint.format(folder=tmp_path)}")
    assert "Traceback" not in done.stderr


def test_it_waits_for_a_kafka_that_goes_away_while_it_starts():
    async def start():
        reader = SimpleNamespace(probed=lambda ends: probes.put_nowait(ends))
        options = {"bootstrap_servers": f"{LOOPBACK}:{free_port()}"}
        thread = App("group", options, WorkerSettings(), reader).consumer._thread
        starting = asyncio.create_task(thread.on_start())
        said = [await asyncio.wait_for(probes.get(), 60) for _ in range(2)]
        assert (said, starting.done()) == ([None, None], False)
        starting.cancel()

    probes = asyncio.Queue()
    asyncio.run(start())
