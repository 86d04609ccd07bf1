"""Runs senders by a clock that the test advances, so that a day of tickets takes a moment."""

import time

import msgspec
from msgspec.structs import replace

from pipeline.answers import answer_to
from pipeline.settings.root import Settings
from pipeline.tickets.example import COMMAND, example_incident
from pipeline.tickets.journal import MemoryJournal
from pipeline.tickets.targets.email import Email
from pipeline.tickets.targets.http import HttpTarget
from pipeline.tickets.wiring import open_senders
from schemas.silence import Silence

SHARE = r"\\files1\tools\new"
SOCKET_SECONDS = 120


class Clock:
    def __init__(self, now=None):
        self.now = time.time() if now is None else now

    def __call__(self):
        return self.now


def settings_for(targets, **options):
    return msgspec.convert({"tickets": {"targets": targets, **options}}, Settings)


def storm(now, incident_id="a1", **fields):
    example = example_incident(now)
    sample = replace(example.sample, cause="input_missing", summary="an input file is missing")
    title = f"5 attempts failed reading from {SHARE}: an input file is missing"
    usual = {"kind": "directory", "key": SHARE, "cause": "input_missing", "title": title, "sample": sample}
    return replace(example, id=incident_id, **{**usual, **fields})


def shows_the_work(text):
    """Whether a ticket of `storm` has its held job, and its command unchanged on a line of its own."""
    return COMMAND in map(str.strip, text.splitlines()) and "1 job is held now" in text


class Bench:
    def __init__(self, targets, clock, journal=None, **options):
        self.clock, self.journal = clock, journal or MemoryJournal(complete=True)
        self.settings = settings_for(targets, **{"timeout": 5, **options})
        self.incidents = {}
        self.restart()

    def restart(self):
        self.memory, self.senders = open_senders(self.settings.tickets, self.journal, self.clock)
        # `timeout` is in the test's time. Sockets go by the real clock, and the machine may be busy.
        for sender in self.senders:
            if isinstance(sender.target, HttpTarget):
                sender.target._client.timeout = SOCKET_SECONDS
            elif isinstance(sender.target, Email):
                sender.target._timeout = SOCKET_SECONDS

    def submit(self, *incidents, statuses=()):
        self.incidents |= {incident.id: incident for incident in incidents}
        self.memory.note_incidents(incidents, self.clock(), statuses)

    def open(self, incident_id="a1", **fields):
        self.submit(storm(self.clock(), incident_id, **fields))

    def change(self, incident_id="a1", **fields):
        self.submit(replace(self.incidents[incident_id], **fields))

    def fail_more(self, incident_id="a1", **fields):
        self.change(incident_id, last_failure=self.clock(), **fields)

    def resolve(self, incident_id="a1"):
        self.change(incident_id, state="resolved", resolved=self.clock(), resolution="jobs have since succeeded")

    def relapse(self, incident_id="a1"):
        old = self.incidents[incident_id]
        self.fail_more(incident_id, state="open", resolved=None, reopened=old.reopened + 1, attempts=old.attempts + 5)

    def answer(self, action, text=None, incident_id="a1", author="ana", **corrections):
        self.clock.now += 0.01
        incident = self.incidents[incident_id]
        self.memory.note_answers([answer_to(incident, action, author, self.clock(), text=text, **corrections)])

    def silence(self, seconds, **matchers):
        now = self.clock()
        self.memory.note_silences([Silence(id="s", starts=now, ends=now + seconds, updated=now, **matchers)], now)

    def run(self, seconds):
        end = self.clock() + seconds
        for _ in range(100_000):
            wake = min(sender.work() for sender in self.senders)
            if wake > end:
                self.clock.now = end
                return
            self.clock.now = max(self.clock(), wake)
        raise AssertionError("the senders never come to rest")

    def delivery(self, incident_id="a1", sender=0):
        return next(row for row in self.senders[sender].deliveries() if row.incident_id == incident_id)

    def state(self, incident_id="a1", sender=0):
        return self.delivery(incident_id, sender).state


def eventually(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result
