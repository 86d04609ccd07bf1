"""What hosts' statuses mean for tickets: whether an incident is recent, and whose logs to wait for. No I/O."""

from collections.abc import Mapping
from typing import NamedTuple

from schemas.raw import CAUGHT_UP_BYTES
from schemas.records import HostStatus, Incident
from schemas.sources import SUBMIT_SOURCES

Host = tuple[str, str]  # pool and name

_SIGNS_OF_SUBMITTING = SUBMIT_SOURCES - {"schedd"}
_STALLED = 5  # times the longest wait, after which a ticket goes although no logs come
_STAMP_SLACK = 600  # seconds by which a failure's stamp may be later than its host's last known one


class Heard(NamedTuple):
    """A host's latest status. Times are by this machine's clock."""

    status: HostStatus
    arrived: float
    current_since: float | None  # since when it has been neither away nor behind; None while it is behind
    present_since: float | None = None  # since when it has not been away

    @classmethod
    def expected(cls, pool: str, host: str, interval: float, now: float) -> "Heard":
        """A submit host of an earlier run, which is behind until it is heard from."""
        return cls(HostStatus(pool=pool, host=host, daemons=("shadow",), heartbeat_interval=interval), now, None)

    @classmethod
    def after(cls, before: "Heard | None", status: HostStatus, now: float) -> "Heard":
        is_current = status.lag_bytes <= CAUGHT_UP_BYTES
        if not before or now - before.arrived > 2 * (status.heartbeat_interval or 0):
            return cls(status, now, now if is_current else None, now)
        return cls(status, now, (before.current_since or now) if is_current else None, before.present_since or now)


def is_submit_host(status: HostStatus) -> bool:
    """Whether jobs were submitted there. A SchedLog does not show it: many execute hosts run an idle schedd."""
    return not _SIGNS_OF_SUBMITTING.isdisjoint(status.daemons)


def last_ended(incident: Incident) -> float:
    return max(incident.last_failure, incident.last_ended or 0)


def is_recent(incident: Incident, heard: Mapping[Host, Heard], max_age: float, now: float) -> bool:
    """Whether its last attempt ended within `max_age`, by our clock or by the stamps that its hosts write now."""
    age = now - last_ended(incident)
    hosts = (heard.get((incident.pool, name)) for name in incident.submit_hosts + incident.execute_hosts)
    errors = (
        one.status.stamp_error for one in hosts if one and (is_submit_host(one.status) or not incident.submit_hosts)
    )
    return age <= max_age or any(error and -_STAMP_SLACK <= age + error <= max_age for error in errors)


def awaited(incident: Incident, since: float, heard: Mapping[Host, Heard], settle: float, now: float) -> list[str]:
    """The hosts whose lines from before `since` may still be on their way, and could merge or withdraw the incident.

    Those are its execute hosts and the pool's submit hosts, if they send heartbeats and were not long gone by then.
    """
    return sorted(
        name
        for (pool, name), (status, arrived, current_since, _) in heard.items()
        if pool == incident.pool
        and status.heartbeat_interval
        and (is_submit_host(status) or name in incident.execute_hosts)
        and since - arrived < longest_wait(settle)
        and (current_since is None or now - current_since < settle or (status.last_heard or 0) < since)
    )


def has_waited_enough(pool: str, since: float, heard: Mapping[Host, Heard], settle: float, now: float) -> bool:
    """The wait counts only as far as the pool's logs have come, or an outage or backlog of our own would use it up.

    The first host to be back after an outage says nothing of the others.
    """
    steady = (one for (its, _), one in heard.items() if its == pool and now - (one.present_since or now) >= settle)
    read_to = max((one.status.last_heard or 0 for one in steady), default=0)
    return min(now, read_to) >= since + longest_wait(settle) or now >= since + _STALLED * longest_wait(settle)


def longest_wait(settle: float) -> float:
    """How long a ticket may wait for hosts. It is bounded because a host that is away may be the culprit."""
    return 6 * settle
