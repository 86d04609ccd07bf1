"""The whole flow in one process."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from pipeline.assemble.counts import LineCounts
from pipeline.assemble.step import Assembler, Result
from pipeline.detect.step import Detector
from pipeline.drivers.backlog import Backlog
from pipeline.pair.step import Pairer
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.jobs import JobEvent, distinct
from schemas.raw import RawRecord
from schemas.records import Attempt, Finding, Incident, LineBatch, Record

BATCH = 4000  # records of the first step, for each run of the later ones
STEPS = ("assemble", "pair", "detect")


class Results(NamedTuple):
    attempts: list[Attempt]
    incidents: list[Incident]
    findings: list[Finding]
    job_events: list[JobEvent]


class LocalDriver:
    def __init__(self, settings: Settings, keep_lines: bool = False, states: Mapping[str, State] | None = None) -> None:
        """`states` has the memory of each of `STEPS`. It is whole, and may be saved, after a `flush`."""
        states = states or {step: State() for step in STEPS}
        self._assembler = Assembler(settings, states["assemble"], keep_lines)
        self._pairer = Pairer(settings, states["pair"])
        self._detector = Detector(settings, states["detect"])
        self._pending: list[Result] = []
        self._backlog = Backlog(states["pair"])
        self._taken = 0  # since the later steps last ran

    @property
    def counts(self) -> LineCounts:
        return self._assembler.counts

    @property
    def horizon(self) -> float:
        """The time up to which a late log would no longer give what it would have given in its turn."""
        return max(self._pairer.horizon, self._detector.horizon)

    def add(self, findings: Iterable[Finding]) -> None:
        """Hands the later steps what the first one found in an earlier run."""
        self._pending += findings

    def feed(
        self, record: RawRecord, received: float | None = None, read_up_to: float | None = None
    ) -> list[LineBatch | Record]:
        """For saved logs, `read_up_to` is the time up to which all of them have been fed."""
        lines, records = self._assembler.apply(record, received)
        results = self.take(records, read_up_to)
        return [lines, *results] if lines else [*results]

    def take(self, records: Sequence[Result], read_up_to: float | None = None) -> list[Record]:
        """Goes on from the first step's results."""
        self._taken += len(records)
        if read_up_to is None:
            self._pending += [*self._backlog.take_due(inf), *records] if self._backlog else records
            return self.flush() if self._taken >= BATCH else []
        self._pending += self._backlog.hold(records)
        return self.flush(read_up_to) if self._taken >= max(BATCH, len(self._backlog) // 8) else []

    def flush(self, read_up_to: float = inf) -> list[Record]:
        """Runs the later steps on all that they can have by now."""
        pending, self._pending, self._taken = self._pending, [], 0
        paired = self._pairer.apply([*pending, *self._backlog.take_due(read_up_to)])
        return [*paired, *self._detector.apply(paired)]

    def finish(self) -> list[Record]:
        return [*self.flush(), *self._detector.finish()]


class Outlook:
    """The latest version of each incident and finding."""

    def __init__(self) -> None:
        self._incidents: dict[str, Incident] = {}
        self._findings: dict[str, Finding] = {}

    def note(self, item: object) -> None:
        if isinstance(item, Incident):
            self._incidents[item.id] = item
        elif isinstance(item, Finding):
            self._findings[item.id] = item

    def incidents(self) -> list[Incident]:
        standing = (incident for incident in self._incidents.values() if incident.state in ("open", "resolved"))
        return sorted(standing, key=lambda incident: (incident.first_failure, incident.id))

    def findings(self) -> list[Finding]:
        active = (finding for finding in self._findings.values() if finding.active)
        return sorted(active, key=lambda finding: (finding.kind, finding.host, finding.time, finding.id))


def analyze_records(records: Iterable[RawRecord], settings: Settings) -> Results:
    """For input whose attempts fit in memory."""
    driver, outlook = LocalDriver(settings), Outlook()
    attempts: dict[str, Attempt] = {}
    job_events: list[JobEvent] = []

    def keep(items: Iterable[object]) -> None:
        for item in items:
            outlook.note(item)
            if isinstance(item, Attempt):
                attempts[item.id] = item
            elif isinstance(item, JobEvent):
                job_events.append(item)

    for record in records:
        keep(driver.feed(record))
    keep(driver.finish())
    standing = (attempt for attempt in attempts.values() if not attempt.superseded)
    ordered = sorted(standing, key=lambda attempt: (attempt.started, attempt.id))
    return Results(ordered, outlook.incidents(), outlook.findings(), distinct(job_events))
