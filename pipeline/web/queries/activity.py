"""Attempts in a time range, counted over time, by host, and by what their failures share."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.store.store import Store
from pipeline.web.axis import Axis
from pipeline.web.scope import Scope

OUTCOMES = ("failed", "completed", "evicted", "removed", "unknown")
MAX_HOSTS = 20_000
_BUCKET = "intDiv(moment - {start:Int64}, {step:Int64})"
_PLACE = "ifNull(execute_host, '') AS host, ifNull(site, '') AS at_site"


@dataclass(slots=True)
class HostCount:
    pool: str
    site: str
    name: str  # empty where no log names the host
    attempts: int
    failed: int


class Share(NamedTuple):
    """The failures that have one cause, owner, file or submit host."""

    name: str
    failed: int
    hosts: int
    seconds_lost: float
    summary: str


@dataclass
class Activity:
    axis: Axis
    outcomes: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))  # attempts by bucket
    causes: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    hosts: list[HostCount] = field(default_factory=list)  # most failures first; at most MAX_HOSTS

    submit_hosts: list[HostCount] = field(default_factory=list)
    is_cut: bool = False

    @property
    def attempts(self) -> int:
        return sum(counts.total() for counts in self.outcomes.values())

    @property
    def failed(self) -> int:
        return sum(counts.total() for counts in self.causes.values())

    @property
    def named_hosts(self) -> list[HostCount]:
        return [host for host in self.hosts if host.name]


class HostCourse(NamedTuple):
    host: HostCount
    buckets: dict[int, tuple[int, int]]  # attempts, and how many of them failed


class Times(NamedTuple):
    first: int
    end: int
    busy: tuple[int, int]  # without a few stragglers, such as a stale log's, that would squeeze the rest into a sliver
    stragglers: int


def activity(store: Store, scope: Scope) -> Activity:
    columns = f"pool, outcome, ifNull(cause, 'unknown') AS why, ifNull(submit_host, '') AS submit, {_PLACE}"
    sql = f"""
        SELECT multiIf(grouping(bucket) = 0, 'time', grouping(host) = 0, 'host', 'submit') AS part, {_BUCKET} AS bucket,
            outcome, why, pool, at_site, host, submit, count() AS attempts, countIf(outcome = 'failed') AS failed
        FROM {scope.attempts(columns)}
        GROUP BY GROUPING SETS ((bucket, outcome, why), (pool, at_site, host), (pool, submit))
        ORDER BY part, failed DESC, attempts DESC, host LIMIT {MAX_HOSTS} BY part"""
    found = Activity(scope.axis)
    for part, bucket, outcome, cause, pool, site, host, submit, attempts, failed in scope.rows(store, sql):
        if part == "host":
            found.hosts.append(HostCount(pool, site, host, attempts, failed))
        elif part == "submit":
            found.submit_hosts += [HostCount(pool, "", submit, attempts, failed)] * bool(submit)
        else:
            found.outcomes[outcome][bucket] += attempts
            if failed:
                found.causes[cause][bucket] += failed
    found.is_cut = len(found.hosts) == MAX_HOSTS
    found.hosts = _with_sites(found.hosts)
    return found


def _with_sites(hosts: list[HostCount]) -> list[HostCount]:
    """An attempt learns its site only when it ends, so one without joins its host's only site."""
    sites: dict[tuple[str, str], list[HostCount]] = defaultdict(list)
    for host in hosts:
        if host.site and host.name:
            sites[host.pool, host.name].append(host)
    kept = []
    for host in hosts:
        if not host.site and len(known := sites.get((host.pool, host.name), [])) == 1:
            known[0].attempts += host.attempts
            known[0].failed += host.failed
        else:
            kept.append(host)
    return sorted(kept, key=lambda host: (-host.failed, -host.attempts, host.name))


def shares(store: Store, scope: Scope, most: int = 200) -> dict[str, list[Share]]:
    """By `cause`, `user`, `path` and `host`, which is the submit host. Most failures first."""
    sql = f"""
        SELECT part.1 AS kind, part.2 AS name, count() AS failed, uniqExact(execute_host), sum(seconds_lost),
            topK(1)(ifNull(summary, ''))[1]
        FROM (
            SELECT execute_host, seconds_lost, summary, arrayJoin([('cause', ifNull(cause, 'unknown')),
                ('user', ifNull(owner, '')), ('path', ifNull(file, '')), ('host', ifNull(submit_host, ''))]) AS part
            FROM {scope.failures})
        WHERE name != '' GROUP BY kind, name ORDER BY failed DESC, name LIMIT {most} BY kind"""
    found: dict[str, list[Share]] = {"cause": [], "user": [], "path": [], "host": []}
    for kind, *share in scope.rows(store, sql):
        found[kind].append(Share(*share))
    return found


def host_courses(store: Store, scope: Scope, hosts: Sequence[HostCount]) -> list[HostCourse]:
    if not hosts:
        return []
    chosen = scope.narrowed("execute_host IN {hosts:Array(String)}", hosts=[host.name for host in hosts])
    sql = f"""
        SELECT pool, host, at_site, {_BUCKET} AS bucket, count(), countIf(outcome = 'failed')
        FROM {chosen.attempts(f"pool, outcome, {_PLACE}")} GROUP BY ALL LIMIT 20000"""
    courses = {(host.pool, host.name, host.site): HostCourse(host, {}) for host in hosts}
    any_site = {(host.pool, host.name): courses[host.pool, host.name, host.site] for host in hosts}
    for pool, name, site, bucket, attempts, failed in chosen.rows(store, sql):
        if course := courses.get((pool, name, site)) or (None if site else any_site.get((pool, name))):
            before = course.buckets.get(bucket, (0, 0))
            course.buckets[bucket] = before[0] + attempts, before[1] + failed
    return list(courses.values())


def extent(store: Store, scope: Scope) -> tuple[int, int] | None:
    """From the first of the subject's attempts in the range to just after the last. It may be a little too wide."""
    sql = f"""
        SELECT count(), min(moment), max(moment) + 1 FROM (
            SELECT toUnixTimestamp(ifNull(failed_at, started)) AS moment FROM stored_attempts WHERE {scope.stored})
        WHERE moment >= {{since:Int64}} AND moment < {{until:Int64}}"""
    ((count, first, end),) = scope.rows(store, sql)
    return (first, end) if count else None


def busy_range(store: Store, scope: Scope) -> Times | None:
    source = scope.attempts("pool")
    sql = f"SELECT count(), min(moment), max(moment) + 1, quantilesExact(0.02, 0.98)(moment) FROM {source}"
    ((count, first, end, edges),) = scope.rows(store, sql)
    if not count:
        return None
    low, high = edges
    margin = max(2 * (high - low), 3600)
    sql = f"""
        WITH moment BETWEEN {low - margin} AND {high + margin} AS near
        SELECT minIf(moment, near), maxIf(moment, near) + 1, countIf(NOT near) FROM {source}"""
    ((since, until, stragglers),) = scope.rows(store, sql)
    return Times(first, end, (since, until), stragglers)
