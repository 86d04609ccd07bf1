"""Lists of attempts and of jobs."""

from typing import NamedTuple

import msgspec

from pipeline.store.engine import IN_POOL_OR_ANY
from pipeline.store.store import Store
from pipeline.web.scope import Scope
from schemas.records import Attempt

PER_PAGE = 15
MAX_OF_JOB = 500


class Failure(NamedTuple):
    id: str
    time: float
    submit_host: str | None
    job: str | None
    owner: str | None
    execute_host: str | None
    cause: str
    file: str | None
    error: str | None


class JobCount(NamedTuple):
    submit_host: str | None
    job: str
    owner: str | None
    dag_node: str | None
    attempts: int
    failed: int
    hosts: int
    latest: float
    outcome: str  # of the latest attempt
    total: int  # how many jobs there are


class HeldGroup(NamedTuple):
    owner: str | None
    cause: str | None
    hold_code: int | None
    jobs: int
    since: float
    latest: tuple[str, str]  # submit host and job


class Held(NamedTuple):
    groups: list[HeldGroup]  # the largest
    jobs: int


def failures(store: Store, scope: Scope, page: int = 1) -> list[Failure]:
    """Newest first."""
    sql = f"""
        SELECT id, toFloat64(failed_at), submit_host, job, owner, execute_host, ifNull(cause, 'unknown'), file,
            leftUTF8(error, 300)
        FROM {scope.failures} ORDER BY failed_at DESC, id LIMIT {PER_PAGE} OFFSET {(page - 1) * PER_PAGE}"""
    return [Failure(*row) for row in scope.rows(store, sql)]


def jobs(store: Store, scope: Scope, page: int = 1) -> list[JobCount]:
    """Most failures first."""
    source = scope.attempts("submit_host, job, owner, dag_node, outcome, execute_host")
    sql = f"""
        SELECT submit_host, job, max(owner), max(dag_node), count(), countIf(outcome = 'failed') AS failed,
            uniqExact(execute_host), max(moment) AS latest, argMax(outcome, moment), count() OVER ()
        FROM {source} WHERE job IS NOT NULL GROUP BY submit_host, job
        ORDER BY failed DESC, latest DESC, submit_host, job LIMIT {PER_PAGE} OFFSET {(page - 1) * PER_PAGE}"""
    return [JobCount(*row) for row in scope.rows(store, sql)]


def submitters(store: Store, scope: Scope) -> list[tuple[str, str | None]]:
    """The pools and submit hosts that have a job, cluster or DAG with the subject's number."""
    sql = f"SELECT DISTINCT pool, submit_host FROM stored_attempts WHERE {scope.stored} ORDER BY ALL LIMIT 100"
    found = [(pool, host) for pool, host in scope.rows(store, sql)]
    return [one for one in found if one[1]] or found


def whole_attempts(store: Store, scope: Scope) -> list[Attempt]:
    """The subject's latest MAX_OF_JOB, whatever the range, oldest first."""
    sql = f"""
        SELECT record FROM stored_attempts FINAL WHERE {scope.stored}
        ORDER BY started DESC, id DESC LIMIT {MAX_OF_JOB}"""
    return [msgspec.json.decode(record, type=Attempt) for (record,) in reversed(scope.rows(store, sql))]


def held(store: Store, scope: Scope) -> Held:
    """The jobs that are on hold now: all, or a user's, or a submit host's."""
    column = {"user": "owner", "host": "submit_host", "cause": "cause", "": "''"}[scope.subject.kind]
    sql = f"""
        SELECT owner, cause, hold_code, count() AS jobs, toFloat64(min(since)), argMax((submit_host, job), since),
            sum(jobs) OVER ()
        FROM stored_held_jobs FINAL WHERE held AND {IN_POOL_OR_ANY} AND {column} = {{whose:String}}
        GROUP BY owner, cause, hold_code ORDER BY jobs DESC, owner, cause LIMIT 50"""
    rows = scope.rows(store, sql, whose=scope.subject.name)
    return Held([HeldGroup(*row[:-1]) for row in rows], rows[0][-1] if rows else 0)
