"""Retires the rows that a replay did not make again, and keeps each incident's ids with its failures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from math import inf

from msgspec.structs import replace

from pipeline.state import State
from pipeline.store.store import Store
from schemas.records import Attempt, Finding, Incident, Membership, Record, derive_id

_SAMPLES = 50
_FAILURES = """
SELECT incident_id, id, submit_host, job, shadow_pid, execute_host, starter_pid FROM attempts
WHERE pool = {pool:String} AND incident_id IS NOT NULL
"""


def outdated_records(store: Store, pool: str, version: int, earliest: Mapping[str, float] | None) -> Iterator[Record]:
    """Retractions for what was stored before `version`.

    Where lines expire, `earliest` has each host's first line that is left, and attempts from before it stay.
    """
    kept = set()
    for attempt in store.older(Attempt, pool, version):
        host = attempt.submit_host or attempt.execute_host or ""
        if earliest is None or (host in earliest and (attempt.ended or inf) >= earliest[host]):
            yield Attempt(pool=pool, id=attempt.id, started=attempt.started, superseded=True)
        else:
            kept.add(attempt.id)
    for membership in store.older(Membership, pool, version):
        if membership.incident_id and membership.attempt_id not in kept:
            yield replace(membership, incident_id=None)
    for finding in store.older(Finding, pool, version):
        if finding.active and finding.kind != "gap":
            yield replace(finding, active=False)


class FormerIds:
    """An incident that takes over another's failures continues it: the detector's rule, applied across a replay."""

    def __init__(self, state: State, pool: str) -> None:
        self._pool = pool
        self._failures = state.table("failures", list[str])  # by incident: some that it had before the replay
        self._former = state.table("former ids", list[str])  # by the id that the detector gives

    def with_aliases(self, incident: Incident) -> Incident:
        former = {id_ for name in (incident.id, *incident.aliases) for id_ in self._former.get(name, ())}
        if not former or incident.state == "merged":
            return incident
        return replace(incident, aliases=tuple(sorted({*incident.aliases, *former} - {incident.id})))

    def before_replay(self, store: Store) -> None:
        """Notes some failures of each incident. What an interrupted replay noted still holds."""
        found: dict[str, list[str]] = defaultdict(list)
        for id_, marks in self._marked(store, f"{_FAILURES} ORDER BY id LIMIT {_SAMPLES} BY incident_id"):
            found[id_] += marks
        for incident in store.incidents(pool=self._pool):
            if incident.id not in self._failures:
                self._failures.put(incident.id, found[incident.id])
            self._add(incident.id, incident.aliases)

    def after_replay(self, store: Store, version: int, is_expired: Callable[[Incident], bool]) -> list[Incident]:
        """The changes that tie every incident from before `version` to the one that has its failures now."""
        formerly: dict[str, list[str]] = defaultdict(list)
        for id_, marks in self._failures.items():
            for mark in marks:
                formerly[mark].append(id_)
        heirs: dict[str, Counter[str]] = defaultdict(Counter)
        for id_, marks in self._marked(store, _FAILURES):
            for former in {former for mark in marks for former in formerly.get(mark, ())}:
                heirs[former][id_] += 1
        stored = {incident.id: incident for incident in store.incidents(pool=self._pool)}
        old = {incident.id for incident in store.older(Incident, self._pool, version)}
        standing = {id_ for id_, incident in stored.items() if id_ not in old and incident.state != "withdrawn"}
        changed: dict[str, Incident] = {}
        for id_ in sorted(self._failures.keys() - standing):
            was = stored.get(id_)
            if heir := min(heirs[id_].keys() & standing, key=lambda heir: (-heirs[id_][heir], heir), default=None):
                self._add(heir, (id_, *self._former.get(id_, ())))
                self._former.drop(id_)
                if was:
                    changed[id_] = replace(was, state="merged", aliases=(), resolution=f"Continued as {heir}.")
            elif was and was.state != "withdrawn" and not heirs[id_] and not is_expired(was):
                why = "Withdrawn: later logs showed that this was no storm."
                changed[id_] = replace(was, state="withdrawn", resolved=was.last_failure, resolution=why)
        for id_ in list(self._failures):
            self._failures.drop(id_)
        for id_, names in list(self._former.items()):
            self._former.put(id_, [name for name in names if name not in standing])
        return [*(self.with_aliases(stored[id_]) for id_ in sorted(standing & self._former.keys())), *changed.values()]

    def _add(self, id_: str, former: tuple[str, ...]) -> None:
        if former:
            self._former.put(id_, sorted({*self._former.get(id_, ()), *former}))

    def _marked(self, store: Store, query: str) -> Iterator[tuple[str, list[str]]]:
        """Each failure's incident, and names for it that hold in another time zone and once more logs are joined."""
        rows = store.stream(query, {"pool": self._pool})
        next(rows)
        for incident, id_, submit_host, job, shadow_pid, execute_host, starter_pid in rows:
            marks = [id_]
            marks += [derive_id(submit_host, job, shadow_pid)] if shadow_pid else []
            marks += [derive_id(execute_host, starter_pid)] if starter_pid else []
            marks += [derive_id(submit_host, job, execute_host)] if job else []
            yield incident, marks
