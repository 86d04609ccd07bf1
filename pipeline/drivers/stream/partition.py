"""Keeps one step running on one partition: restore, apply, commit, and after any doubt restore again."""

import asyncio
import logging
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiokafka.errors import ProducerFenced
from faust.types import TP, Message
from msgspec import DecodeError

from pipeline.drivers.stream import metrics
from pipeline.drivers.stream.cadence import Cadence
from pipeline.drivers.stream.dead_letters import DeadLetters, describe
from pipeline.drivers.stream.health import Health
from pipeline.drivers.stream.journal import MAX_VALUE_BYTES, Journal, Outgoing
from pipeline.drivers.stream.precedence import Precedence
from pipeline.drivers.stream.progress import Poison, Progress, StepFailed
from pipeline.drivers.stream.sink import Sink
from pipeline.drivers.stream.stages import STAGES, TICK, Stage
from pipeline.drivers.stream.topics import Topics, pool_partition
from pipeline.drivers.stream.transport import Fetched
from pipeline.errors import UserError
from pipeline.knowledge.tables import Knowledge, load_knowledge
from pipeline.settings.root import Settings
from pipeline.state import State
from pipeline.tickets.journal import JournalLost
from schemas import envelope
from schemas.records import LineBatch, Record

log = logging.getLogger(__name__)

_ENVELOPE_BYTES = 128 << 10
# A step that raises this often is broken, and going on would turn a whole topic into dead letters.
MAX_STEP_FAILURES = 100
_FAILURE_WINDOW = 3600
STUCK = 30  # seconds without a record
_RESTORE_FIRST, _BATCH_FIRST = 30, 5  # seconds for which a worker's other partitions stand back for these


@dataclass
class Shared:
    """What a worker's partitions have in common."""

    settings: Settings
    topics: Topics
    partitions: int
    client_options: Mapping[str, Any]
    sink: Sink
    health: Health
    step_failures: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_STEP_FAILURES))
    precedence: Precedence = field(default_factory=Precedence)


class Partition:
    def __init__(self, shared: Shared, step: str, place: TP) -> None:
        self._shared = shared
        self._name = f"{step}[{place.partition}]"
        self._letters = DeadLetters(shared.topics.dead_letters, *place)
        self._poison: Poison = {}
        self._has_input = asyncio.Event()  # most partitions of a topic keyed by pool never do, and then cost nothing
        self._changed = asyncio.Event()
        self._progress: Progress | None = None
        self._failure: Exception | None = None
        self._committing_bytes = 0
        self._cadence = Cadence(shared.settings.worker.commit_interval)
        self.end = 0
        self.step = step
        self.place = place
        self.committed: int | None = None

    def position(self) -> int | None:
        """Where to fetch from, if there is room."""
        if not self._has_input.is_set():
            return 0
        if self._shared.precedence.is_claimed:
            return None
        progress = self._progress
        return progress.offset if progress and not (progress.full or progress.is_busy) else None

    def behind_since(self) -> float | None:
        """When Kafka got what it is working on, if that is a backlog. One that is stuck must hold up no other."""
        progress = self._progress
        is_behind = progress and progress.offset < self.end and time.monotonic() < progress.moved + STUCK
        return progress.received if progress and is_behind else None

    @property
    def is_new(self) -> bool:
        return not self._progress or self._progress.is_new

    def in_transit(self) -> bool:
        return bool(self._progress and self._progress.expected)

    def uncommitted_bytes(self) -> int:
        progress = self._progress
        return progress.pending.size + self._committing_bytes if progress else 0

    def lag(self) -> int:
        return max(0, self.end - (self.committed or 0))

    def announce(self, fetched: Fetched) -> bool:
        if fetched.next == fetched.start and not fetched.out_of_range:
            return False
        self._has_input.set()
        if not self._progress or self._progress.is_busy or fetched.start != self._progress.offset:
            return False
        if fetched.out_of_range:
            self._progress.skip_to(fetched.next, self._shared.settings.pool)
        else:
            self._progress.expect(fetched)
        self._changed.set()
        return True

    def apply(self, message: Message) -> None:
        """Never raises: Faust would restart the agent and go on with the next record."""
        try:
            if self._progress:
                self._progress.apply(message.offset)
        except Exception as error:
            self._progress, self._failure = None, error
        self._changed.set()

    async def run(self) -> None:
        """Until cancelled. Raises only what must stop the worker."""
        health = self._shared.health
        await self._has_input.wait()
        try:
            while True:
                try:
                    await self._work()
                except StepFailed as failure:
                    self._count(failure)
                except (ProducerFenced, JournalLost):
                    log.info("Another worker has had %s.", self._name)
                    await asyncio.sleep(self._shared.settings.worker.session_timeout / 5)  # for the group to decide
                except DecodeError as error:
                    raise UserError(f"the saved state of {self._name} is damaged: {describe(error)}") from None
                except UserError:
                    raise
                except Exception as error:
                    log.debug("%s failed", self._name, exc_info=True)
                    if not health.has("Kafka"):
                        health.report(self._name, f"{self._name} cannot use Kafka: {describe(error)}")
                    await asyncio.sleep(1)
        finally:
            health.clear(self._name, announce=False)

    def _count(self, failure: StepFailed) -> None:
        where = "".join(traceback.format_tb((failure.__cause__ or failure).__traceback__))
        log.error("%s, %s. Please report this:\n%s", self._name, failure, where.rstrip())
        failures = self._shared.step_failures
        failures.append(time.monotonic())
        if len(failures) == MAX_STEP_FAILURES and failures[-1] - failures[0] < _FAILURE_WINDOW:
            raise UserError(f"steps failed {MAX_STEP_FAILURES} times within an hour, last at {self._name}, {failure}")

    async def _work(self) -> None:
        shared = self._shared
        async with AsyncExitStack() as closing:
            started = time.monotonic()
            journal = Journal(shared.client_options, shared.topics.state(self.step), self.place.partition)
            closing.push_async_callback(journal.close)
            with shared.precedence.claimed(_RESTORE_FIRST):
                saved, position = await journal.open()
                state, keys = State(saved), len(saved)
                del saved
                knowledge = load_knowledge(shared.settings.logs.rules)
                stage = await self._build(state)
            closing.push_async_callback(asyncio.to_thread, stage.close)
            progress = Progress(self.step, self.place, stage, position, self._letters, self._poison)
            self._progress, self._failure, self.committed = progress, None, position.offset
            closing.callback(setattr, self, "_progress", None)
            metrics.RESTORES.labels(self.step).inc()
            took = time.monotonic() - started
            log.info("%s goes on from offset %d; %d keys restored in %.1f s.", self._name, position.offset, keys, took)
            shared.health.clear(self._name, announce=False)
            while await self._until_due(stage, progress, knowledge):
                await self._commit(journal, state, stage, progress)

    async def _build(self, state: State) -> Stage:
        shared = self._shared
        build = partial(STAGES[self.step], shared.settings, state, shared.sink, self.place.partition)
        building = asyncio.ensure_future(asyncio.to_thread(build))
        try:
            return await asyncio.shield(building)
        except asyncio.CancelledError:
            with suppress(Exception):  # a thread cannot be cancelled, and what it builds must not live on
                await asyncio.to_thread((await building).close)
            raise

    async def _until_due(self, stage: Stage, progress: Progress, knowledge: Knowledge) -> bool:
        """False if the site's rules were edited: the step is then built anew, and repeats what is not committed."""
        since = None
        while True:
            if self._failure:
                raise self._failure
            if stage.displaced():
                raise JournalLost
            if load_knowledge(self._shared.settings.logs.rules) is not knowledge:
                return False
            now = time.monotonic()
            if since is None and (progress.offset != self.committed or progress.pending.rows):
                since = now
            behind = progress.offset < self.end and not progress.is_new  # of where the topic ended a while ago
            due = None if since is None else self._cadence.due(since, urgent=progress.pending.urgent, behind=behind)
            if progress.full or (due is not None and now >= due):
                return True
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(1 if due is None else min(due - now, 1)):
                    await self._changed.wait()

    async def _commit(self, journal: Journal, state: State, stage: Stage, progress: Progress) -> None:
        """A crash before step 4 ends makes the next owner repeat steps 2 and 3, and neither minds a repeat."""
        started = time.monotonic()
        # 1. Take output, changes and position at one instant. The agent goes on applying while this is saved.
        with self._shared.precedence.claimed(_BATCH_FIRST):
            pending, position = await progress.take()
        self._committing_bytes, taken = pending.size, time.monotonic()
        changes = list(state.take_changes())
        output = list(self._envelopes(stage.following, pending.onward, pending.letters)) if stage.following else []
        if stage.waiting():
            output.append(Outgoing(*self.place, None, TICK, compressed=False))
        # 2. Write to ClickHouse, however long that takes.
        for row, reason in await self._shared.sink.write(pending.rows, position.version):
            pending.letters.append(self._letters.letter(None, None, row, reason))
        # 3. Hand incidents to the tickets' own journal.
        if not stage.following and pending.onward:
            await stage.hand_over(pending.onward)
        # 4. Commit output, changes and position in one transaction.
        saved_bytes = await journal.commit([*output, *pending.letters], changes, position)

        self.committed, self._committing_bytes = position.offset, 0
        for offset in [offset for offset in self._poison if offset < position.offset]:
            del self._poison[offset]
        ended = time.monotonic()
        self._cadence.committed(ended, ended - taken)
        metrics.COMMIT_TIME.labels(self.step).observe(ended - started)
        metrics.RECORDS.labels(self.step).inc(pending.records)
        metrics.DEAD_LETTERS.labels(self.step).inc(len(pending.letters))
        metrics.STATE_BYTES.labels(self.step).inc(saved_bytes)
        metrics.LINES.inc(sum(len(row.offsets) for row in pending.rows if isinstance(row, LineBatch)))

    def _envelopes(self, step: str, records: Sequence[Record], letters: list[Outgoing]) -> Iterator[Outgoing]:
        by_pool = defaultdict(list)
        for record in records:
            by_pool[record.pool].append(record)
        topic = self._shared.topics.input(step)
        for pool, own in by_pool.items():
            partition = pool_partition(pool, step, self._shared.partitions)
            for value in envelope.pack(own, _ENVELOPE_BYTES):
                if len(value) <= MAX_VALUE_BYTES:
                    yield Outgoing(topic, partition, pool.encode(), value)
                else:
                    letters.append(self._letters.letter(None, None, value, f"the result is too large for {topic}"))
