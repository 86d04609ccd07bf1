"""Saved logs give the same however many processes read them and however long their halves are held back."""

import os
import signal
from contextlib import closing

import pytest

from pipeline.drivers import parallel
from pipeline.drivers.analysis import analyze_logs
from pipeline.drivers.local import LocalDriver, analyze_records
from pipeline.drivers.spool import AttemptSpool
from pipeline.errors import UserError
from pipeline.read.logs import LogSet
from pipeline.simulate.files import write_tree
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from schemas.records import Attempt
from tests.core.delivery import SETTINGS, differences
from tests.drivers.stream.samples import without_aliases


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    storms = (Storm("missing_url", 3000, 1200),)
    write_tree(
        Simulation(Scenario(slots=24, duration=9000, mean_runtime=1500, files="all", storms=storms, skewed=0)), folder
    )
    return folder / "logs"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("pipeline.drivers.local.BATCH", 20)
    monkeypatch.setattr("pipeline.read.cutter.SPAN", 600)
    monkeypatch.setattr(parallel, "_PART_RECORDS", 10)
    monkeypatch.setattr(parallel, "MIN_BYTES", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)


def analyzed(logs):
    with closing(AttemptSpool(keep_whole=True)) as spool:
        analysis = analyze_logs(logs, SETTINGS, spool)
        return list(spool), without_aliases(analysis.incidents), analysis.reading


def test_three_processes_give_what_one_batch_gives(tree, monkeypatch):
    attempts, incidents, reading = analyzed(LogSet([tree], SETTINGS))
    monkeypatch.setattr("pipeline.drivers.local.BATCH", 10**9)
    expected = analyze_records(LogSet([tree], SETTINGS).chunks(), SETTINGS)
    assert differences(attempts, expected.attempts) == []
    assert incidents == without_aliases(expected.incidents) != []
    monkeypatch.setattr(parallel, "MIN_BYTES", 10**12)
    assert reading == analyzed(LogSet([tree], SETTINGS))[2]


def test_an_attempt_of_saved_logs_is_diagnosed_about_once(tree):
    logs, driver = LogSet([tree], SETTINGS), LocalDriver(SETTINGS)
    results = [result for chunk in logs.chunks() for result in driver.feed(chunk, None, logs.time)]
    early = sum(isinstance(result, Attempt) for result in results)
    versions = [result.id for result in (*results, *driver.finish()) if isinstance(result, Attempt)]
    assert len(versions) < 1.2 * len(set(versions))
    assert early > len(versions) / 2


def test_a_file_that_shrinks_meanwhile_is_reported(tmp_path, tree):
    text = next(tree.glob("*/ShadowLog")).read_bytes()
    (log := tmp_path / os.fsdecode(b"host\xff") / "ShadowLog").parent.mkdir()
    log.write_bytes(text)
    logs = LogSet([tmp_path], SETTINGS)
    log.write_bytes(text[:5000])
    assert analyzed(logs)[2].problems == [f"{log} was truncated while it was being read"]


def refuse(*_):
    raise UserError("give --date-order day_first")


@pytest.mark.parametrize(
    ("fault", "message"),
    [(refuse, "give --date-order"), (lambda *_: os.kill(os.getpid(), signal.SIGKILL), "has ended early")],
)
def test_a_reading_process_that_fails_stops_the_run(tree, monkeypatch, fault, message):
    monkeypatch.setattr(parallel.Assembler, "apply", fault)
    with pytest.raises(UserError, match=message):
        analyzed(LogSet([tree], SETTINGS))
