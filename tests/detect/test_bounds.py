"""Memory and work, counted and never timed. `python -m tools.evaluation.scale` measures them at full size."""

import gzip
import tracemalloc
from pathlib import Path

import msgspec
import pytest

from pipeline.detect.follow.follower import Follower
from schemas.records import EvidenceLine
from tests.detect.support import BROKEN, DISK, MISSING, START, STORAGE, Run, failure, failures, status, successes
from tools.evaluation.scale import grid

SAVED = Path(__file__).with_name("saved-state-1.msgpack.gz")


def saved_size(run):
    run.restart()
    return sum(len(key) + len(value) for key, value in run.saved.items())


def test_distinct_paths_leave_memory_flat_and_the_count_whole():
    run, sizes = Run(saved={}, max_attempts=600), []
    for hour in range(24):
        run.feed(failures(300, STORAGE, file=f"/nfs/lab/{hour}/{{}}/x", at=hour * 3600, every=12))
        sizes.append(saved_size(run))
    (incident,) = run.finish().incidents
    assert (incident.key, incident.attempts, incident.jobs, incident.reopened) == ("/nfs/lab", 7200, 7200, 0)
    assert len(run.by_id) == 1
    assert max(sizes[12:]) <= 1.05 * max(sizes[:12])


def test_a_period_larger_than_memory_is_still_counted():
    run = Run(max_attempts=100).one_by_one(failures(1000, DISK, on="h", every=0.5)).finish()
    (incident,) = run.incidents
    assert incident.attempts == 1000


def test_a_forgotten_incident_still_resolves_and_is_named_by_the_next():
    run = Run(max_attempts=100).feed(failures(6, DISK, on="h"), successes(500, at=600, every=20, on="h"))
    run.feed([status("submit1", 20000)], failures(6, DISK, on="h", at=20000))
    first, second = run.incidents
    assert (first.state, first.attempts, second.earlier) == ("resolved", 6, (first.id,))


def test_history_backfilled_after_newer_logs_is_judged():
    run = Run(max_attempts=200).feed(successes(1000, at=5 * 86400, every=20))
    assert run.feed(failures(6, DISK, on="h")).culprits == [("execute_host", "h")]


@pytest.fixture
def looked_at(monkeypatch):
    """The number of failures that each scoring went through."""
    work = []

    def counting(*args, update=Follower.update):
        work.append(update(*args))
        return work[-1]

    monkeypatch.setattr(Follower, "update", counting)
    return work


def test_a_huge_storm_is_not_scored_again_for_each_failure(looked_at):
    storm = failures(5000, MISSING, file="/data/x/{}", every=0.1)
    run = Run().one_by_one(storm)
    assert sum(looked_at) < 20 * len(storm)
    assert 2500 < run.incidents[0].attempts < 5000
    run.feed([status("submit1", 0, last_heard=START)], [status("submit1", 0, last_heard=START + 100)])
    assert run.incidents[0].attempts == 5000


def test_successes_alone_cost_no_scoring(looked_at):
    run = Run().feed([failure(0, DISK)])
    looked_at.clear()
    assert run.one_by_one(successes(300, every=1)).output == looked_at == []


def test_state_saved_in_the_first_format_carries_on():
    """It holds a host's storm of 6 attempts, since forgotten, and one of 7 on /data/ref.fa at 20,000 s."""
    run = Run(saved=msgspec.msgpack.decode(gzip.decompress(SAVED.read_bytes())))
    run.feed(
        failures(1, MISSING, file="/data/ref.fa", at=20100, id="new"), [status("h", 30000), status("submit1", 30000)]
    ).finish()
    assert [(each.key, each.attempts, each.state) for each in run.incidents] == [
        ("h", 6, "resolved"),
        ("/data/ref.fa", 8, "resolved"),
    ]


def test_a_loop_outlasts_the_memory_of_its_first_failures():
    records = [*failures(120, BROKEN, job="4.0", every=900), *successes(1800, every=60, cluster=2)]
    run = Run(max_attempts=400).one_by_one(sorted(records, key=lambda attempt: attempt.started)).finish()
    assert [(each.key, each.attempts, each.jobs, each.reopened) for each in run.by_id.values()] == [
        ("submit1#4.0", 120, 1, 0)
    ]


def test_a_success_is_held_in_few_bytes():
    def held_after(hours):
        for hour in hours:
            run.feed(*(successes(25, at=hour * 3600 + n * 30, every=70, cluster=hour * 9 + n % 9) for n in range(120)))
        return tracemalloc.get_traced_memory()[0]

    run = Run()
    tracemalloc.start()
    try:
        before, after = held_after(range(3)), held_after(range(3, 6))
    finally:
        tracemalloc.stop()
    assert (after - before) / (3 * 3000) < 320


def test_a_long_sample_is_saved_small_and_quoted_whole():
    lines = tuple(EvidenceLine("shadow", n, f"attempt {n} to connect failed: timed out " * 5) for n in range(30))
    storm, run = failures(5, DISK, on="h", lines=lines), Run(saved={})
    assert saved_size(run.feed(storm[:4])) < len(msgspec.msgpack.encode(storm[:4])) / 3
    assert run.feed(storm[4:]).incidents[0].sample == storm[0]


@pytest.mark.parametrize("named", [True, False])
def test_a_lost_site_is_one_incident_for_a_few_looks_at_each_record(named, looked_at):
    batches = list(grid(2000, named, step=60))
    run = Run(max_attempts=2000).feed(*batches).finish()
    assert [(each.attempts, each.disconnected) for each in run.incidents] == [(400, 0)]
    assert {each.state for each in run.by_id.values()} <= {"open", "merged"}
    assert sum(looked_at) < 8 * sum(map(len, batches))


def test_a_revision_of_a_folded_failure_does_not_count_again():
    storm = failures(40, DISK, on="h", every=1)
    run = Run(max_attempts=200).feed(storm, successes(600, at=700, every=10))
    revised = [msgspec.structs.replace(each, logs=(*each.logs, "epochs")) for each in storm]
    assert [each.attempts for each in run.feed(revised).finish().incidents] == [40]
