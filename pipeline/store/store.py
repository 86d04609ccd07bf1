"""Results in ClickHouse: one set of tables and queries for the server and for a store directory."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from pipeline.errors import UserError
from pipeline.settings.clickhouse import ClickHouseSettings
from pipeline.store import schema
from pipeline.store.attempts import write_attempts
from pipeline.store.bounded import BoundedEngine
from pipeline.store.encode import encode_record, valid_text
from pipeline.store.engine import Engine, Params, QueryRefused, Row, StoreUnavailable, fetch
from pipeline.store.lines import ALL_LINES, LineRange, LineWriter, StoredLine, drop_lines
from pipeline.store.statement import single_query
from schemas.answer import Answer
from schemas.jobs import HeldJob, JobEvent, distinct
from schemas.migrations import SCHEMA_VERSION
from schemas.records import (
    Attempt,
    DaemonChange,
    Delivery,
    Finding,
    HostStatus,
    Incident,
    LineBatch,
    Membership,
    Record,
)
from schemas.silence import Silence

R = TypeVar("R")
S = TypeVar("S", bound=Record)

_LINES_PER_INSERT = 200_000
_RECORDS_PER_INSERT = 20_000
# In the order of writing, so that an incident's attempts are there when it shows.
_TABLES: dict[type[Record], tuple[str, "attrgetter[Any]"]] = {
    Attempt: ("stored_attempts", attrgetter("pool", "id")),
    Membership: ("stored_memberships", attrgetter("pool", "attempt_id")),
    JobEvent: ("stored_job_events", attrgetter("pool", "submit_host", "job", "stream", "kind", "time")),
    HeldJob: ("stored_held_jobs", attrgetter("pool", "submit_host", "job")),
    Incident: ("stored_incidents", attrgetter("pool", "id")),
    Finding: ("stored_findings", attrgetter("pool", "id")),
    HostStatus: ("stored_hosts", attrgetter("pool", "host")),
    DaemonChange: ("stored_daemon_changes", attrgetter("pool", "id")),
    Delivery: ("stored_tickets", attrgetter("pool", "incident_id", "target")),
}
_NO_SPACE = re.compile("No space left on device|NOT_ENOUGH_SPACE")
_SINCE = "fromUnixTimestamp64Milli(toInt64(round({since:Float64} * 1000)))"
_UNTIL = "fromUnixTimestamp64Milli(toInt64(round({until:Float64} * 1000)))"
_IN_POOL = "pool = {pool:String}"
_DAG_NODES = "SELECT pool, submit_host, job FROM stored_job_events WHERE dag_job = {dag:String}"
_INCIDENT_IDS = """(
    SELECT {incident:String} UNION ALL SELECT arrayJoin(arrayPushBack(aliases, id)) FROM incidents
    WHERE id = {incident:String} OR has(aliases, {incident:String})
)"""


class Result(NamedTuple):
    columns: list[str]
    rows: list[Row]


class Store:
    """Safe to use from several threads. Times given to readers are epoch seconds, and None is no filter."""

    def __init__(self, engine: Engine, settings: ClickHouseSettings) -> None:
        self.name = engine.name
        self._engine = engine
        self._settings = settings
        self._checked = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.close()

    def bounded(self, seconds: int, rows: int) -> "Store":
        """The same store for reading only, where a query that passes either limit raises `QueryTooLarge`."""
        return Store(BoundedEngine(self._engine, seconds, rows), self._settings)

    def migrate(self) -> list[int]:
        """Creates or upgrades the tables and applies retention. Returns the schema versions that were due."""
        try:
            due = schema.upgrade(self._engine)
            schema.apply_retention(self._engine, self._settings)
        except QueryRefused as error:
            raise UserError(f"cannot create the tables of {self.name}: {error}") from None
        self._checked = True
        return due

    def check(self) -> None:
        """Raises `StoreUnavailable` until the tables are there, and `UserError` if they are too new."""
        if not self._checked and (version := schema.stored_version(self._engine)) < SCHEMA_VERSION:
            has = f"schema {version}, not {SCHEMA_VERSION}," if version else "no tables"
            raise StoreUnavailable(f"{self.name} has {has} in {self._engine.database}: run `condorscope migrate`")
        self._checked = True

    def write(self, items: Iterable[LineBatch | Record], version: int) -> None:
        """Upserts. The higher version wins; of equal versions, the later item.

        Each call costs some milliseconds, so pass much at once: a generator of any length is written in bounded
        memory. After `StoreUnavailable` any part may be stored, and writing all of it again is safe.
        """
        self.check()
        lines = LineWriter(self._engine, version)
        records: dict[type[Record], dict[object, Any]] = defaultdict(dict)
        with self._writing():
            for item in items:
                if isinstance(item, LineBatch):
                    lines.add(item)
                    if lines.waiting >= _LINES_PER_INSERT:
                        lines.flush()
                else:
                    same_type = records[type(item)]
                    same_type[_TABLES[type(item)][1](item)] = item
                    if len(same_type) >= _RECORDS_PER_INSERT:
                        self._write_records(records, version)
            lines.flush()
            self._write_records(records, version)

    def drop_lines(self, pool: str, ranges: Sequence[LineRange], version: int) -> None:
        with self._writing():
            drop_lines(self._engine, pool, ranges, version)

    def drop_outdated(self, pool: str, before_version: int, since: float) -> None:
        """Deletes what a replay from `since` did not make again, of the records that have no retraction."""
        for kind, time in ((DaemonChange, "time"), (JobEvent, "time"), (HeldJob, "since")):
            rows = f"{_TABLES[kind][0]} WHERE {_IN_POOL} AND version < {{version:UInt64}} AND {time} >= {_SINCE}"
            with self._writing():
                params = {"pool": pool, "version": before_version, "since": min(since, 2**32 - 1)}
                fetch(self._engine, f"DELETE FROM {rows}", **params)

    def lines(self, pool: str) -> Iterator[StoredLine]:
        """Every line, by host, log, file and offset."""
        with self._writing(), closing(self.stream(ALL_LINES, {"pool": pool})) as rows:  # the sort may need the disk
            next(rows)
            yield from rows

    def older(self, kind: type[S], pool: str, version: int) -> Iterator[S]:
        """The standing records that were last written before `version`."""
        standing = {Attempt: "NOT superseded", Incident: "state != 'merged'"}.get(kind, "true")
        source = f"{_TABLES[kind][0]} FINAL WHERE {standing}"
        return self._records(
            kind, source, "tuple()", pool=(pool, _IN_POOL), before=(version, "version < {before:UInt64}")
        )

    def query(self, sql: str, params: Params | None = None) -> Result:
        """Runs one read-only statement. Parameters are written as ClickHouse's are: `{name:String}`."""
        columns, *rows = self.stream(sql, params)
        return Result(list(columns), rows)

    def stream(self, sql: str, params: Params | None = None) -> Generator[Row, None, None]:
        """As `query`, in bounded memory: the column names, then each row."""
        self.check()
        return self._engine.execute(single_query(sql), params or {}, read_only=True)

    def attempts(
        self,
        *,
        pool: str | None = None,
        job: str | None = None,
        submit_host: str | None = None,
        incident: str | None = None,
        outcome: str | None = None,
        since: float | None = None,
        until: float | None = None,
        ended_since: float | None = None,
        dag_job: str | None = None,
    ) -> Iterator[Attempt]:
        """In order of start. The time range takes those that started or failed in it; `incident` may be an alias.

        `dag_job` takes the attempts of that DAGMan job's nodes.
        """
        members = f"SELECT pool, attempt_id FROM stored_memberships FINAL WHERE incident_id IN {_INCIDENT_IDS}"
        return self._records(
            Attempt,
            "stored_attempts FINAL WHERE NOT superseded",
            "started, id",
            pool=(pool, _IN_POOL),
            job=(job, "job = {job:String}"),
            submit_host=(submit_host, "submit_host = {submit_host:String}"),
            dag=(dag_job, f"(dag_job = {{dag:String}} OR (pool, ifNull(submit_host, ''), job) IN ({_DAG_NODES}))"),
            incident=(incident, f"(pool, id) IN ({members})"),
            outcome=(outcome, "outcome = {outcome:String}"),
            since=(since, f"(started >= {_SINCE} OR failed_at >= {_SINCE})"),
            until=(until, f"started <= {_UNTIL}"),
            ended=(ended_since, f"(ended IS NULL OR ended >= {_SINCE.replace('since', 'ended')})"),
        )

    def incidents(
        self, *, pool: str | None = None, id: str | None = None, since: float | None = None, until: float | None = None
    ) -> list[Incident]:
        """Oldest first, withdrawn ones too. The time range takes those that overlap it; `id` may be an alias."""
        found = self._records(
            Incident,
            "stored_incidents FINAL WHERE state != 'merged'",
            "first_failure, id",
            pool=(pool, _IN_POOL),
            id=(id, "(id = {id:String} OR has(aliases, {id:String}))"),
            since=(since, f"last_failure >= {_SINCE}"),
            until=(until, f"first_failure <= {_UNTIL}"),
        )
        return list(found)

    def job_events(
        self,
        *,
        pool: str | None = None,
        job: str | None = None,
        submit_host: str | None = None,
        dag_job: str | None = None,
    ) -> list[JobEvent]:
        """Each change once, by job and time. `dag_job` takes the events of that DAGMan job and of its nodes."""
        found = self._records(
            JobEvent,
            "stored_job_events FINAL WHERE true",
            "tuple()",
            pool=(pool, _IN_POOL),
            job=(job, "job = {job:String}"),
            submit_host=(submit_host, "submit_host = {submit_host:String}"),
            dag=(dag_job, f"(job = {{dag:String}} OR (pool, submit_host, job) IN ({_DAG_NODES}))"),
        )
        return distinct(found)

    def findings(
        self, *, pool: str | None = None, since: float | None = None, until: float | None = None
    ) -> list[Finding]:
        found = self._records(
            Finding,
            "stored_findings FINAL WHERE true",
            "time, id",
            pool=(pool, _IN_POOL),
            since=(since, f"time >= {_SINCE}"),
            until=(until, f"time <= {_UNTIL}"),
        )
        return list(found)

    def hosts(self, *, pool: str | None = None) -> list[HostStatus]:
        return list(self._records(HostStatus, "stored_hosts FINAL WHERE true", "pool, host", pool=(pool, _IN_POOL)))

    def deliveries(self, *, pool: str | None = None, incident: str | None = None) -> list[Delivery]:
        found = self._records(
            Delivery,
            "stored_tickets FINAL WHERE true",
            "updated, incident_id, target",
            pool=(pool, _IN_POOL),
            incident=(incident, f"incident_id IN {_INCIDENT_IDS}"),
        )
        return list(found)

    def silences(self) -> list[Silence]:
        """Ended ones too."""
        return list(self._records(Silence, "stored_silences FINAL WHERE true", "starts, id"))

    def add_silence(self, silence: Silence) -> None:
        self.check()
        with self._writing():
            self._engine.insert("stored_silences", [(encode_record(silence), round(silence.updated * 1e6))])

    def answers(self, *, pool: str | None = None) -> list[Answer]:
        """Oldest first. `pipeline.answers.AnswerIndex` finds one incident's among them."""
        return list(self._records(Answer, "stored_answers FINAL WHERE true", "time, id", pool=(pool, _IN_POOL)))

    def add_answer(self, answer: Answer) -> None:
        self.check()
        with self._writing():
            self._engine.insert("stored_answers", [(encode_record(answer), 1)])

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except QueryRefused as error:
            reason = "No space left on device" if _NO_SPACE.search(str(error)) else error
            raise StoreUnavailable(f"cannot write to {self.name}: {reason}") from None

    def _write_records(self, records: dict[type[Record], dict[object, Any]], version: int) -> None:
        for kind, (table, _) in _TABLES.items():
            if latest := list(records.pop(kind, {}).values()):
                if kind is Attempt:
                    write_attempts(self._engine, latest, version)
                else:
                    self._engine.insert(table, [(encode_record(record), version) for record in latest])

    def _records(self, kind: type[R], source: str, order: str, **filters: tuple[object, str]) -> Iterator[R]:
        """Each filter is a parameter's value and the condition that uses it."""
        self.check()
        params = {name: value for name, (value, _) in filters.items() if value is not None}
        params |= {name: valid_text(value) for name, value in params.items() if isinstance(value, str)}
        conditions = "".join(f" AND {filters[name][1]}" for name in params)
        decode = msgspec.json.Decoder(kind).decode
        sql = f"SELECT record FROM {source}{conditions} ORDER BY {order}"
        with closing(self._engine.execute(sql, params, read_only=True)) as rows:
            next(rows)
            for (record,) in rows:
                yield decode(record)
