"""The `[kafka]` settings as each client wants them, and their failures in plain words."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from kafka.errors import KafkaError, KafkaTimeoutError

from pipeline.errors import UserError
from pipeline.settings.kafka import KafkaSettings
from shippers import security
from shippers.kafka_internals import keep_last_answers


class KafkaUnavailable(UserError):
    """Kafka cannot be used now. The same call may be repeated."""


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments that kafka-python and aiokafka both take."""
    return {
        "bootstrap_servers": list(settings.brokers),
        "client_id": "condorscope",
        **security.client_options(settings),
    }


def unavailable(settings: KafkaSettings, reason: str = "no answer") -> KafkaUnavailable:
    return KafkaUnavailable(f"cannot use Kafka at {', '.join(settings.brokers)}: {reason}")


@contextmanager
def explained(settings: KafkaSettings) -> Iterator[None]:
    """kafka-python raises a bare timeout whatever kept it from connecting, and gives the cause only to its log."""
    keep_last_answers()
    library, heard = logging.getLogger("kafka"), BufferingHandler(10_000)
    level, propagate = library.level, library.propagate
    library.addHandler(heard)
    library.setLevel(logging.WARNING)
    library.propagate = False
    try:
        yield
    except KafkaError as error:
        said = " ".join([*(record.getMessage() for record in heard.buffer), repr(error)])
        raise unavailable(settings, security.explain_refusal(said, settings) or _guess(settings, error, said)) from None
    finally:
        library.removeHandler(heard)
        library.setLevel(level)
        library.propagate = propagate


def _guess(settings: KafkaSettings, error: KafkaError, said: str) -> str:
    if "InvalidReplicationFactor" in said:
        return "it has fewer brokers than kafka.replication asks for"
    if not isinstance(error, KafkaTimeoutError):
        return str(error)[:300]
    if "refused" in said.lower():
        return "connection refused; check kafka.brokers"
    return f"no answer; check kafka.brokers, or {security.explain_hang_up(settings)}"
