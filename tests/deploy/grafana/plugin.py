"""Stands in for Grafana and its ClickHouse plugin: finds each query, expands it as they do, and sends it."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import yaml
from clickhouse_driver import Client

import deploy.grafana

FOLDER = Path(deploy.grafana.__file__).parent
BOARDS = {
    path.stem.removeprefix("condorscope-"): json.loads(path.read_text())
    for path in sorted(FOLDER.glob("dashboards/*.json"))
}


def provisioned(kind):
    return yaml.safe_load((FOLDER / "provisioning" / kind / "condorscope.yaml").read_text())


def variables_of(board):
    return [variable["name"] for variable in BOARDS[board]["templating"]["list"]]


def percentencode(value):
    return quote("{" + ",".join(value) + "}" if isinstance(value, list) else value, safe="")


def defaults_of(board):
    """All, where a variable has it. The others are empty until their list has come."""
    return {variable["name"]: variable.get("allValue", "") for variable in BOARDS[board]["templating"]["list"]}


def expand(sql, start, end, variables=None):
    """Variables expand in the browser, and macros after them on the server. Only the forms that we use are known."""
    sql = re.sub(r"\$\{(\w+):percentencode\}", lambda found: percentencode(variables[found[1]]), sql)
    step = max(10, (end - start) // 144)
    plain = {"fromTime": f"toDateTime({start})", "toTime": f"toDateTime({end})", "interval_s": str(step)}
    macros = {
        "timeFilter": f"{{0}} >= toDateTime({start}) AND {{0}} <= toDateTime({end})",
        "timeFrom": f"{{0}} >= toDateTime({start})",
        "timeTo": f"{{0}} <= toDateTime({end})",
        "timeInterval": f"toStartOfInterval(toDateTime({{0}}), INTERVAL {step} second)",
    }
    sql = re.sub(r"\$__(\w+)\((\w+)\)", lambda found: macros[found[1]].format(found[2]), sql)
    sql = re.sub(r"\$__(\w+)", lambda found: plain[found[1]], sql)
    assert "$" not in sql, f"not expanded: {sql}"
    return sql


class Datasource:
    """Logs in as the provisioning file says, to a `ServerWithAccounts`."""

    def __init__(self, server):
        (source,) = provisioned("datasources")["datasources"]
        options = source["jsonData"]
        self.client = Client(
            server.host,
            port=server.port,
            user=options["username"],
            password=server.environment[source["secureJsonData"]["password"].removeprefix("$")],
            database=options["defaultDatabase"],
            settings={"max_execution_time": options["queryTimeout"]},
        )

    def run(self, sql, start, end, variables=None):
        """The rows, and each column's type by its name."""
        rows, columns = self.client.execute(expand(sql, start, end, variables), with_column_types=True)
        return rows, dict(columns)

    def panel(self, board, title, start, end, **variables):
        (panel,) = (panel for panel in BOARDS[board]["panels"] if panel["title"] == title)
        return self.run(panel["targets"][0]["rawSql"], start, end, defaults_of(board) | variables)
