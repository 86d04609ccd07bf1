import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from deploy.stack.cache import cached
from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.kafka import KafkaServer
from pipeline.errors import UserError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONDORSCOPE_CACHE", str(tmp_path / "cache"))


def test_concurrent_users_fetch_once_and_see_it_whole():
    fetches = []

    def fetch(folder):
        fetches.append(folder)
        time.sleep(0.1)
        (folder / "jar").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: (cached("server", fetch) / "jar").read_text(), range(4)))
    assert (seen, len(fetches)) == (["whole"] * 4, 1)


def test_a_failed_fetch_leaves_nothing_behind():
    def fail(folder):
        (folder / "half").touch()
        raise UserError("no network")

    with pytest.raises(UserError):
        cached("server", fail)
    assert list(cached("server", lambda folder: None).iterdir()) == []


@pytest.mark.parametrize(("server", "advice"), [(KafkaServer, "Java 17.*apt install maven"), (ClickHouseServer, "npm")])
def test_missing_programs_are_named(server, advice, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=advice):
        server(tmp_path)


@pytest.mark.parametrize(
    ("server", "scripts", "advice"),
    [
        (KafkaServer, {"java": "exit 1", "mvn": ""}, "Java 17 or newer"),
        (KafkaServer, {"java": "echo java.base@11.0.2", "mvn": ""}, "Java 17 or newer"),
        (KafkaServer, {"java": "echo java.base@21", "mvn": "exit 1"}, "apt install maven"),
        (ClickHouseServer, {"npm": '[ "$1" = --version ] || { echo no network; exit 1; }'}, "fetch.*no network"),
    ],
)
def test_unusable_programs_are_named(server, scripts, advice, tmp_path, monkeypatch):
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=advice):
        server(tmp_path)
