"""Logs at rest through the in-process driver, and into a store if there is one."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pipeline.drivers.local import LocalDriver, Outlook
from pipeline.drivers.spool import AttemptSpool
from pipeline.read.logs import LogSet
from pipeline.reports.summary import Reading
from pipeline.settings.root import Settings
from schemas.records import Attempt, Finding, Incident, LineBatch, Membership, Record

if TYPE_CHECKING:
    from pipeline.store.store import Store


@dataclass
class Analysis:
    attempts: AttemptSpool
    incidents: list[Incident]
    findings: list[Finding]
    reading: Reading


def analyze_logs(
    logs: LogSet,
    settings: Settings,
    attempts: AttemptSpool,
    store: "Store | None" = None,
    progress: Callable[[int], object] = lambda _: None,
) -> Analysis:
    rerun = bool(store and store.hosts(pool=settings.pool))
    earlier = _EarlierRun(store.incidents(pool=settings.pool) if store and rerun else [])
    driver, outlook = LocalDriver(settings, keep_lines=store is not None), Outlook()

    def batches() -> Iterator[list[LineBatch | Record] | list[Record]]:
        for chunk in logs.chunks():
            yield driver.feed(chunk)
            progress(logs.bytes_read)
        yield driver.finish()
        yield earlier.reconcile(outlook.incidents(), attempts)

    def results() -> Iterator[LineBatch | Record]:
        for batch in batches():
            if found := [item for item in batch if isinstance(item, Attempt)]:
                attempts.add(found)
            for item in batch:
                outlook.note(item)
                earlier.note(item)
                yield item

    if store:
        store.write(results(), version=time.time_ns())
    else:
        deque(results(), maxlen=0)
    counts = driver.counts
    reading = Reading(logs.files, counts.read - counts.blank, counts.without_header, counts.not_utf8, logs.problems)
    return Analysis(attempts, outlook.incidents(), outlook.findings(), reading)


class _EarlierRun:
    """Stored incidents that this run, with more logs, sees under another id or no longer sees."""

    def __init__(self, incidents: list[Incident]) -> None:
        self._incidents = [incident for incident in incidents if incident.state != "withdrawn"]
        self._homes: dict[str, str | None] = {i.sample.id: None for i in self._incidents if i.sample}

    def note(self, item: object) -> None:
        if isinstance(item, Membership) and item.attempt_id in self._homes:
            self._homes[item.attempt_id] = item.incident_id

    def reconcile(self, incidents: list[Incident], attempts: AttemptSpool) -> list[Record]:
        current = {incident.id: incident for incident in incidents}
        known = {name: incident.id for incident in incidents for name in (incident.id, *incident.aliases)}
        changed: dict[str, Record] = {}
        for old in self._incidents:
            if old.id not in known and not (old.sample and old.sample.id in attempts):
                continue  # from other logs
            by_sample = self._homes[old.sample.id] if old.sample else None
            by_culprit = next((new.id for new in incidents if _same_storm(old, new)), None)
            home = known.get(old.id) or known.get(by_sample or "") or by_culprit
            if home is None:
                changed[old.id] = replace(old, state="withdrawn")
                continue
            if home != old.id:
                changed[old.id] = replace(old, state="merged")
            aliases = {*current[home].aliases, *old.aliases, old.id} - {home}
            changed[home] = current[home] = replace(current[home], aliases=tuple(sorted(aliases)))
        return list(changed.values())


def _same_storm(one: Incident, other: Incident) -> bool:
    overlap = one.first_failure <= other.last_failure and other.first_failure <= one.last_failure
    return overlap and (one.kind, one.key) == (other.kind, other.key)
