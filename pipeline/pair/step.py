"""The second step: halves in, attempts out. A verdict goes out at once and is revised as other logs arrive."""

from collections.abc import Iterable

from msgspec.structs import replace

from pipeline.diagnose.attempt import Diagnoser
from pipeline.knowledge.tables import load_knowledge
from pipeline.pair.joined import JoinedHalf
from pipeline.pair.pool import PoolPairer, Tables
from pipeline.pair.submit_hosts import SubmitHost
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.halves import Half
from schemas.jobs import JobEvent
from schemas.records import Attempt, DaemonChange, Finding, HostStatus
from schemas.sources import SUBMIT_SOURCES

_STATUS_LAG = 10  # seconds by which a host's last event may be out of date

Passed = HostStatus | Finding | DaemonChange | JobEvent  # what goes through this step without being paired


class Pairer:
    def __init__(self, settings: Settings, state: State) -> None:
        self._hosts = state.table("hosts", HostStatus)
        self._settings = settings.pair
        self._diagnoser = Diagnoser(load_knowledge(settings.logs.rules))
        self._tables = Tables(state)
        by_pool: dict[str, list[JoinedHalf]] = {}
        for one in self._tables.joined.values():
            by_pool.setdefault(one.half.pool, []).append(one)
        self._pools = {
            pool: PoolPairer(pool, self._settings, self._tables, self._diagnoser, saved)
            for pool, saved in by_pool.items()
        }
        for key, status in self._hosts.items():
            # State that 0.1.0 saved: it let each attempt go at once, and kept no note of how far it had come.
            if key not in self._tables.submit_hosts and status.last_event and _submits(status):
                self._tables.submit_hosts.put(key, SubmitHost(let_go=(0.0, status.last_event + _STATUS_LAG)))

    @property
    def horizon(self) -> float:
        """The time up to which a late log may find its attempt let go. It starts at 0 again after a restore."""
        return max((pool.horizon for pool in self._pools.values()), default=0.0)

    def apply(self, records: Iterable[Half | Passed]) -> list[Attempt | Passed]:
        halves: dict[str, dict[str, Half]] = {}
        others: list[Passed] = []
        for record in records:
            if isinstance(record, Half):
                halves.setdefault(record.pool, {})[record.id] = record
            else:
                others.append(record)
        results: list[Attempt | Passed] = []
        corrected: list[str] = []
        for pool, latest in halves.items():
            results += (pairer := self._pool(pool)).apply(latest.values())
            corrected += [f"{pool}\x1f{host}" for host in pairer.new_offsets]
        others[:0] = [self._hosts[key] for key in corrected if key in self._hosts]
        return results + [self._corrected(other) for other in others]

    def _corrected(self, record: Passed) -> Passed:
        if isinstance(record, JobEvent) and record.in_utc:  # onto the clock of its host's other logs
            host = self._tables.submit_hosts.get(f"{record.pool}\x1f{record.submit_host}")
            return replace(record, time=record.time + host.zone_error) if host and host.zone_error else record
        return self._with_offset(record) if isinstance(record, HostStatus) else record

    def _with_offset(self, status: HostStatus) -> HostStatus:
        status = replace(status, clock_offset=self._pool(status.pool).clock_offset(status.host))
        self._hosts.put(key := f"{status.pool}\x1f{status.host}", status)
        if key not in self._tables.submit_hosts and _submits(status):
            self._tables.submit_hosts.put(key, SubmitHost())
        return status

    def _pool(self, pool: str) -> PoolPairer:
        if pool not in self._pools:
            self._pools[pool] = PoolPairer(pool, self._settings, self._tables, self._diagnoser, ())
        return self._pools[pool]


def _submits(status: HostStatus) -> bool:
    return not SUBMIT_SOURCES.isdisjoint(status.daemons)
