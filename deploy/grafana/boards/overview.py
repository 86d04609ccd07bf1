from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import widgets as w
from deploy.grafana.variables import IN_POOL
from deploy.grafana.widgets import FAILED_IN_RANGE, HOURS_LOST, STARTED_IN_RANGE


def build() -> Dashboard:
    panels = [
        w.number(
            "Open incidents",
            f"SELECT count() AS incidents FROM incidents WHERE {IN_POOL} AND state = 'open'",
            "Open now, whatever the time range.",
            width=5,
            red_from=1,
        ),
        w.number(
            "Held jobs",
            f"SELECT count() AS jobs FROM held_jobs WHERE {IN_POOL}",
            "On hold now, whatever the time range. The owners' dashboard lists them.",
            width=4,
        ),
        w.number(
            "Attempts",
            f"SELECT count() AS attempts FROM attempts WHERE {STARTED_IN_RANGE}",
            "Started in the time range.",
            width=5,
        ),
        w.number(
            "Failure rate",
            f"""
            SELECT countIf(outcome = 'failed') / nullIf(count(), 0) AS rate
            FROM attempts WHERE {STARTED_IN_RANGE} AND outcome != 'unknown'""",
            "Of the attempts that started in the time range and have ended.",
            width=5,
            unit="percentunit",
        ),
        w.number(
            "Slot-hours lost",
            f"SELECT {HOURS_LOST} FROM attempts WHERE {FAILED_IN_RANGE}",
            "Wasted by attempts that failed in the time range.",
            width=5,
        ),
        w.rows(
            "Incidents",
            f"""
            SELECT title, state, severity, first_failure, last_failure, attempts, jobs, hosts, held_jobs AS held,
                `taken by`, id, pool, {w.INCIDENT_RANGE}
            FROM incidents {w.WHO_HAS_IT}
            WHERE {IN_POOL}
                AND (state = 'open' OR state = 'resolved' AND $__timeFrom(last_failure) AND $__timeTo(first_failure))
            ORDER BY state = 'open' DESC, last_failure DESC LIMIT 200""",
            "Those open now, then those resolved in the time range.",
            columns={
                "title": w.link("incident", w.OWN_RANGE, incident="id"),
                "state": w.coloured(open="red", resolved="green"),
                "severity": w.coloured(critical="red", major="orange", minor="yellow"),
                **w.RANGE_COLUMNS,
            },
        ),
        w.outcomes("Attempts by outcome", STARTED_IN_RANGE, "By when they started. Running attempts are unknown."),
        w.failures("Failures by cause", "cause", FAILED_IN_RANGE, "By when they failed."),
        w.rows(
            "Causes",
            f"""
            SELECT cause, count() AS failures, uniqExact(pool, submit_host, job) AS jobs, {HOURS_LOST},
                min(summary) AS meaning
            FROM attempts WHERE {FAILED_IN_RANGE}
            GROUP BY cause ORDER BY failures DESC, cause""",
            "Of the attempts that failed in the time range.",
            width=12,
        ),
        w.ranked(
            "Slot-hours lost by owner",
            "owner",
            "failed_at",
            "seconds_lost / 3600",
            f"attempts WHERE {FAILED_IN_RANGE}",
            "The owners who lost most, by when their attempts failed.",
        ),
        w.rows(
            "Worst files",
            f"""
            SELECT file, count() AS failures, uniqExact(pool, submit_host, job) AS jobs, max(failed_at) AS latest, pool
            FROM attempts WHERE {FAILED_IN_RANGE} AND file IS NOT NULL
            GROUP BY pool, file ORDER BY failures DESC, file, pool LIMIT 20""",
            "The files and URLs named by most failures.",
            width=12,
            columns={"file": w.TO_FILE},
        ),
        w.rows(
            "Worst execute hosts",
            f"""
            SELECT execute_host, countIf(outcome = 'failed') AS failures,
                countIf(outcome = 'failed' AND has(suspects, 'execute_host')) AS `host suspected`,
                countIf(outcome = 'completed') AS completed, pool
            FROM attempts WHERE {STARTED_IN_RANGE} AND execute_host IS NOT NULL
            GROUP BY pool, execute_host HAVING failures > 0
            ORDER BY `host suspected` DESC, failures DESC, execute_host, pool LIMIT 20""",
            "Ranked by the failures that the host could have caused: a missing input is not its fault.",
            width=12,
            columns={"execute_host": w.TO_HOST},
        ),
    ]
    return w.board("overview", "Pool overview", panels)
