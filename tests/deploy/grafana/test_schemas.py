"""The files against the types that Grafana's makers publish: @grafana/schema from npm, and their Python SDK."""

import copy
import json
import re
import subprocess

import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models import alerting, expr

from deploy.stack.cache import cached, run_tool, unavailable
from tests.deploy.grafana.plugin import BOARDS, FOLDER, provisioned
from tests.support import require

OLDEST = "11.6.16"
COMPOSED = re.search(r"image: grafana/grafana:(\S+)", (FOLDER.parent / "compose.yaml").read_text())[1]
COMPILER = "typescript@7.1.2"
PANEL_TYPES = {"stat": "Stat", "table": "Table", "timeseries": "TimeSeries", "logs": "Logs"}
FIELD_TYPES = {"table": "schema.TableFieldOptions", "timeseries": "schema.GraphFieldConfig"}
# As the oldest Grafana spells them. Newer ones convert both in the table panel's `tableMigrationHandler`.
CONVERTED_ON_LOAD = [("custom.hidden", True), ("custom.cellOptions", {"type": "auto", "wrapText": True})]
# JSON holds an enumeration's value. Grafana fills in the options that a file leaves out.
PRELUDE = """
type Json<T> = unknown extends T ? T : T extends string ? `${T}` : T extends object ? {[K in keyof T]: Json<T[K]>} : T;
type Some<T> = Json<{[K in keyof T]?: T[K] extends (infer _)[] ? T[K] : Partial<T[K]>}>;
"""


def fetch(folder):
    schemas = [f"schema-{version}@npm:@grafana/schema@{version}" for version in (OLDEST, COMPOSED)]
    run_tool(["npm", "install", "--prefix=.", "--ignore-scripts", COMPILER, *schemas], folder, "fetch Grafana's schema")


def as_typescript(boards, version):
    """The compiler refuses a literal that lacks a field, or has an unknown one or a value of another type."""
    package = f"schema-{version}"
    lines = [f"import type * as schema from '{package}';", PRELUDE]
    for kind, name in PANEL_TYPES.items():
        path = f"./node_modules/{package}/dist/esm/raw/composable/{kind}/panelcfg/x/{name}PanelCfg_types.gen"
        lines.append(f"import type * as {kind} from '{path}';")

    def check(value, wanted):
        lines.append(f"({json.dumps(value)}) satisfies {wanted};")

    for board in copy.deepcopy(boards):
        for annotation in board["annotations"]["list"]:  # the rest is the plugin's, which publishes no types
            annotation["target"] = {name: annotation["target"][name] for name in ("refId", "datasource", "queryType")}
        check(board, "Json<schema.Dashboard>")
        for panel in board["panels"]:
            check(panel.get("options", {}), f"Some<{panel['type']}.Options>")
            fields = panel.get("fieldConfig", {"defaults": {}, "overrides": []})
            settings = [{f"custom.{name}": value} for name, value in fields["defaults"].get("custom", {}).items()]
            settings += [{one["id"]: one["value"]} for column in fields["overrides"] for one in column["properties"]]
            for ((name, value),) in map(dict.items, settings):
                if version != OLDEST and (name, value) in CONVERTED_ON_LOAD:
                    continue
                own = f"Some<{FIELD_TYPES.get(panel['type'])}>" if "custom." in name else "Json<schema.FieldConfig>"
                check({name.removeprefix("custom."): value}, own)
    return "\n".join(lines)


@pytest.fixture
def complaints(tmp_path):
    name = f"grafana-schema-{OLDEST}-{COMPOSED}"
    require(not (missing := unavailable(name, fetch, "npm", "npm")), missing)
    (modules := tmp_path / "node_modules").symlink_to(cached(name, fetch) / "node_modules")

    def compile_for(version, boards):
        (tmp_path / "boards.ts").write_text(as_typescript(boards, version))
        flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "boards.ts"]
        done = subprocess.run([modules / ".bin/tsc", *flags], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert bool(done.returncode) == bool(done.stdout), done.stderr
        return sorted(set(re.findall(r"error TS\d+: (.{1,200})", done.stdout)))

    return compile_for


@pytest.mark.parametrize("version", [OLDEST, COMPOSED])
def test_the_dashboards_fit_grafanas_schema(complaints, version):
    assert not (said := complaints(version, list(BOARDS.values()))), "\n".join(said)


def test_the_check_sees_a_wrong_name_value_and_type(complaints):
    text = json.dumps(BOARDS["overview"])
    for right, wrong in (('"bars"', '"columns"'), ('"graphMode"', '"graph"'), ('"multi": true', '"multi": "yes"')):
        text = text.replace(right, wrong)
    said = " ".join(complaints(COMPOSED, [json.loads(text)]))
    assert [sign for sign in ("columns", '"graph"', "boolean") if sign not in said] == []


def unknown_to(model, given):
    """The fields that the SDK's model drops or changes."""

    def flat(value, path=""):
        inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else None
        return {(path, value)} if inner is None else {one for key, item in inner for one in flat(item, f"{path}.{key}")}

    return {path for path, _ in flat(given) - flat(json.loads(json.dumps(model.from_json(given), cls=JSONEncoder)))}


def test_the_alert_and_its_contact_point_fit_the_sdks_models():
    register_default_plugins()
    (rule,) = provisioned("alerting")["groups"][0]["rules"]
    _, reduced, threshold = (step["model"] for step in rule["data"])
    contact = yaml.safe_load((FOLDER / "contact-point.yaml").read_text())
    (policy,) = contact["policies"]
    assert unknown_to(alerting.Rule, rule) == set()
    assert unknown_to(expr.TypeReduce, reduced) | unknown_to(expr.TypeThreshold, threshold) == set()
    assert unknown_to(alerting.ContactPoint, contact["contactPoints"][0]["receivers"][0]) == set()
    assert unknown_to(alerting.NotificationPolicy, policy) == {
        ".orgId"
    }  # a file names it, and the API takes the login's
