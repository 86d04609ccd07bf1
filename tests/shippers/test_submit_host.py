"""The event log and the histories, which settings place and HTCondor rotates in its own ways."""

import os
import shutil
from pathlib import Path

import pytest

from pipeline.doctor.sources import check_this_host
from pipeline.drivers.follow import Follower
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from schemas.raw import OVERLONG, WITHHELD, Gap
from shippers.host import configured_files
from shippers.tail import Tailer
from tests.shippers.support import SHIP, append, lines, run, text_of, trimmed

POOL = Path(__file__).parents[1] / "read" / "pool"
AD = b'ClusterId = %d\nArgs = "hunter2"\nProject = "p"\nMachineAttrCentre0 = "c"\n'
AD += b"*** Offset = 0 CurrentTime = 1741942800\n"


@pytest.fixture
def condor(tmp_path, logs, monkeypatch):
    """A stand-in for condor_config_val, which answers from one file per setting. Returns the way to set them."""
    folder = tmp_path / "settings"
    for made in folder, tmp_path / "spool", tmp_path / "events":
        made.mkdir()
    (folder / "condor_config_val").write_text(f'#!/bin/sh\nexec cat "{folder}/$1"\n')
    (folder / "condor_config_val").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def configure(**values):
        for name, value in values.items():
            (folder / name).write_text(f"{value}\n")

    configure(LOG=logs, FULL_HOSTNAME="ap1.example.org", DAEMON_LIST="MASTER, SCHEDD")
    configure(HISTORY=tmp_path / "spool/history", EVENT_LOG=tmp_path / "events/all.log")
    return configure


def drain(tailer):
    return [record for records in iter(tailer.poll, []) for record in records]


def test_with_only_a_broker_it_finds_and_filters_the_sources(kafka, topic, condor, logs, tmp_path, built):
    append(logs / "ShadowLog", lines(0, 2))
    append(tmp_path / "spool/history.20250101T000000", AD % 1)
    append(tmp_path / "spool/history", AD % 2)
    shutil.copy(POOL / "submit1.example.org/EventLog", tmp_path / "events/all.log")
    for users_log in logs / "job.log", tmp_path / "events/job.log":
        shutil.copy(POOL / "submit3.example.org/EventLog", users_log)
    (tmp_path / "ship.toml").write_text('[logs]\nattributes = ["project"]\nsite_attribute = "Centre"\nyear = 2025\n')
    command = [SHIP[0], "-I", "-S", built, "--once", "--brokers", kafka.address, "--topic-prefix", topic.prefix]
    done = run(command, XDG_STATE_HOME=str(tmp_path), CONDORSCOPE_CONFIG=str(tmp_path / "ship.toml"))
    assert done.returncode == 0, done.stderr
    records = topic.records()
    assert {(one.host, one.stream) for one in records} == {
        ("ap1.example.org", stream) for stream in ("ShadowLog", "history", "EventLog")
    }
    assert text_of(records, "history") == [(AD % n).replace(b'Args = "hunter2"', b" " * 16) for n in (1, 2)]
    assert not any(b"hunter2" in one.data for one in records)


def test_only_a_submit_hosts_own_log_directory_brings_its_other_files(condor, logs, tmp_path):
    assert set(configured_files(str(logs))) == {"history", "EventLog"}
    assert configured_files(str(tmp_path)) == {}
    condor(DAEMON_LIST="MASTER STARTD")
    assert configured_files(str(logs)) == {}


def test_watch_follows_the_same_files_once(condor, logs, tmp_path):
    append(tmp_path / "spool/history", AD % 1)
    shutil.copy(POOL / "submit2.example.org/EventLog", tmp_path / "events/all.log")
    follower = Follower([logs, tmp_path / "spool"], Settings(logs=LogSettings(attributes=("Project",))))
    backlog = {(one.host, one.stream, one.data) for one in follower.backlog().chunks()}
    followed = [(one.host, one.stream, one.data) for one in drain(follower)]
    assert sorted(backlog) == sorted(followed)
    assert [(host, stream, b"Project" in data) for host, stream, data in sorted(followed)] == [
        ("ap1.example.org", "EventLog", False),
        ("ap1.example.org", "history", True),
    ]


def test_doctor_names_the_setting_of_a_lacking_source(condor):
    events, epochs = check_this_host()
    assert (events.status, epochs.status) == ("ok", "warn")
    assert "JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history" in epochs.message
    condor(DAEMON_LIST="MASTER STARTD")
    assert list(check_this_host()) == []


@pytest.mark.parametrize(
    "rotated", ["submit1.example.org/EventLog.1", "submit2.example.org/EventLog.1", "submit3.example.org/EventLog.old"]
)
@pytest.mark.parametrize("seen", [0.06, 0.5, 1])
@pytest.mark.parametrize("keeps_checkpoint", [True, False])
def test_the_header_rewritten_at_rotation_makes_no_new_file(logs, rotated, seen, keeps_checkpoint):
    final = (POOL / rotated).read_bytes()
    header = final.index(b"ubmit", 300) if b"GenericEvent" in final else 300
    first = final[:header].replace(b" size=", b" size=0").replace(b">" + b" " * 9, b">" + b" " * 8, 1)
    first = first.replace(b"&gt; ", b"&gt;").replace(b"2026-12-29", b"2026-12-28", 1) + final[header:]
    assert len(first) == len(final)
    tailer = Tailer(str(logs), "pool", "host")
    append(logs / "EventLog", first[: int(len(first) * seen)])
    records = drain(tailer)
    (logs / "EventLog").write_bytes(final)
    (logs / "EventLog").rename(logs / Path(rotated).name)
    shutil.copy((POOL / rotated).with_name("EventLog"), logs)
    records += drain(Tailer(str(logs), "pool", "host", progress=tailer.progress() if keeps_checkpoint else None))
    assert text_of(records, "EventLog") == text_of(drain(Tailer(str(logs), "pool", "host")), "EventLog")
    assert (len(text_of(records, "EventLog")), trimmed(records)[1]) == (2, {})


def test_histories_that_begin_alike_differ_even_without_a_checkpoint(logs):
    ids = []
    for cluster in 1, 2:
        (logs / "history").write_bytes(b"BytesSent = 1000000000.0\n" * 100 + AD % cluster)
        ids += [record.file_id for record in drain(Tailer(str(logs), "pool", "host"))]
    assert len(set(ids)) == 2


def test_a_folder_or_a_setting_that_is_away_for_a_while_costs_nothing(logs, tmp_path):
    spool, away = tmp_path / "spool", tmp_path / "away"
    spool.mkdir()
    configured = {"history": str(spool / "history")}
    tailer = Tailer(str(logs), "pool", "host", configured=configured)
    append(spool / "history", AD % 1)
    records = drain(tailer)
    spool.rename(away)
    append(logs / "ShadowLog", lines(0, 1))
    records += drain(tailer)
    assert [problem.partition(",")[0] for problem in tailer.problems] == [f"cannot list {spool}"]
    tailer = Tailer(str(logs), "pool", "host", progress=tailer.progress())
    records += drain(tailer)
    away.rename(spool)
    append(spool / "history", AD % 2)
    records += drain(Tailer(str(logs), "pool", "host", progress=tailer.progress(), configured=configured))
    assert [(one.stream, one.offset) for one in records] == [("history", 0), ("ShadowLog", 0), ("history", len(AD % 1))]


def test_of_an_ad_of_megabytes_only_a_listed_value_is_reported_as_cut(logs):
    append(
        logs / "history",
        b"".join(b'%b = "%b"\n' % (name, b"a," * 2_000_000) for name in (b"Env", b"TransferInput")) + AD % 1,
    )
    records = drain(Tailer(str(logs), "pool", "host"))
    assert [one.reason for one in records if isinstance(one, Gap)] == [WITHHELD, OVERLONG]
    assert [one.data.strip()[:13] for one in records[::2]] == [b"", b"TransferInput", b"ClusterId = 1"]
