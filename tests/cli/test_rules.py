import json
import os
import re
import subprocess
import sys

import msgspec
import pytest

from pipeline.cli.main import main
from pipeline.demo import DEMO_LOGS
from pipeline.knowledge.model import EVENT_GROUPS, Cause, FileError, HoldCode, Message, Reason
from pipeline.knowledge.tables import load_knowledge
from tests.core.scenes import logs, starter
from tools.manual import DOCS

PAGE = (DOCS / "rules.md").read_text()


def block(language):
    return PAGE.split(f"```{language}\n")[1].split("```")[0]


def trial(capsys, tmp_path, rules, folder=DEMO_LOGS):
    (tmp_path / "rules.toml").write_text(rules)
    assert main(["rules", "test", "--json", "--timezone=UTC", str(tmp_path / "rules.toml"), str(folder)]) == 0
    found = json.loads(capsys.readouterr().out)
    return found, {rule["name"]: rule for rule in found["rules"]}


def test_the_manuals_example_prints_what_the_manual_shows(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site-rules.toml").write_text(block("toml"))
    for chunk in logs(starter=starter('ERROR "Prolog: no seat for solver" at line 1')):
        (tmp_path / "saved-logs" / chunk.host).mkdir(parents=True, exist_ok=True)
        (tmp_path / "saved-logs" / chunk.host / chunk.stream).write_bytes(chunk.data)
    command, shown = block("console").split("\n", 1)
    assert main(command.split()[2:]) == 0
    assert capsys.readouterr().out == shown


def test_every_key_that_the_loader_accepts_is_in_the_manual():
    keys = {
        field.name for shape in (Cause, Message, Reason, FileError, HoldCode) for field in msgspec.structs.fields(shape)
    }
    names = {*keys, *EVENT_GROUPS, *(f"[codes.{table}]" for table in load_knowledge().codes)}
    assert names - set(re.findall(r"`([^`\n]+)`", PAGE)) == set()


def test_each_change_goes_to_the_rule_that_made_it(tmp_path, capsys):
    rules = r"""
    [[message]]
    id = "quiet-tag"
    pattern = 'Failed to write ToE tag'
    [[message]]
    id = "behind-it"
    pattern = 'Failed to write ToE tag to'
    cause = "disk_full"
    [[file_error]]
    id = "render-share"
    direction = "input"
    accesses = ["read", "send"]
    file_pattern = 'files1'
    cause = "input_unreadable"
    """
    found, by_name = trial(capsys, tmp_path, rules)
    assert found["never_matched"] == ["behind-it"]
    assert (by_name["quiet-tag"]["matches"], by_name["quiet-tag"]["changes"]) == (30, [])
    changes = by_name["render-share"]["changes"]
    assert {(one["without"]["cause"], one["with"]["cause"]) for one in changes} == {("file_server", "input_unreadable")}
    assert len(changes) == found["changed"] == 8
    assert found["other_changes"] == []
    assert found["incidents_with"] != found["incidents_without"]


def test_a_change_to_a_cause_is_listed_under_it(tmp_path, capsys):
    _, by_name = trial(capsys, tmp_path, "[cause.exec_failed]\nsuspects = ['job']")
    entry = by_name["cause exec_failed"]
    assert [one["reworded"] for one in entry["changes"]] == [["suspects"]] * entry["matches"] != []


@pytest.mark.parametrize(
    ("words", "complaint"),
    [([str(DEMO_LOGS)], "give a rules file and logs"), (["a.toml", "b.toml", str(DEMO_LOGS)], "give one rules file")],
)
def test_a_wrong_call_says_what_to_give(capsys, words, complaint):
    assert main(["rules", "test", *words]) == 1
    assert complaint in capsys.readouterr().err


def test_unchanged_rules_do_not_make_a_store_start_again(tmp_path):
    (tmp_path / "rules.toml").write_text(
        "".join(f"[[message]]\nid = 'r{n}'\npattern = 'Never {n}'\n" for n in range(9))
    )
    command = [sys.executable, "-m", "pipeline", "analyze", f"--rules={tmp_path}/rules.toml", f"--store={tmp_path}/s"]
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        ran = subprocess.run([*command, str(DEMO_LOGS)], capture_output=True, text=True, check=True, env=environment)
        assert "again" not in ran.stderr
