import re
import socket
import sys
from pathlib import Path

import pytest

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.kafka import KafkaServer
from deploy.stack.process import LOOPBACK, Process
from pipeline.drivers.stream.topics import check_topics
from pipeline.settings.load import load_settings
from pipeline.store.open import open_store
from tests.support import require


def test_one_command_gives_both_servers_and_their_settings_until_it_is_stopped(tmp_path):
    require(not (missing := KafkaServer.missing() or ClickHouseServer.missing()), missing)
    with Process("servers", [sys.executable, "-m", "deploy.stack.servers"], tmp_path / "output") as command:
        command.wait_until(lambda: "Ctrl-C" in command.output(), "start")
        config = Path(re.search(r"CONDORSCOPE_CONFIG=(.*)", command.output())[1])
        settings = load_settings(config, environment={})
        assert check_topics(settings.kafka) == settings.kafka.partitions
        with open_store(settings, None, write=False) as store:
            assert store.query("SELECT count() FROM attempts").rows == [(0,)]
        command.stop()
    assert (command.status, config.parent.exists()) == (0, False)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((LOOPBACK, settings.clickhouse.port))
