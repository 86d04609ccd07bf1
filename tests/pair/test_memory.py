"""The fast path, packing and letting go: none changes an attempt, loses one or counts one twice."""

from collections import Counter
from itertools import permutations
from random import Random

import pytest
from msgspec.structs import replace

from pipeline.pair import pool
from pipeline.settings.core import PairSettings
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from schemas.records import Finding
from tests.core.delivery import SETTINGS, Core, chunk, cut_up, differences, interleave, read_chunks
from tests.core.scenes import shadow, shadow_exit
from tests.core.test_properties import FOLDERS

FORGETFUL = replace(SETTINGS, pair=PairSettings(max_waiting=5))


@pytest.fixture(scope="module")
def chunks():
    storms = (Storm("full_disk", 200, 200), Storm("missing_url", 300, 200))
    scenario = Scenario(seed=3, slots=32, duration=900, mean_runtime=200, files="all", storms=storms, skewed=0)
    return [piece._replace(timezone="UTC") for piece in Simulation(scenario).chunks(60)]


def at_once(chunks):
    return Core().feed_at_once(*chunks).attempts()


def saved_keys(core, table):
    core.save()
    return [key for key in core.saved[1] if key.startswith(table + "/")]


def test_the_fast_path_gives_what_the_matcher_gives(chunks, monkeypatch):
    inputs, found, evident = [chunks, *map(read_chunks, FOLDERS)], [], pool.evident
    monkeypatch.setattr(pool, "evident", lambda *given: found.append(evident(*given)) or found[-1])
    fast = list(map(at_once, inputs))
    assert sum(map(bool, found)) > 100
    monkeypatch.setattr(pool, "evident", lambda *_: None)
    for attempts, logs in zip(fast, inputs, strict=True):
        assert differences(attempts, at_once(logs)) == []


@pytest.mark.parametrize("folder", [None, *FOLDERS], ids=lambda folder: folder.parent.name if folder else "simulated")
def test_packing_every_attempt_at_once_changes_none(chunks, folder, monkeypatch):
    logs, dice = read_chunks(folder) if folder else chunks, Random(1)
    expected, core = at_once(logs), Core()
    monkeypatch.setattr(pool, "MAX_UNPACKED", 0)
    for piece in interleave(cut_up(logs, dice, 30 if folder else 400), dice):
        core.feed(piece).save()
        if dice.random() < 0.01:
            core.restart()
    assert differences(core.attempts(), expected) == []
    assert len(saved_keys(core, "packed")) > len(expected) // 2


@pytest.mark.parametrize("order", list(permutations(("submit", "StarterLog", "StartLog"))), ids=" ".join)
def test_packed_retries_and_refusals_find_their_other_logs_on_hosts_with_wrong_clocks(order, monkeypatch):
    """Each kind of log comes whole, as in a backfill."""
    storms = (Storm("job_loop", 50, 600), Storm("refused_claims", 300, 100))
    scenario = Scenario(slots=16, duration=900, mean_runtime=100, releases=("25.14",), storms=storms, skewed=1)
    logs = [piece._replace(timezone="UTC") for piece in Simulation(scenario).chunks(900)]
    expected, core = at_once(logs), Core()
    assert max(Counter((one.job, one.execute_host) for one in expected if one.clock_offset).values()) > 8
    monkeypatch.setattr(pool, "MAX_UNPACKED", 0)
    for kind in order:
        core.feed_at_once(*(one for one in logs if kind in f"{one.host} {one.stream}"))
    assert differences(core.attempts(), expected) == []


@pytest.mark.parametrize(
    "is_late",
    [
        lambda piece: piece.stream == "EventLog",
        lambda piece: piece.stream == "epoch_history",
        lambda piece: piece.stream in ("ShadowLog", "SchedLog"),
        lambda piece: piece.host.startswith("exec"),
        lambda piece: piece.host.startswith("submit"),
    ],
    ids=["events", "epochs", "submit daemons", "execute hosts", "submit hosts"],
)
def test_a_log_that_comes_after_its_attempts_were_let_go_doubles_none_and_is_reported(chunks, is_late):
    early, late = [one for one in chunks if not is_late(one)], [one for one in chunks if is_late(one)]
    core = Core(FORGETFUL).feed_at_once(*early)
    core.save()
    core.restart()
    assert len(core.feed_at_once(*late).attempts()) == len(at_once(chunks))
    hosts = {one.host for one in core.history if isinstance(one, Finding) and one.kind == "limit"}
    assert hosts
    assert hosts <= {one.host for one in late}


def test_a_late_record_of_an_attempt_that_no_other_log_told_is_not_lost(chunks):
    """The ShadowLog has a hole, as when it was rotated twice before the shipper came back."""
    records = [one for one in chunks if one.stream == "epoch_history"]
    jobs = {one.job for one in at_once(records)}
    missing = [f"({job})".encode() for job in sorted(jobs)[10:15]]
    holed = []
    for piece in (one for one in chunks if one.stream == "ShadowLog"):
        lines = (line for line in piece.data.splitlines(keepends=True) if not any(job in line for job in missing))
        holed.append(piece._replace(data=b"".join(lines), offset=None))
    core = Core(FORGETFUL).feed_at_once(*holed)
    assert not {one.job for one in core.attempts()} >= jobs
    assert len(core.feed_at_once(*records).attempts()) == len(at_once(holed + records))


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(pool, "MAX_UNPACKED", 2)
    monkeypatch.setattr("pipeline.pair.let_go.PAGE_NOTES", 4)
    monkeypatch.setattr("pipeline.pair.let_go.MAX_PAGES", 3)
    core = Core(FORGETFUL)
    for number in range(40):
        text = shadow(shadow_exit(100), job=f"1.{number}", pid=number + 1, start=10 * number)
        core.feed(chunk("submit1", "ShadowLog", text, offset=None))
    assert len(core.attempts()) == 40
    assert [len(saved_keys(core, table)) for table in ("entries", "packed", "let go")] == [2, 3, 3]
    assert not any(isinstance(record, Finding) for record in core.history)
