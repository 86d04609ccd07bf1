"""Event logs, histories and the smaller logs, as files at rest."""

import gzip
import shutil
from pathlib import Path

import pytest

from pipeline.errors import UserError
from shippers.tail import Tailer
from tests.read.samples import banner, dated, log_set, shadow_log, stored_lines, texts, write

POOL = Path(__file__).with_name("pool")
JSON, XML, CLASSIC = (POOL / f"submit{number}.example.org" for number in (1, 2, 3))
HISTORY = (CLASSIC / "history").read_bytes()


def event(stamp, text="Job was released.", job=1):
    return f"013 ({job:03}.000.000) {stamp} {text}\n...\n".encode()


def submitted(address):
    return f"000 (001.000.000) 03/14 09:00:00 Job submitted from host: <{address}>\n...\n".encode()


def test_a_real_pool_gives_what_its_shippers_would():
    shipped = {}
    for folder in JSON, XML, CLASSIC:
        tailer = Tailer(str(folder), "default", folder.name)
        for chunk in (chunk for chunks in iter(tailer.poll, []) for chunk in chunks):
            shipped[chunk.host, chunk.stream] = shipped.get((chunk.host, chunk.stream), b"") + chunk.data
    logs = log_set(JSON, XML, CLASSIC)
    assert (texts(logs), logs.problems) == (shipped, [])
    assert {stream for _, stream in shipped} == {
        *("EventLog", "epoch_history", "history", "XferStatsLog", "MasterLog", "ShadowLog")
    }
    assert not any(b"hunter2" in text or b"Global JobLog" in text for text in shipped.values())


@pytest.mark.parametrize(
    ("path", "stream"),
    [
        (JSON / "EventLog.1", "EventLog"),
        (XML / "EventLog.1", "EventLog"),
        (CLASSIC / "EventLog.old", "EventLog"),
        (CLASSIC / "epoch_history", "epoch_history"),
        (CLASSIC / "history", "history"),
        (CLASSIC / "MasterLog", "MasterLog"),
    ],
)
@pytest.mark.parametrize(
    "save",
    [bytes, gzip.compress, lambda data: ("For Pat\n\n" + data.decode()).replace("\n", "\r\n").encode("utf-16")],
)
def test_content_tells_the_source_the_host_and_the_time(tmp_path, path, stream, save):
    logs = log_set(write(tmp_path, {"attachment": save(path.read_bytes())}) / "attachment")
    assert list(texts(logs)) == [(path.parent.name, stream)]
    assert stored_lines(logs) == stored_lines(log_set(path))
    assert 1798564300 < next(logs.chunks()).clock < 1798564700


def test_transfer_statistics_are_no_shadow_log(tmp_path):
    files = {"h1/stats.txt": (CLASSIC / "XferStatsLog").read_bytes(), "h1/ShadowLog": shadow_log()}
    assert set(texts(log_set(write(tmp_path, files)))) == {("h1", "XferStatsLog"), ("h1", "ShadowLog")}


def test_numbered_rotations_come_oldest_first_over_new_year(tmp_path):
    stamps = {".10": "12/30 10:00:00", ".2": "12/31 23:59:59", ".1": "12/31 23:59:59", "": "01/01 00:00:05"}
    files = {f"h1/EventLog{suffix}": event(stamp, job=job) for job, (suffix, stamp) in enumerate(stamps.items())}
    logs = log_set(write(tmp_path, files), year=2024, date_order="day_first")
    assert (texts(logs), logs.problems) == ({("h1", "EventLog"): b"".join(files.values())}, [])
    assert [chunk.clock for chunk in logs.chunks()][-1] == 1735689605


def test_all_sources_come_merged_by_time(tmp_path):
    days = range(14, 20)
    ad = b"ClusterId = 1\n*** EPOCH ClusterId=1 ProcId=0 RunInstanceId=0 CurrentTime=%d\n"
    files = {
        "h1/ShadowLog": shadow_log(len(days), step=86400),
        "h1/epoch_history": b"".join(ad % (1741950000 + 86400 * n) for n in range(len(days))),
        "h1/EventLog": b"".join(event(f"2025-03-{day} 13:00:00.250Z") for day in days),
        "h1/job.log": b"".join(b'{\n  "EventTime": "2025-03-%dT15:00:00"\n}\n' % day for day in days),
    }
    streams = [chunk.stream for chunk in log_set(write(tmp_path, files)).chunks()]
    assert streams == ["ShadowLog", "epoch_history", "EventLog", "UserLog:job.log"] * len(days)


def test_a_copy_from_before_the_rotation_counts_once_and_keeps_its_id(tmp_path):
    rotated = (CLASSIC / "EventLog.old").read_bytes()
    header, _, events = rotated.partition(b"\n")
    live = (b"008 (-01.-01.-01) 2026-12-29 17:00:00 Global JobLog: size=0".ljust(len(header)) + b"\n" + events)[:5000]
    live = live[: live.rindex(b"\n") + 1]
    before = stored_lines(log_set(write(tmp_path / "a", {"h1/EventLog": live})))
    after = stored_lines(log_set(write(tmp_path / "b", {"h1/EventLog.old": rotated, "h1/copy/EventLog": live})))
    assert before.items() < after.items()
    assert sum(map(len, after.values())) == len(rotated)


@pytest.mark.parametrize(
    ("files", "hosts"),
    [
        ({"ap1/ShadowLog": shadow_log(), "ap1/home/ann/run/job.log": event("03/14 09:00:00")}, {"ap1"}),
        ({"ap1/var/log/condor/ShadowLog": shadow_log(), "ap1/var/lib/condor/spool/history": HISTORY}, {"ap1"}),
        ({"ap1.example.org/home/ann/job.log": event("03/14 09:00:00")}, {"ap1.example.org"}),
        ({"run1/a.log": submitted("192.0.2.1:9618?alias=ap1"), "run2/a.log": event("03/14 09:00:00")}, {"ap1"}),
        (
            {"run1/a.log": submitted("192.0.2.1:9618"), "run2/a.log": submitted("192.0.2.2:96")},
            {"192.0.2.1", "192.0.2.2"},
        ),
        ({"log/SchedLog": dated(banner("schedd", "ap1")), "spool/history": HISTORY}, {"ap1"}),
        ({"log/SchedLog": dated(banner("schedd")), "spool/history": HISTORY}, {"submit3.example.org"}),
        ({"SchedLog": dated(banner("schedd")), "EventLog": event("03/14 09:00:00")}, {"192.0.2.7"}),
        ({"wn7/glide_a1B2/log/StartdLog": dated(banner("startd"))}, {"wn7"}),
    ],
)
def test_one_hosts_files_get_one_name(tmp_path, files, hosts):
    found = texts(log_set(write(tmp_path, files)))
    assert (len(found), {host for host, _ in found}) == (len(files), hosts)


def test_log_and_spool_given_side_by_side_are_one_host(tmp_path):
    write(tmp_path, {"var/log/condor/SchedLog": dated(banner("schedd", "ap1")), "var/spool/condor/history": HISTORY})
    found = texts(log_set(tmp_path / "var/log/condor", tmp_path / "var/spool/condor"))
    assert set(found) == {("ap1", "SchedLog"), ("ap1", "history")}


def test_users_logs_that_begin_alike_keep_their_own_lines(tmp_path):
    files = {f"run{n}/job.log": event("03/14 09:00:00") + event(f"03/14 09:00:0{n}") for n in range(3)}
    assert len(stored_lines(log_set(write(tmp_path, files), host="ap1"))) == 12


def test_a_history_whose_first_ad_is_megabytes_long_is_recognised(tmp_path):
    data = b'Environment = "' + b"hunter2 " * 400_000 + b'"\n' + HISTORY
    records = list(log_set(write(tmp_path, {"h1/saved": data})).chunks())
    assert [(record.stream, getattr(record, "reason", None)) for record in records] == [
        ("history", None),
        ("history", "the rest of an attribute that is not on the list"),
        ("history", None),
    ]
    assert records[0].data.isspace()
    assert records[2].offset + len(records[2].data) == len(data)


def test_a_history_without_a_whole_ad_is_kept(tmp_path):
    assert texts(log_set(write(tmp_path, {"h1/history": b"ClusterId = 4\n"}))) == {
        ("h1", "history"): b"ClusterId = 4\n"
    }


def test_a_history_from_a_web_page_gives_the_clean_lines(tmp_path):
    copied = ("Our history:\n" + HISTORY.decode()).replace(" ", "\xa0").encode()
    assert texts(log_set(write(tmp_path, {"a.txt": copied}))) == texts(log_set(CLASSIC / "history"))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("startd_history", HISTORY, "an execute host's history of jobs.*StarterLog"),
        ("a.txt", b"StarterExitStatus = 0\n" + HISTORY, "an execute host's history"),
        ("a.txt", b"***\nJobClusterId = 2\n", "single transfers.*bring epoch_history"),
        ("a.txt", b"107 1 CreationTimestamp 1700000000\n", "job queue's journal"),
        ("a.txt", b'Args = ""\nClusterId = 4\n', "job ads as -long.*condorscope explain"),
        ("a.txt", b"\n-- Schedd: ap1 : <192.0.2.1:9618?...\n ID  OWNER  HELD_SINCE\n", "output of condor_q.*explain"),
        ("a.txt", b"executable = run.sh\nlog = job.log\nqueue\n", "a submit file.*`log =`"),
        ("NegotiatorLog", dated(banner("negotiator")), "log of condor_negotiator.*bring the submit host's EventLog"),
    ],
)
def test_another_kind_of_file_is_named_with_what_to_bring(tmp_path, name, data, message):
    with pytest.raises(UserError, match=message):
        log_set(write(tmp_path, {name: data}) / name)


def test_the_rest_of_a_log_directory_is_passed_over_quietly(tmp_path):
    shutil.copytree(CLASSIC, tmp_path / "h1")
    others = ("startd_history", "transfer_history", "SchedAuditLog", "ProcLog.old", "job_queue.log")
    logs = log_set(write(tmp_path, {f"h1/{name}": HISTORY for name in others}))
    assert (logs.files, logs.problems) == (7, [])
