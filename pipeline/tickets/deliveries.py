"""Where each incident stands at one target, as rows for the store."""

from msgspec.structs import asdict

from pipeline.text import iso_time
from pipeline.tickets.admit import FOLDED, SILENCED
from pipeline.tickets.aliases import IncidentKey
from pipeline.tickets.entries import Ticket
from pipeline.tickets.overview import Overview
from schemas.records import Delivery

UNFINISHED = ("waiting", "pending", "retrying")
_WITH_TICKET = ("open", "closed", "closed_by_person", "folded", "merged", "dry_run")
STATES = (
    *UNFINISHED,
    *_WITH_TICKET,
    "failed",
    "silenced",
    "acknowledged",
    "left_to_owner",
    "history",
    "skipped",
    "not_routed",
)


def delivery_json(row: Delivery) -> dict[str, object]:
    return {**asdict(row), "updated": iso_time(row.updated)}


def list_deliveries(overview: Overview, target: str) -> list[Delivery]:
    """A row for each incident and overflow ticket. `updated` is 0: whoever reports a row knows when it changed."""
    tickets = overview.snapshot.tickets
    silenced = {view.ticket.journal_key for view in overview.views if view.situation.silenced}

    def row(place: IncidentKey, state: str, ticket: Ticket | None, reason: str | None = None) -> Delivery:
        ref = ticket.ref if ticket else None
        return Delivery(
            pool=place[0],
            incident_id=place[1],
            target=target,
            state=state,
            updated=0,
            ticket_id=ref.id if ref else None,
            url=ref.url if ref else None,
            tries=ticket.tries if ticket else 0,
            error=ticket.error if ticket else None,
            reason=reason,
        )

    rows = [row(place, _state(ticket), ticket) for place, ticket in tickets.items() if ticket.is_overflow]
    for place, seen in overview.snapshot.incidents.items():
        if seen.merged_into:
            own = tickets.get(place)
            rows.append(row(place, _state(own) if own and own.error else "merged", own))
        elif (ticket := overview.ticket_of.get(place)) is None:
            state, reason = overview.admissions[place]
            rows.append(row(place, "pending" if state == "owed" else state, None, reason))
        elif ticket.folded_into:
            rows.append(row(place, "folded", tickets.get((place[0], ticket.folded_into)), FOLDED))
        elif ticket.ref is None and ticket.journal_key in silenced:
            rows.append(row(place, "silenced", ticket, SILENCED))
        else:
            rows.append(row(place, _state(ticket), ticket))
    return rows


def _state(ticket: Ticket) -> str:
    if ticket.error:
        return "failed" if ticket.refused else "retrying"
    if ticket.ref is None or ticket.told is None or ticket.set_state:
        return "pending"
    if ticket.closed_by_person:
        return "closed_by_person"
    return "open" if ticket.told.state == "open" else "closed"
