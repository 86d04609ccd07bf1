"""`analyze --tickets`, `--send-tickets`, `tickets` and `silence`, as an admin runs them."""

import json
import re
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import msgspec
import pytest

from pipeline.demo import DEMO_LOGS
from pipeline.settings.root import Settings
from pipeline.tickets.batch import send_history, write_ticket_files
from pipeline.tickets.catalog import read_targets, target_types
from pipeline.tickets.deliveries import STATES
from pipeline.tickets.journal import open_journal
from tests.tickets.bench import Bench, settings_for, storm
from tests.tickets.fakes.github import FakeGitHub

MANUAL = Path(__file__).parents[2] / "docs/tickets.md"
ANALYZE = ("analyze", DEMO_LOGS / "windows", "--timezone", "UTC")


def configure(folder, target):
    lines = [f"{name} = {json.dumps(value)}" for name, value in target.items()]
    (path := folder / "settings.toml").write_text("\n".join(["[tickets.targets.ops]", *lines]))
    return "--config", path


def test_analyze_twice_leaves_one_file_whose_query_finds_the_jobs(run, tmp_path):
    store, folder = ("--store", tmp_path / "store"), tmp_path / "tickets"
    for _ in range(2):
        [incident] = json.loads(run(*ANALYZE, *store, "--tickets", folder, "--json"))["incidents"]
        [path] = folder.iterdir()
        text = path.read_text()
        path.write_text("stale")
        assert path.name == f"{incident['id']}.md"
        assert text.startswith("# HTCondor: file server `\\\\files1`: the file server drops connections\n")
    rows = [row.split("\t") for row in run("sql", *store, text.split("```")[-2]).splitlines()]
    assert (len(rows), sum(int(row[3]) for row in rows)) == (5, 8)


def test_a_merged_incidents_file_goes_and_other_files_stay(tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    write_ticket_files([storm(0, "a1"), storm(0, "b2")], tmp_path, settings_for({}))
    write_ticket_files([storm(0, "b2", aliases=("a1",)), storm(0, "c3", state="withdrawn")], tmp_path, settings_for({}))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b2.md", "notes.md"]


def test_history_is_sent_only_when_asked_and_only_once(run, start, tmp_path):
    github = start(FakeGitHub, clock=time.time)
    config, store = configure(tmp_path, github.settings()), ("--store", tmp_path / "store")
    run(*ANALYZE, *config, *store)
    run(*ANALYZE, *config, *store, "--send-tickets", "--dry-run")
    added = run("silence", "add", *store, "--for", "2h", "--culprit", "//FILES1", "--comment", "patching")
    run(*ANALYZE, *config, *store, "--send-tickets")
    assert github.requests == []
    assert " silenced " in run("tickets", *store)
    [silence] = json.loads(run("silence", *store, "list", "--json"))
    assert f"Silence {silence['id']}: culprit //FILES1" in added
    assert (silence["state"], silence["comment"]) == ("active", "patching")

    run("silence", "end", silence["id"], *store)
    assert run("silence", *store) == "No silences.\n"
    assert " ended " in run("silence", "list", "--all", *store)
    for place in (store, store, ()):
        run(*ANALYZE, *config, *place, "--send-tickets")
    assert len(github.tickets) == 1
    link = f"{github.url}/ops/pool/issues/1"
    assert run("sql", *store, "SELECT target, url FROM tickets") == f"ops\t{link}\n"
    assert [row["url"] for row in json.loads(run("tickets", "--json", "list", "--target", "ops", *store))] == [link]
    assert run("tickets", *store, "--state", "failed") == "No deliveries.\n"


def test_sending_history_leaves_other_history_in_the_journal_alone(github, clock, tmp_path):
    watcher = Bench({"ops": github.settings()}, clock, open_journal(tmp_path))
    watcher.submit(storm(0, "a1"), storm(0, "b2"))
    watcher.journal.close()
    rows = send_history([storm(0, "b2", state="resolved")], watcher.settings, tmp_path)
    assert [(row.incident_id, row.state) for row in rows] == [("b2", "closed")]
    assert [ticket.closed for ticket in github.tickets] == [True]


def test_a_test_ticket_is_opened_and_resolved(run, tracker, tmp_path):
    config = configure(tmp_path, tracker.settings())
    assert re.fullmatch(r"ops: opened (http\S+)\nops: resolved \1\n", run("tickets", "test", "ops", *config))
    run("tickets", "test", "ops", "--keep-open", *config)
    assert [(ticket.closed, "test ticket" in ticket.title) for ticket in tracker.tickets] == [
        (True, True),
        (False, True),
    ]


def test_a_test_that_fails_says_why(run, github, tmp_path):
    config = configure(tmp_path, github.settings())
    assert "no ticket target is named opps; did you mean ops?" in run("tickets", "test", "opps", *config, status=1)
    github.down = True
    assert "ticket target ops: 127.0.0.1 answered 503" in run("tickets", "test", "ops", *config, status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--for 2h", "say what to silence"),
        ("--for 2h --everything --pool a", "--everything conflicts with --pool"),
        ("--for 2h --kind execute_host --culprit /data/ref.fa", "conflicts with --culprit /data/ref.fa, which is a"),
        ("--for 2h --kind cluster --culprit 12", "which is not like submit1#12"),
        ("--for 2h --kind file --cause silent_host", "conflicts with --cause"),
        ("--for 2h --cause input_mising", "did you mean input_missing?"),
        ("--until 2020-01-01 --everything", "before it has any effect"),
        ("--for 9999d --everything", "within a year"),
    ],
)
def test_a_silence_that_cannot_be_meant_is_refused(run, tmp_path, words, message):
    assert message in run("silence", "add", "--store", tmp_path, *words.split(), status=1)


def test_the_manual_configures_every_target_and_explains_every_state():
    manual = MANUAL.read_text() + MANUAL.with_name("ticket-targets.md").read_text()
    tables = [tomllib.loads(block) for block in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)]
    sections = [msgspec.convert(table, Settings).tickets for table in tables]
    types = {section.targets[name]["type"] for section in sections for name in read_targets(section)}
    assert types == set(target_types())
    assert [state for state in STATES if f"`{state}`" not in manual] == []


@pytest.mark.parametrize(("flags", "modes"), [([], [0o700, 0o600]), (["--umask", "027"], [0o750, 0o640])])
def test_ticket_files_are_private_unless_asked(tmp_path, flags, modes):
    logs, folder = MANUAL.parents[1] / "tests/captures/url-server-down/logs", tmp_path / "tickets"
    command = [sys.executable, "-m", "pipeline", "analyze", logs, "--tickets", folder, *flags]
    subprocess.run(command, check=True, capture_output=True, umask=0o022)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == modes
