"""Job events, held jobs and commands in SQL."""

from random import Random

from schemas.jobs import WITNESSES, HeldJob, JobEvent, distinct
from schemas.records import Command, Membership, OwnerJobs
from tests.store.samples import AWKWARD, NOON, at, incident


def test_an_incident_keeps_its_commands_and_held_jobs(store, unique_name):
    pool = unique_name
    commands = (
        Command(stage="check", purpose="Look", host=None, shell="sh", text=AWKWARD),
        Command(stage="recover", purpose="Release", host="submit1", shell="cmd", text="condor_release 12.0"),
    )
    held = incident(pool, held_jobs=3, held_owners=(OwnerJobs("ann", 2), OwnerJobs(None, 1)), commands=commands)
    store.write([held], 1)
    assert store.incidents(pool=pool) == [held]
    sql = """SELECT held_jobs, held_owners[1].owner, held_owners[2].owner, command.host, command.text
        FROM incidents ARRAY JOIN commands AS command WHERE pool = {pool:String} ORDER BY command.stage"""
    assert store.query(sql, {"pool": pool}).rows == [
        (3, "ann", None, None, AWKWARD),
        (3, "ann", None, "submit1", "condor_release 12.0"),
    ]


def event(pool, kind, seconds, source="events", job="12.0", **fields):
    place = {"pool": pool, "submit_host": "submit1", "source": source, "stream": source}
    return JobEvent(job=job, kind=kind, time=NOON + seconds, **place, **fields)


def test_sql_and_python_keep_the_same_word_on_each_event(store, unique_name):
    pool, random = unique_name, Random(1)
    told = [
        event(
            pool,
            random.choice(("held", "released", "held", "released", "submitted", "finished")),
            random.randrange(2000) / 10,
            random.choice(WITNESSES),
            job=f"{random.randrange(20)}.0",
            turn=turn,
            inferred=random.random() < 0.1,
            reason=random.choice((None, AWKWARD, "why")),
            owner=random.choice((None, None, "ann", "bob")),
        )
        for turn in range(600)
    ]
    store.write(told, 1)
    expected = distinct(told)
    assert 100 < len(expected) < 500
    assert store.job_events(pool=pool) == expected
    sql = "SELECT job, time, kind, source, reason, owner FROM job_events WHERE pool = {pool:String}"
    rows = store.query(f"{sql} ORDER BY job, time, stream, turn", {"pool": pool}).rows
    assert rows == [(one.job, at(one.time), one.kind, one.source, one.reason, one.owner) for one in expected]


def test_a_dag_is_found_by_any_event_of_its_nodes(store, unique_name):
    pool = unique_name
    node = [event(pool, "submitted", 1), event(pool, "finished", 9, "history", dag_job="7.0")]
    store.write([event(pool, "submitted", 0, job="7.0"), *node, event(pool, "submitted", 0, job="13.0")], 1)
    found = store.job_events(pool=pool, submit_host="submit1", dag_job="7.0")
    assert [(one.job, one.dag_job) for one in found] == [("12.0", "7.0"), ("12.0", "7.0"), ("7.0", None)]


def test_held_jobs_have_their_reason_and_incident_until_they_are_released(store, unique_name):
    pool = unique_name

    def held(job, **fields):
        return HeldJob(pool=pool, submit_host="submit1", job=job, since=NOON + 50, **fields)

    records = [
        event(pool, "submitted", 0, dag_node="align"),
        event(pool, "held", 10, reason="an earlier hold"),
        event(pool, "held", 50, reason=AWKWARD),
        held("12.0", owner="ann", attempt_id="a1", cause="input_missing"),
        held("13.0", hold_code=1),
        Membership(pool=pool, attempt_id="a1", incident_id="former"),
        incident(pool, aliases=("former",)),
    ]
    store.write(records, 1)
    sql = "SELECT job, owner, reason, dag_node, incident_id FROM held_jobs WHERE pool = {pool:String} ORDER BY job"
    assert store.query(sql, {"pool": pool}).rows == [
        ("12.0", "ann", AWKWARD, "align", "i1"),
        ("13.0", None, None, None, None),
    ]
    store.write([held("12.0", held=False)], 2)
    assert [row[0] for row in store.query(sql, {"pool": pool}).rows] == ["13.0"]


def test_a_replay_drops_the_events_and_holds_that_it_did_not_make_again(store, unique_name):
    pool = unique_name
    held = HeldJob(pool=pool, submit_host="submit1", job="12.0", since=NOON)
    store.write([event(pool, "held", 0), held], 1)
    store.write([event(pool, "held", 3600)], 2)
    store.drop_outdated(pool, 2, 0)
    assert [one.time for one in store.job_events(pool=pool)] == [NOON + 3600]
    assert store.query("SELECT count() FROM held_jobs WHERE pool = {pool:String}", {"pool": pool}).rows == [(0,)]
