from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import variables as v
from deploy.grafana import widgets as w
from deploy.grafana.widgets import FAILED_IN_RANGE, HOURS_LOST, STARTED_IN_RANGE

_LABELS = {"execute_host": "Execute host", "submit_host": "Submit host", "file_server": "File server", "file": "File"}
_ON_HOST = f"{v.matching('execute_host')} AND {v.matching('submit_host')}"
_STARTED = f"{STARTED_IN_RANGE} AND {_ON_HOST}"
_FAILED = f"{FAILED_IN_RANGE} AND {_ON_HOST} AND {v.matching('file')} AND {v.matching('file_server')}"


def _hosts(title: str, column: str) -> w.Panel:
    return w.rows(
        title,
        f"""
        SELECT {column}, count() AS attempts, countIf(outcome = 'failed') AS failures,
            {w.FAILURE_RATE},
            countIf(outcome = 'failed' AND has(suspects, '{column}')) AS `host suspected`, {HOURS_LOST},
            maxIf(ended, outcome = 'completed') AS `last success`, pool
        FROM attempts WHERE {_STARTED} AND {column} IS NOT NULL
        GROUP BY pool, {column} ORDER BY `host suspected` DESC, failures DESC, {column}, pool LIMIT 500""",
        "Of the attempts that started in the time range. The file variables do not apply: a success names no file.",
        width=12,
        columns={column: w.link("hosts", **{column: column}), "rate": w.in_unit("percentunit")},
    )


def build() -> Dashboard:
    panels = [
        w.outcomes("Attempts by outcome", _STARTED, "On the chosen hosts, by when they started."),
        w.failures("Failures by cause", "cause", _FAILED, "For the chosen hosts and files, by when they failed."),
        _hosts("Execute hosts", "execute_host"),
        _hosts("Submit hosts", "submit_host"),
        w.rows(
            "File servers",
            f"""
            SELECT file_server, count() AS failures,
                countIf(has(suspects, 'file_server')) AS `server suspected`, uniqExact(file) AS files,
                uniqExact(execute_host) AS hosts, max(failed_at) AS latest, pool
            FROM attempts WHERE {_FAILED} AND file_server IS NOT NULL
            GROUP BY pool, file_server ORDER BY `server suspected` DESC, failures DESC, file_server, pool LIMIT 100""",
            "The servers in the UNC paths and URLs of failures. Many files on many hosts point to the server.",
            width=12,
            columns={"file_server": w.link("hosts", file_server="file_server")},
        ),
        w.failures(
            "Failures by file server", "file_server", f"{_FAILED} AND file_server IS NOT NULL", "By when they failed."
        ),
        w.failed_attempts(_FAILED, "The latest 500 for the chosen hosts and files."),
    ]
    return w.board("hosts", "Hosts and file servers", panels, [v.of_attempts(*one) for one in _LABELS.items()])
