"""Who gets which partitions, and which of them go first, and when they commit."""

import asyncio
from math import inf
from types import SimpleNamespace

from pipeline.drivers.stream.aiokafka_internals import SameSeats
from pipeline.drivers.stream.cadence import Cadence
from pipeline.drivers.stream.precedence import Precedence
from pipeline.drivers.stream.turns import OtherWorkers, note_of, out_of_turn
from pipeline.state import State

CLUSTER = SimpleNamespace(partitions_for_topic=lambda _: {0, 1, 2, 3})


class Held:
    def __init__(self, step):
        self.step = step


def deal(workers):
    shares = SameSeats.assign(CLUSTER, {name: worker.metadata(["raw"]) for name, worker in workers.items()})
    for name, share in shares.items():
        workers[name].on_assignment(share)
    return {name: dict(share.assignment)["raw"] for name, share in shares.items()}


def test_a_worker_keeps_its_partitions_when_another_comes_back_under_a_new_name():
    first, second, again = (type("Worker", (SameSeats,), {"seat": b""}) for _ in range(3))
    assert deal({"a": first, "b": second}) == {"a": [0, 2], "b": [1, 3]}
    assert deal({"b": second}) == {"b": [0, 1, 2, 3]}
    assert deal({"b": second, "c": again}) == {"b": [1, 3], "c": [0, 2]}


def test_raw_logs_are_read_in_step_and_wait_for_a_later_step_that_is_behind():
    slow, near, ahead, pair = Held("assemble"), Held("assemble"), Held("assemble"), Held("pair")
    raw = {slow: 100, near: 103, ahead: 400}
    assert out_of_turn(raw | {pair: 995}, inf, now=1000) == {ahead}
    assert out_of_turn(raw | {pair: 900}, inf, now=1000) == {slow, near, ahead}


def test_a_backlog_waits_for_a_slower_worker_while_that_moves_and_live_logs_never_do():
    others, old, live = OtherWorkers(), Held("assemble"), Held("assemble")
    others.read([note_of(500.0), note_of(None), "another tool's"], now=0)
    assert out_of_turn({old: 504}, others.slowest(now=1), now=1000) == set()
    assert out_of_turn({old: 506}, others.slowest(now=1), now=1000) == {old}
    assert out_of_turn({live: 999}, others.slowest(now=1), now=1000) == set()
    others.read([note_of(500.0)], now=40)
    assert out_of_turn({old: 506}, others.slowest(now=40), now=1040) == set()


def test_a_key_that_comes_and_goes_between_two_saves_leaves_no_trace():
    table = (state := State({})).table("t", int)
    table.put("saved", 1)
    assert [key for key, _ in state.take_changes()] == ["t/saved"]
    for key in ("saved", "passing"):
        table.put(key, 2)
        table.drop(key)
    table.put("saved", 3)
    table.drop("saved")
    assert list(state.take_changes()) == [("t/saved", None)]


def test_commits_keep_one_beat_and_rest_while_the_servers_are_slow_but_not_for_a_whole_outage():
    cadence = Cadence(interval=1)

    def due(since):
        return [cadence.due(since, urgent=urgent, behind=False) for urgent in (True, False)]

    cadence.committed(100, waited=0.125)
    assert due(100.5) == [100.25, 101]
    cadence.committed(100, waited=0.75)
    assert due(100.5) == [101.5, 102]
    cadence.committed(100, waited=600)
    assert due(100.5) == [102, 103]
    assert cadence.due(100.5, urgent=True, behind=True) == 110.5


def test_the_others_stand_back_until_the_last_claim_ends_or_has_had_its_time():
    async def stand_back():
        precedence = Precedence()
        with precedence.claimed(600):
            waiting = asyncio.create_task(precedence.wait(600))
            with precedence.claimed(600):
                await asyncio.sleep(0)
            await asyncio.sleep(0)
            assert precedence.is_claimed
            assert not waiting.done()
        await asyncio.wait_for(waiting, 60)
        with precedence.claimed(0):
            assert not precedence.is_claimed

    asyncio.run(stand_back())
