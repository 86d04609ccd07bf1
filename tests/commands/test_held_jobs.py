"""Which jobs an incident counts as held now."""

from pathlib import Path
from random import Random

import pytest
from msgspec.structs import replace

from pipeline.detect.commands import holds
from pipeline.drivers.local import analyze_records
from pipeline.reports.incident import describe_incident
from schemas.jobs import HeldJob
from schemas.records import Attempt, OwnerJobs
from tests.commands.queues import event, held, storm, texts
from tests.core.delivery import SETTINGS, read_chunks
from tests.detect.support import DISK, MISSING, Run, detect, failures, status, successes

JOBS = [f"12.{proc}" for proc in range(6)]


def held_now(run):
    latest = {one.job: one for one in run.output if isinstance(one, HeldJob)}
    return {job: one for job, one in latest.items() if one.held}


def test_the_count_follows_releases_and_removals_also_after_the_end():
    run = Run().feed(storm(JOBS[:4], owner="ann") + storm(["13.0", "13.1"], owner="bob") + storm(["14.0"])).finish()
    (incident,) = run.incidents
    assert incident.held_owners == (OwnerJobs("ann", 4), OwnerJobs("bob", 2), OwnerJobs(None, 1))
    assert "7 jobs held now (ann 4, bob 2, others 1)" in describe_incident(incident)
    run.feed([status("submit1", 9000)], [event("released", 9001, "12.0"), event("removed", 9002, "13.1")])
    (incident,) = run.incidents
    assert (incident.state, incident.held_jobs, len(held_now(run))) == ("resolved", 5, 5)
    run.feed([event("removed", 9003, job) for job in held_now(run)])
    assert (run.incidents[0].held_jobs, held_now(run), texts(run.incidents[0], "condor_q")) == (0, {}, [])


def test_a_hold_of_another_job_sends_no_incident_again():
    run = detect(storm(JOBS))
    sent = len(run.output)
    run.feed([event("held", 50, "99.0", reason="waited too long", hold_code=26)])
    assert [(type(one), one.job, one.attempt_id) for one in run.output[sent:]] == [(HeldJob, "99.0", None)]


@pytest.mark.parametrize(
    ("later", "counts"),
    [
        ([event("released", 100, "12.0"), *held(110, "12.0")], True),
        ([event("released", 100, "12.0"), *held(110, "12.0", DISK, None)], False),
        ([event("released", 100, "12.0"), event("held", 110, "12.0", reason="idle too long", hold_code=26)], False),
        ([event("held", 100, "12.0", "schedd", reason="mine (by user ann)")], False),
        ([event("released", 100, "12.0", "shadow", inferred=True)], False),
        ([event("released", 0, "12.0", "shadow", inferred=True)], True),
        ([event("released", 1, "12.0"), event("held", 3, "12.0", "epochs", reason="why")], False),
    ],
    ids=["again", "for another failure", "idle", "by its owner", "started", "started before", "late ad"],
)
def test_only_a_job_that_is_still_held_for_this_failure_counts(later, counts):
    (incident,) = detect(storm(JOBS), later).incidents
    assert incident.held_jobs == 5 + counts


def test_a_policy_that_holds_a_job_for_failing_too_often_holds_it_for_the_incident():
    failed = failures(8, DISK, on="exec1", every=1)
    by_policy = [event("held", 70, one.job, reason="NumShadowStarts >= 3", hold_code=3) for one in failed[:3]]
    by_person = event("held", 70, failed[3].job, reason="via condor_hold (by user ann)", hold_code=1)
    much_later = event("held", 7000, failed[4].job, reason="idle too long", hold_code=26)
    run = detect(failed, successes(30, every=1), by_policy, [by_person, much_later])
    assert (run.incidents[0].held_jobs, len(held_now(run))) == (3, 5)


def test_an_attempt_that_is_taken_back_takes_its_job_out():
    records = storm(JOBS)
    gone = Attempt(pool="default", id=records[-2].id, started=0, superseded=True)
    assert detect(records).feed([gone]).finish().incidents[0].held_jobs == 5


@pytest.mark.parametrize("seed", range(5))
def test_neither_order_nor_restarts_matter(seed):
    random, records = Random(seed), [status("submit1", 50, windows=True)]
    for proc in range(25):
        job, time = f"{random.choice((12, 13))}.{proc}", random.randrange(100)
        for _ in range(random.randint(1, 5)):
            records += held(time, job, file=random.choice(("C:\\a\\b", "C:\\c\\d")), owner=random.choice("ab"))
            records.append(event("held", time + 1, job, "shadow", reason="why"))
            if random.random() < 0.7:
                records.append(event("released", time + 20, job))
            time += 40
    expected = detect(records)
    assert sum(incident.held_jobs for incident in expected.incidents) > 0
    run = Run({})
    for record in random.sample(records, len(records)):
        run.feed([record])
        if random.random() < 0.05:
            run.restart()
    assert (run.finish().outcome(), held_now(run)) == (expected.outcome(), held_now(expected))


def test_memory_is_bounded_and_held_jobs_go_last(monkeypatch):
    monkeypatch.setattr(holds, "MAX_HELD", 100)
    run = Run({}, max_attempts=250).feed(storm(JOBS)).one_by_one(event("removed", n, f"20.{n}") for n in range(500))
    run.restart()
    assert run.incidents[0].held_jobs == 6
    assert sum(".jobs/" in key for key in run.saved) <= 56
    run.one_by_one(event("held", n, f"21.{n}") for n in range(500))
    assert 90 <= len(held_now(run)) <= 100


def test_a_real_pool_with_daemon_logs_alone():
    results = analyze_records(read_chunks(Path(__file__).parents[1] / "captures/10.1-input-missing/logs"), SETTINGS)
    (incident,) = results.incidents
    assert incident.held_owners == (OwnerJobs("alice", 9), OwnerJobs("bob", 9))


def test_a_job_that_is_no_number_is_not_followed():
    records = [replace(one, job="1.0 || true") for one in held(0, "1.0", MISSING)]
    assert held_now(detect(records)) == {}
