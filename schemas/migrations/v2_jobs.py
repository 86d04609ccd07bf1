"""The part of the second schema on jobs between their attempts, and on the commands that an incident comes with."""

from schemas.migrations.ddl import (
    FLAG,
    INTEGER,
    MAYBE_INTEGER,
    MAYBE_TEXT,
    MAYBE_WORD,
    TEXT,
    TIME,
    WORD,
    Column,
    record_table,
    view,
)
from schemas.migrations.v1_columns import POOL

_OWNER = "Tuple(owner Nullable(String), jobs Int64)"
_COMMAND = "Tuple(stage String, purpose String, host Nullable(String), shell String, text String)"

NEW_IN_INCIDENTS = [
    Column("held_jobs", INTEGER, "Its jobs that are on hold now for one of its failures"),
    Column(
        "held_owners",
        f"Array({_OWNER})",
        "Whose they are, most first; capped",
        f"JSONExtract(record, 'held_owners', 'Array({_OWNER})')",
    ),
    Column(
        "commands",
        f"Array({_COMMAND})",
        "What to run to check, stop and recover, in order; a NULL host is any with HTCondor's tools",
        f"JSONExtract(record, 'commands', 'Array({_COMMAND})')",
    ),
]

_JOB = [
    POOL,
    Column("submit_host", WORD, "The host whose queue has the job"),
    Column("job", TEXT, "Such as 12.0; unique only within a submit host"),
]
_CODES = [
    Column("hold_code", MAYBE_INTEGER, "HTCondor's hold code"),
    Column("hold_subcode", MAYBE_INTEGER, "Its subcode"),
]
_OWNED = Column("owner", MAYBE_WORD, "The job's owner, where a log names one")
_IN_DAG = [
    Column("dag_job", MAYBE_TEXT, "The DAGMan job that submitted it, such as 7.0"),
    Column("dag_node", MAYBE_TEXT, "Its node's name in that DAG"),
]
_EVENTS = [
    *_JOB,
    Column("kind", WORD, "submitted, held, released, removed or finished"),
    Column("time", TIME, "By the submit host's clock"),
    Column("turn", INTEGER, "Orders one log's events within a second"),
    Column("inferred", FLAG, "Whether it is a release that shows only in the job's next start, whose time it has"),
    Column("reason", MAYBE_TEXT, "Why it was held, released or removed"),
    *_CODES,
    Column("exit_code", MAYBE_INTEGER, "A finished job's exit code"),
    Column("exit_signal", MAYBE_INTEGER, "The signal that ended it"),
    _OWNED,
    *_IN_DAG,
    Column("source", WORD, "The kind of log that tells it best, such as events or history"),
    Column("stream", WORD, "That log's name"),
]
_HELD = [
    *_JOB,
    _OWNED,
    Column("since", TIME, "When it was held"),
    *_CODES,
    Column("attempt_id", MAYBE_TEXT, "The attempt that ended in the hold, or whose failure brought it on"),
    Column("cause", MAYBE_WORD, "Why that attempt failed"),
]

_BY_JOB = "PARTITION BY pool, submit_host, job"
_IN_TURN = "ORDER BY time, stream, turn ROWS BETWEEN UNBOUNDED PRECEDING AND"
# Each row is one log's word. This is the rule of schemas.jobs.distinct.
_TOLD_BEST = f"""(
SELECT * EXCEPT (owner, dag_job, dag_node), any_owner AS owner, any_dag AS dag_job, any_node AS dag_node FROM (
    SELECT *, min(witness) OVER ({_BY_JOB}, run) AS best_in_run, min(witness) OVER (
        {_BY_JOB}, kind ORDER BY toUnixTimestamp(time) RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING
    ) AS best_nearby FROM (
        SELECT *, sum(changes) OVER ({_BY_JOB} {_IN_TURN} CURRENT ROW) AS run FROM (
            SELECT {", ".join(f"`{column.name}`" for column in _EVENTS)},
                concat(
                    toString(toUInt8(inferred OR (kind = 'held' AND reason IS NULL))),
                    toString(indexOf(['events', 'job_log', 'shadow', 'schedd', 'epochs', 'history'], source)),
                    stream
                ) AS witness,
                kind != lagInFrame(toString(kind)) OVER whole AS changes,
                anyLast(owner) OVER whole AS any_owner,
                anyLast(dag_job) OVER whole AS any_dag,
                anyLast(dag_node) OVER whole AS any_node
            FROM stored_job_events FINAL WINDOW whole AS ({_BY_JOB} {_IN_TURN} UNBOUNDED FOLLOWING)
        )
    )
) WHERE witness = best_in_run AND witness = best_nearby)"""

_STILL_HELD = "FROM stored_held_jobs FINAL WHERE held"
_HELD_NOW = f"""(SELECT {", ".join(column.name for column in _HELD)} {_STILL_HELD}) AS hold
LEFT ANY JOIN (
    SELECT pool AS its_pool, submit_host AS its_host, job AS its_job,
        groupArrayIf((time, reason), reason IS NOT NULL AND kind = 'held') AS reasons,
        argMax(dag_job, time) AS dag_job, argMax(dag_node, time) AS dag_node
    FROM stored_job_events FINAL WHERE (pool, submit_host, job) IN (SELECT pool, submit_host, job {_STILL_HELD})
    GROUP BY pool, submit_host, job
) AS told ON pool = its_pool AND submit_host = its_host AND job = its_job
LEFT ANY JOIN (
    SELECT pool AS member_pool, attempt_id AS member, incident_id AS member_of FROM stored_memberships FINAL
    WHERE (pool, attempt_id) IN (SELECT pool, assumeNotNull(attempt_id) {_STILL_HELD})
) AS membership ON pool = member_pool AND attempt_id = member
LEFT ANY JOIN (
    SELECT pool AS alias_pool, arrayJoin(aliases) AS alias_id, toNullable(id) AS survivor
    FROM stored_incidents FINAL WHERE state != 'merged'
) AS renamed ON pool = alias_pool AND member_of = alias_id"""
_HELD_VIEW = [
    *_HELD,
    Column("reason", MAYBE_TEXT, "As condor_q shows it", "arrayFirst(one -> one.1 = since, reasons).2"),
    *_IN_DAG,
    Column("incident_id", MAYBE_TEXT, "The incident of that attempt", "ifNull(survivor, member_of)"),
]

TABLES = ("stored_job_events", "stored_held_jobs")
STATEMENTS = [
    record_table(
        "stored_job_events", _EVENTS, "pool, submit_host, job, stream, kind, time", partition="toYYYYMM(time)"
    ),
    record_table("stored_held_jobs", [*_HELD, Column("held", FLAG, "")], "pool, submit_host, job"),
    view("job_events", "Each submission, hold, release, removal and end of a job, once", _EVENTS, _TOLD_BEST),
    view("held_jobs", "The jobs that are on hold now, as far as the logs tell", _HELD_VIEW, _HELD_NOW),
]
