"""Which jobs of one pool are on hold now, and for which failure. It depends on no order of arrival."""

import re
from collections.abc import Iterable, Mapping
from heapq import nsmallest
from math import inf
from typing import NamedTuple

from msgspec import Struct

from pipeline.detect.observe.failures import Failure, cause_of
from pipeline.detect.observe.index import Index, shared
from pipeline.state import State
from schemas.jobs import SAME_EVENT, WITNESSES, HeldJob, JobEvent
from schemas.records import Attempt, Membership
from schemas.sources import SOURCES

MAX_HELD = 200_000
MAX_DAGS = 1000
POLICY_DELAY = 600  # seconds after a failure in which a policy's hold of the idle job follows from it
_KEPT_ATTEMPTS = 3  # of each job, in case the latest are taken back
_JOB = re.compile(r"(\d{1,9})\.(\d{1,9})", re.ASCII)
_BY_A_PERSON = re.compile(r"\(by user [^()]*\)$")  # the schedd adds this to any reason given to condor_hold
_SIZE = re.compile(r"(?<![\w.])(\d{1,9}(?:\.\d{1,9})?) ?([KMG])(?:i?B|ilobytes|egabytes|igabytes)\b", re.IGNORECASE)
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


class Ending(Struct, frozen=True, array_like=True, gc=False):
    """An attempt that failed, exited badly or ended in a hold."""

    started: float
    id: str
    ended: float
    held: bool
    cause: str | None
    owner: str | None
    code: int | None
    subcode: int | None
    megabytes: float | None  # the largest size in its hold's reason


class Word(Struct, frozen=True, array_like=True, gc=False):
    """The latest that one log says of a job."""

    time: float
    turn: int
    held: bool
    inferred: bool
    witness: int
    has_reason: bool
    by_person: bool
    code: int | None
    subcode: int | None


class Job(Struct, array_like=True, gc=False):
    touched: int = 0
    endings: tuple[Ending, ...] = ()  # the latest first
    incidents: dict[str, str] = {}  # by attempt
    words: dict[str, Word] = {}  # by log
    freed: float = 0.0  # its latest release
    owner: str = ""


class Hold(NamedTuple):
    cluster: int
    proc: int
    since: float
    code: int | None = None
    subcode: int | None = None
    owner: str | None = None
    ending: Ending | None = None
    incident: str | None = None


class Holds:
    def __init__(self, state: State, prefix: str, pool: str, failures: Mapping[str, Failure], max_others: int) -> None:
        """It keeps `max_others` jobs that failed or were released, for a log that is late with its word on them."""
        self._pool, self._failures, self._max_others = pool, failures, max_others
        self._jobs = state.table(f"{prefix}.jobs", Job)  # by submit1.example.org#12.0
        self.dags = state.table(f"{prefix}.dags", JobEvent)  # the latest end of each DAG file
        self.on_host: Index[str, Hold] = Index()
        self.of_incident: Index[str, Hold] = Index()
        self._job_of = {ending.id: key for key, job in self._jobs.items() for ending in job.endings}
        self._clock = max((job.touched for job in self._jobs.values()), default=0)
        self._changed = set(self._jobs)
        # For the caller to take. The last two are submit hosts.
        self.changed_incidents: set[str] = set()
        self.changed_queues: set[str] = set()
        self.changed_dags: set[str] = set()
        self._update()
        self.changed_incidents, self.changed_queues = set(), set()

    def add_attempt(self, attempt: Attempt) -> None:
        """Call it once `failures` has the attempt."""
        incident = None
        if key := self._job_of.pop(attempt.id, None):
            job = self._change(key)
            job.endings = tuple(ending for ending in job.endings if ending.id != attempt.id)
            incident = job.incidents.pop(attempt.id, None)
        cause = cause_of(attempt)
        went_wrong = attempt.held or (cause and attempt.ended is not None)
        if went_wrong and attempt.submit_host and _JOB.fullmatch(attempt.job or ""):
            job = self._change(key := f"{attempt.submit_host}#{attempt.job}")
            endings = sorted((*job.endings, _ending(attempt, cause)), key=lambda one: (-one.started, one.id))
            job.endings, self._job_of[attempt.id] = tuple(endings[:_KEPT_ATTEMPTS]), key
            if incident := self._failures[attempt.id].incident if attempt.id in self._failures else incident:
                job.incidents[attempt.id] = incident
            for ending in endings[_KEPT_ATTEMPTS:]:
                del self._job_of[ending.id]
                job.incidents.pop(ending.id, None)

    def add_event(self, event: JobEvent) -> None:
        """A job that finishes was released first, so that other events need no memory."""
        if event.dag_file:
            self._add_dag(event)
        elif event.kind in ("held", "released", "removed") and event.submit_host and _JOB.fullmatch(event.job):
            job, word = self._change(f"{event.submit_host}#{event.job}"), _word(event)
            known = job.words.get(event.stream)
            if not known or (word.time, word.turn) >= (known.time, known.turn):
                job.words[shared(event.stream)] = word
            job.owner = shared(max(job.owner, event.owner or ""))
            if event.kind == "released":
                job.freed = max(job.freed, event.time)

    def assign(self, member: Membership) -> None:
        if key := self._job_of.get(member.attempt_id):
            incidents = self._change(key).incidents
            if member.incident_id:
                incidents[member.attempt_id] = member.incident_id
            else:
                incidents.pop(member.attempt_id, None)

    def settle(self) -> list[HeldJob]:
        """Returns the jobs whose hold has changed. One that must be forgotten no longer counts as held."""
        news = self._update()
        held = sum(map(len, self.on_host.values()))
        if (others := len(self._jobs) - held) > self._max_others:
            self._forget((key for key in self._jobs if not self._hold(key)), others - self._max_others * 0.8)
        if held > MAX_HELD:
            self._forget((key for keys in self.on_host.values() for key in keys), held - MAX_HELD * 0.9)
        return news + self._update()

    def _change(self, key: str) -> Job:
        job = self._jobs.get(key) or Job()
        job.touched = self._clock = self._clock + 1
        self._jobs.put(key, job)
        self._changed.add(key)
        return job

    def _hold(self, key: str) -> Hold | None:
        return self.on_host.at(key.rpartition("#")[0]).get(key)

    def _update(self) -> list[HeldJob]:
        news = []
        for key in sorted(self._changed):
            host, _, job = key.rpartition("#")
            old, new = self._hold(key), _hold_of(job, self._jobs[key]) if key in self._jobs else None
            if old == new:
                continue
            self.changed_queues.add(host)
            self.changed_incidents.update(hold.incident for hold in (old, new) if hold and hold.incident)
            if old:
                self.on_host.remove(host, key)
                if old.incident:
                    self.of_incident.remove(old.incident, key)
            if new:
                self.on_host.add(host, key, new)
                if new.incident:
                    self.of_incident.add(new.incident, key, new)
            if (record := self._record(host, job, new)) != self._record(host, job, old):
                news.append(record)
        self._changed.clear()
        return news

    def _record(self, host: str, job: str, hold: Hold | None) -> HeldJob:
        record = HeldJob(pool=self._pool, submit_host=host, job=job, held=bool(hold))
        if hold:
            record.since, record.owner = hold.since, hold.owner
            record.hold_code, record.hold_subcode = hold.code, hold.subcode
            if hold.ending:
                record.attempt_id, record.cause = hold.ending.id, hold.ending.cause
        return record

    def _forget(self, keys: Iterable[str], count: float) -> None:
        for key in nsmallest(round(count), keys, lambda key: self._jobs[key].touched):
            for ending in self._jobs[key].endings:
                del self._job_of[ending.id]
            self._jobs.drop(key)
            self._changed.add(key)

    def _add_dag(self, event: JobEvent) -> None:
        key = f"{event.submit_host}#{event.dag_file}"
        if key not in self.dags or event.time >= self.dags[key].time:
            self.dags.put(key, event)
            self.changed_dags.add(event.submit_host)
        if len(self.dags) > MAX_DAGS:
            for key in nsmallest(MAX_DAGS // 10, self.dags, lambda key: (self.dags[key].time, key)):
                self.dags.drop(key)


def _ending(attempt: Attempt, cause: str | None) -> Ending:
    sizes = _SIZE.findall(attempt.hold_reason or attempt.error or "") if attempt.held else ()
    return Ending(
        started=attempt.started,
        id=attempt.id,
        ended=inf if attempt.ended is None else attempt.ended,
        held=attempt.held,
        cause=shared(cause),
        owner=shared(attempt.owner),
        code=attempt.hold_code,
        subcode=attempt.hold_subcode,
        megabytes=max((float(size) * _MEGABYTES[unit.upper()] for size, unit in sizes), default=None),
    )


def _word(event: JobEvent) -> Word:
    return Word(
        time=event.time,
        turn=event.turn,
        held=event.kind == "held",
        inferred=event.inferred,
        witness=WITNESSES.index(event.source),
        has_reason=bool(event.reason),
        by_person=event.hold_code == 1 or bool(_BY_A_PERSON.search(event.reason or "")),
        code=event.hold_code,
        subcode=event.hold_subcode,
    )


def _lateness(word: Word) -> tuple[float, bool, bool]:
    """An event log tells every hold and release, so it decides what the others stamp at about the same time.

    Within one second, a start comes before a hold, and that before its release.
    """
    tells_all = SOURCES[WITNESSES[word.witness]].form == "events"
    return word.time + SAME_EVENT * tells_all, not word.inferred, not word.held


def _hold_of(job_id: str, job: Job) -> Hold | None:
    latest = max(job.words.values(), key=_lateness, default=None)
    if not (latest and latest.held):
        return None
    # A shadow may write its ad a while after the hold. Any word from before that is of an earlier hold.
    recent = max(latest.time - POLICY_DELAY, job.freed - 1)
    words = {log: word for log, word in job.words.items() if word.held and (word is latest or word.time >= recent)}
    word = words[min(words, key=lambda log: (not words[log].has_reason, words[log].witness, log))]
    cluster, _, proc = job_id.partition(".")
    hold = Hold(int(cluster), int(proc), word.time, word.code, word.subcode, job.owner or None)
    ending = next((one for one in job.endings if one.started <= word.time + SAME_EVENT), None)
    hold = hold._replace(owner=hold.owner or next((one.owner for one in job.endings if one.owner), None))
    if not ending or ending.ended < job.freed - 1:
        return hold
    if latest.by_person or word.by_person:  # theirs to release, whatever came before
        stopped_it = ending.held and word.time <= ending.ended + SAME_EVENT and not ending.cause
        return hold._replace(ending=ending) if stopped_it else hold
    if word.time > ending.ended + POLICY_DELAY:
        return hold
    if hold.code is None and ending.held:
        hold = hold._replace(code=ending.code, subcode=ending.subcode)
    return hold._replace(ending=ending, incident=job.incidents.get(ending.id))
