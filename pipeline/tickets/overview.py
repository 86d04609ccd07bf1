"""Matches one target's tickets with their incidents, through merges and overflow. No I/O, no clock."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from pipeline.answers import Answered
from pipeline.settings.tickets import TargetSettings, TicketSettings
from pipeline.tickets.admit import (
    Admission,
    admission,
    history_is_wanted,
    is_live,
    is_over_cap,
    owner_is_over_cap,
    why_not_routed,
)
from pipeline.tickets.aliases import IncidentKey, current_id
from pipeline.tickets.decide import Situation
from pipeline.tickets.entries import OVERFLOW_PREFIX, Facts, KnownIncident, Ref, Ticket, severity_rank
from pipeline.tickets.matching import is_silenced
from pipeline.tickets.owners import OwnerTarget, own_mistake_of, reaches_owner
from pipeline.tickets.state import Snapshot
from schemas.records import Incident


@dataclass(frozen=True)
class TicketView:
    """A ticket, and what it is about now."""

    ticket: Ticket
    situation: Situation
    incident: Incident | None  # None for an overflow ticket
    folded: tuple[Incident, ...] = ()
    successor: Ref | None = None  # the ticket that carries on after a merge
    said: Answered = Answered()  # noqa: RUF009 (it is frozen)


class Overview:
    """One target's tickets at one moment, and why each other incident has none."""

    def __init__(
        self, snapshot: Snapshot, name: str, targets: Mapping[str, TargetSettings], settings: TicketSettings, now: float
    ) -> None:
        """`targets` has at least the one called `name`, and all that tell owners."""
        self.snapshot = snapshot
        self.views: list[TicketView] = []
        self.ticket_of: dict[IncidentKey, Ticket] = {}  # by current id
        self.admissions: dict[IncidentKey, Admission] = {}  # for incidents without a ticket
        self._outgrown: list[KnownIncident] = []  # listed in an overflow ticket, and more severe since
        self._name, self._targets, self._target = name, targets, targets[name]
        self._settings, self._now = settings, now
        self._tells_owners = isinstance(self._target, OwnerTarget)
        groups: dict[IncidentKey, list[Ticket]] = defaultdict(list)
        for (pool, incident_id), ticket in snapshot.tickets.items():
            groups[pool, current_id(snapshot.incidents, pool, incident_id)].append(ticket)
        folded: dict[IncidentKey, list[KnownIncident]] = defaultdict(list)
        for place, seen in snapshot.incidents.items():
            if not seen.merged_into:
                self._add_incident(seen, sorted(groups.get(place, ()), key=_precedence), folded)
        for place, ticket in snapshot.tickets.items():
            if ticket.is_overflow:
                self._add_overflow(ticket, folded[place])

    def new_tickets(self) -> list[Ticket]:
        """The tickets that have become owed, the most severe first, and any overflow ticket that they need."""
        owed = [
            self.snapshot.incidents[place] for place, admission in self.admissions.items() if admission.state == "owed"
        ]
        owed += self._outgrown
        owed.sort(key=lambda seen: (-severity_rank(seen.incident.severity), seen.incident.opened, seen.incident.id))
        tickets = list(self.snapshot.tickets.values())
        known, now = len(tickets), self._now
        for seen in owed:
            incident, folded = seen.incident, self.ticket_of.get((seen.incident.pool, seen.incident.id))
            id_, severity = folded.incident_id if folded else incident.id, incident.severity
            ticket = Ticket(target=self._name, pool=incident.pool, incident_id=id_, admitted=now, severity=severity)
            if self._tells_owners:
                ticket = replace(ticket, owner=incident.owners[0])
                if owner_is_over_cap(incident.owners[0], tickets, self._target, self._settings, now):
                    continue
            elif is_over_cap(incident, tickets, self._target, self._settings, now):
                overflow = next((other for other in tickets if self._takes_more(other, incident.pool)), None)
                if overflow is None and not folded:
                    tickets.append(overflow := replace(ticket, incident_id=OVERFLOW_PREFIX + incident.id))
                ticket = replace(
                    ticket, folded_into=folded.folded_into if folded else overflow and overflow.incident_id
                )
            elif incident.state == "resolved" and not history_is_wanted(seen, self._target, self._settings):
                # Its fault may remain, and a ticket that arrives closed alerts no one.
                ticket = replace(ticket, open_until=now + self._settings.comment_interval)
            tickets.append(ticket)
        return tickets[known:]

    def _takes_more(self, ticket: Ticket, pool: str) -> bool:
        fresh = ticket.created is None or self._now - ticket.created < self._settings.cap_window
        return ticket.is_overflow and ticket.pool == pool and fresh

    def _add_incident(
        self, seen: KnownIncident, tickets: list[Ticket], folded: dict[IncidentKey, list[KnownIncident]]
    ) -> None:
        incident, settings, now = seen.incident, self._settings, self._now
        place = incident.pool, incident.id
        silenced = is_silenced(incident, self.snapshot.silences, now)
        # What admins say to each other is not for users, nor does it spare a user the mail.
        said = Answered() if self._tells_owners else self.snapshot.answers.of(incident)
        if not tickets:
            self.admissions[place] = self._admission(seen, silenced, said)
            return
        first, facts = tickets[0], Facts.of(incident)
        self.ticket_of[place] = first
        if first.folded_into:
            folded[incident.pool, first.folded_into].append(seen)
            is_worse = severity_rank(facts.severity) > severity_rank(first.severity)
            if facts.state == "open" and is_worse and not silenced and not said.acknowledgement:
                self._outgrown.append(seen)
        else:
            live = is_live(seen, self.snapshot.heard, settings.max_age, now)
            situation = Situation(
                replace(facts, state="open") if facts.state == "resolved" and now < first.open_until else facts,
                seen.since,
                silenced,
                live or history_is_wanted(seen, self._target, settings),
                seen.culprit_since,
                bool(said.acknowledgement),
                said.answers,
            )
            self._add_view(TicketView(first, situation, incident, said=said))
        merged = Situation(replace(facts, state="merged"), since=0)
        for other in tickets[1:]:
            if not other.folded_into:
                self._add_view(TicketView(other, merged, incident, successor=first.ref))

    def _add_view(self, view: TicketView) -> None:
        if view.ticket.owner and view.incident and view.ticket.owner != own_mistake_of(view.incident):
            # Others' jobs have joined it, so this user may be told nothing more of it.
            view = TicketView(view.ticket, Situation(replace(view.situation.facts, state="withdrawn"), since=0), None)
        self.views.append(view)

    def _admission(self, seen: KnownIncident, silenced: bool, said: Answered) -> Admission:
        target, settings, now = self._target, self._settings, self._now
        mailed_by = None if self._tells_owners else self._mailed_by(seen.incident)
        decided = admission(
            seen,
            target,
            settings,
            self.snapshot.heard,
            silenced=silenced,
            acknowledgement=said.acknowledgement,
            mailed_by=mailed_by,
            now=now,
        )
        if decided.state == "owed" and self._tells_owners:
            owner = seen.incident.owners[0]
            if owner_is_over_cap(owner, self.snapshot.tickets.values(), target, settings, now):
                return Admission("waiting", f"{owner} has had as many mails as the cap allows (tickets.max_new)")
        return decided

    def _mailed_by(self, incident: Incident) -> str | None:
        for name, tickets in self.snapshot.owner_tickets.items():
            places = [(incident.pool, one) for one in (incident.id, *incident.aliases)]
            own = (tickets[place] for place in places if place in tickets)
            routed = not why_not_routed(incident, self._targets[name])
            if routed and reaches_owner(incident, own, self._settings.comment_interval, self._now):
                return name
        return None

    def _add_overflow(self, ticket: Ticket, members: list[KnownIncident]) -> None:
        incidents = tuple(sorted((seen.incident for seen in members), key=lambda one: (one.opened, one.id)))
        opened = [seen for seen in members if seen.incident.state == "open"]
        since = min(seen.since for seen in opened) if opened else max((seen.since for seen in members), default=0)
        said = {one.id: self.snapshot.answers.of(one) for one in incidents}
        answers = tuple(sorted((answer for one in said.values() for answer in one.answers), key=lambda one: one.time))
        unsilenced = [
            one.incident for one in opened if not is_silenced(one.incident, self.snapshot.silences, self._now)
        ]
        silenced = bool(opened) and all(said[one.id].acknowledgement for one in unsilenced)
        facts = Facts.of_overflow(incidents)
        if not members and ticket.ref is None:
            facts = replace(facts, state="withdrawn")
        self.views.append(TicketView(ticket, Situation(facts, since, silenced, answers=answers), None, incidents))


def _precedence(ticket: Ticket) -> tuple[object, ...]:
    """Sorts merged incidents' tickets. The first carries on: one that exists and is open, then the oldest."""
    told = ticket.told.state if ticket.ref and ticket.told else "open"
    return (
        told == "merged",
        ticket.folded_into is not None,
        ticket.ref is None,
        ticket.ref is None and ticket.intent is None,
        ticket.closed_by_person or told != "open",
        ticket.admitted,
        ticket.incident_id,
    )
