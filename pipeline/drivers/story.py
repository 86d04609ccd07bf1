"""Gathers the records for a job's or a DAG's story, from a store or from files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from pipeline.drivers.local import LocalDriver, Outlook
from pipeline.errors import UserError
from pipeline.knowledge.tables import Knowledge
from pipeline.parse.names import same_name
from pipeline.settings.root import Settings
from pipeline.story.dag import job_stories, tell_dag
from pipeline.story.job import Narrator, latest_time
from pipeline.story.model import DagStory, JobStory
from pipeline.story.plan import DagRun, Plan
from schemas.jobs import JobEvent, distinct
from schemas.raw import RawRecord
from schemas.records import Attempt, HostStatus, Incident, Membership

if TYPE_CHECKING:
    from pipeline.store.store import Store

_JOB_ID = re.compile(r"(?:([^#\s]+)#)?(\d{1,10})(?:\.(\d{1,10})(?:\.\d+)?)?(?:#\d+)?", re.ASCII)
_INCIDENTS = "SELECT id, incident_id FROM attempts WHERE id IN {ids:Array(String)} AND incident_id != ''"
_IDS_PER_QUERY = 5000


class JobId(NamedTuple):
    host: str | None  # a full or a short name
    job: str

    @classmethod
    def parse(cls, text: str) -> "JobId | None":
        """Takes 12, 12.0, an event's 012.000.000, and ap1#12.0 with or without a GlobalJobId's time."""
        found = _JOB_ID.fullmatch(text)
        return cls(found[1], f"{int(found[2])}.{int(found[3] or 0)}") if found else None

    def is_on(self, host: str | None) -> bool:
        return not (self.host and host) or same_name(self.host, host)


@dataclass
class Records:
    """Those of one job, and of its nodes if it is a DAG's."""

    attempts: list[Attempt] = field(default_factory=list)
    events: list[JobEvent] = field(default_factory=list)
    incidents: dict[str, Incident] = field(default_factory=dict)  # by attempt
    as_of: dict[str, float] = field(default_factory=dict)  # how far each host's logs go

    def narrator(self, knowledge: Knowledge, host: str | None = None) -> Narrator:
        as_of = self.as_of.get(host or "") or latest_time(self.attempts, self.events)
        return Narrator(knowledge, self.incidents, as_of)


class Stories(NamedTuple):
    jobs: list[JobStory]
    dags: list[DagStory]


def stored_records(store: "Store", wanted: JobId, pool: str | None) -> Records:
    records = Records(
        [one for one in store.attempts(pool=pool, job=wanted.job) if wanted.is_on(one.submit_host)],
        [one for one in store.job_events(pool=pool, dag_job=wanted.job) if wanted.is_on(one.submit_host)],
    )
    # DAGMan has no attempts of its own, and the search for its nodes' is the slow one.
    if not records.attempts or any(one.job != wanted.job for one in records.events):
        nodes = store.attempts(pool=pool, dag_job=wanted.job)
        records.attempts += [one for one in nodes if wanted.is_on(one.submit_host)]
    failed = [one.id for one in records.attempts if one.outcome == "failed"]
    found: dict[str, list[Incident]] = {}
    for start in range(0, len(failed), _IDS_PER_QUERY):
        for attempt, name in store.query(_INCIDENTS, {"ids": failed[start : start + _IDS_PER_QUERY]}).rows:
            if name not in found:
                found[name] = [one for one in store.incidents(pool=pool, id=name) if one.state != "withdrawn"]
            if found[name]:
                records.incidents[attempt] = found[name][0]
    records.as_of = {status.host: _reach(status) for status in store.hosts(pool=pool)}
    return records


def records_in(raw: Iterable[RawRecord], settings: Settings, wanted: JobId | None) -> Records:
    """Memory follows the job, not the logs. Without `wanted` it keeps every job."""
    driver, outlook, records = LocalDriver(settings), Outlook(), Records()
    attempts: dict[str, Attempt] = {}
    members: dict[str, str | None] = {}
    nodes: set[tuple[str | None, str | None]] = set()

    def is_kept(one: Attempt | JobEvent) -> bool:
        if wanted is None:
            return True
        return (one.job == wanted.job or (one.submit_host or "", one.job) in nodes) and wanted.is_on(one.submit_host)

    def keep(items: Sequence[object]) -> None:
        of_jobs = [item for item in items if isinstance(item, Attempt | JobEvent)]
        nodes.update((one.submit_host or "", one.job) for one in of_jobs if wanted and one.dag_job == wanted.job)
        for item in items:
            outlook.note(item)
            if isinstance(item, Attempt) and (is_kept(item) or item.id in attempts):
                attempts[item.id] = item
            elif isinstance(item, JobEvent) and is_kept(item):
                records.events.append(item)
            elif isinstance(item, Membership) and item.attempt_id in attempts:
                members[item.attempt_id] = item.incident_id
            elif isinstance(item, HostStatus):
                records.as_of[item.host] = _reach(item)

    for record in raw:
        keep(driver.feed(record))
    keep(driver.finish())
    incidents = {name: one for one in outlook.incidents() for name in (one.id, *one.aliases)}
    records.attempts = [one for one in attempts.values() if not one.superseded and is_kept(one)]
    records.events = distinct(records.events)
    records.incidents = {attempt: incidents[name] for attempt, name in members.items() if name in incidents}
    return records


def _reach(status: HostStatus) -> float:
    """A shipper that has sent all that there is vouches for the time since the last line."""
    return max(status.last_event or 0, 0 if status.lag_bytes else status.last_heard or 0)


def stories_of(records: Records, job: str, knowledge: Knowledge) -> Stories:
    """One story for each submit host that has the job: a DAG's where other jobs are its nodes."""
    by_host: dict[str, Records] = defaultdict(Records)
    for attempt in records.attempts:
        by_host[attempt.submit_host or ""].attempts.append(attempt)
    for event in records.events:
        by_host[event.submit_host or next(iter(by_host), "")].events.append(event)
    stories = Stories([], [])
    for host, own in sorted(by_host.items()):
        narrator = records.narrator(knowledge, host)
        if any(one.job != job for one in own.attempts) or any(one.job != job for one in own.events):
            file = next((one.dag_file for one in own.events if one.job == job and one.dag_file), None)
            stories.dags.append(tell_dag(narrator, own.attempts, own.events, DagRun(job=job, name=file)))
        else:
            stories.jobs.extend(job_stories(narrator, own.attempts, own.events))
    return stories


def dag_story(records: Records, run: DagRun, plan: Plan | None, knowledge: Knowledge) -> DagStory:
    """From a DAG's own files. Other logs that came with them may have other DAGs' nodes too."""
    of_jobs: list[Attempt | JobEvent] = [*records.attempts, *records.events]
    dags = {one.dag_job for one in of_jobs if one.dag_job}
    run.job = run.job or (min(dags) if len(dags) == 1 else None)
    if len(hosts := {one.submit_host for one in of_jobs if one.submit_host and one.dag_node}) > 1:
        raise UserError(f"the files have DAG nodes of {len(hosts)} submit hosts; give those of the DAG's own host")
    others = {one.job for one in of_jobs if run.job in dags and one.dag_job not in (None, run.job)}
    others |= {one.job for one in of_jobs if plan and one.dag_node and one.dag_node not in plan.nodes}
    attempts = [one for one in records.attempts if one.job not in others]
    events = [one for one in records.events if one.job not in others]
    return tell_dag(records.narrator(knowledge, next(iter(hosts), None)), attempts, events, run, plan)
