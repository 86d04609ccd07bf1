"""Whether an incident is owed a ticket: routing, silences, and telling live trouble from history. No I/O, no clock."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from pipeline.settings.tickets import Match, TargetSettings, TicketSettings
from pipeline.text import duration, plain_time, some
from pipeline.tickets.entries import SILENT_CAUSE, Seen, Ticket, severity_rank
from pipeline.tickets.hosts import Heard, Host, awaited, is_recent, last_ended, longest_wait
from schemas.records import Incident
from schemas.silence import Silence


class Verdict(NamedTuple):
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
    """An incident stays open for a while after planned work, so a silence holds until something fails after it."""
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


def is_live(seen: Seen, heard: Mapping[Host, Heard], max_age: float, now: float) -> bool:
    """Whether the incident is news, and not something found in old logs."""
    return (
        seen.incident.cause == SILENT_CAUSE
        or is_recent(seen.incident, heard, max_age, now)
        or (seen.fresh_at is not None and now - seen.fresh_at <= max_age)
    )


def history_is_wanted(seen: Seen, target: TargetSettings, settings: TicketSettings) -> bool:
    return seen.asked_for or settings.backfill or target.is_archive


def verdict(
    seen: Seen,
    target: TargetSettings,
    settings: TicketSettings,
    heard: Mapping[Host, Heard],
    *,
    silenced: bool,
    now: float,
) -> Verdict:
    """For an incident that has no ticket at this target yet."""
    incident = seen.incident
    if not is_routed(incident, target):
        return Verdict("not_routed", "this target's `only` and `unless` rules leave it out")
    if incident.state in ("withdrawn", "merged"):
        return Verdict("skipped", f"it was {incident.state} before a ticket was due")
    if silenced:
        return Verdict("silenced", SILENCED)
    if not history_is_wanted(seen, target, settings):
        if not is_live(seen, heard, settings.max_age, now):
            return Verdict(
                "history",
                f"its last failure, at {plain_time(last_ended(incident))}, is over {duration(settings.max_age)} old "
                "(tickets.max_age). If that time is wrong, check logs.timezone and the host's clock",
            )
        if incident.state == "resolved" and not incident.fault_may_remain:
            return Verdict("history", "it had recovered before a ticket was due")
    if now < seen.since + settings.settle:
        return Verdict("waiting")
    longest = 0 if incident.cause == SILENT_CAUSE else longest_wait(settings.settle)
    if now < seen.since + longest and (hosts := awaited(incident, seen.since, heard, settings.settle, now)):
        return Verdict(
            "waiting", f"it waits up to {duration(longest)} for the logs of {some(hosts)}, which may change it"
        )
    return Verdict("owed")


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
