"""Tells a user's own mistake from the pool's trouble, and whether that user is being told of it. No I/O, no clock."""

from collections.abc import Iterable, Mapping
from typing import Protocol, runtime_checkable

from pipeline.tickets.entries import Ticket
from schemas.records import Incident


@runtime_checkable
class OwnerTarget(Protocol):
    """The settings of a target that writes to jobs' owners, and not to admins."""

    addresses: Mapping[str, str]


def own_mistake_of(incident: Incident) -> str | None:
    """The user at fault, if every job in the incident is surely that user's."""
    all_known = incident.is_of_one_user or not incident.without_owner
    return incident.owners[0] if incident.side == "user" and len(incident.owners) == 1 and all_known else None


def reaches_owner(incident: Incident, tickets: Iterable[Ticket], patience: float, now: float) -> bool:
    """Whether its owner has been told or is about to be, given its tickets at a target that tells owners."""
    return all(
        ticket.owner == own_mistake_of(incident)
        and (ticket.ref or not (ticket.refused or (ticket.error and now - ticket.admitted >= patience)))
        for ticket in tickets
    )
