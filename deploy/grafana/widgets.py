"""The few kinds of panel that the dashboards use, each around one ClickHouse query."""

from collections.abc import Mapping, Sequence
from inspect import cleandoc
from typing import Self, TypeVar

from grafana_foundation_sdk.builders import common, dashboard, logs, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

P = TypeVar("P", stat.Panel, table.Panel, timeseries.Panel, logs.Panel)
Panel = Builder[model.Panel]
Style = list[model.DynamicConfigValue]

DATASOURCE = model.DataSourceRef("grafana-clickhouse-datasource", "condorscope")
_FORMATS = {"timeseries": 0, "table": 1, "logs": 2}
_TAG = "condorscope"


def value(variable: str) -> str:
    """A variable as an SQL string. Grafana's own SQL quoting leaves backslashes alone, which breaks UNC paths."""
    return f"decodeURLComponent('${{{variable}:percentencode}}')"


def matching(variable: str, column: str | None = None) -> str:
    """A condition that an empty text box switches off."""
    return f"({value(variable)} = '' OR {column or variable} = {value(variable)})"


IN_POOL = f"pool = {value('pool')}"
STARTED_IN_RANGE = f"{IN_POOL} AND $__timeFilter(started)"
FAILED_IN_RANGE = f"{IN_POOL} AND outcome = 'failed' AND $__timeFilter(failed_at)"
OWN_RANGE = "from=${__data.fields.from_ms}&to=${__data.fields.to_ms}"
HOURS_LOST = "round(sum(seconds_lost) / 3600, 2) AS `slot-hours lost`"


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
    name: str, title: str, panels: Sequence[Panel], boxes: Mapping[str, str] | None = None, since: str = "now-24h"
) -> model.Dashboard:
    """`boxes` are text variables, with their labels."""
    pools = "SELECT DISTINCT pool FROM (SELECT pool FROM hosts UNION ALL SELECT pool FROM incidents) ORDER BY pool"
    pool = dashboard.QueryVariable("pool").label("Pool").datasource(DATASOURCE).query(pools)
    others = dashboard.DashboardLink("condorscope").type(model.DashboardLinkType.DASHBOARDS).tags([_TAG])
    built = dashboard.Dashboard(title).uid(f"{_TAG}-{name}").tags([_TAG]).readonly().timezone("utc")
    built.time(since, "now").refresh("1m").link(others.keep_time(True).include_vars(True))
    built.with_variable(pool.refresh(model.VariableRefresh.ON_DASHBOARD_LOAD))
    for variable, label in (boxes or {}).items():
        built.with_variable(dashboard.TextBoxVariable(variable).label(label).default_value(""))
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
    sql = f"""
        SELECT $__timeInterval(failed_at) AS time, toString(ifNull({label}, 'unknown')) AS label,
            count() AS failures
        FROM attempts
        WHERE {condition}
        GROUP BY time, label ORDER BY time"""
    return bars(title, sql, about, width)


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
    """Makes a column open a dashboard. Each keyword is a variable there, and names the column that fills it."""
    variables = "".join(f"&var-{variable}=${{__data.fields.{c}:percentencode}}" for variable, c in columns.items())
    url = f"/d/{_TAG}-{name}?var-pool=${{pool:percentencode}}{variables}&{times}"
    return [model.DynamicConfigValue("links", [{"title": f"Open the {name} dashboard", "url": url}])]


def coloured(**colours: str) -> Style:
    mapping = {"type": "value", "options": {text: {"color": colour} for text, colour in colours.items()}}
    cell = model.DynamicConfigValue("custom.cellOptions", {"type": "color-text"})
    return [model.DynamicConfigValue("mappings", [mapping]), cell]


def in_unit(unit: str) -> Style:
    return [model.DynamicConfigValue("unit", unit)]


HIDDEN = [model.DynamicConfigValue("custom.hidden", True)]
WRAPPED = [model.DynamicConfigValue("custom.cellOptions", {"type": "auto", "wrapText": True})]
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
