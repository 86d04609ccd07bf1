"""`dispute --bundle`, and `analyze` on what it wrote."""

import json
import tarfile
from pathlib import Path

import pytest

from pipeline.drivers.bundle import write
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from tests.store.samples import NOON, batch, incident

TESTS = Path(__file__).parents[1]
CAPTURE = TESTS / "captures/url-server-down/logs"
SAME = ("id", "kind", "key", "cause", "attempts", "first_failure", "last_failure")


@pytest.fixture
def disputed(run, tmp_path):
    """Stores logs, and returns their first incident and a function that disputes it."""

    def store_logs(logs, *options):
        store = ("--store", tmp_path / "store")
        found = json.loads(run("analyze", logs, *store, "--json", *options))["incidents"][0]

        def dispute(*words, name="case.tar.gz", status=0):
            return run("dispute", found["id"][:6], *words, "--bundle", tmp_path / name, *store, status=status)

        return found, dispute

    return store_logs


@pytest.fixture
def replay(run, tmp_path):
    return lambda *options, name="case.tar.gz": json.loads(run("analyze", tmp_path / name, "--json", *options))


@pytest.mark.parametrize(
    ("logs", "zone"),
    [
        (CAPTURE, "America/Chicago"),
        (TESTS / "captures/retry-loop-clock-skew/logs", "UTC"),
        (None, "Asia/Kolkata"),
    ],
)
def test_a_bundle_gives_the_same_incident_anywhere(disputed, replay, run, tmp_path, monkeypatch, logs, zone):
    if not logs:  # with event logs and histories
        logs = tmp_path / "pool/logs"
        run("simulate", logs.parent, "--slots", "8", "--duration", "20m", "--runtime", "1m", "--storm", "missing_file")
    monkeypatch.setenv("CONDORSCOPE_DETECT_THRESHOLD", "3")
    found, dispute = disputed(logs, "--timezone", zone)
    assert "gives the same blame" in dispute("--culprit", "switch7", "it was the switch")
    monkeypatch.delenv("CONDORSCOPE_DETECT_THRESHOLD")
    replayed = replay("--timezone", "Asia/Tokyo")
    assert [found[name] for name in SAME] in [[one[name] for name in SAME] for one in replayed["incidents"]]
    verdict = replayed["dispute"]
    assert (verdict["blames_as_before"], verdict["agrees"], verdict["answer"]["text"]) == (
        True,
        False,
        "it was the switch",
    )
    assert replayed["input"]["problems"] == []


def test_a_cure_can_be_tried_on_a_bundle_packed_or_not(run, disputed, tmp_path, monkeypatch):
    disputed(CAPTURE, "--timezone", "UTC")[1]("--no-incident")
    with tarfile.open(tmp_path / "case.tar.gz") as archive:
        archive.extractall(tmp_path / "case", filter="data")
    assert run("analyze", tmp_path / "case").endswith("This run gives the disputed blame again.\n")
    assert "no tickets" in run("analyze", tmp_path / "case", "--send-tickets", status=1)
    monkeypatch.setenv("CONDORSCOPE_DETECT_THRESHOLD", "50")
    assert run("analyze", tmp_path / "case.tar.gz").endswith("This run agrees with the answer.\n")
    for text, message in (('{"version": 2}', "of a later condorscope"), ('{"answer": 1}', "is damaged")):
        (tmp_path / "case/dispute.json").write_text(text)
        assert message in run("analyze", tmp_path / "case", status=1)


def test_a_bundle_has_no_secret_and_no_name_chooses_its_path(run, tmp_path):
    line = "05/31/24 12:00:00 (12.0) (4100): cannot fetch https://ann:hunter2@files.example.org/a?token=hunter2"
    with open_store(Settings(), tmp_path / "store", write=True) as store:  # as an earlier release stored it
        store.write([incident("p"), batch("p", [0], NOON, host="../..", stream="ShadowLog:/../x", texts=[line])], 1)
    said = run("dispute", "i1", "wrong", "--store", tmp_path / "store", "--bundle", tmp_path / "case.tgz")
    assert "does NOT give the same blame" in said
    with tarfile.open(tmp_path / "case.tgz") as archive:
        _, log = archive.getmembers()
        text = archive.extractfile(log).read()
    assert (log.name, b"files.example.org/a" in text, b"hunter2" in text) == (
        "host0_.._../ShadowLog._.._x",
        True,
        False,
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["case.tgz", "store"]


def test_a_bundle_that_cannot_be_written_records_nothing_and_a_later_one_takes_the_last_dispute(
    run, disputed, replay, tmp_path, monkeypatch
):
    found, dispute = disputed(CAPTURE, "--timezone", "UTC")
    store = ("--store", tmp_path / "store")
    (tmp_path / "mine.tgz").write_text("mine")
    for name, message in (
        ("case.zip", "must end in .tar.gz"),
        ("mine.tgz", "exists already"),
        ("a/b.tgz", "no folder"),
    ):
        assert message in dispute("first", name=name, status=1)
    with monkeypatch.context() as small:
        small.setattr(write, "MAX_LINES", 10)
        assert "over 10 lines" in dispute("first", status=1)
    run("dispute", found["id"], "second", *store)
    dispute()
    assert (replay()["dispute"]["answer"]["text"], run("sql", *store, "SELECT text FROM answers")) == (
        "second",
        "second\n",
    )
