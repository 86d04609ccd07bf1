"""Whether data is arriving, from which hosts it is not, and what else is wrong with the logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from pipeline.settings.detect import MISSED_HEARTBEATS, DetectSettings
from pipeline.store.engine import IN_POOL_OR_ANY
from pipeline.store.store import Store
from pipeline.times import DAY
from pipeline.web.scope import SINCE, UNTIL, Scope, all_time
from schemas.records import Finding, HostStatus
from schemas.sources import SUBMIT_SOURCES

STALE_AFTER = 90  # seconds without a line or heartbeat from any host of a pool
_AHEAD = 300  # seconds by which a clock may be fast without our minding
_LASTING = "('clock_offset', 'silent_host', 'lagging_host')"
_NEWEST = "toUnixTimestamp(greatest(started, coalesce(ended, failed_at, started), ifNull(failed_at, started)))"


@dataclass(frozen=True)
class Freshness:
    now: float
    pools: Sequence[str]  # all, whichever is chosen
    last_heard: dict[str, float]  # of the chosen pools that are followed live
    newest: int | None  # the latest attempt, by a submit host's clock where there is one
    is_current: bool  # whether a range that ends now is the one to show

    @property
    def stale(self) -> dict[str, float]:
        return {pool: heard for pool, heard in self.last_heard.items() if self.now - heard > STALE_AFTER}

    @property
    def is_live(self) -> bool:
        return len(self.stale) < len(self.last_heard)

    @property
    def end(self) -> int:
        """Where a range ends unless the address says otherwise."""
        return int(self.now if self.is_current or self.newest is None else self.newest) + 1


class Shipper(NamedTuple):
    pool: str
    host: str
    last_heard: float
    lag_bytes: int
    silent: bool


class Shippers(NamedTuple):
    total: int
    troubled: Sequence[Shipper]  # silent ones first

    @property
    def silent(self) -> set[tuple[str, str]]:
        return {(one.pool, one.host) for one in self.troubled if one.silent}


class Findings(NamedTuple):
    shown: Sequence[Finding]
    total: int


def freshness(store: Store, pool: str | None, now: float) -> Freshness:
    sql = "SELECT pool, toFloat64(max(last_heard)) FROM stored_hosts FINAL GROUP BY pool ORDER BY pool LIMIT 1000"
    pools = store.query(sql).rows
    heard = {name: time for name, time in pools if time and pool in (None, name)}
    # Only the last days that have attempts are read. Logs of execute hosts alone may be on any clock.
    sql = f"""
        WITH {_NEWEST} AS moment, hasAny(logs, {{submit:Array(String)}}) AS by_submit_clock
        SELECT max(moment), maxIf(moment, by_submit_clock), maxIf(moment, moment <= {{now:Int64}} + {_AHEAD}),
            countIf(moment > {{now:Int64}} + {_AHEAD}) > countIf(abs(moment - {{now:Int64}}) <= 3600)
        FROM stored_attempts WHERE NOT superseded AND {IN_POOL_OR_ANY} AND started >= (
            SELECT least(max(started), now()) - INTERVAL 3 DAY FROM stored_attempts WHERE {IN_POOL_OR_ANY})"""
    ((latest, of_submit, past, mostly_ahead),) = all_time(pool).rows(
        store, sql, now=int(now), submit=sorted(SUBMIT_SOURCES)
    )
    is_current = any(now - time <= STALE_AFTER for time in heard.values()) and now - past < DAY and not mostly_ahead
    return Freshness(now, [name for name, _ in pools], heard, of_submit or latest or None, is_current)


def shippers(store: Store, pool: str | None, fresh: Freshness, settings: DetectSettings) -> Shippers:
    """Those of pools that are live. Where all are silent, the page says so once."""
    sql = f"""
        WITH {{now:Float64}} - toFloat64(last_heard) AS silence,
            ifNull(silence > greatest({{patience:Float64}}, {MISSED_HEARTBEATS} * heartbeat_interval)
                AND heartbeat_interval IS NOT NULL, false) AS silent
        SELECT count(), arraySort(one -> (NOT one.5, -one.4, one.3), groupArrayIf(20000)(
            (toString(pool), host, toFloat64(assumeNotNull(last_heard)), lag_bytes, toBool(silent)),
            silent OR lag_bytes >= {{lag:Int64}}))
        FROM stored_hosts FINAL WHERE has({{live:Array(String)}}, pool) AND silence < {{forget:Float64}}"""
    if not fresh.is_live:
        return Shippers(0, [])
    limits = {"patience": settings.silent_after, "lag": settings.lag_bytes, "forget": settings.forget_host_after}
    live = [name for name in fresh.last_heard if name not in fresh.stale]
    ((total, troubled),) = all_time(pool).rows(store, sql, now=fresh.now, live=live, **limits)
    return Shippers(total, [Shipper(*one) for one in troubled])


def findings(store: Store, scope: Scope, most: int, host: str = "", of_shippers: bool = True) -> Findings:
    """A clock that is still off, or a host that is still silent, matters however long ago it was first noted."""
    sql = f"""
        SELECT record, count() OVER () FROM stored_findings FINAL
        WHERE {IN_POOL_OR_ANY} AND time < {UNTIL} AND (time >= {SINCE} OR active AND kind IN {_LASTING})
            AND ({{host:String}} = '' OR host = {{host:String}})
            AND ({of_shippers} OR kind NOT IN ('silent_host', 'lagging_host'))
        ORDER BY NOT active, kind = 'clock_offset', abs(ifNull(seconds, 0)) DESC, time DESC, host LIMIT {most}"""
    rows = scope.rows(store, sql, host=host)
    return Findings([msgspec.json.decode(record, type=Finding) for record, _ in rows], rows[0][1] if rows else 0)


def host_status(store: Store, pool: str | None, host: str) -> HostStatus | None:
    sql = f"""
        SELECT record FROM stored_hosts FINAL WHERE {IN_POOL_OR_ANY} AND host = {{host:String}}
        ORDER BY last_event DESC LIMIT 1"""
    rows = all_time(pool).rows(store, sql, host=host)
    return msgspec.json.decode(rows[0][0], type=HostStatus) if rows else None


def daemon_changes(store: Store, scope: Scope, host: str) -> list[tuple[float, str, str, str | None]]:
    """The latest: when, which daemon, what happened, and the version that started."""
    sql = f"""
        SELECT DISTINCT toFloat64(time) AS moment, daemon, kind, condor_version FROM stored_daemon_changes FINAL
        WHERE {IN_POOL_OR_ANY} AND host = {{host:String}} AND time >= {SINCE} AND time < {UNTIL}
        ORDER BY moment DESC LIMIT 10"""
    return [(time, daemon, kind, version) for time, daemon, kind, version in scope.rows(store, sql, host=host)]
