from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import variables as v
from deploy.grafana import widgets as w
from deploy.grafana.variables import IN_POOL
from deploy.grafana.widgets import FAILED_IN_RANGE, HOURS_LOST, STARTED_IN_RANGE

_OWNED = v.matching("owner")
_STARTED = f"{STARTED_IN_RANGE} AND {_OWNED}"
_FAILED = f"{FAILED_IN_RANGE} AND {_OWNED}"
_HELD = f"held_jobs WHERE {IN_POOL} AND {_OWNED}"
_TO_OWNER = w.link("owners", owner="owner")


def build() -> Dashboard:
    panels = [
        w.rows(
            "Owners",
            f"""
            SELECT owner, count() AS attempts, countIf(outcome = 'failed') AS failures, {w.FAILURE_RATE},
                {HOURS_LOST}, {w.MAIN_CAUSE}, pool
            FROM attempts WHERE {_STARTED} AND owner IS NOT NULL
            GROUP BY pool, owner ORDER BY failures DESC, owner, pool LIMIT 500""",
            "Of the attempts that started in the time range. A failure need not be its owner's fault.",
            columns={"owner": _TO_OWNER, "rate": w.in_unit("percentunit")},
        ),
        w.outcomes("Attempts by outcome", _STARTED, "Of the chosen owners, by when they started."),
        w.failures("Failures by cause", "cause", _FAILED, "Of the chosen owners, by when they failed."),
        w.rows(
            "Held jobs by owner",
            f"""
            SELECT owner, count() AS jobs, cause, hold_code, min(since) AS oldest,
                argMax(reason, since) AS example, pool
            FROM {_HELD}
            GROUP BY pool, owner, cause, hold_code ORDER BY jobs DESC, owner, cause, hold_code, pool LIMIT 500""",
            "On hold now, whatever the time range.",
            columns={"owner": _TO_OWNER, "example": w.WRAPPED},
        ),
        w.rows(
            "Held jobs",
            f"""
            SELECT since, job, submit_host, owner, reason, dag_node, incident_id, pool, {w.own_range("since", "since")}
            FROM {_HELD} ORDER BY since DESC, submit_host, job, pool LIMIT 500""",
            "The 500 that were held last. An incident's dashboard has the command that releases its jobs.",
            height=10,
            columns={"job": w.TO_JOB, "incident_id": w.ATTEMPT_LINKS["incident_id"], **w.RANGE_COLUMNS},
        ),
        w.failed_attempts(_FAILED, "The latest 500 of the chosen owners."),
    ]
    return w.board("owners", "Owners and held jobs", panels, [v.of_attempts("owner", "Owner")])
