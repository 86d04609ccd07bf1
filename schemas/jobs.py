"""What happens to a job between its attempts. Times are by the submit host's clock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec.structs import replace

from schemas.records import Record
from schemas.sources import SourceName

JobEventKind = Literal["submitted", "held", "released", "removed", "finished"]

RUNNING, REMOVED, COMPLETED, HELD = 2, 3, 4, 5  # values of JobStatus
SAME_EVENT = 5  # seconds by which two logs may differ about one event
WITNESSES: tuple[SourceName, ...] = ("events", "job_log", "shadow", "schedd", "epochs", "history")  # the best first
JOB_FIELDS = ("owner", "dag_job", "dag_node")


class JobEvent(Record, kw_only=True, gc=False):
    """One log's word on a change in the queue. Several logs may tell of one change: `distinct` keeps the best."""

    submit_host: str  # empty for a paste that names none
    job: str
    kind: JobEventKind
    time: float
    source: SourceName
    stream: str
    turn: int = 0  # its place in that log, which orders events within one second
    inferred: bool = False  # a release that shows only in the job's next start, whose time it has
    in_utc: bool = False  # its time does not depend on the zone that the host's logs are read in
    owner: str | None = None
    reason: str | None = None  # of a hold, a release or a removal
    hold_code: int | None = None
    hold_subcode: int | None = None
    exit_code: int | None = None
    exit_signal: int | None = None
    dag_job: str | None = None  # the DAGMan job that submitted it, such as 7.0
    dag_node: str | None = None
    dag_file: str | None = None  # of a DAGMan job that has ended, with the next
    directory: str | None = None  # where that was submitted from

    @property
    def rank(self) -> tuple[bool, int, str]:
        """Lower is the better witness."""
        vague = self.inferred or (self.kind == "held" and self.reason is None)
        return vague, WITNESSES.index(self.source), self.stream


class HeldJob(Record, kw_only=True, gc=False):
    """Whether a job is on hold, by the latest that any log says. Its id is (submit_host, job)."""

    submit_host: str
    job: str
    held: bool = True
    since: float = 0.0
    owner: str | None = None
    hold_code: int | None = None
    hold_subcode: int | None = None
    attempt_id: str | None = None  # the attempt that ended in this hold, or whose failure brought it on
    cause: str | None = None


def distinct(events: Iterable[JobEvent]) -> list[JobEvent]:
    """Each change once, by job and time, with the owner and DAG that any of the job's events gives.

    The SQL view `job_events` follows the same rule.
    """
    jobs: dict[tuple[str, str, str], dict[object, JobEvent]] = defaultdict(dict)
    for event in events:  # a later version replaces an earlier one
        jobs[event.pool, event.submit_host, event.job][event.stream, event.kind, event.time] = event
    found = []
    for _, versions in sorted(jobs.items()):
        told = sorted(versions.values(), key=attrgetter("time", "stream", "turn"))
        latest_first = told[::-1]  # a history, which writes last, knows a job best
        known = {name: next(filter(None, map(attrgetter(name), latest_first)), None) for name in JOB_FIELDS}
        found += [replace(event, **known) for event in _best_told(told)]
    return found


def _best_told(told: list[JobEvent]) -> Iterator[JobEvent]:
    """Leaves out what a better witness tells too: at about that time, or with no other kind of event between."""
    best: dict[tuple[str, int], tuple[bool, int, str]] = {}  # by kind and second
    for event in told:
        key = event.kind, int(event.time)
        best[key] = min(best.get(key, event.rank), event.rank)
    for kind, same_kind in groupby(told, attrgetter("kind")):
        run = list(same_kind)
        rank = min(event.rank for event in run)
        for event in run:
            near = range(int(event.time) - SAME_EVENT, int(event.time) + SAME_EVENT + 1)
            if event.rank == rank == min(best.get((kind, second), rank) for second in near):
                yield event
