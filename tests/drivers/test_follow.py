import os
import time

import pytest

from pipeline.drivers.follow import Follower
from pipeline.drivers.local import analyze_records
from pipeline.drivers.tree import QUIET_HOSTS_PER_POLL, TreeTailer
from pipeline.settings.load import load_settings
from pipeline.text import iso_time
from shippers.host import host_name

BANNER = (
    "03/02/26 08:00:00 DaemonCore: command socket at <192.0.2.1:9618?alias=submit7.example.org&sock=shadow_1_a_1>\n"
)
START = "12/31 23:50:00 (4.0) (77): Request to run on slot1@exec1.example.org <192.0.2.2:9618> was ACCEPTED\n"


def settings(**logs):
    flags = {f"logs.{name}": value for name, value in {"timezone": "UTC", **logs}.items()}
    return load_settings(flags=flags, environment={})


def folder(path, text):
    path.mkdir(parents=True)
    (path / "ShadowLog").write_text(text)
    return path


@pytest.mark.parametrize(
    ("text", "given", "host"),
    [(BANNER, None, "submit7.example.org"), (BANNER, "ap1", "ap1"), (START, None, host_name()), ("", "ap1", "ap1")],
)
def test_a_plain_directory_belongs_to(tmp_path, text, given, host):
    follower = Follower([folder(tmp_path / "log", text)], settings(), given)
    follower.poll()
    assert [tailer.host for tailer in follower.tailers] == [host]


def test_folders_side_by_side_are_hosts_and_are_read_once(tmp_path):
    hosts = [folder(tmp_path / name, START) for name in ("ap1", "ap2")]
    for paths in (hosts, [tmp_path, *hosts, tmp_path]):
        assert sorted(chunk.host for chunk in Follower(paths, settings()).poll()) == ["ap1", "ap2"]


def test_the_year_applies_to_logs_without_one(tmp_path):
    chosen = settings(year=2008)
    (attempt,) = analyze_records(
        Follower([folder(tmp_path / "log", START)], chosen).backlog().chunks(), chosen
    ).attempts
    assert iso_time(attempt.started) == "2008-12-31T23:50:00Z"


def test_a_host_whose_folder_is_gone_sends_no_heartbeat(tmp_path):
    folder(tmp_path / "ap1", START)
    gone = folder(tmp_path / "ap2", START)
    follower = Follower([tmp_path], settings())
    follower.poll()
    (gone / "ShadowLog").unlink()
    gone.rmdir()
    assert [beat.host for beat in follower.heartbeats(time.time())] == ["ap1"]
    assert follower.heartbeats(time.time()) == []


def test_a_folder_that_cannot_be_read_is_named_once_and_read_when_it_can_be(tmp_path, monkeypatch, caplog):
    locked, scandir = folder(tmp_path / "ap1", START), os.scandir

    def refusing(path):  # permissions do not stop root
        if path == str(locked):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    follower = Follower([tmp_path], settings())
    with monkeypatch.context() as patch:
        patch.setattr("os.scandir", refusing)
        assert follower.poll() == follower.poll() == []
    assert caplog.messages == [f"cannot read {locked}: Permission denied; its logs are left out until it can be"]
    assert [chunk.host for chunk in follower.poll()] == ["ap1"]


def test_quiet_hosts_take_turns_and_none_is_passed_over_by_a_heartbeat(tmp_path, monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    hosts = [folder(tmp_path / f"ap{number:03}", START) for number in range(3 * QUIET_HOSTS_PER_POLL)]
    follower = Follower([tmp_path], settings())

    def write_everywhere():
        for host in hosts:
            with (host / "ShadowLog").open("a") as log:
                log.write(START)

    assert len(follower.poll()) == len(follower.heartbeats(0)) == len(hosts)
    clock[0] += 11
    assert [follower.poll() for _ in range(3)] == [[]] * 3
    write_everywhere()
    assert [len(follower.poll()) for _ in range(4)] == [QUIET_HOSTS_PER_POLL] * 3 + [0]
    assert follower.heartbeats(0) == []
    clock[0] += 11
    assert follower.poll() == []
    write_everywhere()
    assert len(follower.poll()) == len(follower.heartbeats(0)) == len(hosts)


def test_a_tree_finds_new_hosts_and_new_starter_logs(tmp_path):
    tree = TreeTailer([tmp_path], "pool", "here", "Europe/Zurich")
    assert tree.poll() == []
    (tmp_path / "ShadowLog").write_text(START)
    folder(tmp_path / "exec1", START)
    assert [(chunk.host, chunk.stream) for chunk in tree.poll()] == [("here", "ShadowLog"), ("exec1", "ShadowLog")]
    (tmp_path / "exec1" / "StarterLog.slot1_7").write_text(BANNER)
    [chunk] = tree.poll()
    assert (chunk.host, chunk.stream, chunk.timezone) == ("exec1", "StarterLog.slot1_7", "Europe/Zurich")
