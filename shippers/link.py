"""The connection to Kafka. It has its own thread, because kafka-python blocks while a broker is away."""

from __future__ import annotations

import gc
import logging
import queue
import random
import re
import threading
import time
from typing import Any

from kafka.errors import KafkaTimeoutError

from schemas import __version__, wire
from schemas.raw import Heartbeat
from shippers import kafka_internals
from shippers.crc import crc32c
from shippers.errors import ShipError
from shippers.security import client_options, explain_hang_up, explain_refusal
from shippers.settings import KafkaSettings

log = logging.getLogger(__name__)

_FIRST_CONNECT_SECONDS = 2  # doubles after each failure, for slow links
_LONGEST_CONNECT_SECONDS = 16
_LONGEST_PAUSE_SECONDS = 15
_DELIVERY_SECONDS = 40
_REMINDER_SECONDS = 600
_NETWORK_FAULTS = {
    "ECONNREFUSED": "connection refused",
    "UNREACH": "no route to the broker",
    "DNS": "a broker's name does not resolve",
}
_PRODUCER_OPTIONS = {
    "client_id": f"condorscope-ship-{__version__}",
    "acks": "all",
    # Workers trim repeats by offset. Idempotence would add nothing, and needs more rights on older brokers.
    "enable_idempotence": False,
    "max_in_flight_requests_per_connection": 1,
    # Nothing leaves before `flush`, so a parcel is one batch, which the broker stores whole or not at all.
    "linger_ms": 10_000,
    "batch_size": 1_000_000,
    "request_timeout_ms": 30_000,
    "delivery_timeout_ms": _DELIVERY_SECONDS * 1000,
    "reconnect_backoff_ms": 250,
    "reconnect_backoff_max_ms": 3_000,
    "retry_backoff_ms": 250,
    "allow_auto_create_topics": False,  # `migrate` makes the topic, with settings that the workers rely on
    "metrics_enabled": False,
}


class _Complaints(logging.Handler):
    """kafka-python raises a bare timeout whatever went wrong, and tells the cause only to its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.texts = [*self.texts[-30:], record.getMessage()]


class KafkaLink:
    def __init__(self, settings: KafkaSettings, key: bytes) -> None:
        client_options(settings)  # a missing file is refused now, not at the first send
        kafka_internals.replace_bytewise_crc32c(crc32c)
        kafka_internals.keep_last_answers()
        self.problem: str | None = None
        self.refused = False  # the problem is one that waiting will not cure
        self._settings, self._key, self._topic = settings, key, wire.raw_topic(settings.topic_prefix)
        self._producer: Any = None
        self._told_at = 0.0
        self._closed = False
        self._parcels: queue.SimpleQueue[tuple[list[bytes], Heartbeat | None]] = queue.SimpleQueue()
        self._acknowledged = threading.Event()
        self._complaints = _Complaints()
        logging.getLogger("kafka").addHandler(self._complaints)
        logging.getLogger("kafka").propagate = False
        threading.Thread(target=self._carry, name="link", daemon=True).start()

    def send(self, values: list[bytes], heartbeat: Heartbeat | None) -> None:
        self._acknowledged.clear()
        self._parcels.put((values, heartbeat))

    def wait(self, seconds: float) -> bool:
        return self._acknowledged.wait(0 if self.problem else seconds)

    def close(self) -> None:
        """Abandons any parcel on its way."""
        self._closed = True
        if producer := self._producer:
            kafka_internals.abandon_at_exit(producer)

    def _carry(self) -> None:
        while True:
            values, heartbeat = self._parcels.get()
            failures = 0
            while not self._try(
                values, heartbeat, min(_FIRST_CONNECT_SECONDS << min(failures, 8), _LONGEST_CONNECT_SECONDS)
            ):
                failures += 1
                # Uneven, so that a pool's hosts do not all return at the same moment.
                time.sleep(min(failures, _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1))
            if self.problem:
                log.info("Kafka takes records again")
            self.problem, self.refused = None, False
            self._acknowledged.set()

    def _try(self, values: list[bytes], heartbeat: Heartbeat | None, connect_seconds: float) -> bool:
        self._complaints.texts = []
        try:
            if not self._producer:
                self._connect(connect_seconds)
            self._producer.partitions_for(self._topic)
            if heartbeat:  # stamped now: after an outage, an old stamp would look like a slow clock
                values = [*values, wire.encode(heartbeat._replace(clock=time.time()))]
            futures = [self._producer.send(self._topic, value, self._key) for value in values]
            self._flush()
            for future in futures:
                future.get(0)
        except Exception as error:  # whatever the library raises, the parcel must be tried again
            self._report(*self._explain(error))
            self._disconnect()
            return False
        return True

    def _connect(self, seconds: float) -> None:
        self._producer = kafka_internals.start_producer(
            bootstrap_servers=list(self._settings.brokers),
            bootstrap_timeout_ms=seconds * 1000,
            max_block_ms=seconds * 1000,
            **_PRODUCER_OPTIONS,
            **client_options(self._settings),
        )

    def _flush(self) -> None:
        """Returns once the batch has succeeded or failed, and says so meanwhile if that is taking long."""
        deadline = time.monotonic() + _DELIVERY_SECONDS
        while True:
            try:
                self._producer.flush(5)
                return
            except KafkaTimeoutError as error:
                self._report(*self._explain(error))
                if self.refused or time.monotonic() > deadline:
                    raise

    def _disconnect(self) -> None:
        if self._producer:
            kafka_internals.abort(self._producer)
        self._producer = None
        gc.collect()  # the library leaves each failed socket open, in a reference cycle

    def _explain(self, error: Exception) -> tuple[str, bool]:
        if isinstance(error, ShipError):
            return str(error), True
        complaints = " ".join([*self._complaints.texts, repr(error)])
        if refusal := explain_refusal(complaints, self._settings):
            return refusal, True
        if "UnknownTopicOrPartition" in complaints or "not found in cluster metadata" in complaints:
            return f"there is no topic {self._topic}: run `condorscope migrate`, or check kafka.topic_prefix", False
        for sign, reason in _NETWORK_FAULTS.items():
            if sign in complaints:
                return reason, False
        if not self._producer and re.search(
            r"(?i)socket disconnected|reset by|handshake failed|broken pipe", complaints
        ):
            return f"the broker hung up; {explain_hang_up(self._settings)}", False
        return ("no answer" if isinstance(error, KafkaTimeoutError) else str(error)), False

    def _report(self, reason: str, refused: bool) -> None:
        problem = f"cannot send to Kafka at {', '.join(self._settings.brokers)}: {reason}"
        news = problem != self.problem or time.monotonic() - self._told_at > _REMINDER_SECONDS
        if news and not self._closed:
            log.log(logging.ERROR if refused else logging.WARNING, "%s", problem)
            self._told_at = time.monotonic()
        self.problem, self.refused = problem, refused
