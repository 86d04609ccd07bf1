"""Whether a routing rule or a silence applies to an incident. No I/O, no clock."""

from collections.abc import Iterable, Sequence

from pipeline.patterns import culprit_matches, name_matches
from pipeline.settings.tickets import Match, TargetSettings
from pipeline.tickets.entries import SILENT_CAUSE, severity_rank
from schemas.records import MAX_NAMES, Incident
from schemas.silence import Silence


def is_routed(incident: Incident, target: TargetSettings) -> bool:
    """One owner or site is enough to bring an incident in, but it takes all of them to keep it out."""
    wanted = not target.only or any(_fits(incident, match, whole=False) for match in target.only)
    return wanted and not any(_fits(incident, match, whole=True) for match in target.unless)


def _fits(incident: Incident, match: Match, whole: bool) -> bool:
    pairs = (
        (incident.pool, match.pools),
        (incident.cause, match.causes),
        (incident.side, match.sides),
        (incident.kind, match.kinds),
        (incident.pattern, match.patterns),
    )
    return (
        severity_rank(incident.severity) >= severity_rank(match.min_severity)
        and all(not allowed or value in allowed for value, allowed in pairs)
        and is_of(incident, match.owners, match.sites, whole)
    )


def is_of(incident: Incident, owners: Sequence[str], sites: Sequence[str], whole: bool) -> bool:
    """Whether it hit one of these owners and one of these sites, or with `whole`, surely no others. None is any."""

    def fits(names: Sequence[str], unnamed: int, patterns: Sequence[str]) -> bool:
        found = [any(name_matches(name, pattern) for pattern in patterns) for name in names]
        return not patterns or (any(found) and (not whole or (all(found) and not unnamed and len(names) < MAX_NAMES)))

    without_owner = 0 if incident.is_of_one_user else incident.without_owner
    without_site = 0 if incident.kind == "site" else incident.without_site
    return fits(incident.owners, without_owner, owners) and fits(incident.sites, without_site, sites)


def is_silenced(incident: Incident, silences: Iterable[Silence], now: float) -> bool:
    """Whether a silence covers it. One that has ended does until the next failure, as incidents outlast the work."""
    failed = incident.last_failure
    if incident.cause == SILENT_CAUSE:  # it goes on failing for as long as it is open
        failed = incident.resolved or now
    return any(
        (silence.starts <= now < silence.ends or silence.starts <= failed < silence.ends)
        and silence_matches(silence, incident)
        for silence in silences
    )


def silence_matches(silence: Silence, incident: Incident) -> bool:
    """Whatever the time."""
    keys = (incident.key, *incident.execute_hosts) if incident.is_of_several_hosts else (incident.key,)
    keys = incident.submit_hosts if incident.cause == SILENT_CAUSE else keys
    return (
        silence.pool in (None, incident.pool)
        and silence.cause in (None, incident.cause)
        and silence.kind in (None, incident.kind)
        and silence.incident_id in (None, incident.id, *incident.aliases)
        and (silence.key is None or all(culprit_matches(incident.kind, key, silence.key) for key in keys))
        and is_of(incident, [*filter(None, [silence.owner])], [*filter(None, [silence.site])], whole=True)
    )
