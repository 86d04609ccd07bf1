"""The steps in one process, carrying on from a store's state and committing to it."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from math import inf
from pathlib import Path
from typing import Literal, Self

import msgspec

from pipeline.assemble.step import Assembler
from pipeline.drivers.local import STEPS, LocalDriver
from pipeline.drivers.resume.files import KnownFiles, KnownHost
from pipeline.drivers.resume.outdated import FormerIds, outdated_records
from pipeline.drivers.resume.saved import Rows, SavedState
from pipeline.drivers.resume.stored_logs import ReadTimes, StoredLogs, scratch_file
from pipeline.knowledge.tables import load_knowledge
from pipeline.read.logs import LogSet
from pipeline.settings.root import Settings
from pipeline.state import State
from pipeline.store.encode import valid_text
from pipeline.store.open import open_store
from pipeline.store.store import Store
from schemas import __version__
from schemas.raw import Chunk, Heartbeat, RawRecord
from schemas.records import Finding, Incident, LineBatch, Record, derive_id

COMMIT_LINES = 200_000
_OWN = "run"

Write = Callable[[], None]


class Progress(msgspec.Struct):
    replay_due: bool = False
    method: str = ""  # a digest of the release and of the settings that results depend on
    date_order: Literal["month_first", "day_first"] | None = None
    lines_expire: bool = False
    version: int = 0  # what the store was last given
    latest: float = 0.0  # the latest line read
    horizon: float = 0.0  # up to here, the steps have let attempts go


class Run:
    """A context manager. Without a directory it stores nothing, and only skips what it has read itself.

    `news` is given the records of each commit once they are stored, and `persist` carries out each write: one that
    catches `StoreUnavailable` may call it again.
    """

    def __init__(
        self,
        settings: Settings,
        directory: Path | None,
        news: Callable[[list[Record]], object],
        persist: Callable[[Write], object] = lambda write: write(),
        say: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._directory, self._news, self._persist, self._say = directory, news, persist, say
        self.store: Store | None = None
        self._saved: SavedState | None = None
        self._rows: list[LineBatch | Record] = []
        self._lines = 0
        self._replaying = False
        self.replays = 0
        self._cleared: tuple[str, ...] = ()
        with ExitStack() as stack:
            if directory:
                self.store = stack.enter_context(open_store(settings, directory, write=True))
                self._saved = stack.enter_context(closing(SavedState(directory, settings.pool)))
                for rows, version in self._saved.unsent():
                    persist(partial(self._send, rows, version))
            self._restore(settings)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def read(self, logs: LogSet, goes_on: Callable[[], bool] = lambda: True) -> None:
        """Takes in logs at rest, for as long as `goes_on` says so."""
        while True:
            self.files.start_over()
            for record in logs.chunks():
                if not goes_on():
                    return
                self.feed(record, None, logs.time)
            if not self.files.must_read_again:
                return

    def feed(self, record: RawRecord, received: float | None, read_up_to: float | None = None) -> None:
        """Takes a record of a reader that began at the start of each file. `received` is None for logs at rest."""
        progress, at_rest = self._progress, received is None
        record = record._replace(host=valid_text(record.host))
        if not (new := record if isinstance(record, Heartbeat) else self.files.admit(record, at_rest)):
            return
        results = self._driver.feed(new, received, read_up_to)
        if isinstance(new, Chunk):
            lines = results[0] if results and isinstance(results[0], LineBatch) else None
            self.files.note(new, lines, at_rest)
            if lines and at_rest:
                begins = lines.times_ms[0] / 1000
                self.files.out_of_turn |= begins < min(self._read_before, max(progress.horizon, self._driver.horizon))
            progress.latest = max(progress.latest, lines.times_ms[-1] / 1000 if lines else 0)
        self._take(results, inf if read_up_to is None else read_up_to)

    def has_incidents(self) -> bool:
        """Whether what was fed since the last commit changes an incident."""
        self._hold(self._driver.flush())
        return any(isinstance(row, Incident) for row in self._rows)

    def commit(self, finish: bool = False, goes_on: Callable[[], bool] = lambda: True) -> None:
        """Brings the store up to date with all that was fed. With `finish`, the detector puts nothing off."""
        self._hold(self._driver.finish() if finish else self._driver.flush())
        self._commit()
        if self.store and self._progress.replay_due and goes_on():
            self._persist(partial(self._replay, self.store, goes_on))

    def restart(self) -> None:
        """Commits, and goes on as a new run would, which takes up edited rules."""
        self.commit(goes_on=bool)
        self._restore(self._settings)

    def _restore(self, settings: Settings) -> None:
        self._own = State(self._saved.load(_OWN) if self._saved else None)
        self._progress_table = self._own.table("progress", Progress)
        self.resumed = bool(self._progress_table or (self.store and self.store.hosts(pool=settings.pool)))
        progress = self._progress = self._progress_table.get("", Progress())
        date_order = settings.logs.date_order or progress.date_order
        settings = msgspec.structs.replace(settings, logs=msgspec.structs.replace(settings.logs, date_order=date_order))
        self._settings, self._read_before = settings, progress.latest
        self.files = KnownFiles(self._own, settings.logs)
        self._former_ids = FormerIds(self._own, settings.pool)
        if date_order != progress.date_order:
            self._set_moved(True)
        method = _method(settings)
        progress.replay_due |= self.resumed and method != progress.method
        progress.method, progress.date_order = method, date_order
        progress.lines_expire |= bool(settings.clickhouse.keep_lines_days)
        self._start_steps(afresh=progress.replay_due)
        self.counts = self._driver.counts  # of the new lines, and not of a replay

    def _start_steps(self, afresh: bool) -> None:
        saved = self._saved
        self._states = {step: State(({} if afresh else saved.load(step)) if saved else None) for step in STEPS}
        self._driver = LocalDriver(self._settings, keep_lines=bool(saved), states=self._states)
        self._cleared = STEPS if afresh else ()

    def _take(self, results: Rows, read_up_to: float = inf) -> None:
        self._hold(results)
        if self._lines + 4 * len(self._rows) >= COMMIT_LINES:
            self._hold(self._driver.flush(read_up_to))
            self._commit()

    def _hold(self, results: Rows) -> None:
        progress = self._progress
        progress.replay_due |= self.files.out_of_turn and bool(self.store)
        for row in results:
            if isinstance(row, LineBatch):
                self._lines += len(row.offsets)
            elif progress.replay_due and not self._replaying and not _is_gap(row):
                continue  # the replay will tell
            self._rows.append(self._former_ids.with_aliases(row) if isinstance(row, Incident) else row)

    def _commit(self) -> None:
        """A crash before step 1 ends leaves the commit before it. After that, the next run repeats steps 2 and 3."""
        progress, rows = self._progress, self._rows
        self._rows, self._lines = [], 0
        if self._saved:
            progress.version = max(progress.version + 1, time.time_ns())
            progress.horizon = max(progress.horizon, self._driver.horizon)
            self._progress_table.put("", progress)
            states = {_OWN: self._own, **self._states}
            changes = {(part, key): value for part, state in states.items() for key, value in state.take_changes()}
            # 1. Save the state, the position in each file and the rows, in one transaction.
            self._persist(partial(self._saved.commit, self._cleared, changes, rows, progress.version))
            self._cleared = ()
            if rows:
                self._persist(partial(self._send, rows, progress.version))
        if not progress.replay_due:
            self._news([row for row in rows if isinstance(row, Record)])

    def _send(self, rows: Rows, version: int) -> None:
        assert self.store and self._saved
        self.store.write(rows, version)  # 2. Write the rows to ClickHouse, which flushes them to disk.
        self._saved.sent(version)  # 3. Let go of their copy.

    def _replay(self, store: Store, goes_on: Callable[[], bool]) -> None:
        """Starts the steps afresh on all of the store's lines. If that is interrupted, it is due again."""
        pool, progress = self._settings.pool, self._progress
        self._say(f"Analysing all lines in {store.name} again, since these logs or settings do not just continue it.")
        self._rows, self._replaying = [], False
        self._former_ids.before_replay(store)
        self._start_steps(afresh=True)
        progress.horizon = progress.latest = 0.0
        self._commit()
        first_version = progress.version + 1
        with scratch_file(self._directory) as scratch:
            logs = StoredLogs(pool, store.lines(pool), self.files, self._timer, scratch)
            self._replaying = True
            self._driver.add([finding for finding in store.findings(pool=pool) if _is_gap(finding)])
            for replayed in logs.chunks():
                if not goes_on():
                    self._replaying = False
                    return
                lines, *results = self._driver.feed(replayed.chunk, None, replayed.begins)
                assert isinstance(lines, LineBatch)
                progress.latest = max(progress.latest, lines.times_ms[-1] / 1000)
                self._lines += len(lines.offsets)
                self._take([*filter(None, [replayed.changed(lines)]), *results], replayed.begins)
        self._hold(self._driver.finish())
        self._commit()
        self._retire(store, logs, first_version)
        self._set_moved(False)
        self.files.set_last(logs.last_files)
        progress.replay_due = self.files.out_of_turn = self._replaying = False
        self._read_before, self.replays, self.resumed = progress.latest, self.replays + 1, True
        self._commit()

    def _retire(self, store: Store, logs: StoredLogs, first_version: int) -> None:
        """Takes back what is older than the replay, unless it came from lines that have expired since."""
        pool, progress = self._settings.pool, self._progress
        earliest = logs.earliest if progress.lines_expire else None
        oldest = min(logs.earliest.values(), default=inf) if progress.lines_expire else 0
        store.drop_lines(pool, logs.repeats, progress.version + 1)
        store.drop_outdated(pool, first_version, oldest)
        for record in outdated_records(store, pool, first_version, earliest):
            self._take([record])
        self._commit()
        self._rows += self._former_ids.after_replay(store, first_version, lambda one: one.last_failure < oldest)

    def _timer(self) -> ReadTimes:
        assembler = Assembler(self._settings, State(), keep_lines=True)
        return lambda chunk: lines.times_ms if (lines := assembler.apply(chunk).lines) else []

    def _set_moved(self, moved: bool) -> None:
        for name, host in list(self.files.hosts.items()):
            self.files.hosts.put(name, KnownHost(host.timezone, moved))


def _is_gap(row: object) -> bool:
    """The one result that the stored lines cannot give again."""
    return isinstance(row, Finding) and row.kind == "gap"


def _method(settings: Settings) -> str:
    logs = msgspec.structs.replace(settings.logs, timezone=None, year=None, rules=None)
    return derive_id(__version__, logs, settings.pair, settings.detect, load_knowledge(settings.logs.rules))
