"""What the score alone would get wrong. Each test fails without the exception that it names."""

import pytest
from msgspec.structs import replace

from schemas.records import DaemonChange, Incident
from tests.detect.support import DISK, LOST, MISSING, START, Run, attempt, detect, failure, failures, status, successes
from tests.detect.test_kinds import bad_exits

REFUSED = DISK | {"cause": "activation_failed"}
UNSEEN = {"logs": ("shadow",)}


def change(host, daemon, kind, at, **fields):
    return DaemonChange(
        pool="default", id=f"{kind}{at}", host=host, daemon=daemon, kind=kind, time=START + at, **fields
    )


def waiting(count, at=1000, hosts=3):
    """Jobs that lost contact, on a few hosts of a pool whose other jobs run on."""
    lost = {"ran": True, "ended": None, "disconnected_since": START + at, "logs": ("shadow",)}
    return [attempt(0, on=f"r{n % hosts}", cluster=n % 4, **lost) for n in range(count)]


def rest():
    return [attempt(0, ran=True, ended=None, cluster=n % 4) for n in range(60)]


def test_may_be_one_vacate():
    gone = LOST | UNSEEN | {"ran": None, "doubt": "This may be an eviction.", "on": "h", "started": START - 9}
    assert detect(failures(8, gone, every=0)).culprits == []
    again = failures(2, gone, at=20, started=START + 15)
    assert detect(failures(8, gone, every=0), again).culprits == [("execute_host", "h")]
    assert detect(failures(8, gone, every=0, doubt=None)).culprits == [("execute_host", "h")]


def test_jobs_lost_in_their_input_count_beside_some_that_were_running():
    gone = LOST | UNSEEN | {"side": "execute", "started": START - 90}
    in_input = [failure(0, gone, ran=None, doubt="This may be an eviction.", on=f"e{n % 3}") for n in range(5)]
    running = [failure(0, gone, on=f"e{n % 3}", cluster=2) for n in range(4)]
    others = [attempt(-50, ran=True, ended=None, submit="submit2", on=f"e{n % 3}") for n in range(6)]
    assert detect(in_input, running[:1], others).culprits == []
    assert detect(in_input, running, others).culprits == [("submit_host", "submit1")]


def test_may_be_a_restart():
    assert detect(failures(30, REFUSED | UNSEEN, on="h", every=1)).culprits == []
    assert detect(failures(30, REFUSED | UNSEEN, on="h", every=3)).culprits == [("execute_host", "h")]
    assert detect(failures(30, REFUSED, on="h", every=1)).culprits == [("execute_host", "h")]


def test_is_the_jobs_own_bug():
    assert detect(bad_exits(60), successes(60, cluster=2)).culprits == []
    pinned = bad_exits(60, on="h", clusters=(1, 2, 3, 4))
    assert detect(pinned, successes(60, cluster=9)).culprits == []


def test_the_bad_jobs_at_a_clusters_end_do_not_make_a_black_hole():
    good = [attempt(-300, outcome="completed", ran=True, ended=START + 50) for _ in range(40)]
    assert detect(good, bad_exits(30, on="h")).culprits == []


def test_an_ordered_stop_excuses_refusals_until_the_startd_is_back():
    stop, start = change("h", "startd", "stopping", 0), change("h", "startd", "started", 100)
    assert detect(failures(30, REFUSED, on="h"), [stop, start]).culprits == []
    (incident,) = detect(failures(60, REFUSED, on="h"), [stop, start]).incidents
    assert incident.first_failure == START + 165


def test_a_storm_just_after_an_upgrade_says_so():
    upgraded = change("h", "startd", "upgraded", -90, condor_version="25.0.1", previous_version="24.0.9")
    (incident,) = detect(failures(6, DISK, on="h"), [upgraded]).incidents
    assert "It began 1 min 30 s after the startd on h changed its version from 24.0.9 to 25.0.1." in incident.evidence
    (incident,) = detect(failures(6, MISSING, file="/a/b"), [change("submit1", "schedd", "started", -9)]).incidents
    assert not any("schedd" in line for line in incident.evidence)


def test_a_lost_rack_opens_after_three_minutes_and_keeps_its_id_and_date():
    jobs = waiting(24)
    run = Run().feed(rest(), jobs, [status("submit1", 1170)])
    assert run.incidents == []
    (early,) = run.feed([status("submit1", 1180)]).incidents
    assert early.title.startswith("24 attempts lost contact on 3 execute hosts together")
    assert (early.first_failure, early.disconnected) == (START + 1000, 24)
    assert run.feed([status("submit1", 3300)]).incidents[0].state == "open"
    ends = {"outcome": "failed", "failed_at": START + 3400, "ended": START + 3400, "lost_contact": START + 1000}
    (late,) = run.feed([replace(job, disconnected_since=None, **LOST, **ends) for job in jobs]).finish().incidents
    assert (late.id, late.first_failure, late.attempts, late.disconnected) == (early.id, START + 1000, 24, 0)


def test_a_few_disconnected_jobs_take_twice_as_long():
    run = Run().feed(rest(), waiting(6, hosts=1), [status("submit1", 1350)])
    assert run.incidents == []
    assert run.feed([status("submit1", 1360)]).culprits == [("execute_host", "r0")]


def test_a_rack_that_reconnects_has_recovered():
    jobs = waiting(24)
    run = Run().feed(rest(), jobs, [status("submit1", 1300)], [replace(job, disconnected_since=None) for job in jobs])
    (incident,) = run.finish().by_id.values()
    assert (incident.state, incident.resolution) == (
        "withdrawn",
        "Recovered: 24 attempts reconnected in time, and no storm is left.",
    )


@pytest.mark.parametrize("away", [170, 900])
def test_a_blip_or_an_ordered_restart_of_the_schedd_never_opens(away):
    jobs, stop = waiting(24), [change("submit1", "schedd", "stopping", 1000)] * (away > 180)
    run = Run().feed(rest(), stop, jobs, [status("submit1", 1000 + away)]).finish()
    run.feed([replace(job, disconnected_since=None) for job in jobs]).finish()
    assert not any(isinstance(record, Incident) for record in run.output)


def test_jobs_that_wait_are_the_last_to_be_forgotten():
    jobs = waiting(24)
    run = Run(max_attempts=200).feed(rest(), jobs, [status("submit1", 1300)], successes(400, at=1300, every=4))
    ends = {"outcome": "failed", "failed_at": START + 3400, "ended": START + 3400, "lost_contact": START + 1000}
    (incident,) = run.feed([replace(job, disconnected_since=None, **LOST, **ends) for job in jobs]).finish().incidents
    assert incident.attempts == 24


def test_a_steady_loss_of_one_slot_pilots_is_no_wave():
    def pilot(n):
        return {"on": f"wn{n}", "pilot": "glidein_1", "submit": f"s{n % 2}", "cluster": n % 50}

    lost = [failure(n * 10, LOST, started=START - 3000, **pilot(n)) for n in range(120)]
    running = [attempt(-3000, ran=True, ended=None, **pilot(n)) for n in range(120, 3000)]
    ended = [each for submit in ("s0", "s1") for each in successes(1200, every=1, submit=submit)]
    assert detect(lost, running, ended).culprits == []


def test_a_full_disk_is_fixed_only_by_a_job_that_passes_the_phase_that_failed():
    at_output = failures(6, DISK, on="h", phase="output", ran=True)
    started = [attempt(100, on="h", ran=True, ended=None)]
    run = detect(at_output, started, [status("submit1", 2000), status("h", 2000)])
    assert (run.incidents[0].state, run.incidents[0].fault_may_remain) == ("resolved", True)
    (incident,) = run.feed(successes(1, at=2100, on="h")).finish().incidents
    assert "has since completed a job" in incident.resolution
    assert not incident.fault_may_remain


def test_no_two_incidents_have_one_title():
    def rack(at, other):
        hosts = ["r0", f"{other}1", f"{other}2"]
        return [failure(at + n, LOST, on=hosts[n % 3], started=START + at - 50, submit=f"s{n % 2}") for n in range(24)]

    alike = [failures(6, DISK, on="h"), failures(6, DISK, on="h", at=20_000), rack(0, "a"), rack(20_000, "b")]
    titles = [incident.title for incident in detect(*alike).incidents]
    assert len(titles) == len(set(titles)) == 4


def test_long_jobs_that_exit_badly_are_weighed_against_those_that_end_well():
    def ends(count, **fields):
        ended = {"outcome": "completed", "ran": True}
        return [attempt(-3600, ended=START + n * 300 / count, cluster=n % 8, **ended, **fields) for n in range(count)]

    assert detect(ends(8, on="draining", exit_code=1), ends(56, on="draining"), ends(400)).culprits == []
