"""A Faust app with one agent per step, and the partitions that the group has given to it."""

import asyncio
import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from faust import StreamT
from faust.types import TP

from pipeline.detect.step import Detector
from pipeline.drivers.stream import metrics
from pipeline.drivers.stream.connection import KafkaUnavailable, client_options, unavailable
from pipeline.drivers.stream.dead_letters import describe
from pipeline.drivers.stream.health import Health
from pipeline.drivers.stream.partition import Partition, Shared
from pipeline.drivers.stream.predecessors import dismiss_predecessors, member_name
from pipeline.drivers.stream.sink import Sink
from pipeline.drivers.stream.topics import STEPS, Topics, check_topics
from pipeline.drivers.stream.transport import App, Fetched
from pipeline.drivers.stream.turns import LATE, OtherWorkers, note_of, out_of_turn
from pipeline.errors import UserError
from pipeline.settings.root import Settings
from pipeline.state import State
from pipeline.store.engine import StoreUnavailable
from pipeline.store.open import open_store
from pipeline.tickets.journal import MemoryJournal
from pipeline.tickets.service import TicketService

log = logging.getLogger(__name__)

_GRACE = 15


def run_worker(settings: Settings) -> None:
    """Until SIGTERM or SIGINT. What is not committed by then is done again by the next owner."""
    # A fault in the rules, the template or a target's secret must not wait for the first storm.
    Detector(settings, State())
    TicketService(settings, MemoryJournal()).close()
    gc.set_threshold(100_000, 10, 100)  # the state is millions of objects and no garbage
    health = Health()
    with metrics.serve(settings.worker.listen, health) as url:
        if url:
            log.info("Serving %s/metrics and %s/health.", url, url)
        asyncio.run(Worker(settings, health).run())


class Worker:
    def __init__(self, settings: Settings, health: Health) -> None:
        self._settings = settings
        self._health = health
        self._topics = Topics(settings.kafka.topic_prefix)
        self._steps = {self._topics.input(step): step for step in STEPS}
        self._partitions: dict[TP, tuple[Partition, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._others = OtherWorkers()
        self._ending = asyncio.Event()
        self._failure: BaseException | None = None
        metrics.UNCOMMITTED.set_function(
            lambda: sum(held.uncommitted_bytes() for held, _ in self._partitions.copy().values())
        )

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(64))
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._ending.set)
        self._spawn(self._serve())
        await self._ending.wait()
        # A thread that waits for a frozen server would keep the process alive.
        last_resort = threading.Timer(_GRACE, os._exit, [1 if self._failure else 0])
        last_resort.daemon = True
        last_resort.start()
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_GRACE - 5)
        if self._failure:
            raise self._failure
        log.info("Stopped.")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (failure := task.exception()) and not self._ending.is_set():
                self._failure = failure
                self._ending.set()

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)
        return task

    async def _serve(self) -> None:
        settings = self._settings
        sink = Sink(open_store(settings, None, write=True), self._health)
        partitions = await self._health.wait_for("Kafka", lambda: check_topics(settings.kafka), (KafkaUnavailable,))
        await self._health.wait_for("ClickHouse", sink.store.check, (StoreUnavailable,))
        options = client_options(settings.kafka)
        self._shared = Shared(settings, self._topics, partitions, options, sink, self._health)
        self._spawn(sink.run())

        await asyncio.to_thread(dismiss_predecessors, settings.kafka)
        app = App(self._topics.group, options | {"client_id": member_name(os.getpid())}, settings.worker, self)
        for topic, step in self._steps.items():
            channel = app.topic(topic, key_serializer="raw", value_serializer="raw", acks=False, allow_empty=True)
            app.agent(channel, name=step)(self._agent)
        app.on_partitions_assigned.connect(self._assign)
        try:
            await app.start()
            await app.wait_until_stopped()
        except Exception as error:
            raise UserError(f"Faust stopped: {describe(error)}") from None
        finally:
            await app.stop()
        raise UserError(f"Faust stopped: {describe(app.crash_reason or Exception())}")

    async def _agent(self, stream: StreamT[bytes]) -> None:
        async for event in stream.events():
            if held := self._partitions.get(event.message.tp):
                held[0].apply(event.message)

    async def _assign(self, app: App, /, *sent: set[TP], **_: Any) -> None:
        """A partition that stays keeps its memory. Had another worker held it meanwhile, its next commit would fail."""
        (assigned,) = sent
        if self._ending.is_set():
            return
        for place in self._partitions.keys() - assigned:
            partition, task = self._partitions.pop(place)
            task.cancel()
            metrics.LAG.remove(partition.step, place.partition)
        for place in assigned - self._partitions.keys():
            if place.partition >= self._shared.partitions:
                self._health.report(place.topic, f"{place.topic} has grown, and its new partitions stay unread")
                continue
            partition = Partition(self._shared, self._steps[place.topic], place)
            self._partitions[place] = partition, self._spawn(partition.run())
            metrics.LAG.labels(partition.step, place.partition).set_function(partition.lag)
        held = {step: sum(place.topic == topic for place in self._partitions) for topic, step in self._steps.items()}
        for step, count in held.items():
            metrics.PARTITIONS.labels(step).set(count)
        self._health.joined = True
        self._health.beat()
        log.info("Partitions held: %s.", ", ".join(f"{count} of {step}" for step, count in held.items()))

    def _behind(self) -> dict[Partition, float]:
        return {one: since for one, _ in self._partitions.values() if (since := one.behind_since())}

    # The transport's Reader.

    async def positions(self) -> Mapping[TP, int]:
        await self._shared.precedence.wait(1)
        self._health.beat()
        partitions = [partition for partition, _ in self._partitions.values()]
        waiting = out_of_turn(self._behind(), self._others.slowest(time.monotonic()), time.time())
        found = {one.place: one.position() for one in partitions if one not in waiting or one.is_new}
        return {place: position for place, position in found.items() if position is not None}

    def announce(self, place: TP, fetched: Fetched) -> bool:
        held = self._partitions.get(place)
        return held is not None and held[0].announce(fetched)

    def in_transit(self) -> bool:
        return any(partition.in_transit() for partition, _ in self._partitions.values())

    def committed(self) -> Mapping[TP, tuple[int, str]]:
        held = (one for one, _ in self._partitions.values())
        return {one.place: (one.committed, note_of(one.behind_since())) for one in held if one.committed is not None}

    def followed(self) -> Sequence[TP]:
        if not any(since < time.time() - LATE for since in self._behind().values()):
            return ()
        raw = (TP(self._topics.input("assemble"), number) for number in range(self._shared.partitions))
        return [place for place in raw if place not in self._partitions]

    def noted(self, notes: list[str]) -> None:
        self._others.read(notes, time.monotonic())

    def probed(self, ends: Mapping[TP, int] | None) -> None:
        if ends is None:
            self._health.report("Kafka", str(unavailable(self._settings.kafka)))
            return
        self._health.clear("Kafka")
        for place, end in ends.items():
            if held := self._partitions.get(place):
                held[0].end = end
