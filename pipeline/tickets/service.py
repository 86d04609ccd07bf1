"""Sends tickets for a stream of incidents, on threads of its own."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from pipeline.settings.root import Settings
from pipeline.text import printable
from pipeline.tickets.deliveries import UNFINISHED
from pipeline.tickets.journal import Journal, JournalLost
from pipeline.tickets.sender import Sender
from pipeline.tickets.wiring import open_senders, reportable
from schemas.answer import Answer
from schemas.records import Delivery, HostStatus, Incident
from schemas.silence import Silence

log = logging.getLogger("pipeline.tickets")

_POLL_SECONDS = 5
_LEAST_PAUSE = 0.05  # between a thread's rounds, so that a busy stream is handled in batches
_FORGET_EVERY = 3600
_REASONS_AT_ONCE = 5

_Batch = tuple[list[Incident | HostStatus], Future[None]]


class TicketService:
    """Takes incidents and host statuses, and keeps every target's tickets in line with them.

    `report`, `silences` and `answers` run on one thread of the service. They may block or raise, and are retried.
    With `expect_former_hosts`, a submit host of an earlier run counts as silent unless it is heard from in this one.
    """

    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        report: Callable[[list[Delivery]], object] | None = None,
        silences: Callable[[], Iterable[Silence]] | None = None,
        default_directory: Path | None = None,
        expect_former_hosts: bool = False,
        answers: Callable[[], Iterable[Answer]] | None = None,
        store: Path | None = None,
    ) -> None:
        self._settings, self._detect, self._expect_former_hosts = settings.tickets, settings.detect, expect_former_hosts
        self._started = time.time()
        if default_directory and not self._settings.all_targets():
            self._settings = replace(self._settings, directory=str(default_directory))
        try:
            self._state, self._senders = open_senders(self._settings, journal, time.time, settings.serve.url, store)
        except BaseException:
            journal.close()
            raise
        if expect_former_hosts:
            self._state.await_former_hosts()
        self._journal, self._report, self._silences, self._answers = journal, report, silences, answers
        self._inbox_lock = threading.Lock()
        self._inbox: list[_Batch] | None = []  # None once nothing more is taken
        self._reported: dict[tuple[str, str, str], Delivery] = {}
        self._said: dict[tuple[str, str, str], str] = {}
        self._unfinished = 0
        self._store_read = threading.Event()
        self._senders_done = threading.Event()
        self._wake_intake, self._wake_reporter = threading.Event(), threading.Event()
        self._wake_senders = [threading.Event() for _ in self._senders]
        self._threads = [_start("intake", self._take_in)]
        for sender, wake in zip(self._senders, self._wake_senders, strict=True):
            self._threads.append(_start(sender.name, self._send, sender, wake))
        self._reporter = _start("report", self._talk_to_store)

    def submit(self, records: Iterable[object]) -> Future[None]:
        """Queues the incidents and host statuses among the records. The future is done once the journal has them."""
        used = [record for record in records if isinstance(record, Incident | HostStatus)]
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()
        with self._inbox_lock:
            if not used or not self._senders:
                future.set_result(None)
            elif self._inbox is None:
                future.set_exception(JournalLost("the ticket service has stopped"))
            else:
                self._inbox.append((used, future))
                self._wake_intake.set()
        return future

    @property
    def lost(self) -> bool:
        """Whether the journal refused a write, as it does after a takeover. Nothing more is sent."""
        return self._state.lost

    def pending(self) -> int:
        return self._unfinished

    def close(self, timeout: float = 5.0) -> None:
        """Stops, after waiting up to `timeout` for requests under way. What is still owed stays in the journal."""
        deadline = time.monotonic() + timeout
        self._state.stopping.set()
        self._store_read.set()
        self._wake_intake.set()
        self._nudge()
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._senders_done.set()
        self._wake_reporter.set()
        self._reporter.join(max(0.5, deadline - time.monotonic()))
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _nudge(self) -> None:
        for wake in (*self._wake_senders, self._wake_reporter):
            wake.set()

    def _take_in(self) -> None:
        forgotten = checked = -math.inf
        last_round = False
        while not last_round:
            self._wake_intake.wait(_POLL_SECONDS)
            self._wake_intake.clear()
            last_round = self._state.stopping.is_set()
            with self._inbox_lock:
                batches, self._inbox = self._inbox or [], None if last_round else []
            records = [record for batch, _ in batches for record in batch]
            incidents = [record for record in records if isinstance(record, Incident)]
            try:
                self._state.note_incidents(incidents, time.time(), (r for r in records if isinstance(r, HostStatus)))
                if self._senders and not last_round and time.monotonic() - checked > 1:
                    checked = time.monotonic()
                    self._state.check_hosts(self._detect, self._expect_former_hosts, time.time())
                if not last_round and time.monotonic() - forgotten > _FORGET_EVERY:
                    forgotten = time.monotonic()
                    self._state.forget_old(time.time())
            except Exception as error:
                for _, future in batches:
                    future.set_exception(error)
            else:
                for _, future in batches:
                    future.set_result(None)
            if incidents:
                self._nudge()
            self._state.stopping.wait(_LEAST_PAUSE)

    def _send(self, sender: Sender, wake: threading.Event) -> None:
        self._store_read.wait(_POLL_SECONDS)
        while not self._state.stopping.is_set():
            wake.clear()
            try:
                pause = sender.work() - time.time()
            except JournalLost:
                break
            except Exception:  # a dead thread would mean no tickets, and no word of it
                log.exception("%s: tickets are held up by a fault in condorscope", sender.name)
                self._state.stopping.wait(_POLL_SECONDS)
                continue
            self._wake_reporter.set()
            if pause > 0 and not self._state.stopping.wait(_LEAST_PAUSE):
                wake.wait(min(pause - _LEAST_PAUSE, _POLL_SECONDS))
        sender.target.close()

    def _talk_to_store(self) -> None:
        polled = -math.inf
        failing = last_round = False
        while not last_round:
            self._wake_reporter.clear()
            last_round = self._senders_done.is_set()
            errors = []
            if not last_round and time.monotonic() - polled >= _POLL_SECONDS:
                polled = time.monotonic()
                errors.append(_error_of(self._read_store))
                self._store_read.set()
            errors.append(_error_of(self._report_changes))
            error = next(filter(None, errors), None)
            if error and not failing:
                log.warning("cannot read silences and answers, or store deliveries; tickets go on: %s", error)
            failing = error is not None
            if not self._senders_done.wait(1 if failing else 2 * _LEAST_PAUSE) and not failing:
                self._wake_reporter.wait(_POLL_SECONDS)

    def _read_store(self) -> None:
        if self._silences and self._senders and self._state.note_silences(self._silences(), time.time()):
            self._nudge()
        if self._answers and self._senders and self._state.note_answers(self._answers()):
            self._nudge()

    def _report_changes(self) -> None:
        rows = reportable([row for sender in self._senders for row in sender.deliveries()], self._settings)
        self._unfinished = sum(row.state in UNFINISHED for row in rows)
        current = {(row.target, row.pool, row.incident_id): row for row in rows}
        changed = [replace(row, updated=time.time()) for key, row in current.items() if self._reported.get(key) != row]
        self._say_why_held_back(current)
        if changed and self._report and not self.lost:
            self._report(changed)
        self._reported = current

    def _say_why_held_back(self, rows: Mapping[tuple[str, str, str], Delivery]) -> None:
        """Logs each new reason once, for the incidents that have changed in this run."""
        incidents = self._state.snapshot("").incidents
        reasons = {key: row.reason for key, row in rows.items() if row.reason}
        new = [
            (seen.incident.last_failure, key)
            for key, reason in reasons.items()
            if self._said.get(key) != reason and (seen := incidents.get(key[1:])) and seen.updated >= self._started
        ]
        for _, key in sorted(new)[-_REASONS_AT_ONCE:]:
            log.info("%s: incident %s has no ticket of its own: %s", key[0], key[2], printable(reasons[key]))
        if len(new) > _REASONS_AT_ONCE:
            log.info("%s more have none; `condorscope tickets` says why", len(new) - _REASONS_AT_ONCE)
        self._said = reasons


def _error_of(task: Callable[[], None]) -> Exception | None:
    try:
        task()
    except Exception as error:
        return error
    return None


def _start(name: str, task: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=task, args=arguments, name=f"tickets-{name}", daemon=True)
    thread.start()
    return thread
