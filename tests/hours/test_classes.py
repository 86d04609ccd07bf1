"""Each claimed second is in exactly one class of the view `hours`."""

from collections import Counter

import pytest

from pipeline.web.report import temporary_store
from schemas.records import HostStatus, Membership
from tests.captures.scoring import analyze
from tests.captures.test_captures import CAPTURES
from tests.store.conftest import store  # noqa: F401
from tests.store.samples import NOON, attempt, incident

MOMENTS = ("ended", "claim_ended", "job_started", "job_ended", "checkpointed", "lost_contact", "reconnected")
STRETCHES = """
    SELECT toString(class), round(slot_hours * 3600) FROM hours WHERE pool = {pool:String} ORDER BY since"""


def claim(pool, **fields):
    """Moments are in seconds from its start."""
    return attempt(pool, **{name: NOON + value if name in MOMENTS else value for name, value in fields.items()})


@pytest.mark.parametrize(
    ("fields", "stretches"),
    [
        (
            {"outcome": "completed", "job_started": 10, "job_ended": 100, "ended": 120, "claim_ended": 120},
            [("transferring", 10), ("useful", 90), ("transferring", 20)],
        ),
        ({"outcome": "failed", "ended": 3, "claim_ended": 603}, [("failed", 3), ("lingering", 600)]),
        ({"outcome": "evicted", "job_started": 10, "ended": 500, "claim_ended": 500}, [("evicted", 500)]),
        (
            {"outcome": "evicted", "job_started": 10, "checkpointed": 400, "checkpoint_seconds": 30, "ended": 500},
            [("transferring", 10), ("useful", 360), ("transferring", 30), ("evicted", 100)],
        ),
        ({"outcome": "removed", "job_started": 10, "checkpointed": 400, "ended": 500}, [("evicted", 500)]),
        ({"outcome": "failed", "lost_contact": 100, "ended": 2500}, [("failed", 100), ("reconnecting", 2400)]),
        (
            {"outcome": "completed", "job_started": 0, "job_ended": 100, "reconnected": 400, "ended": 405},
            [("useful", 100), ("reconnecting", 300), ("transferring", 5)],
        ),
        ({"job_started": 10, "open_on": "submit1"}, [("transferring", 10), ("running", 990)]),
        ({"job_started": 0, "claim_ended": 50}, [("unknown", 50)]),
        ({"outcome": "completed", "job_started": -70, "job_ended": 900, "ended": 60}, [("useful", 60)]),
    ],
)
def test_a_claim_is_cut_at_its_moments(store, unique_name, fields, stretches):  # noqa: F811
    store.write([claim(unique_name, **fields), HostStatus(pool=unique_name, host="submit1", last_event=NOON + 1000)], 1)
    assert store.query(STRETCHES, {"pool": unique_name}).rows == stretches


def test_a_black_holes_completed_attempts_are_no_use(store, unique_name):  # noqa: F811
    hole = incident(unique_name, kind="execute_host", key="exec1", cause="job_fails_on_host", side="execute")
    member = Membership(pool=unique_name, attempt_id="a1", incident_id=hole.id)
    store.write([claim(unique_name, outcome="completed", exit_code=1, ended=3600, cpus=4, gpus=2), hole, member], 1)
    sql = "SELECT toString(class), hours, gpu_hours, cause, side, incident_id FROM hours WHERE pool = {pool:String}"
    assert store.query(sql, {"pool": unique_name}).rows == [("failed", 4, 2, "job_fails_on_host", "execute", hole.id)]


def test_on_real_logs_the_classes_add_up_to_each_claim():
    attempts = [one for capture in CAPTURES for one in analyze(capture / "logs").attempts if one.claim_ended]
    with temporary_store(attempts) as kept:
        rows = kept.query("SELECT attempt_id, toString(class), slot_hours * 3600 FROM hours").rows
    seconds = Counter()
    for id_, _, length in rows:
        seconds[id_] += length
    claimed = {one.id: one.claim_ended - one.started for one in attempts if one.claim_ended > one.started}
    assert dict(seconds) == pytest.approx(claimed, abs=0.002)
    assert {name for _, name, _ in rows} >= {"useful", "transferring", "failed", "evicted", "reconnecting"}
