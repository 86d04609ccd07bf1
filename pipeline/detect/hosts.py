"""How far each host's logs can be trusted to be complete, and findings for those that fall silent or behind."""

from collections.abc import Iterable
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from pipeline.settings.detect import DetectSettings
from pipeline.state import State
from pipeline.text import duration, plain_time
from schemas.records import Finding, HostStatus, derive_id

SWEEP_SECONDS = 15
MAX_GAPS = 50
USUAL_LAG = 60  # seconds by which a host may be behind the others in everyday running


class Host(Struct):
    last_event: float | None = None
    heard: float | None = None
    patience: float | None = None  # seconds of silence allowed; None if it sends no heartbeats
    idle: float = 0.0  # seconds for which heartbeats have vouched that nothing new was logged
    read_until: float | None = None  # on the submit hosts' clock
    gaps: tuple[float, ...] = ()
    silent: Finding | None = None
    lagging: Finding | None = None
    offset: float = 0.0  # its clock minus the submit hosts', to the nearest 5 seconds
    noted: float = 0.0  # `now` at its last status. Behind a backlog, that is later than `heard`
    away: bool = False  # no status has come for its patience


class Hosts:
    def __init__(self, state: State, prefix: str, pool: str, settings: DetectSettings) -> None:
        self._pool = pool
        self._settings = settings
        self.table = state.table(f"{prefix}.hosts", Host)
        self._times = state.table(f"{prefix}.times", float)

    @property
    def now(self) -> float:
        """By the broker's or the watcher's clock, which no host can set."""
        return self._times.get("now", 0.0)

    def read_until(self, name: str | None) -> float:
        return (self.table[name].read_until or 0.0) if name and name in self.table else 0.0

    def vouched_until(self, name: str) -> float:
        """Up to when no news of its jobs is good news: for ever, unless its shipper has more to send."""
        host = self.table.get(name)
        is_unread = host and host.patience and host.read_until and not host.idle and not host.away
        return (self.read_until(name) // USUAL_LAG + 2) * USUAL_LAG if is_unread else inf

    def unread(self, submit_hosts: Iterable[str], time: float) -> dict[str, float]:
        """Those that are not vouched for until that time."""
        return {name: until for name in submit_hosts if (until := self.vouched_until(name)) <= time}

    def offset(self, name: str) -> float:
        return self.table[name].offset if name in self.table else 0.0

    def update(self, status: HostStatus) -> list[Finding]:
        host = self.table.get(status.host) or Host()
        self.table.put(status.host, host)
        host.offset = 5.0 * round((status.clock_offset or 0.0) / 5)
        findings = []
        behind = status.lag_bytes >= self._settings.lag_bytes
        if status.last_event != host.last_event:
            host.last_event, host.idle = status.last_event, 0.0
        elif host.heard and status.last_heard and host.patience and not status.lag_bytes:
            host.idle += min(max(status.last_heard - host.heard, 0.0), host.patience)
        if host.last_event is not None and not behind:
            host.read_until = host.last_event - (status.clock_offset or 0.0) + host.idle
        if status.last_heard is not None and status.last_heard > (host.heard or 0.0):
            if host.silent:
                silence = status.last_heard - host.silent.time
                message = f"{status.host} was silent for {duration(silence)} from {plain_time(host.silent.time)}."
                findings.append(replace(host.silent, active=False, seconds=silence, message=message))
                host.silent = None
            host.heard = status.last_heard
            self._advance(status.last_heard)
        host.noted, host.away = self.now, False
        if status.heartbeat_interval:
            host.patience = self._settings.patience(status.heartbeat_interval)
        if behind and not host.lagging:
            host.lagging = self._lagging(status)
            findings.append(host.lagging)
        elif host.lagging and status.lag_bytes < self._settings.lag_bytes / 2:
            findings.append(replace(host.lagging, active=False, message=f"{status.host} has caught up with its logs."))
            host.lagging = None
        return findings

    def note_gap(self, gap: Finding) -> None:
        host = self.table.get(gap.host) or Host()
        host.gaps = tuple(sorted({*host.gaps, gap.time})[-MAX_GAPS:])
        self.table.put(gap.host, host)

    def sweep(self) -> tuple[list[Finding], list[str], float]:
        """Findings for hosts that have fallen silent, the hosts given up, and from when more is now vouched for."""
        findings: list[Finding] = []
        gone: list[str] = []
        vouched = inf
        if self.now - self._times.get("swept", 0.0) < SWEEP_SECONDS:
            return findings, gone, vouched
        self._times.put("swept", self.now)
        listening = self.now - self._times.get("listening", 0.0)
        for name, host in self.table.items():
            if host.heard is None:
                continue
            if host.patience and not host.away and min(self.now - host.noted, listening) > host.patience:
                vouched, host.away = min(vouched, self.vouched_until(name)), True
                self.table.put(name, host)
            silence = min(self.now - host.heard, listening)
            if silence >= self._settings.forget_host_after:
                gone.append(name)
                message = f"{name} has been silent since {plain_time(host.heard)}, and is taken to have left the pool."
                findings += [replace(f, active=False, message=message) for f in (host.silent, host.lagging) if f]
            elif host.patience and silence > host.patience and not host.silent:
                host.silent = self._silent(name, host.heard)
                findings.append(host.silent)
                self.table.put(name, host)
        for name in gone:
            self.table.drop(name)
        return sorted(findings, key=lambda finding: finding.id), sorted(gone), vouched

    def _advance(self, now: float) -> None:
        if now > self.now:
            # After Kafka itself was away, the first host to be heard does not make all the others silent.
            if now - self.now > self._settings.silent_after:
                self._times.put("listening", now)
            self._times.put("now", now)

    def _silent(self, name: str, since: float) -> Finding:
        return Finding(
            pool=self._pool,
            id=derive_id(self._pool, "silent_host", name, since),
            kind="silent_host",
            host=name,
            time=since,
            seconds=self.now - since,
            message=f"Nothing has come from {name} since {plain_time(since)}: check the host and its shipper.",
        )

    def _lagging(self, status: HostStatus) -> Finding:
        since = status.last_heard or status.last_event or 0.0
        return Finding(
            pool=self._pool,
            id=derive_id(self._pool, "lagging_host", status.host, since),
            kind="lagging_host",
            host=status.host,
            time=since,
            message=f"{status.host} has {status.lag_bytes:,} bytes of log still to send: its failures will show late.",
        )
