"""A store of the first release carries on.

`watch --timezone America/Chicago` wrote it from the first four fifths of each of the demo's Linux logs. It has an open
incident with a Markdown ticket, and a silence.
"""

import tarfile
from pathlib import Path

import pytest

from pipeline.demo import DEMO_LOGS
from pipeline.drivers.follow import Follower
from pipeline.drivers.watch import Watcher
from pipeline.store.open import open_store
from tests.drivers.resume.support import analyze, assert_same, lay_out, settings_with, views, watch
from tests.tickets.bench import eventually

LOGS = DEMO_LOGS / "linux"
INCIDENT = "446c20b1a12cdf75"


@pytest.fixture
def store(tmp_path):
    with tarfile.open(Path(__file__).parent / "formats" / "store-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    return tmp_path / "store"


def test_its_lines_keep_their_zone_when_their_files_are_gone(store, tmp_path):
    whole = {f"{path.parent.name}/{path.name}": path.read_bytes().splitlines(True) for path in LOGS.glob("*/*")}
    read = lay_out(tmp_path / "read", {name: lines[: len(lines) * 4 // 5] for name, lines in whole.items()})
    analyze(read, tmp_path / "fresh", settings_with(logs_timezone="America/Chicago"))
    watch(lay_out(tmp_path / "none", {"idle/notes": [b"\n"]}), store)
    assert_same(views(store), views(tmp_path / "fresh"))


@pytest.mark.parametrize("zone", ["America/Chicago", "UTC"])
def test_it_doubles_nothing_and_keeps_its_ticket_and_silence(store, tmp_path, zone):
    settings = settings_with(logs_timezone=zone, tickets_settle=0)
    with Watcher(Follower([LOGS], settings), settings, store) as watcher:
        [incident] = next(watcher.changes())[-1:]
        with open_store(settings, store, write=False) as opened:
            eventually(lambda: [row for row in opened.deliveries() if row.incident_id == incident.id and row.url])
            assert {row.ticket_id for row in opened.deliveries()} == {f"{INCIDENT}.md"}
            assert [silence.comment for silence in opened.silences()] == ["kept"]
    assert INCIDENT in (incident.id, *incident.aliases)
    assert [path.stem for path in (store / "tickets").iterdir()] == [INCIDENT]
    analyze(LOGS, tmp_path / "fresh", settings)
    assert_same(views(store), views(tmp_path / "fresh"))
