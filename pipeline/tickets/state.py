"""All that the ticket service knows, backed by its journal. A change is in the journal before any thread can see it."""

import logging
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import tenacity
from msgspec.structs import replace

from pipeline.answers import AnswerIndex
from pipeline.settings.detect import DetectSettings
from pipeline.tickets.aliases import IncidentKey, current_id, put_incident
from pipeline.tickets.entries import (
    SILENT_CAUSE,
    JournalEntry,
    KnownAnswer,
    KnownIncident,
    Running,
    Silences,
    SubmitHost,
    Ticket,
    decode,
    encode,
)
from pipeline.tickets.hosts import Heard, Host, is_recent, last_ended
from pipeline.tickets.journal import Journal, JournalLost
from pipeline.tickets.silent import review_hosts, silent_incident
from schemas.answer import Answer
from schemas.records import HostStatus, Incident
from schemas.silence import Silence

log = logging.getLogger("pipeline.tickets")

KEEP_SECONDS = 30 * 86400
_KEEP_SILENCES = 86400
_LONGEST_ABSENCE = 7 * 86400  # storms from further back are history, even if nothing was running then
_MARK_RUNNING_EVERY = 600


@dataclass(frozen=True)
class Snapshot:
    """The state at one moment, as one target's sender needs it."""

    incidents: Mapping[IncidentKey, KnownIncident]
    tickets: Mapping[IncidentKey, Ticket]  # of one target
    silences: Sequence[Silence]
    heard: Mapping[Host, Heard]
    answers: AnswerIndex = field(default_factory=AnswerIndex)
    owner_tickets: Mapping[str, Mapping[IncidentKey, Ticket]] = field(default_factory=dict)  # by target


class TicketState:
    def __init__(self, journal: Journal, max_age: float, now: float) -> None:
        self.complete = journal.complete
        self.stopping = threading.Event()
        self.lost = False
        self._journal = journal
        self._writing = threading.Lock()
        self._reading = threading.Lock()
        self._incidents: dict[IncidentKey, KnownIncident] = {}
        self._tickets: dict[str, dict[IncidentKey, Ticket]] = {}
        self._silences = Silences()
        self._answers: dict[str, Answer] = {}  # the store's as last read, by id
        self._saved_answers: dict[str, KnownAnswer] = {}
        self._heard: Mapping[Host, Heard] = {}  # replaced whole, never changed
        self._submit_hosts: dict[Host, SubmitHost] = {}
        self._running: Running | None = None
        self._max_age, self._started = max_age, now
        for key, value in journal.load().items():
            entry = decode(key, value)
            self._hold(_resumed(entry, now) if isinstance(entry, Ticket) else entry)
        self._answers = {name: known.answer for name, known in self._saved_answers.items()}
        self._answer_index = AnswerIndex(self._answers.values())
        self._away_since = max(self._running.until, now - _LONGEST_ABSENCE) if self._running else now

    def await_former_hosts(self) -> None:
        """So that a ticket which was waiting for them does not go at a restart, before anyone is heard."""
        self._heard = {
            place: Heard.expected(*place, host.interval, self._started)
            for place, host in self._submit_hosts.items()
            if not host.silent_since
        }

    def snapshot(self, target: str, owner_targets: Iterable[str] = ()) -> Snapshot:
        with self._reading:
            tickets = dict(self._tickets.get(target, {}))
            of_owners = {name: dict(self._tickets.get(name, {})) for name in owner_targets}
            return Snapshot(
                dict(self._incidents), tickets, self._silences.silences, self._heard, self._answer_index, of_owners
            )

    def note_answers(self, answers: Iterable[Answer]) -> bool:
        """Takes in the store's answers, and says whether any is new. The journal keeps those of known incidents."""
        known = self._answers | {answer.id: answer for answer in answers}
        with self._reading:
            unsaved = [one for one in known.values() if one.id not in self._saved_answers]
            unsaved = [one for one in unsaved if (one.pool, one.incident_id) in self._incidents]
        self.save(put=[KnownAnswer(answer) for answer in unsaved])
        if len(known) == len(self._answers):
            return False
        self._answers, self._answer_index = known, AnswerIndex(known.values())
        return True

    def note_silences(self, silences: Iterable[Silence], now: float) -> bool:
        """Replaces the known silences, and says whether they changed."""
        recent = (one for one in silences if now - one.ends < _KEEP_SILENCES)
        current = Silences(tuple(sorted(recent, key=lambda one: one.id)))
        if current == self._silences:
            return False
        self.save(put=[current])
        return True

    def note_incidents(
        self, incidents: Iterable[Incident], now: float, statuses: Iterable[HostStatus] = (), asked_for: bool = False
    ) -> None:
        """Takes in the detector's latest values, and the host statuses that came with them. From one thread only."""
        heard = dict(self._heard)
        for status in statuses:
            heard[status.pool, status.host] = Heard.after(heard.get((status.pool, status.host)), status, now)
        with self._reading:
            before = dict(self._incidents)
        after = dict(before)
        for incident in incidents:
            place = incident.pool, incident.id
            put_incident(after, incident, now)
            if asked_for:
                after[place] = replace(after[place], asked_for=True)
            failed_again = place not in before or last_ended(before[place].incident) != last_ended(incident)
            if failed_again and self._is_late_news(incident, heard, now):
                after[place] = replace(after[place], fresh_at=now)
        self.save(put=[seen for place, seen in after.items() if seen is not before.get(place)])
        self._heard = heard  # only now, so that no ticket stops waiting for a host before its news is in

    def _is_late_news(self, incident: Incident, heard: Mapping[Host, Heard], now: float) -> bool:
        """Whether a failure with an old stamp has just been logged, or happened while this service was not running."""
        ended = last_ended(incident)
        missed = self._away_since <= ended <= self._started and now - self._started <= self._max_age
        return now - ended > self._max_age and (missed or is_recent(incident, heard, self._max_age, now))

    def check_hosts(self, settings: DetectSettings, expect_former: bool, now: float) -> None:
        """Opens, updates or resolves each pool's incident of silent submit hosts, and notes that the service runs.

        With `expect_former`, the submit hosts of earlier runs must be heard from too.
        """
        with self._reading:
            known, incidents = list(self._submit_hosts.values()), [one.incident for one in self._incidents.values()]
        expected = [one for one in known if expect_former or one.silent_since]
        hosts = list(review_hosts(expected, self._heard, self._started, settings, now))
        of_silence = sorted((one for one in incidents if one.cause == SILENT_CAUSE), key=lambda one: one.opened)
        latest = {one.pool: one for one in of_silence}
        pools = latest.keys() | {host.pool for host in hosts}
        current = (silent_incident(pool, hosts, latest.get(pool), settings, now) for pool in pools)
        self.note_incidents(filter(None, current), now)
        changed: list[JournalEntry] = [*set(hosts) - set(known)]
        if self._running is None or now - self._running.until >= _MARK_RUNNING_EVERY:
            changed.append(Running(now))
        kept = {host.journal_key for host in hosts}
        self.save(put=changed, drop=[host for host in known if host.journal_key not in kept])
        self._heard = {host: one for host, one in self._heard.items() if now - one.arrived < settings.forget_host_after}

    def forget_old(self, now: float) -> None:
        """Drops incidents that have not changed for a month, unless one is still open and has a ticket."""
        with self._reading:
            incidents = dict(self._incidents)
            answers = list(self._saved_answers.values())
            tickets = [ticket for of_target in self._tickets.values() for ticket in of_target.values()]

        def root(pool: str, incident_id: str) -> IncidentKey:
            return pool, current_id(incidents, pool, incident_id)

        owned = {root(ticket.pool, ticket.incident_id) for ticket in tickets}
        kept = {
            root(*place)
            for place, seen in incidents.items()
            if now - seen.updated < KEEP_SECONDS or (place in owned and seen.incident.state == "open")
        }
        kept |= {(t.pool, t.folded_into) for t in tickets if t.folded_into and root(t.pool, t.incident_id) in kept}
        old_tickets = [
            t for t in tickets if root(t.pool, t.incident_id) not in kept and now - t.admitted >= KEEP_SECONDS
        ]
        kept |= {root(t.pool, t.incident_id) for t in tickets if now - t.admitted < KEEP_SECONDS}
        old_incidents = [seen for place, seen in incidents.items() if root(*place) not in kept]
        old_answers = [one for one in answers if root(one.answer.pool, one.answer.incident_id) not in kept]
        self.save(drop=[*old_tickets, *old_incidents, *old_answers])

    def save(
        self, put: Sequence[JournalEntry] = (), drop: Sequence[KnownIncident | Ticket | SubmitHost | KnownAnswer] = ()
    ) -> None:
        """Writes to the journal, then to memory. Retries until that works, or raises JournalLost if it never will."""
        changes: dict[str, bytes | None] = {entry.journal_key: encode(entry) for entry in put}
        changes |= dict.fromkeys(entry.journal_key for entry in drop)
        if not changes:
            return
        with self._writing:
            self._write(changes)
            with self._reading:
                for entry in put:
                    self._hold(entry)
                for entry in drop:
                    if isinstance(entry, KnownIncident):
                        self._incidents.pop((entry.incident.pool, entry.incident.id), None)
                    elif isinstance(entry, SubmitHost):
                        self._submit_hosts.pop((entry.pool, entry.host), None)
                    elif isinstance(entry, KnownAnswer):
                        self._saved_answers.pop(entry.answer.id, None)
                    else:
                        self._tickets[entry.target].pop((entry.pool, entry.incident_id), None)

    def _write(self, changes: Mapping[str, bytes | None]) -> None:
        if self.lost:
            raise JournalLost("the ticket journal was lost")
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_not_exception_type((JournalLost, KeyboardInterrupt)),
            wait=tenacity.wait_exponential(0.1, max=10),
            stop=tenacity.stop_when_event_set(self.stopping),
            sleep=tenacity.sleep_using_event(self.stopping),
            before_sleep=lambda call: log.warning(
                "cannot write the ticket journal, retrying: %s", call.outcome and call.outcome.exception()
            ),
            reraise=True,
        )
        try:
            retrying(self._journal.save, changes)
        except Exception as error:
            if not self.stopping.is_set():
                log.warning("no longer sending tickets: %s", error)
            self.lost = True
            self.stopping.set()
            raise JournalLost(str(error)) from error

    def _hold(self, entry: JournalEntry) -> None:
        if isinstance(entry, KnownIncident):
            self._incidents[entry.incident.pool, entry.incident.id] = entry
        elif isinstance(entry, Ticket):
            self._tickets.setdefault(entry.target, {})[entry.pool, entry.incident_id] = entry
        elif isinstance(entry, SubmitHost):
            self._submit_hosts[entry.pool, entry.host] = entry
        elif isinstance(entry, KnownAnswer):
            self._saved_answers[entry.answer.id] = entry
        elif isinstance(entry, Running):
            self._running = entry
        else:
            self._silences = entry


def _resumed(ticket: Ticket, now: float) -> Ticket:
    if ticket.intent:  # 0 stands for a create of a run that kept no journal
        # The former owner's clock may differ from ours, so the wait for its create starts afresh.
        ticket = replace(ticket, intent=now, searched=None)
    if ticket.posting:
        ticket = replace(ticket, posting=replace(ticket.posting, began=now))
    # A restart is how an admin says that the settings are mended.
    return replace(ticket, retry_at=0) if ticket.refused else ticket
