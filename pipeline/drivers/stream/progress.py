"""One step on one partition, between a restore and the next failure: what it has applied and not yet committed."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from faust.types import TP

from pipeline.drivers.stream import metrics
from pipeline.drivers.stream.dead_letters import DeadLetters, describe
from pipeline.drivers.stream.journal import Outgoing, Position
from pipeline.drivers.stream.sink import Row
from pipeline.drivers.stream.stages import Stage, is_urgent
from pipeline.drivers.stream.transport import Fetched, Input
from pipeline.errors import UserError
from pipeline.text import counted
from schemas.envelope import EnvelopeError, NewerEnvelope
from schemas.halves import Half
from schemas.records import Finding, Record, derive_id
from schemas.wire import WireError

log = logging.getLogger(__name__)

# A partition fetches no more while this much input waits for its commit. Records take less room than lines.
_FULL_BYTES = 4 << 20
_RECORD_OVERHEAD = 1000

# By offset, the items on which the step raised, each with the reason. No item yet: try them one by one.
Poison = dict[int, dict[int, str]]


class StepFailed(Exception):
    """The step raised, so its state may be half changed. A record at fault is noted as poison for the next try."""


@dataclass
class Pending:
    rows: list[Row] = field(default_factory=list)
    onward: list[Record] = field(default_factory=list)
    letters: list[Outgoing] = field(default_factory=list)
    records: int = 0
    size: int = 0
    urgent: bool = False  # it may lead to an incident


class Progress:
    def __init__(
        self, step: str, place: TP, stage: Stage, position: Position, letters: DeadLetters, poison: Poison
    ) -> None:
        self._step = step
        self._place = place
        self._stage = stage
        self._letters = letters
        self._poison = poison
        self._cpu = metrics.STEP_CPU.labels(step)
        self._full_bytes = _FULL_BYTES * (4 if stage.batched else 1)
        self._put_off: list[tuple[Input, Sequence[Any]]] = []
        self._after_expected = position.offset
        self.expected: deque[Input] = deque()
        self.offset = position.offset
        self.version = position.version
        self.pending = Pending()
        self.is_new = True  # nothing is committed since the restore
        self.received = 0.0  # when Kafka got the last record that was applied
        self.moved = 0.0
        self.is_busy = False  # a thread has its stage

    @property
    def full(self) -> bool:
        return self.pending.size >= self._full_bytes

    async def take(self) -> tuple[Pending, Position]:
        """A large batch takes many seconds, in which the worker must still answer its group: so it gets a thread."""
        if not self._stage.batched:
            return self._take()
        self.expected.clear()  # it is fetched again
        self.is_busy = True
        taken = await asyncio.to_thread(self._take)
        self.is_busy = False
        return taken

    def _take(self) -> tuple[Pending, Position]:
        began = time.thread_time()
        self._run_put_off()
        try:
            self.pending.onward += self._stage.settle()
        except Exception as error:
            raise StepFailed(f"before offset {self.offset}: {describe(error)}") from error
        self._cpu.inc(time.thread_time() - began)
        pending, self.pending, self.is_new = self.pending, Pending(), False
        pending.onward = _without_outdated_halves(pending.onward)
        return pending, Position(self.offset, self.version)

    def expect(self, fetched: Fetched) -> None:
        """Transactions leave holes among the offsets, so only the fetch can tell which record must come next."""
        self.expected = deque(fetched.records)
        self._after_expected = fetched.next
        if not self.expected:
            self.offset = fetched.next

    def skip_to(self, oldest: int, pool: str) -> None:
        topic, partition = self._place
        if oldest > self.offset:
            metrics.LOST_OFFSETS.labels(self._step).inc(oldest - self.offset)
            message = (
                f"Kafka deleted {counted(oldest - self.offset, 'offset')} of {topic}[{partition}] before a worker read "
                "them, so attempts may be missing. Raise the topic's retention."
            )
        else:
            message = (
                f"{topic}[{partition}] no longer reaches offset {self.offset}: Kafka lost records, or the topic was "
                f"made anew. Reading goes on from offset {oldest}."
            )
        log.warning("%s", message)
        start, end = sorted((self.offset, oldest))
        self.pending.rows.append(
            Finding(
                pool=pool,
                id=derive_id("gap", topic, partition, self.offset),
                kind="gap",
                host="kafka",
                time=time.time(),
                message=message,
                stream=f"{topic}[{partition}]",
                start=start,
                end=end,
            )
        )
        self.expected.clear()
        self.offset = oldest

    def apply(self, offset: int) -> None:
        """Applies the fetch that begins there. One that comes twice or out of turn is ignored, and fetched again."""
        if not self.expected or offset != self.expected[0].offset:
            return
        began = time.thread_time()
        while self.expected and self.pending.size < 2 * self._full_bytes:  # a small fetch can unpack to any size
            self._apply(self.expected[0])
            self._count(self.expected.popleft())
        self.expected.clear()
        self._cpu.inc(time.thread_time() - began)

    def _count(self, message: Input) -> None:
        self.offset = self.expected[0].offset if self.expected else self._after_expected
        # The broker's append time, in nanoseconds: the same on every try, and higher in a replay through new topics.
        self.version = max(self.version + 1, round(message.timestamp * 1000) * 1_000_000)
        self.received, self.moved = message.timestamp, time.monotonic()
        self.pending.records += 1
        self.pending.size += _RECORD_OVERHEAD

    def _apply(self, message: Input) -> None:
        value = message.value or b""
        try:
            items, size = self._stage.read(message.key, value, message.timestamp)
        except NewerEnvelope as error:
            raise UserError(f"cannot read offset {message.offset} of {self._place.topic}: {error}") from None
        except Exception as error:
            foreseen = isinstance(error, WireError | EnvelopeError)
            self._reject(message, value, str(error) if foreseen else describe(error))
            return
        self.pending.size += size
        poison = self._poison.get(message.offset)
        if poison is None and self._stage.batched:
            self._put_off.append((message, items))
            self.pending.urgent = self.pending.urgent or any(map(is_urgent, items))
            return
        self._run_put_off()
        for index, item in enumerate(items):
            if poison and index in poison:
                self._reject(message, item if isinstance(item, Record) else value, poison[index])
                continue
            try:
                self._run([item], message.timestamp)
            except Exception as error:
                reason = f"the {self._step} step failed on it: {describe(error)}"
                self._poison.setdefault(message.offset, {})[index] = reason
                raise StepFailed(f"offset {message.offset}: {reason}") from error

    def _run_put_off(self) -> None:
        put_off, self._put_off = self._put_off, []
        try:
            if put_off:
                self._run([item for _, items in put_off for item in items], put_off[-1][0].timestamp)
        except Exception as error:
            self._poison.update({message.offset: {} for message, _ in put_off})
            raise StepFailed(f"from offset {put_off[0][0].offset}: {describe(error)}") from error

    def _run(self, items: Sequence[Any], received: float) -> None:
        rows, onward = self._stage.apply(items, received)
        self.pending.rows += rows
        self.pending.onward += onward
        self.pending.urgent = self.pending.urgent or any(map(is_urgent, onward))

    def _reject(self, message: Input, content: object, reason: str) -> None:
        letter = self._letters.letter(message.offset, message.key, content, reason)
        self.pending.letters.append(letter)
        self.pending.size += len(letter.value or b"")


def _without_outdated_halves(records: list[Record]) -> list[Record]:
    """Each half's last version, in the place of its first."""
    latest = {(one.pool, one.id) if isinstance(one, Half) else turn: one for turn, one in enumerate(records)}
    return list(latest.values())
