"""The second step: halves in, attempts out. A verdict goes out at once and is revised as other logs arrive."""

from collections.abc import Iterable

from msgspec.structs import replace

from pipeline.diagnose.attempt import Diagnoser
from pipeline.knowledge.tables import load_knowledge
from pipeline.pair.entries import Entry
from pipeline.pair.offsets import HostClock
from pipeline.pair.pool import PoolPairer
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.halves import Half
from schemas.records import Attempt, Finding, HostStatus


class Pairer:
    def __init__(self, settings: Settings, state: State) -> None:
        self._hosts = state.table("hosts", HostStatus)
        self._settings = settings.pair
        self._diagnoser = Diagnoser(load_knowledge(settings.logs.rules))
        self._entries = state.table("entries", Entry)
        self._clocks = state.table("clocks", HostClock)
        self._pools: dict[str, PoolPairer] = {}
        by_pool: dict[str, list[Entry]] = {}
        for entry in self._entries.values():
            by_pool.setdefault(entry.half.pool, []).append(entry)
        for pool, entries in by_pool.items():
            self._pool(pool).restore(entries)

    @property
    def horizon(self) -> float:
        """The time up to which a late log may find its attempt let go. It starts at 0 again after a restore."""
        return max((pool.horizon for pool in self._pools.values()), default=0.0)

    def apply(self, records: Iterable[Half | HostStatus | Finding]) -> list[Attempt | HostStatus | Finding]:
        halves: dict[str, dict[str, Half]] = {}
        others: list[HostStatus | Finding] = []
        for record in records:
            if isinstance(record, Half):
                halves.setdefault(record.pool, {})[record.id] = record
            else:
                others.append(record)
        results: list[Attempt | HostStatus | Finding] = []
        for pool, latest in halves.items():
            results += self._pool(pool).apply(latest.values())
        corrected = (f"{result.pool}\x1f{result.host}" for result in results if isinstance(result, Finding))
        others[:0] = [self._hosts[key] for key in corrected if key in self._hosts]
        return results + [self._with_offset(other) if isinstance(other, HostStatus) else other for other in others]

    def _with_offset(self, status: HostStatus) -> HostStatus:
        status = replace(status, clock_offset=self._pool(status.pool).clock_offset(status.host))
        self._hosts.put(f"{status.pool}\x1f{status.host}", status)
        return status

    def _pool(self, pool: str) -> PoolPairer:
        if pool not in self._pools:
            self._pools[pool] = PoolPairer(pool, self._settings, self._entries, self._clocks, self._diagnoser)
        return self._pools[pool]
