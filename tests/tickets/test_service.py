"""The service on its own threads and the real clock."""

import errno
import os
import threading
import time

import pytest
from msgspec.structs import replace

from pipeline.errors import UserError
from pipeline.settings.detect import DetectSettings
from pipeline.tickets.journal import JOURNAL_FILE, JournalLost, MemoryJournal, open_journal
from pipeline.tickets.service import TicketService
from schemas.records import HostStatus
from schemas.silence import Silence
from tests.tickets.bench import eventually, settings_for, storm
from tests.tickets.fakes.github import FakeGitHub
from tests.tickets.fakes.gitlab import FakeGitLab
from tests.tickets.fakes.server import SECRET_VARIABLE


def quick(targets, **options):
    return settings_for(targets, **{"settle": 0, "max_backoff": 0.1, **options})


def test_a_stalled_tracker_and_a_stalled_store_hold_up_nothing_else(start):
    slow, fast = start(FakeGitHub, clock=time.time), start(FakeGitLab, clock=time.time)
    gate, store_returns, rows = slow.stall_create("before"), threading.Event(), []

    def report(deliveries):
        store_returns.wait()
        rows.extend(deliveries)

    settings = quick({"slow": slow.settings(), "fast": fast.settings()}, timeout=120)
    with TicketService(settings, MemoryJournal(complete=True), report) as service:
        service.submit([storm(time.time(), "a1")]).result(30)
        assert gate.reached.wait(30)
        service.submit([storm(time.time(), "b2"), "not an incident"]).result(30)
        eventually(lambda: len(fast.tickets) == 2)
        assert slow.tickets == []
        gate.release()
        store_returns.set()
        eventually(lambda: sum(row.state == "open" for row in rows) == 4)
        assert service.pending() == 0


def test_deliveries_reach_a_store_that_was_down(start):
    tracker, failures, rows = start(FakeGitHub, clock=time.time), [], []

    def report(deliveries):
        if deliveries[0].state == "open" and not failures:
            failures.append(deliveries)
            raise UserError("the store is down")
        rows.extend(deliveries)

    with TicketService(quick({"it": tracker.settings()}), MemoryJournal(complete=True), report) as service:
        service.submit([storm(time.time())])
        eventually(lambda: rows and rows[-1].state == "open")
    assert (len(failures), rows[-1].url) == (1, f"{tracker.url}/ops/pool/issues/1")


def test_what_is_owed_survives_a_restart_and_so_do_silences(start, clock, tmp_path):
    tracker, now, rows = start(FakeGitHub), time.time(), {}
    settings = quick({"it": tracker.settings()})
    silence = Silence(id="s", starts=0, ends=now + 600, updated=now, incident_id="quiet")
    tracker.throttle(1)  # by its own clock, which stands still
    with TicketService(settings, open_journal(tmp_path), silences=lambda: [silence]) as service:
        service.submit([storm(now, "a1"), storm(now, "quiet")])
        eventually(lambda: tracker.requests)
    assert tracker.tickets == []
    clock.now += 1

    def unreadable():
        raise UserError("the store is down")

    def report(deliveries):
        rows.update((row.incident_id, row.state) for row in deliveries)

    with TicketService(settings, open_journal(tmp_path), report, unreadable):
        eventually(lambda: rows == {"a1": "open", "quiet": "silenced"})
    assert len(tracker.tickets) == 1


def test_a_fenced_service_fails_its_futures_and_sends_nothing(start):
    class Fenced(MemoryJournal):
        def save(self, changes):
            raise JournalLost("taken over")

    tracker = start(FakeGitHub, clock=time.time)
    with TicketService(quick({"it": tracker.settings()}), Fenced()) as service:
        for _ in range(2):
            with pytest.raises(JournalLost):
                service.submit([storm(time.time())]).result(30)
        assert service.lost
    assert tracker.requests == []


def test_a_journal_that_fails_for_a_while_delays_the_create(start):
    class FullDisk(MemoryJournal):
        refusals = 0

        def save(self, changes):
            if any(b"intent" in value for value in changes.values()) and self.refusals < 2:
                self.refusals += 1
                created_early.extend(tracker.tickets)
                raise OSError("no space left")
            super().save(changes)

    tracker, created_early, journal = start(FakeGitHub, clock=time.time), [], FullDisk(complete=True)
    with TicketService(quick({"it": tracker.settings()}), journal) as service:
        service.submit([storm(time.time())])
        eventually(lambda: tracker.tickets)
        assert journal.refusals == 2
    assert created_early == []


def test_files_are_the_default_target(tmp_path):
    with TicketService(quick({}), MemoryJournal(), default_directory=tmp_path) as service:
        service.submit([storm(time.time())])
        eventually((tmp_path / "a1.md").exists)
        service.submit([storm(time.time(), state="resolved")])
        eventually(lambda: "State: resolved" in (tmp_path / "a1.md").read_text())


@pytest.mark.parametrize(
    ("change", "secret", "message"),
    [
        ({"secret_env": None}, "", "set secret_env or secret_file"),
        ({"secret_env": "NOT_SET"}, "", "NOT_SET is empty or not set"),
        ({"secret_env": "ghp_pasted"}, "", "the variable that secret_env names is empty or not set"),
        ({"secret_env": None, "secret_file": "missing"}, "", "cannot read secret_file missing: No such file"),
        ({}, "two\nlines", "must be one line of ASCII text"),
        ({"url": "http://tracker.invalid"}, "token", "would go to tracker.invalid unencrypted"),
    ],
)
def test_a_missing_or_exposed_secret_stops_the_start(github, monkeypatch, change, secret, message):
    monkeypatch.setenv(SECRET_VARIABLE, secret)
    with pytest.raises(UserError, match=f"ticket target it: .*{message}"):
        TicketService(quick({"it": {**github.settings(), **change}}), MemoryJournal())


def test_it_says_once_why_a_ticket_is_held_back(start, caplog):
    caplog.set_level("INFO")
    tracker, rows = start(FakeGitHub, clock=time.time), []
    with TicketService(quick({"it": tracker.settings()}), MemoryJournal(complete=True), rows.extend) as service:
        service.submit([storm(time.time() - 7200, f"old{number}") for number in range(7)])
        eventually(lambda: len(rows) == 7)
        service.submit([storm(time.time())])
        eventually(lambda: rows[-1].state == "open")
    assert caplog.text.count("has no ticket of its own: its last failure") == 5
    assert caplog.text.count("2 more have none") == 1


def test_the_only_submit_host_falling_silent_is_a_ticket(start):
    tracker = start(FakeGitHub, clock=time.time)
    settings = replace(quick({"it": tracker.settings()}), detect=DetectSettings(silent_after=0.1))
    with TicketService(settings, MemoryJournal(complete=True)) as service:
        service.submit([HostStatus(pool="default", host="ap1", daemons=("shadow",), heartbeat_interval=0.1)])
        eventually(lambda: tracker.tickets)
    assert [ticket.title for ticket in tracker.tickets] == ["HTCondor: no logs from submit host ap1"]


def test_a_journal_that_others_could_read_is_made_private(tmp_path):
    (journal := tmp_path / JOURNAL_FILE).touch()
    journal.chmod(0o644)
    open_journal(tmp_path).close()
    assert journal.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_under_the_ticket_folder_is_said_and_caught_up(tmp_path, monkeypatch, caplog):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    rows = []
    with TicketService(quick({}), MemoryJournal(), rows.extend, default_directory=tmp_path) as service:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", no_space)
            service.submit([storm(time.time())])
            eventually(lambda: rows and rows[-1].state == "retrying")
            assert "a1.md: No space left on device; next try in" in caplog.text
        eventually(lambda: rows[-1].state == "open")
    assert [path.name for path in tmp_path.iterdir()] == ["a1.md"]
