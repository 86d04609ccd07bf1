"""Live logs through the in-process driver, to a store, tickets and the caller."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import tenacity
from msgspec.structs import replace

from pipeline.drivers.follow import Follower
from pipeline.drivers.resume.run import Run, Write
from pipeline.knowledge.edits import following_edits
from pipeline.knowledge.tables import load_knowledge
from pipeline.settings.root import Settings
from pipeline.store.engine import StoreUnavailable
from pipeline.tickets.journal import open_journal
from pipeline.tickets.service import TicketService
from schemas.raw import CAUGHT_UP_BYTES
from schemas.records import Delivery, Finding, HostStatus, Incident, Record

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# A change to an incident is committed at once. The pauses between other commits then grow from the first of these
# to the second, since each commit makes parts that ClickHouse must merge.
_LEAST_PAUSE, _MOST_PAUSE = 1, 10
_RECENT_SECONDS = 7 * 86400

News = Incident | Finding


class Watcher:
    """A context manager. Leaving it stores what has been read; attempts that are under way stay open."""

    def __init__(
        self, follower: Follower, settings: Settings, directory: Path | None, stopped: Callable[[], bool] = bool
    ) -> None:
        self._follower, self._pool, self._stopped = follower, settings.pool, stopped
        self._news: dict[tuple[type, str], Incident | Finding | HostStatus] = {}
        self._failing = self._watching = False
        self._open: dict[str, Incident] = {}
        self._rules = settings.logs.rules
        with ExitStack() as stack:
            stack.enter_context(following_edits(self._rules))
            self._knowledge = load_knowledge(self._rules)
            self._run = stack.enter_context(Run(settings, directory, self._note, self._persist, log.info))
            self._store = self._run.store
            self.tickets = stack.enter_context(
                TicketService(
                    settings,
                    open_journal(directory),
                    report=self._record_deliveries,
                    silences=self._store.silences if self._store else list,
                    answers=self._store.answers if self._store else list,
                    default_directory=directory / "tickets" if directory else None,
                    store=directory,
                )
            )
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._resources:
            if not error_type:
                self._run.commit(goes_on=bool)

    def changes(self) -> Iterator[list[News]]:
        """First the incidents of the time that the logs cover, in their final state; then each round's changes."""
        yield from self._follow()
        while self._goes_on():  # the rules were edited
            self._knowledge = load_knowledge(self._rules)
            self._run.restart()
            self._follower.start_over()
            if not self._store:  # a store's replay takes back its own
                self._note([_withdrawn(incident) for incident in self._open.values()])
            yield from self._follow()

    def _follow(self) -> Iterator[list[News]]:
        run, follower = self._run, self._follower
        if backlog := follower.backlog():
            run.read(backlog, self._goes_on)
        since = min(run.files.span()[0] or time.time(), time.time() - _RECENT_SECONDS)
        run.files.start_over()
        while self._goes_on() and self._read() and follower.lag_bytes() > CAUGHT_UP_BYTES:
            pass
        run.commit(finish=True, goes_on=self._goes_on)
        self._watching = True
        replays, committed, pause = -1, time.monotonic(), _LEAST_PAUSE
        while self._goes_on():
            if replays != run.replays:
                replays = run.replays
                self._recall(since)
            yield self._publish()
            if load_knowledge(self._rules) is not self._knowledge:
                return
            if follower.lag_bytes() <= CAUGHT_UP_BYTES:
                time.sleep(POLL_SECONDS)
            self._read()
            now = time.time()
            for heartbeat in follower.heartbeats(now):
                run.feed(heartbeat, now)
            if (urgent := run.has_incidents()) or time.monotonic() - committed >= pause:
                run.commit(finish=not urgent, goes_on=self._goes_on)
                committed, pause = time.monotonic(), _LEAST_PAUSE if urgent else min(2 * pause, _MOST_PAUSE)

    def _goes_on(self) -> bool:
        return not self._stopped()

    def _read(self) -> bool:
        if self._run.files.must_read_again:
            self._run.files.start_over()
            self._follower.start_over()
        records, now = self._follower.poll(), time.time()
        for record in records:
            self._run.feed(record, now)
        return bool(records)

    def _recall(self, since: float) -> None:
        """Earlier runs, `analyze` among them, may have stored changes of which the tickets have not heard."""
        if self._store:
            ticketed = {
                delivery.incident_id for delivery in self._store.deliveries(pool=self._pool) if _is_open(delivery)
            }
            self._note(
                [
                    one
                    for one in self._store.incidents(pool=self._pool)
                    if one.state == "open" or one.last_failure >= since or ticketed & {one.id, *one.aliases}
                ]
            )

    def _note(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, Incident | Finding | HostStatus):
                self._news[type(record), record.host if isinstance(record, HostStatus) else record.id] = record

    def _publish(self) -> list[News]:
        latest, self._news = list(self._news.values()), {}
        if latest:
            self.tickets.submit(latest)
            incidents = self._open | {item.id: item for item in latest if isinstance(item, Incident)}
            self._open = {id_: incident for id_, incident in incidents.items() if incident.state == "open"}
        return [item for item in latest if not isinstance(item, HostStatus)]

    def _persist(self, write: Write) -> None:
        """Waits for a store that cannot be written, reading nothing meanwhile. At the start, that is an error."""
        tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(StoreUnavailable),
            wait=tenacity.wait_exponential(0.25, max=2),
            stop=lambda _: self._stopped() or not self._watching,
            before_sleep=self._complain,
            reraise=True,
        )(write)
        if self._failing:
            self._failing = False
            log.info("The store can be written again. Catching up.")

    def _complain(self, call: tenacity.RetryCallState) -> None:
        if not self._failing and call.outcome:
            log.warning("Waiting, with our place in the logs kept: %s", call.outcome.exception())
        self._failing = True

    def _record_deliveries(self, deliveries: list[Delivery]) -> None:
        if self._store:
            self._store.write(deliveries, version=time.time_ns())


def _withdrawn(incident: Incident) -> Incident:
    why = "Withdrawn: with the edited rules, the logs show no such storm."
    return replace(incident, state="withdrawn", resolved=incident.last_failure, resolution=why)


def _is_open(delivery: Delivery) -> bool:
    return delivery.state in ("open", "folded", "pending", "retrying", "failed")
