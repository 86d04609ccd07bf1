"""Whatever was read into a store, in whatever order and overlap, its views equal one run over all of it."""

import random
import subprocess
import sys
import time
from collections import defaultdict
from itertools import count

import pytest

from pipeline.drivers.resume.run import Run
from pipeline.drivers.resume.saved import SavedState
from pipeline.errors import UserError
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from pipeline.store.engine import fetch
from pipeline.store.open import open_store
from pipeline.store.store import Store
from shippers.mask import mask
from tests.drivers.resume.support import analyze, assert_same, lay_out, settings_with, views, watch

NIGHTS = 4
STORMS = (Storm("missing_file", 700, 500), Storm("bad_wrapper", 1500, 900))
SCENARIO = Scenario(seed=3, slots=16, duration=3600, mean_runtime=400, skewed=0, releases=("23.9",), storms=STORMS)


class Pool:
    """Each log as its lines, and how many of them were written by each night."""

    def __init__(self):
        self.logs, self.nights = defaultdict(list), [defaultdict(int)]
        for _, chunks in Simulation(SCENARIO).steps(SCENARIO.duration // NIGHTS):
            for chunk in chunks:
                self.logs[f"{chunk.host}/{chunk.stream}"] += chunk.data.splitlines(keepends=True)
            self.nights.append(defaultdict(int, {name: len(lines) for name, lines in self.logs.items()}))
        self.nights[NIGHTS:] = self.nights[-1:]

    def between(self, first, last, side=""):
        """The logs as they are on night `last`, if all from before night `first` has been rotated away."""
        begin, end = self.nights[first], self.nights[last]
        return {name: lines[begin[name] : end[name]] for name, lines in self.logs.items() if side in name}


@pytest.fixture(scope="module")
def pool():
    return Pool()


@pytest.fixture(scope="module")
def one_run(pool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    assert analyze(lay_out(folder / "logs", pool.logs), folder / "store") == []
    found = views(folder / "store")
    assert len(found["incidents"]) == len(STORMS)
    return found


@pytest.fixture
def logs(tmp_path):
    numbers = count()
    return lambda files: lay_out(tmp_path / f"logs{next(numbers)}", files)


def test_logs_that_only_grow_are_carried_on_by_either_command(pool, one_run, logs, tmp_path, caplog):
    caplog.set_level("INFO", "pipeline.drivers")
    for night in range(1, NIGHTS + 1):
        assert not (analyze, watch)[night % 2](logs(pool.between(0, night)), tmp_path / "store")
    assert "again" not in caplog.text
    assert_same(views(tmp_path / "store"), one_run)


@pytest.mark.parametrize("side", ["submit", "exec"])
def test_a_side_that_rotates_away_changes_nothing(pool, one_run, logs, tmp_path, side):
    analyze(logs(pool.logs), tmp_path / "store")
    analyze(logs(pool.logs | pool.between(3, NIGHTS, side)), tmp_path / "store")
    assert_same(views(tmp_path / "store"), one_run)


@pytest.mark.parametrize(("max_waiting", "replays"), [(100_000, 0), (40, 1)])
def test_a_side_may_come_later_than_the_steps_remember(
    pool, one_run, logs, tmp_path, max_waiting, replays, monkeypatch
):
    monkeypatch.setattr("pipeline.drivers.resume.stored_logs._HOUR_MS", 60_000)
    monkeypatch.setattr("pipeline.drivers.local.BATCH", 20)
    settings = settings_with(pair_max_waiting=max_waiting)
    analyze(logs(pool.between(0, NIGHTS, "submit")), tmp_path / "store", settings)
    assert len(analyze(logs(pool.between(0, NIGHTS, "exec")), tmp_path / "store", settings)) == replays
    assert_same(views(tmp_path / "store"), one_run)


class Killed(BaseException):
    pass


def kill_at_write(number, patch):
    """Nothing is cleaned up on the way out but open files, so the store is left as by kill -9."""
    writes = count()

    def dying(method):
        def write(*arguments):
            if next(writes) == number:
                raise Killed
            return method(*arguments)

        return write

    for owner, name in ((SavedState, "commit"), (SavedState, "sent"), (Store, "_write_records"), (Store, "drop_lines")):
        patch.setattr(owner, name, dying(getattr(owner, name)))


def as_saved(lines, dice):
    """As they may come: as they are, through Windows, or copied in the middle of a write."""
    form = dice.choice(["plain"] * 6 + ["crlf", "torn"])
    if form == "crlf":
        return [line.replace(b"\n", b"\r\n") for line in lines]
    return [*lines[:-1], lines[-1][:-9]] if form == "torn" and len(lines) > 2 else lines


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_overlap(pool, one_run, logs, tmp_path, seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr("pipeline.drivers.resume.run.COMMIT_LINES", 4000)
    middle = dice.randrange(1, NIGHTS)
    needed = [pool.between(0, NIGHTS, "submit"), pool.between(0, middle, "exec"), pool.between(middle, NIGHTS, "exec")]
    extra = [pool.between(*sorted(dice.sample(range(NIGHTS + 1), 2))) for _ in range(2)]
    extra = [{name: as_saved(lines, dice) for name, lines in files.items()} for files in extra]
    for files in dice.sample(needed + extra, 5):
        folder, command = logs(files), dice.choice([analyze, watch])
        with monkeypatch.context() as patch:
            kill_at_write(dice.randrange(16), patch)
            try:
                command(folder, tmp_path / "store")
                continue
            except Killed:
                pass
        if files in needed:
            dice.choice([analyze, watch])(folder, tmp_path / "store")
    watch(logs({"idle/notes": [b"\n"]}), tmp_path / "store")
    assert_same(views(tmp_path / "store"), one_run)


def test_kill_9(pool, one_run, logs, tmp_path):
    folder, store = logs(pool.logs), tmp_path / "store"
    code = "import pipeline.drivers.resume.run as run; run.COMMIT_LINES = 500; import pipeline.__main__"
    with subprocess.Popen(
        [sys.executable, "-c", code, "analyze", "--timezone=UTC", "--store", store, folder]
    ) as process:
        while process.poll() is None and sum(path.stat().st_size for path in store.glob("state-*.sqlite")) < 100_000:
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -9
    analyze(folder, store)
    assert_same(views(store), one_run)


def test_a_corrected_zone_moves_the_rows_of_files_that_are_gone_too(pool, one_run, logs, tmp_path):
    store, wrong = tmp_path / "store", settings_with(logs_timezone="America/Chicago")
    analyze(logs(pool.between(0, 2)), store, wrong)
    analyze(recent := logs(pool.between(2, NIGHTS)), store, wrong)
    before = [incident[1] for incident in views(store)["incidents"]]
    assert len(analyze(recent, store)) == 1
    assert_same(views(store), one_run)
    with open_store(wrong, store, write=False) as opened:
        assert set(before) <= {alias for incident in opened.incidents() for alias in incident.aliases}


def test_this_machines_zone_does_not_replace_one_that_was_given(pool, one_run, logs, tmp_path, monkeypatch):
    analyze(logs(pool.between(0, 2)), tmp_path / "store")
    monkeypatch.setattr("pipeline.read.dates.zone_name", lambda _: "Asia/Tokyo")
    assert analyze(logs(pool.logs), tmp_path / "store", settings_with(logs_timezone=None)) == []
    assert_same(views(tmp_path / "store"), one_run)


def test_a_corrected_year_moves_the_rows(logs, tmp_path):
    start = b"03/0%d 10:00:00 (%d.0) (77): Request to run on slot1@exec1.example.org <192.0.2.2:9618> was ACCEPTED\n"
    old, new = ({"ap1/ShadowLog": [start % (day, day)]} for day in (2, 4))
    for files, year in ((new, 2019), (old, 2019), (new, 2023)):
        analyze(logs(files), tmp_path / "store", settings_with(logs_year=year))
    found = views(tmp_path / "store")
    assert sorted(str(line[2].date()) for line in found["lines"]) == ["2023-03-02", "2023-03-04"]
    assert len(found["attempts"]) == 2


def test_other_settings_apply_to_all_that_is_stored(pool, one_run, logs, tmp_path):
    analyze(logs(pool.logs), tmp_path / "store", settings_with(detect_threshold=10_000))
    assert views(tmp_path / "store")["incidents"] == []
    analyze(logs(pool.between(0, 1)), tmp_path / "store")
    assert_same(views(tmp_path / "store"), one_run)


def test_attempts_outlive_their_lines(pool, one_run, logs, tmp_path):
    settings, store = settings_with(clickhouse_keep_lines_days=7), tmp_path / "store"
    analyze(logs(pool.logs), store, settings)
    with open_store(settings, store, write=True) as opened:
        fetch(opened._engine, "TRUNCATE TABLE stored_lines")
    settings.pair.window += 1
    assert len(analyze(logs(pool.between(0, 1)), store, settings)) == 1
    assert_same(views(store), one_run | {"lines": []})


def test_watch_reads_a_backlog_in_order_of_time(pool, one_run, logs, tmp_path, monkeypatch):
    """Read host by host, more attempts would wait for their other side than may."""
    monkeypatch.setattr("pipeline.read.cutter.SPAN", 15)
    monkeypatch.setattr("pipeline.drivers.local.BATCH", 20)
    watch(logs(pool.logs), tmp_path / "store", settings_with(pair_max_waiting=60))
    assert_same(views(tmp_path / "store"), one_run)


def test_one_writer_at_a_time(tmp_path):
    with Run(settings_with(), tmp_path, print), pytest.raises(UserError, match="another analyze or watch is writing"):
        SavedState(tmp_path, "default")


def test_watch_follows_on_from_a_backlog_with_a_title_and_half_a_line(pool, logs, tmp_path, caplog):
    caplog.set_level("INFO", "pipeline.drivers")
    lines = [b"    the rest of a message\n", *pool.logs["submit1.example.org/ShadowLog"][:50]]
    watch(logs({"ap1/ShadowLog": [*lines[:30], lines[30][:20]]}), tmp_path / "store")
    watch(logs({"ap1/ShadowLog": lines}), tmp_path / "store")
    assert "again" not in caplog.text
    assert sorted(line[3].encode() + b"\n" for line in views(tmp_path / "store")["lines"]) == sorted(map(mask, lines))


def test_with_every_source_watch_goes_on_from_its_backlog_and_a_replay_invents_nothing(tmp_path, caplog, monkeypatch):
    caplog.set_level("INFO", "pipeline.drivers")
    monkeypatch.setattr("pipeline.drivers.local.BATCH", 100)
    scenario = Scenario(seed=4, slots=60, duration=1800, files="all", storms=(Storm("full_disk", 600, 900),))
    files = defaultdict(list)
    for _, chunks in Simulation(scenario).steps(scenario.duration):
        for chunk in chunks:
            files[f"{chunk.host}/{chunk.stream}"].append(chunk.data)
    assert any(b"\r\n" in data[0] for name, data in files.items() if name.endswith("history"))
    folder, store = lay_out(tmp_path / "logs", files), tmp_path / "store"
    watch(folder, store)
    assert "again" not in caplog.text
    assert analyze(folder, store, settings_with(detect_major_attempts=51))
    with open_store(settings_with(), store, write=False) as opened:
        assert opened.query("SELECT kind, state != 'withdrawn' FROM incidents").rows == [("execute_host", 1)]
