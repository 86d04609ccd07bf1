"""The few kinds of panel that the dashboards use, each around one ClickHouse query."""

from collections.abc import Mapping, Sequence
from inspect import cleandoc
from typing import Self, TypeVar

from grafana_foundation_sdk.builders import common, dashboard, logs, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

from deploy.grafana.variables import DATASOURCE, IN_POOL, pools

P = TypeVar("P", stat.Panel, table.Panel, timeseries.Panel, logs.Panel)
Panel = Builder[model.Panel]
Style = list[model.DynamicConfigValue]

_FORMATS = {"timeseries": 0, "table": 1, "logs": 2}
_TAG = "condorscope"
_LABELS = 12  # in one chart; the rest are summed

STARTED_IN_RANGE = f"{IN_POOL} AND $__timeFilter(started)"
FAILED_IN_RANGE = f"{IN_POOL} AND outcome = 'failed' AND $__timeFilter(failed_at)"
OWN_RANGE = "from=${__data.fields.from_ms}&to=${__data.fields.to_ms}"
HOURS_LOST = "round(sum(seconds_lost) / 3600, 2) AS `slot-hours lost`"
FAILURE_RATE = "failures / nullIf(countIf(outcome != 'unknown'), 0) AS rate"
MAIN_CAUSE = "nullIf(topKIf(1, 100)(ifNull(cause, ''), outcome = 'failed')[1], '') AS `main cause`"
WHO_HAS_IT = """LEFT JOIN (
                SELECT pool AS its_pool, incident_id, author AS `taken by` FROM answers WHERE in_force) AS ack
                ON pool = its_pool AND id = incident_id"""
# Grafana shows an annotation's text as HTML.
_INCIDENTS = f"""
    SELECT first_failure AS time, last_failure AS timeEnd, encodeXMLComponent(title) AS text,
        concat(severity, ',', cause) AS tags
    FROM (
        SELECT first_failure, last_failure, title, severity, cause FROM incidents
        WHERE {IN_POOL} AND state != 'withdrawn' AND $__timeFrom(last_failure) AND $__timeTo(first_failure)
        ORDER BY attempts DESC, id LIMIT 100)
    ORDER BY time"""


class Query(Dataquery, Builder[Dataquery]):
    """The SDK has no builder for the ClickHouse plugin."""

    def __init__(self, sql: str, kind: str) -> None:
        self.sql = cleandoc(sql)
        self.kind = kind

    def build(self) -> Self:
        return self

    def to_json(self) -> dict[str, object]:
        return {
            "refId": "A",
            "datasource": DATASOURCE,
            "editorType": "sql",
            "pluginVersion": "4.20.0",
            "format": _FORMATS[self.kind],
            "queryType": self.kind,
            "rawSql": self.sql,
        }


def board(
    name: str,
    title: str,
    panels: Sequence[Panel],
    variables: Sequence[dashboard.QueryVariable] = (),
    since: str = "now-24h",
) -> model.Dashboard:
    """Each has the choice of pools before its own `variables`, and the incidents as annotations."""
    others = dashboard.DashboardLink("condorscope").type(model.DashboardLinkType.DASHBOARDS).tags([_TAG])
    built = dashboard.Dashboard(title).uid(f"{_TAG}-{name}").tags([_TAG]).readonly().timezone("utc")
    built.time(since, "now").refresh("1m").link(others.keep_time(True).include_vars(True))
    for variable in (pools(), *variables):
        built.with_variable(variable)
    incidents = dashboard.AnnotationQuery().name("Incidents").datasource(DATASOURCE).icon_color("red")
    built.annotation(incidents.target(Query(_INCIDENTS, "table")))  # type: ignore[arg-type]
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        built.with_panel(panel)
    return built.build()


def number(
    title: str, sql: str, about: str, width: int = 6, unit: str = "short", red_from: float | None = None
) -> Panel:
    steps = [model.Threshold(None, "text" if red_from is None else "green")]
    steps += [] if red_from is None else [model.Threshold(red_from, "red")]
    panel = stat.Panel().unit(unit).graph_mode(options.BigValueGraphMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    panel.thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    return _placed(panel, title, about, Query(sql, "table"), width, 4)


def rows(
    title: str, sql: str, about: str, width: int = 24, height: int = 8, columns: Mapping[str, Style] | None = None
) -> Panel:
    panel = table.Panel()
    for column, style in (columns or {}).items():
        panel.override_by_name(column, style)
    return _placed(panel, title, about, Query(sql, "table"), width, height)


def bars(title: str, sql: str, about: str, width: int = 12, colours: Mapping[str, str] | None = None) -> Panel:
    """Stacked over time. The query gives `time`, a `label` and a number."""
    panel = timeseries.Panel().draw_style(options.GraphDrawStyle.BARS).fill_opacity(80).min(0)
    panel.stacking(common.StackingConfig().mode(options.StackingMode.NORMAL))
    panel.legend(common.VizLegendOptions().show_legend(True))
    panel.max_data_points(150).interval("10s").display_name("${__field.labels.label}")
    for label, colour in (colours or {}).items():
        fixed = model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})
        panel.override_by_regexp(f"/\\b{label}\\b/", [fixed])
    return _placed(panel, title, about, Query(sql, "timeseries"), width, 8)


def outcomes(title: str, condition: str, about: str) -> Panel:
    sql = f"""
        SELECT $__timeInterval(started) AS time, toString(outcome) AS label, count() AS attempts
        FROM attempts
        WHERE {condition}
        GROUP BY time, label ORDER BY time"""
    colours = {"completed": "green", "failed": "red", "evicted": "orange", "removed": "purple", "unknown": "blue"}
    return bars(title, sql, about, colours=colours)


def failures(title: str, label: str, condition: str, about: str, width: int = 12) -> Panel:
    return ranked(title, label, "failed_at", "1", f"attempts WHERE {condition}", about, width)


def ranked(title: str, label: str, time: str, amount: str, source: str, about: str, width: int = 12) -> Panel:
    """Sums `amount` over time, for the largest labels and for all the others together."""
    sql = f"""
        SELECT time, if(place <= {_LABELS}, name, '(others)') AS label, sum(part) AS amount FROM (
            SELECT *, dense_rank() OVER (ORDER BY whole DESC, name) AS place FROM (
                SELECT $__timeInterval({time}) AS time, toString(ifNull({label}, 'unknown')) AS name,
                    sum({amount}) AS part, sum(part) OVER (PARTITION BY name) AS whole
                FROM {source}
                GROUP BY time, name))
        GROUP BY time, label ORDER BY time"""
    return bars(title, sql, about, width)


def failed_attempts(condition: str, about: str) -> Panel:
    sql = f"""
        SELECT failed_at, job, submit_host, execute_host, slot, cause, file, error, incident_id, pool,
            {ATTEMPT_RANGE}
        FROM attempts WHERE {condition} ORDER BY failed_at DESC, id, pool LIMIT 500"""
    return rows("Failed attempts", sql, about, height=12, columns=ATTEMPT_LINKS)


def log(title: str, sql: str, about: str) -> Panel:
    panel = logs.Panel().show_time(True).wrap_log_message(True).sort_order(options.LogsSortOrder.ASCENDING)
    return _placed(panel, title, about, Query(sql, "logs"), 24, 18)


def own_range(first: str, last: str, still_open: str = "false") -> str:
    """Two columns for a link with `OWN_RANGE`, which opens half an hour either side of its row's times."""
    return (
        f"toString(toUnixTimestamp64Milli({first}) - 1800000) AS from_ms, "
        f"if({still_open}, 'now', toString(toUnixTimestamp64Milli({last}) + 1800000)) AS to_ms"
    )


def link(name: str, times: str = "${__url_time_range}", **columns: str) -> Style:
    """Makes a column open a dashboard on its row's pool. Each keyword is a variable there, and names a column."""
    filled = {"pool": "pool", **columns}
    variables = "".join(f"var-{variable}=${{__data.fields.{c}:percentencode}}&" for variable, c in filled.items())
    url = f"/d/{_TAG}-{name}?{variables}{times}"
    return [model.DynamicConfigValue("links", [{"title": f"Open the {name} dashboard", "url": url}])]


def coloured(**colours: str) -> Style:
    mapping = {"type": "value", "options": {text: {"color": colour} for text, colour in colours.items()}}
    cell = model.DynamicConfigValue("custom.cellOptions", {"type": "color-text"})
    return [model.DynamicConfigValue("mappings", [mapping]), cell]


def in_unit(unit: str) -> Style:
    return [model.DynamicConfigValue("unit", unit)]


HIDDEN = [model.DynamicConfigValue("custom.hidden", True)]
WRAPPED = [model.DynamicConfigValue("custom.cellOptions", {"type": "auto", "wrapText": True})]
INSPECTED = [model.DynamicConfigValue("custom.inspect", True)]
TO_JOB = link("job", job="job", submit_host="submit_host")
TO_HOST = link("hosts", execute_host="execute_host")
TO_FILE = link("hosts", file="file")
RANGE_COLUMNS = {"from_ms": HIDDEN, "to_ms": HIDDEN}
INCIDENT_RANGE = own_range("first_failure", "last_failure", "state = 'open'")
ATTEMPT_RANGE = own_range("started", "ifNull(ended, started)")
ATTEMPT_LINKS = {
    "job": TO_JOB,
    "execute_host": link("hosts", OWN_RANGE, execute_host="execute_host"),
    "file": link("hosts", OWN_RANGE, file="file"),
    "incident_id": link("incident", OWN_RANGE, incident="incident_id"),
    **RANGE_COLUMNS,
}
TICKET_STYLES = {
    "state": coloured(failed="red", retrying="orange"),
    "url": [model.DynamicConfigValue("links", [{"title": "Open the ticket", "url": "${__value.raw:raw}"}])],
}


def _placed(panel: P, title: str, about: str, query: Query, width: int, height: int) -> P:
    return panel.title(title).description(about).datasource(DATASOURCE).with_target(query).span(width).height(height)
