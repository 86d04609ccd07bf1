"""The part of the second schema that divides the time for which slots were claimed into classes.

An attempt's claim is cut at a few moments, each held between the one before and the end. The stretches between them
therefore add up to the claim whatever the logs say, and a row that lacks a moment has an empty stretch there.
"""

from schemas.migrations.ddl import (
    FLAG,
    LAST_MILLISECOND,
    MAYBE_INTEGER,
    MAYBE_NUMBER,
    MAYBE_TEXT,
    MAYBE_TIME,
    MAYBE_WORD,
    NUMBER,
    TEXT,
    TIME,
    Column,
    view,
)
from schemas.migrations.v1_columns import POOL

NEW_IN_ATTEMPTS = [
    Column("job_started", MAYBE_TIME, "When the job's own process started, or else when its input was in place"),
    Column("checkpointed", MAYBE_TIME, "When it last saved a checkpoint"),
    Column("checkpoint_seconds", MAYBE_NUMBER, "How long it took to upload its checkpoints"),
    Column("reconnected", MAYBE_TIME, "When it last recovered from a disconnect"),
    Column("claim_ended", MAYBE_TIME, "When both sides were done with it, or else its last trace"),
    Column("open_on", MAYBE_WORD, "Set while it holds its slot: the host whose logs will tell the end"),
    Column("eviction", MAYBE_WORD, "Why it was evicted or removed, as an id such as drained or preempted"),
]

_CLASSES = ("useful", "transferring", "failed", "evicted", "reconnecting", "lingering", "running", "unknown")
_CLASS = "Enum8(" + ", ".join(f"'{name}' = {number}" for number, name in enumerate(_CLASSES, 1)) + ")"
_USEFUL, _TRANSFERRING, _FAILED, _EVICTED, _RECONNECTING, _LINGERING, _RUNNING, _UNKNOWN = range(1, 9)


def _ms(time: str) -> str:
    return f"toUnixTimestamp64Milli({time})"


# The latest time that an attempt's claim can reach. Its index lets a period skip the attempts that ended before it.
_REACH = f"if(open_on IS NULL, {_ms('coalesce(claim_ended, ended, started)')}, {LAST_MILLISECOND})"

# Whether an incident's fault is its jobs' owner's. A file that several users miss is not.
_INCIDENT_SIDE = """multiIf(
    kind IN ('cluster', 'job', 'owner', 'workflow') AND side IS NULL, 'user',
    side != 'user' OR side IS NULL, side,
    kind IN ('execute_host', 'site'), 'execute', kind = 'submit_host', 'submit',
    kind = 'file_server' OR length(owners) > 1, 'storage', side)"""
_MEMBERS = f"""
SELECT member.pool AS member_pool, attempt_id, toNullable(incident) AS member_of, incident_cause, incident_side
FROM stored_memberships AS member FINAL
JOIN (
    SELECT pool, arrayJoin(arrayPushBack(aliases, id)) AS known_id, id AS incident, cause AS incident_cause,
        {_INCIDENT_SIDE} AS incident_side
    FROM stored_incidents FINAL WHERE state IN ('open', 'resolved')
) AS known ON member.pool = known.pool AND member.incident_id = known_id"""
_HOSTS = f"""
SELECT pool AS host_pool, host, {_ms("last_event")} - toInt64(1000 * ifNull(clock_offset, 0)) AS read_until
FROM stored_hosts FINAL"""

# The class of the job's own run, and the moments in milliseconds. A black hole's attempts complete, to no use.
_MOMENTS = f"""
    multiIf(outcome = 'failed' OR (outcome = 'completed' AND member_of IS NOT NULL), {_FAILED},
        outcome = 'completed', {_USEFUL}, outcome != 'unknown', {_EVICTED},
        open_on IS NOT NULL AND ended IS NULL, {_RUNNING}, {_UNKNOWN}) AS run,
    run IN ({_FAILED}, {_EVICTED}) AS lost,
    {_ms("started")} AS t_start,
    greatest(t_start, coalesce({_ms("ended")}, {_ms("claim_ended")}, read_until, t_start)) AS t_end,
    greatest(t_end, coalesce({_ms("claim_ended")}, read_until, t_end)) AS t_free,
    if(outcome = 'removed' OR (outcome = 'completed' AND lost), NULL, {_ms("checkpointed")}) AS saved,
    clamp(multiIf(lost AND saved IS NULL, t_start,
        job_started IS NOT NULL, assumeNotNull({_ms("job_started")}),
        run = {_RUNNING} AND NOT ifNull(ran, transferring_since IS NULL), t_end,
        t_start + toInt64(1000 * ifNull(input_seconds, 0))), t_start, t_end) AS t_input,
    clamp(ifNull(saved, t_input), t_input, t_end) AS t_saved,
    clamp(t_saved - toInt64(1000 * ifNull(checkpoint_seconds, 0)), t_input, t_saved) AS t_upload,
    ifNull(job_ended < reconnected, false) AS ended_unheard,
    clamp(coalesce({_ms("if(ended_unheard, job_ended, NULL)")}, {_ms("lost_contact")}, {_ms("disconnected_since")},
        {_ms("if(lost, NULL, coalesce(job_ended, transferring_since))")}, t_end), t_saved, t_end) AS t_run,
    clamp(multiIf(lost_contact IS NOT NULL OR disconnected_since IS NOT NULL, t_end,
        ended_unheard, assumeNotNull({_ms("reconnected")}), t_run), t_run, t_end) AS t_wait"""
_CUTS = ("t_start", "t_input", "t_upload", "t_saved", "t_run", "t_wait", "t_end", "t_free")
_STRETCHES = (
    *(_TRANSFERRING, _USEFUL, _TRANSFERRING, "run", _RECONNECTING),
    *(f"if(lost, run, {_TRANSFERRING})", _LINGERING),
)

_EVICTION_SIDE = """multiIf(eviction IN ('removed', 'held_by_user', 'job_policy') OR outcome = 'removed', 'user',
    eviction IN ('host_policy', 'drained', 'shutdown'), 'execute', eviction = 'system_policy', 'submit', NULL)"""
_IS_LOSS = f"(lost AND number NOT IN ({_USEFUL}, {_TRANSFERRING}))"
_HOURS = "(stretch_end - stretch_start) / 3600000"
_COLUMNS = [
    POOL,
    Column("attempt_id", TEXT, "Its attempt's id", "id"),
    Column("class", _CLASS, f"{', '.join(_CLASSES[:-1])} or unknown", f"CAST(number AS {_CLASS})"),
    Column("since", TIME, "When this stretch began", "fromUnixTimestamp64Milli(stretch_start, 'UTC')"),
    Column("until", TIME, "When it ended", "fromUnixTimestamp64Milli(stretch_end, 'UTC')"),
    Column(
        "hours", NUMBER, "Core-hours where the slot's CPUs are known, else slot-hours", f"ifNull(cpus, 1) * {_HOURS}"
    ),
    Column("slot_hours", NUMBER, "Its length", _HOURS),
    Column("core_hours", MAYBE_NUMBER, "Its length times the slot's CPUs, where known", f"cpus * {_HOURS}"),
    Column("gpu_hours", MAYBE_NUMBER, "Its length times the slot's GPUs, where known", f"gpus * {_HOURS}"),
    Column("cause", MAYBE_WORD, "Why the attempt failed or was evicted", f"if({_IS_LOSS}, why, NULL)"),
    Column("side", MAYBE_WORD, "The side at fault; user only if the owner caused it", f"if({_IS_LOSS}, whose, NULL)"),
    Column("incident_id", MAYBE_TEXT, "The incident that the loss counts towards", f"if({_IS_LOSS}, member_of, NULL)"),
    Column("job_error", FLAG, "Whether the job ended by itself, with an exit code other than 0 or a signal"),
    Column("submit_host", MAYBE_WORD, "As in attempts, like the rest"),
    Column("job", MAYBE_TEXT, "Such as 12.0"),
    Column("owner", MAYBE_WORD, "The job's owner"),
    Column("accounting_group", MAYBE_WORD, "The job's accounting group"),
    Column("execute_host", MAYBE_WORD, "The slot's host"),
    Column("site", MAYBE_WORD, "The slot's site"),
    Column("submit_version", MAYBE_WORD, "HTCondor's version on the submit host"),
    Column("execute_version", MAYBE_WORD, "HTCondor's version on the execute host"),
    Column("cpus", MAYBE_INTEGER, "The slot's CPUs"),
    Column("gpus", MAYBE_INTEGER, "The slot's GPUs"),
]
_AS_STORED = "pool, id, submit_host, job, owner, accounting_group, execute_host, site, submit_version, execute_version"


def _stretches(since: str | None = None, until: str | None = None) -> str:
    """Each attempt's stretches, cut off at a period's edges if it is given."""
    cuts = [f"least(greatest({cut}, {_ms(since)}), {_ms(until)})" if since and until else cut for cut in _CUTS]
    within = f"AND started < {until} AND {_REACH} > {_ms(since)}" if since else ""
    return f"""(
    SELECT {_AS_STORED}, cpus, gpus, member_of, {_MOMENTS},
        multiIf(outcome = 'failed', cause, outcome = 'completed', incident_cause, outcome = 'removed', 'removed',
            ifNull(nullIf(eviction, 'unknown'), 'evicted')) AS why,
        if(member_of IS NULL, coalesce(side, {_EVICTION_SIDE}), incident_side) AS whose,
        outcome = 'completed' AND (ifNull(exit_code, 0) != 0 OR exit_signal IS NOT NULL) AS job_error
    FROM stored_attempts AS attempt FINAL
    LEFT ANY JOIN ({_MEMBERS}) AS members ON pool = member_pool AND id = attempt_id
    LEFT ANY JOIN ({_HOSTS}) AS hosts ON pool = host_pool AND open_on = host
    WHERE NOT superseded {within}
)
ARRAY JOIN [{", ".join(map(str, _STRETCHES))}] AS number,
    [{", ".join(cuts[:-1])}] AS stretch_start, [{", ".join(cuts[1:])}] AS stretch_end
WHERE stretch_end > stretch_start"""


_SELECTED = ", ".join(f"{column.expression or column.name} AS `{column.name}`" for column in _COLUMNS)
_PERIOD = _stretches(f"{{since:{TIME}}}", f"{{until:{TIME}}}")

STATEMENTS = [
    f"ALTER TABLE stored_attempts ADD INDEX IF NOT EXISTS by_reach {_REACH} TYPE minmax GRANULARITY 1",
    view("hours", "Each stretch of claimed time, in exactly one class", _COLUMNS, _stretches()),
    f"CREATE OR REPLACE VIEW hours_between AS SELECT {_SELECTED} FROM {_PERIOD}",
]
