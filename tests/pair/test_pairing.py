import pytest
from msgspec.structs import replace

from pipeline.settings.core import PairSettings
from schemas.records import Attempt, Finding, HostStatus
from tests.core.delivery import SETTINGS, Core
from tests.core.scenes import (
    INPUT_FAILED,
    SHADOW_DONE,
    STARTER_DONE,
    attempt_of,
    attempts_of,
    logs,
    schedd,
    shadow,
    shadow_exit,
    startd,
    starter,
)

SLOT_FREE = ((60, "Starter pid 6932 exited with status 0"), "slot1: State change: starter exited")


def pairs(attempts):
    return sorted((attempt.shadow_pid or 0, attempt.starter_pid or 0) for attempt in attempts)


def test_four_logs_make_one_attempt():
    attempt = attempt_of(
        shadow=shadow(*SHADOW_DONE), starter=starter(*STARTER_DONE), startd=startd(*SLOT_FREE), schedd=schedd()
    )
    assert (attempt.logs, attempt.owner) == (("shadow", "schedd", "starter", "startd"), "alice")
    assert (attempt.pair_confidence, attempt.pair_reason) == ("certain", "execute host, job id, slot and time agree")


def test_a_verdict_goes_out_at_once_and_is_revised():
    submit, execute = logs(
        shadow=shadow("Reconnect FAILED: Job not found"), starter=starter("Job was held due to OOM event: over")
    )
    core = Core().feed(execute)
    (alone,) = core.attempts()
    (joined,) = core.feed(submit).attempts()
    assert (alone.cause, alone.shadow_pid, joined.cause, joined.shadow_pid) == (
        "out_of_memory",
        None,
        "out_of_memory",
        4532,
    )
    assert [record.id for record in core.history if isinstance(record, Attempt) and record.superseded] == [alone.id]


def test_the_startd_supplies_a_missing_job_id():
    attempt = attempt_of(starter=starter(INPUT_FAILED, job=None), startd=startd(*SLOT_FREE, job="77.1"))
    assert (attempt.job, attempt.starter_pid) == ("77.1", 6932)


@pytest.mark.parametrize("host", ["EXEC1.example.org", "exec1", "192.0.2.20", "a-folder"])
def test_the_execute_host_under_another_name(host):
    assert pairs(attempts_of(shadow=shadow(), starter=starter(), execute_host=host)) == [(4532, 6932)]


def test_addresses_only():
    attempt = attempt_of(shadow=shadow(name=""), starter=starter(job=None), starter_log="StarterLog")
    assert (attempt.execute_host, attempt.pair_confidence) == ("exec1.example.org", "likely")


def test_a_private_address_does_not_identify_a_host_behind_nat():
    behind_nat = "<10.0.0.5:9618?CCBID=192.0.2.1:9618#7&sock=startd_1_a>"
    core = Core().feed(*logs(shadow=shadow(name="slot1@glidein_1@pilot-a.example.org", startd=behind_nat)))
    core.feed(*logs(starter=starter(job=None, ip="10.0.0.5", pid=1), execute_host="pilot-b.example.org"))
    assert pairs(core.attempts()) == [(0, 1), (4532, 0)]
    core.feed(*logs(starter=starter(job=None, ip="10.0.0.5", pid=2), execute_host="pilot-a.example.org"))
    assert pairs(core.attempts()) == [(0, 1), (4532, 2)]


@pytest.mark.parametrize("with_addresses", [True, False])
def test_a_slot_reused_within_a_second(with_addresses):
    numbers = range(1, 9)
    attempts = attempts_of(
        shadow="".join(shadow(shadow_exit(107), job=f"5.{n}", pid=900 - n, sock=n * with_addresses) for n in numbers),
        starter="".join(starter(INPUT_FAILED, job=None, pid=100 + n, sock=n * with_addresses) for n in numbers),
    )
    assert pairs(attempts) == sorted((900 - n, 100 + n) for n in numbers)


def test_two_equal_partners_make_no_pair():
    attempts = attempts_of(
        shadow=shadow(job="5.0", pid=1) + shadow(job="5.1", pid=2, name="slot2@exec1.example.org", start=1),
        starter=starter(INPUT_FAILED, job=None),
        starter_log="StarterLog",
    )
    assert pairs(attempts) == [(0, 6932), (1, 0), (2, 0)]
    assert {attempt.pair_confidence for attempt in attempts} == {"ambiguous"}


@pytest.mark.parametrize(
    "other",
    [
        {"starter": starter(job="12.4")},
        {"starter": starter(), "starter_log": "StarterLog.slot2"},
        {"starter": starter(sock=2)},
        {"starter": starter('Submitting machine is "submit2.example.org"')},
        {"starter": starter(ip="192.0.2.21"), "execute_host": "exec1.other.org"},
        {"starter": starter(start=4000)},
    ],
)
def test_a_contradiction_prevents_a_pair(other):
    sock = 1 if "sock=" in other["starter"] else None
    assert pairs(attempts_of(shadow=shadow(sock=sock), **other)) == [(0, 6932), (4532, 0)]


def test_the_window_is_a_setting():
    texts = logs(shadow=shadow(), starter=starter(job=None, start=200))
    wide = replace(SETTINGS, pair=PairSettings(window=300))
    assert (len(Core().feed(*texts).attempts()), len(Core(wide).feed(*texts).attempts())) == (2, 1)


@pytest.mark.parametrize("offset", [421, -19800, 93784, -90000])
def test_a_clock_offset_is_learnt_reported_and_used(offset):
    starts = {"1.0": 0, "1.1": 100, "1.2": 200}
    core = Core().feed(
        *logs(
            shadow="".join(shadow(job=job, pid=start + 1, start=start) for job, start in starts.items()),
            starter="".join(
                starter(job=job if start else None, pid=start + 2, start=start + offset)
                for job, start in starts.items()
            ),
        )
    )
    assert pairs(core.attempts()) == [(1, 2), (101, 102), (201, 202)]
    (finding,) = [record for record in core.history if isinstance(record, Finding)]
    assert (finding.kind, finding.host, finding.seconds) == ("clock_offset", "exec1.example.org", offset)
    assert [record for record in core.history if isinstance(record, HostStatus)][-1].clock_offset == offset


def test_a_job_whose_start_has_left_the_shadow_log():
    attempt = attempt_of(
        shadow=shadow(*SHADOW_DONE, answer=None, start=100_000),
        starter=starter('Submitting machine is "submit1.example.org"', (100_060, "Process exited, pid=9, status=0")),
    )
    assert (attempt.outcome, attempt.ended - attempt.started) == ("completed", 100_060)


def test_pools_do_not_mix():
    submit, execute = logs(shadow=shadow(), starter=starter())
    assert len(Core().feed(submit, execute._replace(pool="other")).attempts()) == 2


def test_a_finished_attempt_waits_briefly_and_without_its_lines(monkeypatch):
    done = schedd((60, "Shadow pid 4532 for job 12.3 exited with status 100"))
    chunks = logs(shadow(*SHADOW_DONE), starter(*STARTER_DONE), startd(*SLOT_FREE), done)
    core = Core().feed(*chunks)
    core.save()
    assert 0 < sum(len(value) for key, value in core.saved[1].items() if key.startswith("entries/")) < 1800
    monkeypatch.setattr("pipeline.pair.pool.MAX_BRIEFLY_WAITING", 0)
    core = Core().feed(*chunks)
    core.save()
    assert not [key for key in core.saved[1] if key.startswith("entries/")]


@pytest.mark.parametrize("job", ["12.3", None])
def test_a_shadow_that_names_only_the_partitionable_slot(job):
    attempt = attempt_of(shadow=shadow(), starter=starter(job=job), starter_log="StarterLog.slot1_4")
    assert (attempt.slot, attempt.starter_pid) == ("slot1_4", 6932)


def test_a_long_retry_loop_with_nothing_but_times_to_go_by():
    rounds = range(1, 61)
    attempts = attempts_of(
        shadow="".join(shadow(shadow_exit(107), pid=n, start=30 * n) for n in rounds),
        starter="".join(starter(INPUT_FAILED, job=None, pid=100 + n, start=30 * n) for n in rounds),
    )
    assert pairs(attempts) == [(n, 100 + n) for n in rounds]
