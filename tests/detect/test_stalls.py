"""Findings about slots that wait: for a transfer, in the transfer queue, or after their job."""

import json
from pathlib import Path
from random import Random

import pytest
from msgspec.structs import replace

from pipeline.cli.main import main
from pipeline.detect.stalls import step
from tests.captures.scoring import analyze
from tests.detect.support import START, Run, attempt, detect, status

LOGS = Path(__file__).parent / "logs"
SLOW_MOUNT = ["--timezone", "UTC", "--year", "2026", str(LOGS / "slow-mount")]


def slow(count, *, at=0, seconds=200, file="/nfs/lab/{}.dat", size=1000, **fields):
    times = {"job_started": START + at + seconds, "ended": START + at + 900, "claim_ended": START + at + 900}
    done = {"outcome": "completed", "ran": True, "input_bytes": size, **times}
    return [attempt(at, input_files=(file.format(n),), **{"cluster": n % 3, **done, **fields}) for n in range(count)]


def found(run):
    return sorted((each.kind, each.key) for each in run.findings.values() if each.active)


def test_a_hung_mount_and_the_queue_behind_it_show_in_text_json_and_sql(capsys, tmp_path):
    main(["analyze", *SLOW_MOUNT])
    text = capsys.readouterr().out
    assert "input transfer from /lustre/exp stalled for 2 min 31 s" in text
    assert "4 input transfers waited in the transfer queue of submit1.example.org" in text
    wanted = [("stalled_transfers", "/lustre/exp"), ("transfer_queue", "submit1.example.org")]
    main(["analyze", "--json", "--store", str(tmp_path / "store"), *SLOW_MOUNT])
    assert [(each["kind"], each["key"]) for each in json.loads(capsys.readouterr().out)["findings"]] == wanted
    main(["sql", "--store", str(tmp_path / "store"), "--csv", "SELECT kind, key FROM findings WHERE active ORDER BY 1"])
    assert [tuple(line.replace('"', "").split(",")) for line in capsys.readouterr().out.split()[1:]] == wanted


def test_starters_that_stay_after_a_failure_name_their_host():
    (finding,) = analyze(LOGS / "held-slots").findings
    assert (finding.kind, finding.host, finding.key) == ("held_slots", "exec2.example.org", "exec2.example.org")
    assert finding.message.startswith("7 slots on exec2.example.org stayed busy without a job for up to 30 s")


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({}, "/nfs/lab"),
        ({"file": "/home/u{}/in", "on": "h"}, "h"),
        ({"file": "https://s{}.example.org/in", "site": "north"}, "north"),
        ({"file": "/home/u{}/in"}, "submit1"),
    ],
)
def test_stalled_transfers_name_what_they_share(fields, key):
    assert found(detect(slow(12, **fields))) == [("stalled_transfers", key)]


@pytest.mark.parametrize("fields", [{"seconds": 100}, {"size": 10**10}], ids=["short", "large"])
def test_transfers_that_are_short_or_only_large_are_no_finding(fields):
    assert found(detect(slow(12, **fields))) == []


def test_one_wait_counts_only_if_it_is_very_long():
    assert found(detect(slow(2))) == []
    assert found(detect(slow(1, seconds=1800, ended=START + 2000, claim_ended=START + 2000))) != []


def test_a_transfer_that_hangs_is_found_by_heartbeats_and_cleared_if_it_was_only_large():
    done = slow(4, size=10**10, logs=("events",), input_queue_seconds=0.0, input_seconds=200.0)
    hanging = {"outcome": "unknown", "ran": None, "job_started": None, "ended": None, "input_bytes": None}
    begun = [replace(each, transferring_since=START, open_on="submit1", claim_ended=None, **hanging) for each in done]
    beats = [status("submit1", 0, last_heard=START + at, heartbeat_interval=60) for at in (1, 61, 121)]
    run = Run().feed(begun, beats[:2])
    assert found(run) == []
    assert found(run.feed(beats[2:])) == [("stalled_transfers", "/nfs/lab")]
    assert found(run.feed(done).finish()) == []


def test_order_and_restarts_do_not_change_the_findings():
    waits = [*slow(5), *slow(4, at=150, file="/data/set/{}"), *slow(6, at=5000, input_queue_seconds=190.0)]
    expected = [each for each in detect(waits).findings.values() if each.active]
    assert len(expected) == 3
    run = Run(saved={})
    for each in Random(1).sample(waits, len(waits)):
        run.feed([each]).finish().restart()
    assert sorted(expected, key=str) == sorted((each for each in run.findings.values() if each.active), key=str)


def test_memory_is_bounded_and_earlier_findings_stay(monkeypatch):
    monkeypatch.setattr(step, "MAX_WAITING", 20)
    run = Run(saved={}).feed(*(slow(4, at=2000 * n) for n in range(30))).finish()
    assert len(found(run)) == 30
    run.restart()
    assert sum(".waits" in str(key) for key in run.saved) in range(1, 21)
