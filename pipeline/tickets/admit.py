"""Whether an incident is owed a ticket: routing, silences, and telling live trouble from history. No I/O, no clock."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from pipeline.settings.tickets import Match, TargetSettings, TicketSettings
from pipeline.text import duration, plain_time, some
from pipeline.tickets.entries import SILENT_CAUSE, KnownIncident, Ticket, severity_rank
from pipeline.tickets.hosts import Heard, Host, awaited, is_recent, last_ended, longest_wait
from schemas.records import Incident
from schemas.silence import Silence


class Admission(NamedTuple):
    """Whether an incident gets a ticket now, and if not, why."""

    state: Literal["owed", "waiting", "silenced", "history", "skipped", "not_routed"]
    reason: str | None = None


SILENCED = "a silence covers it: see `condorscope silence list --all`"
FOLDED = "the cap on new tickets (tickets.max_new) was reached, so the overflow ticket lists it"


def is_routed(incident: Incident, target: TargetSettings) -> bool:
    wanted = not target.only or any(_matches(incident, match) for match in target.only)
    return wanted and not any(_matches(incident, match) for match in target.unless)


def _matches(incident: Incident, match: Match) -> bool:
    pairs = (
        (incident.pool, match.pools),
        (incident.cause, match.causes),
        (incident.side, match.sides),
        (incident.kind, match.kinds),
        (incident.pattern, match.patterns),
    )
    severe_enough = severity_rank(incident.severity) >= severity_rank(match.min_severity)
    return severe_enough and all(not allowed or value in allowed for value, allowed in pairs)


def is_silenced(incident: Incident, silences: Iterable[Silence], now: float) -> bool:
    """Whether a silence covers it. One that has ended does until the next failure, as incidents outlast the work."""
    keys = (incident.key, *incident.execute_hosts) if incident.is_of_several_hosts else (incident.key,)
    failed = incident.last_failure
    if incident.cause == SILENT_CAUSE:  # it goes on failing for as long as it is open
        keys, failed = incident.submit_hosts, incident.resolved or now
    return any(
        (silence.starts <= now < silence.ends or silence.starts <= failed < silence.ends)
        and silence.pool in (None, incident.pool)
        and silence.cause in (None, incident.cause)
        and silence.kind in (None, incident.kind)
        and silence.incident_id in (None, incident.id, *incident.aliases)
        and (silence.key is None or all(_culprit_matches(key, silence.key) for key in keys))
        for silence in silences
    )


def _culprit_matches(key: str, pattern: str) -> bool:
    if not key.startswith("/"):  # only POSIX paths tell case and slashes apart
        key, pattern = (text.casefold().replace("\\", "/") for text in (key, pattern))
    return fnmatchcase(key, pattern.replace("[", "[[]"))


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
    now: float,
) -> Admission:
    """Decides whether an incident that has no ticket at this target gets one now."""
    incident = seen.incident
    if not is_routed(incident, target):
        return Admission("not_routed", "this target's `only` and `unless` rules leave it out")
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
    if now < settled_at(seen, settings.settle):
        return Admission("waiting")
    longest = 0 if incident.cause == SILENT_CAUSE else longest_wait(settings.settle)
    if now < seen.since + longest and (hosts := awaited(incident, seen.since, heard, settings.settle, now)):
        return Admission(
            "waiting", f"it waits up to {duration(longest)} for the logs of {some(hosts)}, which may change it"
        )
    return Admission("owed")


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
