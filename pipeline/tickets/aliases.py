"""Follows the detector's word on which ids are one incident. No I/O, no clock."""

from collections.abc import Mapping

from msgspec.structs import replace

from pipeline.tickets.entries import KnownIncident
from schemas.records import Incident

IncidentKey = tuple[str, str]  # pool and incident id


def current_id(incidents: Mapping[IncidentKey, KnownIncident], pool: str, incident_id: str) -> str:
    """The id that an incident goes by after all merges."""
    while (seen := incidents.get((pool, incident_id))) and seen.merged_into:
        incident_id = seen.merged_into
    return incident_id


def put_incident(incidents: dict[IncidentKey, KnownIncident], incident: Incident, now: float) -> None:
    """Stores an incident's latest value. Ids are one incident for as long as an `aliases` says so, and no longer."""
    pool, place = incident.pool, (incident.pool, incident.id)
    old = incidents.get(place) or KnownIncident(incident=incident, since=now, updated=now)
    merged_into = old.merged_into if incident.state == "merged" else None
    if place in incidents and (old.incident, old.merged_into) == (incident, merged_into):
        return
    holder = incidents[pool, current_id(incidents, *place)].incident if old.merged_into else None
    since = old.since if (old.incident.state, old.merged_into) == (incident.state, merged_into) else now
    incidents[place] = replace(old, incident=incident, since=since, updated=now, merged_into=merged_into)
    if (old.incident.kind, old.incident.culprit_name) != (incident.kind, incident.culprit_name):
        incidents[place] = replace(incidents[place], culprit_since=now)
    if incident.state != "merged":
        same = {*incident.aliases, holder.id} if holder and incident.id in holder.aliases else {*incident.aliases}
        for alias in same - {incident.id}:
            stand_in = replace(incident, id=alias, state="merged", aliases=(), sample=None)
            other = incidents.get((pool, alias)) or KnownIncident(incident=stand_in, since=now, updated=now)
            if other.merged_into != incident.id:
                incidents[pool, alias] = replace(other, merged_into=incident.id)
