from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import variables as v
from deploy.grafana import widgets as w
from deploy.grafana.variables import IN_POOL

_JOB = f"{IN_POOL} AND job = {v.value('job')} AND {v.matching('submit_host')}"
# Two pools may hold the same logs, as after a replay.
_LATEST_POOL = f"pool IN (SELECT pool FROM attempts WHERE {_JOB} ORDER BY started DESC, pool LIMIT 1)"

# A starter's lines name no job. They are found by host, slot and corrected time, and since the slot's next job may
# start in the same second, cut to those from the starter's first line to its last. That keeps the lines of its
# transfer children, which have other pids.
_LINES = f"""
    WITH (
        SELECT groupArray((number, submit, execute, slot, pid, skew, first_ms, last_ms)) FROM (
            SELECT row_number() OVER (ORDER BY started, id) AS number,
                ifNull(submit_host, '') AS submit, ifNull(execute_host, '') AS execute, ifNull(slot, '') AS slot,
                ifNull(starter_pid, 0) AS pid, toInt64(round(ifNull(clock_offset, 0) * 1000)) AS skew,
                toUnixTimestamp64Milli(started) AS first_ms,
                toUnixTimestamp64Milli(ifNull(ended, started + INTERVAL 14 DAY)) AS last_ms
            FROM attempts WHERE {_JOB} AND {_LATEST_POOL}
            ORDER BY number DESC LIMIT 50)
    ) AS runs,
    120000 AS margin
    SELECT fromUnixTimestamp64Milli(ms, 'UTC') AS timestamp, concat(source, ' | ', text) AS body,
        if(match(text, '(?i)error|fail|denied|exception'), 'error', 'info') AS level
    FROM (
        SELECT toUnixTimestamp64Milli(time) AS ms, concat('shadow ', host) AS source, offset, text
        FROM log_lines
        WHERE {_LATEST_POOL} AND job = {v.value("job")} AND host IN (SELECT arrayJoin(runs).2)
            AND time >= fromUnixTimestamp64Milli(arrayMin(run -> run.7, runs) - margin)
            AND time <= fromUnixTimestamp64Milli(arrayMax(run -> run.8, runs) + margin)
        UNION ALL
        SELECT ms, source, offset, text FROM (
            SELECT toUnixTimestamp64Milli(time) - run.6 AS ms, concat('starter ', host) AS source, offset, text, run,
                ifNull(pid, 0) = run.5 AND run.5 != 0 AS own, countIf(own) OVER same_run AS own_lines,
                minIf((ms, offset), own) OVER same_run AS first, maxIf((ms, offset), own) OVER same_run AS last
            FROM (
                SELECT host, slot, pid, time, offset, text FROM log_lines
                WHERE {_LATEST_POOL} AND daemon = 'starter' AND host IN (SELECT arrayJoin(runs).3)
                    AND time >= fromUnixTimestamp64Milli(arrayMin(run -> run.7 + run.6, runs) - margin)
                    AND time <= fromUnixTimestamp64Milli(arrayMax(run -> run.8 + run.6, runs) + margin)
            ) AS lines
            JOIN (SELECT arrayJoin(runs) AS run, run.3 AS run_host) AS wanted ON host = run_host
            WHERE (ifNull(slot, run.4) = run.4 OR run.4 = '' AND pid = run.5)
                AND ms BETWEEN run.7 - margin AND run.8 + margin
            WINDOW same_run AS (PARTITION BY run.1))
        WHERE if(own_lines > 0, (ms, offset) BETWEEN first AND last, ms BETWEEN run.7 AND run.8))
    ORDER BY ms, source, offset LIMIT 10000"""


def build() -> Dashboard:
    panels = [
        w.rows(
            "Attempts",
            f"""
            SELECT started, ended, outcome, cause, file, submit_host, execute_host, slot,
                pair_confidence AS pairing, clock_offset, incident_id, pool, {w.ATTEMPT_RANGE}
            FROM attempts WHERE {_JOB} ORDER BY started DESC, id LIMIT 1000""",
            "Every attempt of the job that is chosen above, newest first, whatever the time range.",
            columns={
                **{column: style for column, style in w.ATTEMPT_LINKS.items() if column != "job"},
                "outcome": w.coloured(failed="red", completed="green"),
                "clock_offset": w.in_unit("s"),
            },
        ),
        w.rows(
            "Why it failed",
            f"""
            SELECT count() AS failures, max(failed_at) AS latest, summary, argMax(error, failed_at) AS error, next_step
            FROM attempts WHERE {_JOB} AND outcome = 'failed'
            GROUP BY summary, next_step ORDER BY latest DESC""",
            "Each cause, with its latest message.",
            height=6,
            columns={"summary": w.WRAPPED, "error": w.WRAPPED, "next_step": w.WRAPPED},
        ),
        w.rows(
            "In the queue",
            f"""
            SELECT time, kind AS event, reason, hold_code, exit_code, submit_host, pool FROM job_events WHERE {_JOB}
            ORDER BY time DESC, turn DESC, pool LIMIT 1000""",
            "Its submission, holds, releases and end, newest first.",
            height=6,
            columns={"reason": w.WRAPPED},
        ),
        w.log(
            "Shadow and starter lines",
            _LINES,
            "The last 50 attempts in its latest pool, up to 10,000 lines. The time on the left is the submit host's; "
            "the one in the line is as its host wrote it.",
        ),
    ]
    return w.board("job", "Job", panels, [v.jobs(), v.of_attempts("submit_host", "Submit host")])
