"""One real Kafka broker and one real ClickHouse server for the whole run, started when a test first asks.

Tests share them, so each uses its own topic prefix and database: `unique_name` serves as both.
"""

import uuid

import pytest

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.kafka import KafkaServer
from tests.support import require
from tests.wine import serve_wine


def _serve(server_type, directory):
    reason = server_type.missing()
    require(reason is None, reason)
    with server_type(directory) as server:
        yield server


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    yield from _serve(KafkaServer, tmp_path_factory.mktemp("kafka"))


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    yield from _serve(ClickHouseServer, tmp_path_factory.mktemp("clickhouse"))


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    yield from serve_wine(tmp_path_factory.mktemp("wine"))


@pytest.fixture
def unique_name():
    return f"test_{uuid.uuid4().hex[:12]}"


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    """Keeps the default store of a run that sends tickets out of the user's own state folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / f"state-{uuid.uuid4().hex[:12]}"))
