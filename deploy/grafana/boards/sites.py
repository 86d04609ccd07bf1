from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import variables as v
from deploy.grafana import widgets as w
from deploy.grafana.widgets import FAILED_IN_RANGE, HOURS_LOST, STARTED_IN_RANGE

_AT_SITE = f"site IS NOT NULL AND {v.matching('site')}"
_STARTED = f"{STARTED_IN_RANGE} AND {_AT_SITE}"
_FAILED = f"{FAILED_IN_RANGE} AND {_AT_SITE}"


def build() -> Dashboard:
    panels = [
        w.rows(
            "Sites",
            f"""
            SELECT site, count() AS attempts, countIf(outcome = 'failed') AS failures, {w.FAILURE_RATE},
                countIf(outcome = 'evicted') AS evictions, uniqExact(execute_host) AS hosts, {HOURS_LOST},
                {w.MAIN_CAUSE}, maxIf(ended, outcome = 'completed') AS `last success`, pool
            FROM attempts WHERE {_STARTED}
            GROUP BY pool, site ORDER BY failures DESC, site, pool LIMIT 500""",
            "Of the attempts that started in the time range. Empty unless job ads record their slot's site.",
            height=10,
            columns={"site": w.link("sites", site="site"), "rate": w.in_unit("percentunit")},
        ),
        w.outcomes("Attempts by outcome", _STARTED, "At the chosen sites, by when they started."),
        w.failures("Failures by site", "site", _FAILED, "By when they failed."),
        w.rows(
            "Hosts with failures",
            f"""
            SELECT execute_host, site, countIf(outcome = 'failed') AS failures, {w.FAILURE_RATE}, {w.MAIN_CAUSE}, pool
            FROM attempts WHERE {_STARTED} AND execute_host IS NOT NULL
            GROUP BY pool, site, execute_host HAVING failures > 0
            ORDER BY failures DESC, execute_host, pool LIMIT 500""",
            "A few hosts with most of a site's failures point to those hosts, and an even spread to the site.",
            width=12,
            columns={"execute_host": w.TO_HOST, "rate": w.in_unit("percentunit")},
        ),
        w.failures("Failures by cause", "cause", _FAILED, "At the chosen sites, by when they failed."),
        w.failed_attempts(_FAILED, "The latest 500 at the chosen sites."),
    ]
    return w.board("sites", "Sites", panels, [v.of_attempts("site", "Site")])
