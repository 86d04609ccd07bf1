import json
import re
import time
from collections import Counter

import pytest
from clickhouse_driver.errors import ServerException
from msgspec.structs import replace

from deploy.grafana import widgets
from deploy.grafana.build import FOLDER, generated
from pipeline.store.open import open_store
from schemas.answer import Answer
from schemas.jobs import HeldJob, JobEvent
from schemas.records import Attempt, Command, Incident, OwnerJobs
from tests.deploy.grafana.plugin import BOARDS, Datasource, provisioned, variables_of
from tests.store import bad_day
from tests.store.accounts import ServerWithAccounts
from tests.store.bad_day import HOUR, INPUT, NOW, SERVER, SKEW, STORM, TOOL
from tests.store.samples import AWKWARD, DAY, at, failure
from tests.support import require

POOL = AWKWARD + "$pool+%41,\\"
RANGE = (NOW - DAY, NOW)
PANELS = {(board, panel["title"]): panel for board in BOARDS for panel in BOARDS[board]["panels"]}
RELEASE = "condor_release -name submit1 12.0 12.1"
SITES = {"exec1": "North", "exec2": "North", "exec8": "South", "exec9": "South"}
CHOICES = {"job": {"job": "12.0", "submit_host": "submit1"}}
OUTCOMES = {"failed": 18, "completed": 4, "unknown": 1}
CAUSES = {"file_server": 6, "input_missing": 6, "disk_full": 5, "shadow_unresponsive": 1}
INCIDENT = ("5 attempts failed", "open", "minor", at(STORM + 2.25), at(STORM + 52.25), 6, 3)

# For a table, its first rows' first columns; for a time series, each label's sum.
EXPECTED = {
    ("overview", "Open incidents"): [(1,)],
    ("overview", "Held jobs"): [(2,)],
    ("overview", "Attempts"): [(23,)],
    ("overview", "Failure rate"): [(18 / 22,)],
    ("overview", "Slot-hours lost"): [(1.06,)],
    ("overview", "Incidents"): [(*INCIDENT, 0, 2, "ann", "storm", POOL)],
    ("overview", "Attempts by outcome"): OUTCOMES,
    ("overview", "Failures by cause"): CAUSES,
    ("overview", "Causes"): [("file_server", 6, 3, 1.0), ("input_missing", 6, 1, 0.05), ("disk_full", 5, 5)],
    ("overview", "Slot-hours lost by owner"): {"alice": 1, "carol": 0.05, "bob": 15 / HOUR, "unknown": 3 / HOUR},
    ("overview", "Worst files"): [("/home/carol/in", 6, 1), (TOOL, 4, 3), (INPUT, 2, 2)],
    ("overview", "Worst execute hosts"): [("exec8", 5, 5, 0), ("exec3", 6, 0, 0)],
    ("incident", "Incident"): [(*INCIDENT, 0, 0, 2, "ann")],
    ("incident", "Commands"): [("recover", "Release them", "any host", "sh", RELEASE)],
    ("incident", "Held jobs by owner"): [("alice", 2, POOL)],
    ("incident", "Answers"): [
        (at(STORM + 90), "ack", "ann", None, "this"),
        (at(NOW - 19 * DAY), "note", "ben", "Restarted it.", "earlier"),
    ],
    ("incident", "Evidence"): [
        ("Culprit", f"file server {SERVER}"),
        ("Cause", "file_server"),
        ("Evidence", "6 of 6 failed"),
        ("Ruled out", "exec1: others fail too"),
        ("Next step", "Check the server."),
    ],
    ("incident", "Course"): {"submit1": 6},
    ("incident", "One attempt, from both sides"): [
        (at(STORM + 52.25), "shadow", AWKWARD, "yes"),
        (at(STORM + 53), "starter", "gone", ""),
    ],
    ("incident", "Affected jobs"): [(f"12.{number}", "submit1", "alice", 2, 2, 0.33) for number in range(3)],
    ("incident", "Tickets"): [("jira", "failed", None, None), ("rt", "open", None, "https://rt/7")],
    ("incident", "Same culprit"): [("before", at(NOW - 20 * DAY), "file_server", 9, "It works again.")],
    ("job", "Attempts"): [
        (at(STORM + 30), at(STORM + 33), "failed", "file_server", TOOL, "submit1", "exec2"),
        (
            at(STORM),
            at(STORM + 3),
            "failed",
            "file_server",
            TOOL,
            "submit1",
            "exec1",
            "slot1_2",
            "certain",
            SKEW,
            "storm",
        ),
    ],
    ("job", "Why it failed"): [(2, at(STORM + 32.25), "the file server drops connections", "errno 64 after 3 blocks")],
    ("job", "In the queue"): [(at(STORM + 33), "held", "cannot read 12.0", 13)],
    ("job", "Shadow and starter lines"): [
        (at(STORM), "shadow submit1 | asked", "info"),
        (at(STORM), "starter exec1 | banner"),
        (at(STORM + 1), "starter exec1 | child"),
        (at(STORM + 3), f"shadow submit1 | ERROR reading {TOOL}", "error"),
        (at(STORM + 4), "starter exec1 | exit"),
        (at(STORM + 30), "shadow submit1 | asked again"),
        (at(STORM + 31), "starter exec2 | no pids here"),
    ],
    ("hosts", "Attempts by outcome"): OUTCOMES,
    ("hosts", "Failures by cause"): CAUSES,
    ("hosts", "Execute hosts"): [("exec8", 5, 5, 1.0, 5, 0.0, None), ("exec3", 6, 6, 1.0, 0, 0.05)],
    ("hosts", "Submit hosts"): [("submit2", 2, 1, 1.0, 1), ("submit1", 21, 17, 17 / 21, 0)],
    ("hosts", "File servers"): [(SERVER, 6, 6, 2, 2, at(STORM + 52.25))],
    ("hosts", "Failures by file server"): {SERVER: 6},
    ("hosts", "Failed attempts"): [(at(STORM + 602.25), "20.4", "submit1", "exec8", "slot1_2", "disk_full")],
    ("sites", "Sites"): [
        ("North", 6, 6, 1.0, 0, 2, 1.0, "file_server", None),
        ("South", 9, 5, 5 / 9, 0, 2, 0.0, "disk_full", at(NOW - 2 * HOUR - 840)),
    ],
    ("sites", "Attempts by outcome"): {"failed": 11, "completed": 4},
    ("sites", "Failures by site"): {"North": 6, "South": 5},
    ("sites", "Hosts with failures"): [("exec8", "South", 5, 1.0, "disk_full"), ("exec1", "North", 3)],
    ("sites", "Failures by cause"): {"file_server": 6, "disk_full": 5},
    ("sites", "Failed attempts"): [(at(STORM + 602.25), "20.4", "submit1", "exec8")],
    ("owners", "Owners"): [("alice", 6, 6, 1.0, 1.0, "file_server"), ("carol", 6, 6, 1.0, 0.05), ("bob", 5)],
    ("owners", "Attempts by outcome"): OUTCOMES,
    ("owners", "Failures by cause"): CAUSES,
    ("owners", "Held jobs by owner"): [("alice", 2, "file_server", 13, at(STORM + 33), "cannot read 12.1")],
    ("owners", "Held jobs"): [(at(STORM + 43), "12.1", "submit1", "alice", "cannot read 12.1", None, "storm")],
    ("owners", "Failed attempts"): [(at(STORM + 602.25), "20.4")],
    # In core-seconds: 14,400 useful, 1,080 failed in the north, 900 in the south and 21 elsewhere.
    ("hours", "Goodput"): [(pytest.approx(14400 / 16401),)],
    ("hours", "Hours claimed"): [(4.56,)],
    ("hours", "Hours lost"): [(0.56,)],
    ("hours", "GPU-hours lost"): [(0.11,)],
    ("hours", "Counted by core"): [(pytest.approx(273 / 294),)],
    ("hours", "Cores in use"): {"useful": 14400 / 600, "failed": 2001 / 600},
    ("hours", "Hours by class"): [("useful", 4.0, pytest.approx(14400 / 16401)), ("failed", 0.56)],
    ("hours", "Losses by cause"): [("file_server", None, 0.3, 1), ("disk_full", "user", 0.25, 1)],
    ("hours", "Sites"): [("North", 0.3, 0.3, 0.0), ("South", 4.25, 0.25, pytest.approx(16 / 17))],
    ("hours", "Owners"): [("alice", 0.3, 0.3, 0.0, 0.0, 0.3), ("bob", 0.25, 0.25, 0.0, 0.25, 0.0)],
    ("hours", "Execute hosts"): [("exec8", 0.25, 0.25, 0.0), ("exec1", 0.15)],
    ("hours", "HTCondor versions"): [("25.0.1", 4.55, 0.55)],
    ("health", "Lag"): [(pytest.approx(10 + HOUR / 2, abs=HOUR / 2),)],
    ("health", "Not yet shipped"): [(4096,)],
    ("health", "Silent shippers"): [(1,)],
    ("health", "Gaps"): [(1,)],
    ("health", "Unparsed lines"): [(1,)],
    ("health", "Pairing rate"): [(18 / 23,)],
    ("health", "Shippers"): [("exec5", "silent"), ("submit1", "live", at(NOW - 10), 4096), ("exec1", "live")],
    ("health", "Pairing"): {"certain": 18, "unpaired": 5},
    ("health", "Unparsed lines by log"): [("submit1", "ShadowLog", 1, "garbage")],
    ("health", "Gaps and other findings"): [(at(STORM), "exec2", "gap", True, "lost")],
    ("health", "Tickets that did not get through"): [(at(NOW), "jira", "failed", 0, "401")],
}
# How each variable's list begins.
OFFERED = {
    "pool": [POOL, "other"],
    "incident": ["storm", "repaired", "before"],
    "job": ["20.4", "20.3"],
    "execute_host": ["exec3", "exec8", "exec9"],
    "submit_host": ["submit1", "submit2"],
    "file_server": [SERVER],
    "file": ["/home/carol/in", TOOL, INPUT],
    "site": ["South", "North"],
    "owner": ["bob", "alice", "carol"],
}


def records(pool):
    """The bad day, with large slots at two sites. Two of the storm's jobs are still held."""
    for record in bad_day.records(pool):
        if isinstance(record, Attempt):
            size = {"cpus": 60, "gpus": 12, "execute_version": "25.0.1"} if record.execute_host in SITES else {}
            side = "user" if record.owner == "bob" else None
            record = replace(record, side=side, site=SITES.get(record.execute_host), **size)
        elif isinstance(record, Incident) and record.id == "storm":
            release = Command(stage="recover", purpose="Release them", host=None, shell="sh", text=RELEASE)
            record = replace(record, held_jobs=2, held_owners=(OwnerJobs("alice", 2),), commands=(release,))
        elif isinstance(record, Incident) and record.id == "repaired":
            record = replace(record, title="<b>exec9</b>")
        yield record
    for number in range(3):
        job = {"pool": pool, "submit_host": "submit1", "job": f"12.{number}", "owner": "alice", "hold_code": 13}
        time, reason = STORM + 33 + 10 * number, f"cannot read 12.{number}"
        yield JobEvent(**job, kind="held", time=time, source="events", stream="EventLog", reason=reason)
        yield HeldJob(**job, held=number < 2, since=time, attempt_id=f"storm{number + 3}", cause="file_server")


def answers(pool):
    seen = {"pool": pool, "kind": "file_server", "key": SERVER, "cause": "file_server", "severity": "minor"}
    note = {"action": "note", "author": "ben", "text": "Restarted it."}
    yield Answer(
        id=f"{pool}1", incident_id="early", action="ack", time=STORM + 90, author="ann", first_failure=STORM, **seen
    )
    yield Answer(id=f"{pool}2", incident_id="before", time=NOW - 19 * DAY, first_failure=NOW - 20 * DAY, **note, **seen)


@pytest.fixture(scope="module")
def grafana(tmp_path_factory):
    require(not ServerWithAccounts.missing(), ServerWithAccounts.missing())
    with ServerWithAccounts(tmp_path_factory.mktemp("grafana")) as server:
        with open_store(server.settings("writer"), None, write=True) as store:
            store.migrate()
            # Another pool with the same ids, an outdated version and a repeat: none may change a figure.
            store.write([*records("other"), failure(POOL, "done0", NOW - HOUR, execute_host="wrong")], 1)
            store.write(list(records(POOL)), 2)
            store.write(list(records(POOL)), 2)
            for answer in [*answers(POOL), *answers("other")]:
                store.add_answer(answer)
        yield Datasource(server)


def test_the_committed_json_is_current():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == generated(), "run python -m deploy.grafana.build"


@pytest.mark.parametrize(("board", "title"), PANELS)
def test_values_and_shape(grafana, board, title):
    panel, expected = PANELS[board, title], EXPECTED[board, title]
    rows, columns = grafana.panel(board, title, *RANGE, pool=POOL, **CHOICES.get(board, {}))
    kinds = [re.sub(r"LowCardinality\(|Nullable\(|\(.*|\)|\d", "", kind) for kind in columns.values()]
    assert set(kinds) <= {"String", "DateTime", "UInt", "Int", "Float", "Bool"}
    assert panel["targets"][0]["format"] == {"timeseries": 0, "logs": 2}.get(panel["type"], 1)
    if panel["type"] == "timeseries":
        assert list(columns)[:2] == ["time", "label"]
        assert kinds in (["DateTime", "String", "UInt"], ["DateTime", "String", "Float"])
        assert [row[0] for row in rows] == sorted(row[0] for row in rows)
        sums = Counter()
        for _, label, amount in rows:
            sums[label] += amount
        assert sums == pytest.approx(expected)
        return
    if panel["type"] == "logs":
        assert (list(columns), len(rows)) == (["timestamp", "body", "level"], len(expected))
    if panel["type"] == "stat":
        assert len(rows) == 1 and kinds in (["UInt"], ["Int"], ["Float"])
    assert [row[: len(start)] for row, start in zip(rows, expected, strict=False)] == expected
    overrides = panel.get("fieldConfig", {}).get("overrides", [])
    styled = {override["matcher"]["options"] for override in overrides}
    assert styled | set(re.findall(r"__data\.fields\.(\w+)", json.dumps(overrides))) <= set(columns)


@pytest.mark.parametrize(("board", "title"), PANELS)
def test_no_match_is_no_error(grafana, board, title):
    rows, _ = grafana.panel(board, title, *RANGE, **dict.fromkeys(variables_of(board), "' OR 1=1 --\\"))
    assert rows in ([], [(0,)], [(None,)])


@pytest.mark.parametrize(
    ("board", "choice", "count"),
    [
        ("hosts", {"file": TOOL}, 4),
        ("hosts", {"file_server": SERVER}, 6),
        ("hosts", {"file_server": SERVER, "execute_host": "exec1"}, 3),
        ("hosts", {"submit_host": "submit2"}, 1),
        ("sites", {"site": "South"}, 5),
        ("owners", {"owner": "carol"}, 6),
    ],
)
def test_variables_narrow_a_dashboard(grafana, board, choice, count):
    assert len(grafana.panel(board, "Failed attempts", *RANGE, pool=POOL, **choice)[0]) == count


@pytest.mark.parametrize(
    ("pools", "count"), [("other", 1), (["other"], 1), ([POOL, "other"], 2), (["the", "other", "x"], 1), ("*", 2)]
)
def test_several_pools_add_up(grafana, pools, count):
    assert grafana.panel("overview", "Attempts", *RANGE, pool=pools)[0] == [(23 * count,)]
    assert len(grafana.panel("overview", "Incidents", *RANGE, pool=pools)[0]) == count


@pytest.mark.parametrize(("board", "title"), [key for key in PANELS if key[0] in ("incident", "job")])
def test_an_incident_and_a_jobs_lines_stay_in_one_pool_though_another_has_the_same_ids(grafana, board, title):
    one, both = (grafana.panel(board, title, *RANGE, pool=pool, **CHOICES.get(board, {}))[0] for pool in (POOL, "*"))
    assert len(both) == len(one) * (2 if (board, title) in [("job", "Attempts"), ("job", "In the queue")] else 1)


def test_a_chart_sums_its_smallest_labels(grafana):
    many = "(SELECT now() - 60 AS at, toString(number) AS who, number FROM numbers(20))"
    sql = widgets.ranked("", "who", "at", "number", many, "").build().targets[0].sql
    sums = {label: amount for _, label, amount in grafana.run(sql, *RANGE)[0]}
    assert sums == {"(others)": sum(range(8)), **{str(number): number for number in range(8, 20)}}


@pytest.mark.parametrize("board", BOARDS)
def test_incidents_are_annotations_whose_text_is_no_markup(grafana, board):
    (annotation,) = BOARDS[board]["annotations"]["list"]
    rows, columns = grafana.run(annotation["target"]["rawSql"], NOW - 2 * DAY, NOW, {"pool": POOL})
    assert list(columns) == ["time", "timeEnd", "text", "tags"]
    assert [row[2] for row in rows] == ["&lt;b&gt;exec9&lt;/b&gt;", "5 attempts failed"]
    assert rows[1] == (at(STORM + 2.25), at(STORM + 52.25), "5 attempts failed", "minor,file_server")


def test_an_incident_is_found_by_its_id_or_an_alias(grafana):
    found = [grafana.panel("incident", "Incident", *RANGE, pool=POOL, incident=id)[0] for id in ("early", "before")]
    assert [rows[0][-1] for rows in found] == ["storm", "before"]


def test_a_link_to_an_older_incident_brings_its_own_time_range(grafana):
    rows, columns = grafana.panel("incident", "Same culprit", *RANGE, pool=POOL)
    row = dict(zip(columns, rows[0], strict=True))
    assert int(row["from_ms"]) / 1000 < row["first_failure"].timestamp() < int(row["to_ms"]) / 1000 < RANGE[0]
    links = re.findall(r'"/d/condorscope-incident\?[^"]*"', json.dumps(BOARDS))
    assert len(links) > 3
    assert [link for link in links if "from=${__data.fields.from_ms}&to=${__data.fields.to_ms}" not in link] == []


def test_a_job_without_a_submit_host_shows_every_schedds(grafana):
    rows, _ = grafana.panel("job", "Shadow and starter lines", *RANGE, pool=POOL, job="12.0")
    assert rows[0][1] == "shadow submit2 | same id, other schedd"


@pytest.mark.parametrize("board", BOARDS)
def test_variables_and_links(grafana, board):
    for variable in BOARDS[board]["templating"]["list"]:
        offered, first = grafana.run(variable["query"], *RANGE, {"pool": POOL})[0], OFFERED[variable["name"]]
        assert [row[0] for row in offered[: len(first)]] == first
    assert BOARDS[board]["links"][0]["tags"] == BOARDS[board]["tags"] == ["condorscope"]
    links = re.findall(r'"/d/condorscope-(\w+)\?([^"]*)"', json.dumps(BOARDS[board]))
    assert links
    for target, query in links:
        assert {"pool"} <= set(re.findall(r"var-(\w+)=", query)) <= set(variables_of(target))
    uids = set(re.findall(r'"grafana-clickhouse-datasource", "uid": "(\w+)"', json.dumps(BOARDS[board])))
    assert uids == {provisioned("datasources")["datasources"][0]["uid"]}


def test_the_alert_measures_each_pools_silence(grafana):
    (rule,) = provisioned("alerting")["groups"][0]["rules"]
    query, reduced, threshold = (step["model"] for step in rule["data"])
    assert (reduced["expression"], threshold["expression"], rule["condition"]) == ("A", "B", threshold["refId"])
    before = int(time.time())
    rows, columns = grafana.run(query["rawSql"], *RANGE)
    after = time.time()
    assert columns == {"pool": "LowCardinality(String)", "seconds": "Int64"}
    assert {pool: before <= NOW - 10 + seconds <= after for pool, seconds in rows} == {POOL: True, "other": True}


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO schema_migrations (version) SELECT 9",
        "DROP VIEW attempts",
        "ALTER TABLE stored_lines DELETE WHERE true",
        "SELECT 1 SETTINGS readonly = 0",
        "SELECT * FROM file('users.xml', LineAsString)",
    ],
)
def test_the_datasources_account_only_reads(grafana, sql):
    with pytest.raises(ServerException, match=r"readonly|Not enough privileges"):
        grafana.client.execute(sql)


@pytest.mark.parametrize(
    "setting", ["max_execution_time = 0", "max_execution_time = 301", "max_memory_usage = 0", "max_threads = 99"]
)
def test_the_datasources_account_cannot_lift_its_limits(grafana, setting):
    with pytest.raises(ServerException, match=r"shouldn't be (less|greater)|readonly"):
        grafana.client.execute(f"SELECT 1 SETTINGS {setting}")
    assert grafana.client.execute("SELECT getSetting('max_memory_usage')") == [(2_000_000_000,)]
