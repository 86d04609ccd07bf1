"""Whether an incident is owed a ticket: routing, silences, and telling live trouble from history. No I/O, no clock."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pipeline.settings.tickets import TargetSettings, TicketSettings
from pipeline.text import duration, plain_time, some
from pipeline.tickets.entries import SILENT_CAUSE, KnownIncident, Ticket, severity_rank
from pipeline.tickets.hosts import Heard, Host, awaited, has_waited_enough, is_recent, last_ended, longest_wait
from pipeline.tickets.matching import is_routed
from pipeline.tickets.owners import OwnerTarget, own_mistake_of
from schemas.answer import Answer
from schemas.records import Incident


class Admission(NamedTuple):
    """Whether an incident gets a ticket now, and if not, why."""

    state: Literal["owed", "waiting", "silenced", "acknowledged", "left_to_owner", "history", "skipped", "not_routed"]
    reason: str | None = None


SILENCED = "a silence covers it: see `condorscope silence list --all`"
FOLDED = "the cap on new tickets (tickets.max_new) was reached, so the overflow ticket lists it"


def why_not_routed(incident: Incident, target: TargetSettings) -> str | None:
    if isinstance(target, OwnerTarget):
        if (owner := own_mistake_of(incident)) is None:
            return "it is not one user's own mistake"
        if owner not in target.addresses:
            return f"this target's `addresses` has none for {owner}"
    return None if is_routed(incident, target) else "this target's `only` and `unless` rules leave it out"


def is_live(seen: KnownIncident, heard: Mapping[Host, Heard], max_age: float, now: float) -> bool:
    """Whether the incident is news, and not something found in old logs."""
    return (
        seen.incident.cause == SILENT_CAUSE
        or is_recent(seen.incident, heard, max_age, now)
        or (seen.fresh_at is not None and now - seen.fresh_at <= max_age)
    )


def history_is_wanted(seen: KnownIncident, target: TargetSettings, settings: TicketSettings) -> bool:
    return seen.asked_for or settings.backfill or target.is_archive


def settled_at(seen: KnownIncident, settle: float) -> float:
    """When the incident will have kept its state and culprit for `settle`, or have waited as long as any may."""
    return min(max(seen.since, seen.culprit_since) + settle, seen.since + longest_wait(settle))


def admission(
    seen: KnownIncident,
    target: TargetSettings,
    settings: TicketSettings,
    heard: Mapping[Host, Heard],
    *,
    silenced: bool,
    acknowledgement: Answer | None,
    mailed_by: str | None,
    now: float,
) -> Admission:
    """Decides whether an incident that has no ticket at this target gets one now.

    `mailed_by` is another target that tells the incident's owner of it.
    """
    incident = seen.incident
    if reason := why_not_routed(incident, target):
        return Admission("not_routed", reason)
    if incident.state in ("withdrawn", "merged"):
        return Admission("skipped", f"it was {incident.state} before a ticket was due")
    if silenced:
        return Admission("silenced", SILENCED)
    if not history_is_wanted(seen, target, settings):
        if not is_live(seen, heard, settings.max_age, now):
            return Admission(
                "history",
                f"its last failure, at {plain_time(last_ended(incident))}, is over {duration(settings.max_age)} old "
                "(tickets.max_age). If that time is wrong, check logs.timezone and the host's clock",
            )
        if incident.state == "resolved" and not incident.fault_may_remain:
            return Admission("history", "it had recovered before a ticket was due")
    if mailed_by and not (target.is_archive or target.own_mistakes):
        return Admission("left_to_owner", f"it is the own mistake of {incident.owners[0]}, whom {mailed_by} tells")
    if acknowledgement and not target.is_archive:
        return Admission("acknowledged", f"{acknowledgement.author} took it on before a ticket was due")
    if now < settled_at(seen, settings.settle):
        return Admission("waiting")
    hosts = [] if incident.cause == SILENT_CAUSE else awaited(incident, seen.since, heard, settings.settle, now)
    if hosts and not has_waited_enough(incident.pool, seen.since, heard, settings.settle, now):
        longest = duration(longest_wait(settings.settle))
        return Admission("waiting", f"it waits up to {longest} for the logs of {some(hosts)}, which may change it")
    return Admission("owed")


def owner_is_over_cap(
    owner: str, tickets: Iterable[Ticket], target: TargetSettings, settings: TicketSettings, now: float
) -> bool:
    """Users have no overflow ticket, which would list others' jobs. Each has a cap, and further mails wait."""
    recent = (one for one in tickets if one.created is None or now - one.created < settings.cap_window)
    return sum(ticket.owner == owner for ticket in recent) >= (target.max_new or settings.max_new)


def is_over_cap(
    incident: Incident, tickets: Iterable[Ticket], target: TargetSettings, settings: TicketSettings, now: float
) -> bool:
    """Whether the pool has had its share of new tickets. Those of less severe incidents do not count.

    Tickets that are still owed count too, or a tracker's return from an outage would be met with a flood.
    """
    if target.is_archive and target.max_new is None:
        return False
    recent = sum(
        ticket.created is None or now - ticket.created < settings.cap_window
        for ticket in tickets
        if ticket.pool == incident.pool and not ticket.folded_into and not ticket.is_overflow
        if severity_rank(ticket.severity) >= severity_rank(incident.severity)
    )
    return recent >= (target.max_new or settings.max_new)
