from contextlib import ExitStack, suppress

import pytest
from clickhouse_driver import Client, errors

from deploy.stack.deployment import Deployment

# A short session would let a busy machine move partitions, so only a test that kills workers asks for one.
QUICK = {"commit_interval": 0.1, "session_timeout": 15}


def is_idle(server):
    """Its own query names the one that keeps the server up, and so leaves out both."""
    sql = "SELECT count() FROM system.processes WHERE query NOT LIKE '%sleep(1)%'"
    with suppress(errors.Error, OSError, EOFError), Client(server.host, port=server.port) as client:
        return client.execute(sql) == [(0,)]
    return False


@pytest.fixture
def deploy(kafka, clickhouse, tmp_path, unique_name):
    """Makes migrated deployments with no worker yet. Keywords add to the settings."""
    with ExitStack() as closing:

        def make(name=unique_name, broker=kafka, server=clickhouse, **sections):
            tables = {"worker": QUICK, **sections, "kafka": {"partitions": 2, **sections.get("kafka", {})}}
            return closing.enter_context(Deployment(broker, server, tmp_path / name, name, **tables))

        yield make
    # A worker that was killed in mid-answer makes the shared server start again, and the next test must not meet that.
    clickhouse.wait_until(lambda: is_idle(clickhouse), "finish its queries")
