"""`ack`, `note`, `dispute` and `silence` as an admin runs them, on a store and on the server."""

import json
import time

import pytest
from msgspec.structs import replace

from pipeline.cli.main import main
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from schemas.records import HostStatus
from tests.store.samples import failure, server_settings
from tests.tickets.bench import storm

HOST = {"kind": "execute_host", "key": "exec2.example.org", "hosts": 1, "cause": "disk_full"}


def fill(store):
    now = time.time()
    store.write(
        [
            storm(now - 86400, "aa11", state="resolved", **HOST),
            storm(now, "ab22", aliases=("cc33",), owners=("alice", "bob"), **HOST),
            storm(now, "dd44", owners=("alice",), sites=("North",)),
            HostStatus(pool="default", host="exec7.example.org"),
            failure("default", owner="carol", site="South"),
        ],
        1,
    )


@pytest.fixture
def store(tmp_path):
    """Open all through the test, so that the commands reach it as they do while `watch` is writing."""
    with open_store(Settings(), tmp_path / "store", write=True) as opened:
        fill(opened)
        yield "--store", tmp_path / "store"


@pytest.fixture(params=["store", "server"])
def place(request, tmp_path, unique_name):
    if request.param == "store":
        return request.getfixturevalue("store")
    settings = server_settings(request.getfixturevalue("clickhouse"), unique_name)
    with open_store(settings, None, write=True) as opened:
        opened.migrate()
        fill(opened)
    (config := tmp_path / "c.toml").write_text(
        f'[clickhouse]\nport = {settings.clickhouse.port}\ndatabase = "{unique_name}"'
    )
    return "--config", config


def test_answers_show_in_the_incident_its_json_and_sql(run, place, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "ana")
    run("note", "AA", "remounted", "/cvmfs", *place)
    assert "Acknowledged by ana at " in run("ack", "cc3", *place)
    assert "You have it already" in run("ack", "ab22", *place)
    assert "ana had it until now" in run("ack", "ab", "--by", "ben", *place)
    run("dispute", "ab", "see https://ben:hunter2@wiki.example.org/x\n\x1b[2J", "--cause", "input_missing", *place)

    shown = run("incidents", "ab", *place)
    assert "  Last time  remounted /cvmfs (ana, " in shown
    assert "the cause is input_missing; see https://" in shown
    assert "[ben has it] [disputed]" in run("incidents", "--open", *place)
    [incident] = json.loads(run("incidents", "ab", "--json", *place))["incidents"]
    assert (incident["acknowledged_by"], incident["earlier_answers"][0]["text"]) == ("ben", "remounted /cvmfs")
    rows = run("sql", *place, "SELECT incident_id, action, author, in_force, text FROM answers ORDER BY time")
    assert [row.split("\t")[:4] for row in rows.splitlines()] == [
        ["aa11", "note", "ana", "false"],
        ["ab22", "ack", "ana", "false"],
        ["ab22", "ack", "ben", "true"],
        ["ab22", "dispute", "ana", "false"],
    ]
    assert [text for text in ("hunter2", "\x1b") if text in shown + rows] == []
    assert json.loads(run("ack", "ab", "--undo", "--json", *place))["acknowledged_by"] is None


def test_an_answer_that_cannot_be_meant_is_refused_and_not_stored(run, store):
    for words, message in [
        (["ack", "a"], "2 incidents have an id that starts with 'a' (aa11, ab22)"),
        (["ack", ""], "id is empty"),
        (["ack", "ee'\udc80"], "no incident has the id"),
        (["ack", "ab", "--pool", "other"], "no incident has the id"),
        (["ack", "silent-12"], "silence add --cause silent_host"),
        (["ack", "ab", "--undo"], "nobody has acknowledged"),
        (["note", "ab", " "], "the note is empty"),
        (["note", "ab", "x" * 2001], "2,000 is the most"),
        (["dispute", "ab"], "say what is wrong"),
        (["dispute", "ab", "--culprit", "exec2"], "what the incident says already"),
        (["dispute", "ab", "--no-incident", "--kind", "file"], "conflicts"),
        (["dispute", "ab", "--cause", "disk_ful"], "did you mean disk_full?"),
        (["silence", "add", "--for", "1h", "--incident", "ab", "--culprit", "exec7"], "--incident conflicts"),
    ]:
        assert message in run(*words, *store, status=1)
    assert run("sql", *store, "SELECT (SELECT count() FROM answers) + (SELECT count() FROM silences)") == "0\n"


def test_incidents_by_owner_site_and_who_has_them(run, store):
    def ids(*options):
        return [one["id"] for one in json.loads(run("incidents", "--json", *options, *store))["incidents"]]

    run("ack", "dd", *store)
    assert (ids("--owner", "alice"), ids("--owner", "bob"), ids("--site", "north")) == (
        ["ab22", "dd44"],
        ["ab22"],
        ["dd44"],
    )
    assert ids("--open", "--unacknowledged") == ["ab22"]


def test_a_silence_says_what_it_matches(place, capsys):
    for options, told, warned in [
        ("--culprit exec2", "1 open incident.\n  ab22  ", ""),
        ("--culprit exec7", "0 open incidents.\nIt covers execute host exec7.example.org.", ""),
        ("--culprit submit1#12", "It covers cluster submit1#12.", ""),
        ("--incident cc", "incident ab22, ", ""),
        ("--owner alice", "1 open incident.\n  dd44  ", ""),
        ("--site south", "It covers site South.", ""),
        ("--culprit exce2", "0 open", "No culprit that is known matches exce2; did you mean exec2?"),
        ("--culprit exec2 --kind submit_host", "0 open", "--kind leaves out execute host exec2.example.org."),
        ("--owner karol", "0 open", "did you mean carol?"),
        ("--pool defualt", "0 open", "did you mean default?"),
    ]:
        assert main(["silence", "add", "--for", "1h", *options.split(), *map(str, place)]) == 0
        out, err = capsys.readouterr()
        assert (told in out, warned in err, bool(err)) == (True, True, bool(warned)), (options, out, err)


def test_the_list_of_silences_says_what_each_matches_now(run, store):
    run("silence", "add", "--for", "1h", "--culprit", "exec?", *store)
    with open_store(Settings(), store[1], write=False) as opened:
        opened.write([replace(storm(0, "ee55", **HOST), key="exec7.example.org")], 2)
    [silence] = json.loads(run("silence", "list", "--json", *store))
    assert silence["open_incidents"] == ["ee55", "ab22"]
    assert "has ended" in run("silence", "end", silence["id"][:3], *store)
