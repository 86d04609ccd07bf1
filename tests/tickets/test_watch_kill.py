"""`watch` is killed on the way from an `ack` to its comment."""

import os
import re
import shlex
import sys
import time

from deploy.stack.process import Process
from pipeline.demo import DEMO_LOGS
from tests.tickets.fakes.github import FakeGitHub
from tests.tickets.test_commands import configure


def kill_around_the_comment(process, tracker, answer):
    """Kills it before the comment leaves, and again when the tracker has it and the reply is still due."""
    before = tracker.stall("comment", "before")
    answer("ack", "on it")
    for gate in (before, tracker.stall("comment", "after")):
        process.launch()
        process.wait_until(gate.reached.is_set, "send the comment")
        process.kill()
        gate.drop()
    answer("note", "while it was down")
    process.launch()
    (ticket,) = tracker.tickets
    process.wait_until(lambda: "while it was down" in "".join(ticket.comments), "send the note")
    assert [sum(text in comment for comment in ticket.comments) for text in ("on it", "while it")] == [1, 1]


def test_an_ack_is_posted_once_whenever_watch_is_killed(run, start, tmp_path):
    tracker, store = start(FakeGitHub, clock=time.time), ("--store", tmp_path / "the store")
    words = ["watch", DEMO_LOGS / "windows", "--timezone", "UTC", *store, *configure(tmp_path, tracker.settings())]
    quick = {f"CONDORSCOPE_TICKETS_{name}": value for name, value in (("SETTLE", "0"), ("TIMEOUT", "2"))}
    command = [sys.executable, "-m", "pipeline", *map(str, words), "--backfill-tickets"]
    with Process("watch", command, tmp_path / "log", {**os.environ, **quick}) as watch:
        watch.wait_until(lambda: ": opened: " in watch.output(), "open the ticket")
        lookup = shlex.split(re.search("^condorscope ack (.*)", tracker.tickets[0].body, re.MULTILINE)[1])
        kill_around_the_comment(watch, tracker, lambda action, text: run(action, *lookup, text))
