"""Runs on one store, and what its views then hold."""

from contextlib import closing

from pipeline.drivers.analysis import analyze_logs
from pipeline.drivers.follow import Follower
from pipeline.drivers.spool import AttemptSpool
from pipeline.drivers.watch import Watcher
from pipeline.read.logs import LogSet
from pipeline.settings.load import load_settings
from pipeline.store.open import open_store

VIEWS = {
    "lines": "SELECT host, stream, time, text FROM log_lines",
    "attempts": "SELECT * FROM attempts",
    "incidents": "SELECT * EXCEPT aliases FROM incidents WHERE state != 'withdrawn'",
}


def settings_with(**flags):
    return load_settings(
        flags={"logs.timezone": "UTC"} | {k.replace("_", ".", 1): v for k, v in flags.items()}, environment={}
    )


def analyze(logs, store, settings=None):
    """Returns what it said: that is only ever that it replays."""
    said, settings = [], settings or settings_with()
    with closing(AttemptSpool(keep_whole=False)) as spool:
        analyze_logs(LogSet([logs], settings), settings, spool, store, say=said.append)
    return said


def watch(logs, store, settings=None):
    settings = settings or settings_with()
    with Watcher(Follower([logs], settings), settings, store) as watcher:
        next(watcher.changes())


def views(store):
    with open_store(settings_with(), store, write=False) as opened:
        return {name: sorted(opened.query(query).rows, key=repr) for name, query in VIEWS.items()}


def assert_same(ours, theirs):
    """Shows a few rows that differ, where pytest would take minutes to compare all."""
    for name in VIEWS:
        left, right = (set(map(repr, one[name])) for one in (ours, theirs))
        assert left == right, (name, len(left), len(right), sorted(left - right)[:1], sorted(right - left)[:1])
        assert len(ours[name]) == len(theirs[name]), f"some {name} are doubled"


def lay_out(folder, files):
    """`files` maps HOST/NAME to lines."""
    for name, lines in files.items():
        if lines:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(b"".join(lines))
    return folder
