"""Who gets which partitions, and which of them go first."""

from types import SimpleNamespace

from pipeline.drivers.stream.aiokafka_internals import SameSeats
from pipeline.drivers.stream.turns import out_of_turn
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
    assert out_of_turn(raw | {pair: 995}, now=1000) == {ahead}
    assert out_of_turn(raw | {pair: 900}, now=1000) == {slow, near, ahead}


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
