"""Turns submit hosts that send no more heartbeats into one incident per pool. No I/O.

This goes by the ticket service's clock. The detector has none but the heartbeats, so it cannot see the last host fall
silent.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from pipeline.settings.detect import DetectSettings
from pipeline.text import plain_time, some
from pipeline.tickets.entries import SILENT_CAUSE, SubmitHost
from pipeline.tickets.hosts import Heard, Host, is_submit_host
from schemas.records import Incident, derive_id


def review_hosts(
    known: Iterable[SubmitHost], heard: Mapping[Host, Heard], started: float, settings: DetectSettings, now: float
) -> Iterator[SubmitHost]:
    """Each submit host that is still expected, as it stands now. Silence before `started` is not held against it."""
    hosts = {(one.pool, one.host): one for one in known}
    for (pool, name), (status, arrived, *_) in heard.items():
        if status.heartbeat_interval and is_submit_host(status):
            old = hosts.get((pool, name))
            since = old.silent_since if old and old.silent_since and old.silent_since >= arrived else None
            hosts[pool, name] = SubmitHost(pool, name, status.heartbeat_interval, since)
    for place, host in hosts.items():
        last = host.silent_since or (heard[place].arrived if place in heard else started)
        if now - last <= settings.patience(host.interval) and not host.silent_since:
            yield host
        elif now - last < settings.forget_host_after:
            yield replace(host, silent_since=last)


def silent_incident(
    pool: str, hosts: Sequence[SubmitHost], latest: Incident | None, settings: DetectSettings, now: float
) -> Incident | None:
    """The pool's incident of silent hosts as it should be now, given the `latest` one. A relapse reopens that."""
    silent = {host.host: host.silent_since for host in hosts if host.pool == pool and host.silent_since}
    if not silent:
        if latest is None or latest.state != "open":
            return None
        left = sorted(set(latest.submit_hosts) - {host.host for host in hosts if host.pool == pool})
        why = f"Given up, as taken to have left the pool: {some(left)}" if left else "Heartbeats arrive again"
        return replace(latest, state="resolved", resolved=now, resolution=why)
    ongoing = latest if latest and now - (latest.resolved or now) <= settings.reopen_within else None
    names, first = tuple(sorted(silent)), ongoing.first_failure if ongoing else min(silent.values())
    return Incident(
        pool=pool,
        id=ongoing.id if ongoing else "silent-" + derive_id(pool, first),
        kind="submit_host",
        key=some(names, shown=3),
        cause=SILENT_CAUSE,
        title=f"Nothing has come from {some(names)}, so failures of jobs submitted there go unnoticed",
        state="open",
        first_failure=first,
        last_failure=max(*silent.values(), ongoing.last_failure if ongoing else 0),
        opened=ongoing.opened if ongoing else now,
        reopened=ongoing.reopened + (ongoing.state != "open") if ongoing else 0,
        severity="major",
        side="submit",
        submit_hosts=names,
        evidence=tuple(f"Silent since {plain_time(silent[name])}: {name}" for name in names),
        next_step="Check that each host is up and its shipper runs. If all are silent, run condorscope doctor first.",
    )
