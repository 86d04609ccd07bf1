"""Runs every query in docs/sql.md."""

import re
from pathlib import Path

import pytest

from tests.store import bad_day
from tests.store.bad_day import INPUT, NOW, SERVER, SKEW, STORM, TOOL
from tests.store.samples import DAY, at

MANUAL = (Path(__file__).parents[2] / "docs/sql.md").read_text()
QUERIES = dict(re.findall(r"^### ([^\n]+)\n(?:(?!^#).)*?```sql\n(.*?)```", MANUAL, re.DOTALL | re.MULTILINE))
PARAMS = {"incident": "early", "culprit": SERVER}
ANSWERS = {
    "What is failing now, and since when?": [("file_server", SERVER, "file_server", at(STORM + 2.25), 6, 3)],
    "What is failing without an incident?": [
        ("disk_full", 5, at(STORM + 122.25)),
        ("shadow_unresponsive", 1, at(STORM - 597.75)),
    ],
    "Which jobs did an incident hit?": [("submit1", f"12.{number}", 2) for number in range(3)],
    "Is it the file, the directory or the server?": [
        (SERVER, None, None, 6, 2),
        (SERVER, TOOL[:-1], None, 4, 2),
        (SERVER, TOOL[:-1], TOOL, 4, 2),
        (SERVER, SERVER + "\\data", None, 2, 2),
        (SERVER, SERVER + "\\data", INPUT, 2, 2),
    ],
    "Which hosts are black holes?": [("exec8", 5, 0, 3)],
    "Which jobs loop without starting?": [("submit1", "77.0", 6, 5, "input_missing")],
    "Where did the hours go?": [("useful", 0.07), ("failed", 0.02)],
    "Who caused a loss, and who suffered one?": [("alice", 0, 0.3), ("bob", 0, 0.5), ("carol", 0.3, 0)],
    "What changed after the upgrade?": [
        ("24.0.1", "disk_full", 5, 56),
        ("24.0.1", None, 4, 44),
        ("25.0.1", "disk_full", 5, 100),
    ],
    "Whose slot-hours did failures cost?": [("alice", 1, 6), ("carol", 0.05, 6), ("bob", 0.01, 10), (None, 0, 1)],
    "Which slots are stuck waiting to reconnect?": [("exec5", "slot1_7", "submit2", "40.0", at(NOW - 900))],
    "Is a submit host overloaded?": [("submit2", 1, 1, 1), ("submit1", 11, 6, 0)],
    "Do failures follow the number of simultaneous starts?": [(1, 17, 71), (4, 6, 100)],
    "Which errors are new?": [("file_server", "errno * after * blocks", 6), ("input_missing", "No such file", 6)],
    "Has this happened before?": [
        ("storm", at(STORM + 2.25), "file_server", 6, None),
        ("before", at(NOW - 20 * DAY), "file_server", 9, "It works again."),
    ],
    "Did the fix work?": [],
    "Who is silent or skewed?": [("exec5", True, at(NOW - 4 * 3600), None), ("exec1", False, at(NOW - 20), SKEW)],
    "What did the logs lose?": [("exec2", 1, 250)],
    "Where does a word appear?": [(at(STORM + 3), "submit1", "ShadowLog", f"ERROR reading {TOOL}")],
    "Which tickets did not get through?": [("5 attempts failed", "jira", "failed", "401")],
}


@pytest.fixture(scope="module")
def ask(store):
    for version in (1, 2):
        store.write(bad_day.records("pool"), version)
    # The day ended when the tests were collected.
    return lambda question, params: store.query(QUERIES[question].replace("now()", f"toDateTime({NOW})"), params).rows


def test_every_query_is_checked():
    assert list(QUERIES) == list(ANSWERS)
    assert len(QUERIES) == MANUAL.count("```sql")


@pytest.mark.parametrize("question", QUERIES)
def test_answer(ask, question):
    assert ask(question, PARAMS) == ANSWERS[question]


@pytest.mark.parametrize(
    ("incident", "answer"), [("repaired", ("completed", None, 4)), ("loop", ("failed", "input_missing", 5))]
)
def test_attempts_since_a_fix(ask, incident, answer):
    assert ask("Did the fix work?", {"incident": incident}) == [answer]
