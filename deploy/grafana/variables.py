"""The dashboards' variables: the values that each offers, and how a query reads it."""

from inspect import cleandoc

from grafana_foundation_sdk.builders.dashboard import QueryVariable
from grafana_foundation_sdk.models import dashboard as model

DATASOURCE = model.DataSourceRef("grafana-clickhouse-datasource", "condorscope")
ALL = "*"
_RECENT = "started > now() - INTERVAL 7 DAY"


def value(variable: str) -> str:
    """A variable as an SQL string. Grafana's own SQL quoting leaves backslashes alone, which breaks UNC paths."""
    return f"decodeURLComponent('${{{variable}:percentencode}}')"


def matching(variable: str) -> str:
    """A condition on the column of that name, which All switches off."""
    return f"({value(variable)} IN ('', '{ALL}') OR {variable} = {value(variable)})"


# Grafana writes one choice as it is, and a list as {a,b}.
_POOLS = value("pool")
IN_POOL = (
    f"({_POOLS} IN ('{ALL}', pool) OR startsWith({_POOLS}, '{{') "
    f"AND position(concat(',', substring({_POOLS}, 2, -1), ','), concat(',', pool, ',')) > 0)"
)


def offering(name: str, label: str, sql: str, with_all: bool = True) -> QueryVariable:
    """A list of what `sql` gives: values, or values and their labels. Any other value can be typed.

    The list never follows the time range, or each refresh would drop a typed or linked value that it lacks.
    """
    variable = QueryVariable(name).label(label).datasource(DATASOURCE).query(cleandoc(sql)).allow_custom_value(True)
    built = variable.build()
    built.auto = built.auto_min = built.auto_count = None  # the SDK's defaults are for variables of another type
    if with_all:
        variable.include_all(True).all_value(ALL).current(model.VariableOption(text="All", value="$__all"))
    return variable.refresh(model.VariableRefresh.ON_DASHBOARD_LOAD)


def pools() -> QueryVariable:
    sql = "SELECT DISTINCT pool FROM (SELECT pool FROM hosts UNION ALL SELECT pool FROM incidents) ORDER BY pool"
    return offering("pool", "Pools", sql).multi(True)


def of_attempts(column: str, label: str) -> QueryVariable:
    """Offers that column's values of the last week, those with most failures first."""
    sql = f"""
        SELECT {column} FROM attempts WHERE {IN_POOL} AND {_RECENT} AND {column} IS NOT NULL
        GROUP BY {column} ORDER BY countIf(outcome = 'failed') DESC, {column} LIMIT 5000"""
    return offering(column, label, sql)


def jobs() -> QueryVariable:
    sql = f"""
        SELECT job FROM attempts WHERE {IN_POOL} AND {_RECENT} AND outcome = 'failed' AND job IS NOT NULL
        GROUP BY job ORDER BY max(failed_at) DESC, job LIMIT 1000"""
    return offering("job", "Job, such as 12.0", sql, with_all=False)


def incidents() -> QueryVariable:
    sql = f"""
        SELECT id, concat(formatDateTime(opened, '%F %R '), title) AS label FROM incidents
        WHERE {IN_POOL} AND state != 'withdrawn' ORDER BY opened DESC, id LIMIT 1000"""
    return offering("incident", "Incident", sql, with_all=False)
