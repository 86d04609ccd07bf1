"""What is kept of an attempt that went wrong: one that failed, ended badly or waits for a reconnect."""

import zlib
from collections.abc import Iterable, Mapping
from heapq import nsmallest
from itertools import chain, islice
from math import inf
from operator import attrgetter
from typing import Literal

import msgspec
from msgspec import Struct

from pipeline.detect.observe.index import Index, shared
from pipeline.detect.observe.paths import locate
from pipeline.detect.observe.sites import Sites
from pipeline.detect.observe.templates import bucket_of, shape_of
from pipeline.detect.rules import PERIOD, period_of
from pipeline.knowledge.model import Cause
from pipeline.state import State
from schemas.records import Attempt, Kind, Side
from schemas.sources import SOURCES

BAD_EXIT = "job_fails_on_host"
LOST = "connection_lost"
MAX_SAMPLES = 4000  # whole attempts kept per pool for incidents to quote
LOOKED_AT, MAX_HURRIED = 200, 2000  # failures; among more in a period, none is news

# What a failure is weighed against: attempts that started well, ran on meanwhile, completed, or did not exit badly.
Trial = Literal["start", "run", "end", "exit"]


class Origin(Struct, frozen=True, array_like=True, gc=False):
    """Whose an attempt is. Each field is named after a kind of culprit."""

    submit_host: str | None
    cluster: str | None
    workflow: str | None
    owner: str | None
    site: str | None


class Failure(Struct, array_like=True, eq=False, gc=False):
    id: str
    digest: int  # of the whole attempt, to notice any revision
    started: float
    time: float  # when the trouble began: for a lost connection, the disconnect
    failed_at: float
    ended: float
    family: str  # only failures of one family can share an incident
    cause: str
    side: Side | None
    trial: Trial
    suspects: tuple[Kind, ...]
    job: str | None
    origin: Origin
    execute_host: str | None
    on_pilot: bool
    file: str | None
    file_host: str | None
    written: bool  # the file is an output
    seconds_lost: float
    sides_heard: tuple[str, ...]  # submit, execute: whose logs told of it
    shape: str | None  # of an error that no rule knows
    waiting: bool  # for a reconnect
    may_be_eviction: bool  # its sources cannot tell
    weight: float = 1.0  # towards the threshold; it grows with the wait
    blamed: bool = False  # it is in an episode
    incident: str | None = None
    last_incident: str | None = None  # stays when it is taken out
    site_inferred: bool = False
    status: int = 0  # of a bad exit: the code, or the signal below zero

    @property
    def witness(self) -> str | None:
        """The host whose logs would tell of its reconnect."""
        return self.origin.submit_host if "submit" in self.sides_heard else self.execute_host


BY_TIME = attrgetter("time", "id")
_NARROW = [attrgetter(name) for name in ("file", "origin.cluster", "execute_host")]


def origin_of(attempt: Attempt, sites: Sites) -> Origin:
    host, job, dag = attempt.submit_host, attempt.job, attempt.dag_job
    cluster = f"{host}#{job.partition('.')[0]}" if host and job else None
    workflow = f"{host}#{dag.partition('.')[0]}" if host and dag else None
    site = attempt.site or (sites.of(attempt.execute_host) if attempt.pilot else None)
    return shared(Origin(host, cluster, workflow, attempt.owner, site))


def cause_of(attempt: Attempt) -> str | None:
    """What it counts as, if it went wrong."""
    if attempt.superseded:
        return None
    if attempt.outcome == "completed":
        return BAD_EXIT if attempt.exit_code or attempt.exit_signal else None
    # Where several shadows fit a starter, each counts as an attempt already, with the cause of this symptom.
    if attempt.pair_confidence == "ambiguous" and "shadow" not in attempt.logs and attempt.side != "execute":
        return None
    if attempt.outcome == "failed":
        return attempt.cause or "unknown"
    return LOST if attempt.outcome == "unknown" and attempt.disconnected_since is not None else None


def failed_at(attempt: Attempt) -> float:
    return attempt.failed_at or attempt.disconnected_since or attempt.ended or attempt.started


def trouble_began(attempt: Attempt) -> float:
    """From then on it is a failure, and no longer an attempt that runs on."""
    return min(attempt.lost_contact or inf, failed_at(attempt))


def failure_of(attempt: Attempt, cause: str, causes: Mapping[str, Cause], sites: Sites, digest: int) -> Failure:
    family = (causes[cause].family if cause in causes else None) or cause
    shape = shared(shape_of(attempt.error or "")) if cause == "unknown" else None
    waiting = attempt.outcome == "unknown"
    failed = failed_at(attempt)
    side, suspects = (causes[LOST].side, causes[LOST].suspects) if waiting else (attempt.side, attempt.suspects)
    trial: Trial = "end"
    if cause == BAD_EXIT:  # the job's own doing, until the score says otherwise
        trial, side, suspects = "exit", "user", ("job", "cluster", "execute_host")
    elif attempt.phase != "output":
        if not (
            attempt.ran or (attempt.ran is None and (waiting or attempt.lost_contact or attempt.phase == "execution"))
        ):
            trial = "start"
        elif family == causes[LOST].family:
            trial = "run"
    return Failure(
        id=attempt.id,
        digest=digest,
        started=attempt.started,
        time=trouble_began(attempt),
        failed_at=failed,
        ended=max(failed, attempt.ended or failed),
        family=shared(family if shape is None else f"unknown {bucket_of(shape)}"),
        cause=shared(cause),
        side=side,
        trial=trial,
        suspects=shared(suspects),
        job=f"{attempt.submit_host}#{attempt.job}" if attempt.submit_host and attempt.job else None,
        origin=origin_of(attempt, sites),
        execute_host=shared(attempt.execute_host),
        on_pilot=bool(attempt.pilot),
        file=attempt.file and shared(locate(attempt.file).spelled()),
        file_host=shared(attempt.file_host),
        written=attempt.phase == "output" or cause.endswith("unwritable"),
        seconds_lost=failed - attempt.started if cause == BAD_EXIT else attempt.seconds_lost,
        sides_heard=shared(tuple(sorted({SOURCES[name].side for name in attempt.logs}))),
        shape=shape,
        waiting=waiting,
        may_be_eviction=cause == LOST and bool(attempt.doubt),
        status=(attempt.exit_code or -(attempt.exit_signal or 0)) if cause == BAD_EXIT else 0,
        site_inferred=bool(attempt.pilot) and not attempt.site,
    )


class Failures:
    """One pool's failures, with the indexes over them."""

    def __init__(self, state: State, prefix: str) -> None:
        self.table = state.table(f"{prefix}.failed", Failure)
        self._samples = state.table(f"{prefix}.quotes", tuple[int, bytes])  # with the number of their arrival
        self.by_family: dict[str, Index[int, Failure]] = {}  # and period
        self.retries: Index[tuple[str, str | None], Failure] = Index()  # by family and job: those that never ran
        self.waiting: Index[str | None, Failure] = Index()  # by witness
        self.inferred: Index[str | None, Failure] = Index()  # by execute host: those whose site no ad names
        for failure in self.table.values():
            self._index(failure)

    def add(self, failure: Failure, arrival: int, whole: bytes) -> None:
        self.table.put(failure.id, failure)
        self._index(failure)
        self._samples.put(failure.id, (arrival, zlib.compress(whole, 1)))
        if len(self._samples) > MAX_SAMPLES:
            for key in nsmallest(MAX_SAMPLES // 4, self._samples, self._samples.__getitem__):
                self._samples.drop(key)

    def remove(self, failure: Failure) -> None:
        self.table.drop(failure.id)
        self._samples.drop(failure.id)
        self.by_family[failure.family].remove(period_of(failure.time), failure.id)
        if not self.by_family[failure.family]:
            del self.by_family[failure.family]
        if failure.trial == "start" and failure.job:
            self.retries.remove((failure.family, failure.job), failure.id)
        if failure.waiting:
            self.waiting.remove(failure.witness, failure.id)
        if failure.site_inferred:
            self.inferred.remove(failure.execute_host, failure.id)

    def during(self, family: str, periods: Iterable[int]) -> list[Failure]:
        """In order of time."""
        filed = self.by_family.get(family) or Index()
        return sorted([failure for period in periods for failure in filed.at(period).values()], key=BY_TIME)

    def is_the_nth(self, failure: Failure, count: int) -> bool:
        """Whether just so many of the latest to arrive have its file, its cluster or its host."""
        filed, period = self.by_family[failure.family], period_of(failure.time)
        if len(filed.at(period)) > MAX_HURRIED:
            return False
        latest = chain(reversed(filed.at(period).values()), reversed(filed.at(period - 1).values()))
        near = [each for each in islice(latest, LOOKED_AT) if each.time >= failure.time - PERIOD]
        return any(list(map(name, near)).count(name(failure)) == count for name in _NARROW if name(failure))

    def sample(self, failures: list[Failure], cause: str, before: Attempt | None) -> Attempt | None:
        """The first of them with that cause and both sides' logs, or the nearest to that which is still whole."""
        whole = [f for f in failures if not f.waiting and (f.id in self._samples or (before and f.id == before.id))]
        if not whole:
            return None
        best = min(whole, key=lambda failure: (failure.cause != cause, -len(failure.sides_heard)))
        return _decode(zlib.decompress(self._samples[best.id][1])) if best.id in self._samples else before

    def _index(self, failure: Failure) -> None:
        self.by_family.setdefault(failure.family, Index()).add(period_of(failure.time), failure.id, failure)
        if failure.trial == "start" and failure.job:
            self.retries.add((failure.family, failure.job), failure.id, failure)
        if failure.waiting:
            self.waiting.add(failure.witness, failure.id, failure)
        if failure.site_inferred:
            self.inferred.add(failure.execute_host, failure.id, failure)


_decode = msgspec.msgpack.Decoder(Attempt).decode
