import asyncio
import threading
from types import SimpleNamespace

import pytest
from faust.types import TP
from msgspec.structs import replace

from pipeline.drivers.stream.dead_letters import DeadLetters
from pipeline.drivers.stream.journal import Position
from pipeline.drivers.stream.progress import Progress
from pipeline.drivers.stream.stages import TICK, Applied, Detect, Stage
from pipeline.drivers.stream.transport import Fetched, Input
from pipeline.errors import UserError
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas import envelope
from schemas.halves import Half
from schemas.records import HostStatus


class Echo(Stage):
    def apply(self, items, received):
        return Applied([], items)


def message(offset, timestamp=100.0, value=None):
    value = value or next(envelope.pack([HostStatus(pool="p", host=f"h{offset}")], 1000))
    return Input(offset, b"p", value, timestamp)


def expecting(messages, after, kind=Echo):
    stage = kind(None, None, None, 0)
    progress = Progress("pair", TP("in", 0), stage, Position(10), DeadLetters("dead", "in", 0), {})
    progress.expect(Fetched(10, messages, after))
    return progress


def test_only_the_next_fetch_is_applied_whatever_faust_drops_or_repeats():
    progress = expecting([message(10)], after=13)
    for arriving in (9, 10, 10, 13):
        progress.apply(arriving)
    assert progress.offset == 13
    progress.expect(Fetched(13, [message(13), message(14)], 16))
    for arriving in (10, 14, 13, 13):
        progress.apply(arriving)
    pending, position = asyncio.run(progress.take())
    assert ([record.host for record in pending.onward], position.offset) == (["h10", "h13", "h14"], 16)


def test_versions_follow_the_append_time_and_never_go_back():
    progress, versions = expecting([], after=10), []
    for offset, timestamp in enumerate((100.0, 100.0, 50.0, 101.5), 10):
        progress.expect(Fetched(offset, [message(offset, timestamp)], offset + 1))
        progress.apply(offset)
        versions.append(progress.version)
    assert versions == [100 * 10**9, 100 * 10**9 + 1, 100 * 10**9 + 2, 101_500_000_000]


def test_a_failure_is_urgent_and_only_a_halfs_last_version_goes_on():
    running = Half(pool="p", id="a", daemon="shadow", host="h", started=1, last=1)
    lost = replace(running, disconnected_since=2)
    progress, urgent = expecting([], after=10), []
    for offset, half in enumerate((running, lost), 10):
        progress.expect(Fetched(offset, [message(offset, value=next(envelope.pack([half], 1000)))], offset + 1))
        progress.apply(offset)
        urgent.append(progress.pending.urgent)
    assert (urgent, asyncio.run(progress.take())[0].onward) == ([False, True], [lost])


def test_a_newer_envelope_is_not_skipped():
    newer = message(10, value=b"\x02later")
    progress = expecting([newer], after=11)
    with pytest.raises(UserError, match=r"offset 10 of in: it has format 2.*upgrade"):
        progress.apply(10)
    assert progress.offset == 10


def test_a_partition_that_lost_its_tail_is_reported_and_read_again():
    progress = expecting([], after=10)
    progress.skip_to(0, "p")
    (finding,) = progress.pending.rows
    assert (finding.kind, progress.offset) == ("gap", 0)
    assert "no longer reaches offset 10" in finding.message


@pytest.mark.parametrize(("took", "rested"), [(2, 19), (40, 120)])
def test_a_slow_detector_holds_statuses_back_but_never_until_their_hosts_look_silent(monkeypatch, took, rested):
    readings = iter([0, took, took + 8, rested, rested])
    stage, status = Detect(Settings(), State(), None, 0), HostStatus(pool="p", host="h")
    monkeypatch.setattr("pipeline.drivers.stream.stages.time", SimpleNamespace(monotonic=lambda: next(readings)))
    assert (stage.settle(), stage.waiting()) == ([], False)
    stage.apply([status], 0)
    assert (stage.settle(), stage.waiting()) == ((), True)
    assert stage.read(None, TICK, 0) == ([], 0)
    assert (stage.settle(), stage.waiting()) == ([status], False)


def test_the_worker_goes_on_while_a_batch_is_applied_and_what_was_in_transit_is_fetched_again():
    started, may_end = threading.Event(), threading.Event()

    class Slow(Echo):
        def apply(self, items, received):
            started.set()
            assert may_end.wait(10)
            return super().apply(items, received)

    async def commit():
        progress = expecting([message(10)], after=11, kind=Slow)
        progress.apply(10)
        progress.expect(Fetched(11, [message(11)], 12))
        taking = asyncio.create_task(progress.take())
        await asyncio.to_thread(started.wait)
        progress.apply(11)
        may_end.set()
        return await taking

    pending, position = asyncio.run(commit())
    assert ([record.host for record in pending.onward], position.offset) == (["h10"], 11)
