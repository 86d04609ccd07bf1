import json

import pytest
from msgspec.structs import replace

from pipeline.cli.main import main
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from schemas.records import Delivery
from tests.detect.support import DISK, MISSING, detect, failures


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    host, file = detect(failures(6, DISK, on="Sick"), failures(6, MISSING, file=r"\\fs\in\a.dll", at=7200)).incidents
    stored = [
        replace(host, id="aa11", aliases=("cc33",), state="resolved"),
        replace(file, id="aa22", pool="lab"),
        replace(host, id="bb11", state="withdrawn"),
    ]
    stored.append(Delivery(pool="lab", incident_id="aa22", target="jira", state="history", updated=0, reason="too old"))
    path = tmp_path_factory.mktemp("store")
    with open_store(Settings(), path, write=True) as store:
        store.write(stored, version=1)
    return str(path)


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("", "aa11 aa22"),
        ("--open", "aa22"),
        ("--state withdrawn", "bb11"),
        ("--pool lab", "aa22"),
        ("--kind execute_host", "aa11"),
        ("--culprit sick", "aa11"),
        ("--cause input_missing --cause disk_limit", "aa22"),
        ("--severity major", "aa11"),
        ("--pattern retry_loop", ""),
        ("--since 2026-03-02T09:00", "aa22"),
        ("--until 2026-03-02T10:00+01:00", "aa11"),
        ("--limit 1", "aa22"),
        ("cc3", "aa11"),
    ],
)
def test_filters(directory, capsys, words, ids):
    assert main(["incidents", "--store", directory, "--json", *words.split()]) == 0
    assert [incident["id"] for incident in json.loads(capsys.readouterr().out)["incidents"]] == ids.split()


def test_a_list_has_a_line_each_and_an_id_shows_all(directory, capsys):
    main(["incidents", "--store", directory])
    assert capsys.readouterr().out.splitlines()[2].endswith(r"6 attempts failed reading \\fs\in\a.dll: why")
    main(["incidents", "--store", directory, "aa11"])
    assert "  Evidence   6 attempts on this host failed, while none started well." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "error"), [("aa", "2 incidents have an id"), ("ff", "no incident has"), ("--limit 0", "1 or more")]
)
def test_bad_requests_name_the_cause(directory, capsys, words, error):
    assert main(["incidents", "--store", directory, *words.split()]) == 1
    assert error in capsys.readouterr().err


def test_it_says_why_a_ticket_is_held_back(directory, capsys):
    main(["incidents", "--store", directory])
    assert capsys.readouterr().err == "Ticket of aa22 held back at jira: history: too old\n"
    main(["incidents", "--store", directory, "aa22"])
    assert capsys.readouterr().out.endswith("Ticket     jira: history: too old\n")
    main(["incidents", "--store", directory, "aa22", "--json"])
    assert json.loads(capsys.readouterr().out)["incidents"][0]["tickets"][0]["reason"] == "too old"
