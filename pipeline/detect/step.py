"""The detection step: attempts in; incidents, their members, held jobs, and findings about hosts and stalls out."""

from collections.abc import Sequence

from pipeline.detect.pool import Output, PoolDetector
from pipeline.detect.rules import Rules
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.settings.load import suggestion
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.jobs import JobEvent
from schemas.records import Attempt, DaemonChange, Finding, HostStatus


class Detector:
    """Once `finish` is called, the incidents depend on the attempts' last versions alone, and not on their order."""

    def __init__(self, settings: Settings, state: State) -> None:
        self._knowledge = load_knowledge(settings.logs.rules)
        causes = self._knowledge.causes
        for cause in sorted(settings.detect.causes.keys() - causes.keys() - {"unknown"}):
            raise UserError(f"bad setting: detect.causes.{cause} is no known cause{suggestion(cause, causes)}")
        self._site_attribute = settings.logs.site_attribute
        self._rules = Rules(settings.detect)
        self._state = state
        self._names = state.table("detect.pools", bool)
        self._pools = {name: self._detector(name) for name in self._names}

    @property
    def horizon(self) -> float:
        """The time up to which it has forgotten attempts, or 0. A late attempt from before may be weighed wrongly."""
        return max((pool.horizon for pool in self._pools.values()), default=0.0)

    def apply(self, records: Sequence[Attempt | HostStatus | DaemonChange | JobEvent | Finding]) -> Output:
        """Returns what changed. News of a very large storm may wait for later records, such as heartbeats."""
        touched = {}
        for record in records:
            touched[record.pool] = pool = self._pools.get(record.pool) or self._open(record.pool)
            pool.add(record)
        return [record for pool in touched.values() for record in pool.settle()]

    def finish(self) -> Output:
        """Does all the work that was postponed. More records may follow."""
        return [record for name in sorted(self._pools) for record in self._pools[name].settle(everything=True)]

    def _open(self, name: str) -> PoolDetector:
        self._names.put(name, True)
        self._pools[name] = self._detector(name)
        return self._pools[name]

    def _detector(self, name: str) -> PoolDetector:
        return PoolDetector(name, self._state, self._rules, self._knowledge, self._site_attribute)
