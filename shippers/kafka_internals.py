"""Every use of kafka-python beyond its documented API, which is why it is pinned exactly.

`tests/test_library_internals.py` fails when one of these names goes.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.producer import KafkaProducer
from kafka.record import default_records, util

Checksum = Callable[[Any], int]
_Receive = Callable[[Any], tuple[bytes, Any]]

bytewise_crc32c: Checksum = util.crc32c_py


def replace_bytewise_crc32c(faster: Checksum) -> None:
    """Has record batches use `faster`, unless the library has found the compiled `crc32c` package."""
    if util.crc32c_c is None:
        default_records.calc_crc32c = faster


@cache
def keep_last_answers() -> None:
    """Makes the library read an answer that arrives together with the end of its connection.

    A broker refuses a login and hangs up at once. On a busy host the library reads both together and drops the first.
    """
    for transport in (KafkaTCPTransport, KafkaSSLTransport):
        transport._sock_recv = _answer_first(transport._sock_recv)


def _answer_first(receive: _Receive) -> _Receive:
    def wrapped(transport: Any) -> tuple[bytes, Any]:
        data, error = receive(transport)
        return data, None if data else error  # the next read meets the end again

    return wrapped


def start_producer(**options: Any) -> KafkaProducer:
    """Makes a producer. If that fails it closes the sockets, which the library would leave open."""
    clients = []

    def client(**own: Any) -> KafkaNetClient:
        clients.append(KafkaNetClient(**own))
        return clients[-1]

    try:
        return KafkaProducer(kafka_client=client, **options)
    except Exception:
        for opened in clients:
            with suppress(Exception):
                opened.close()
        raise


def abandon_at_exit(producer: KafkaProducer) -> None:
    """Removes the library's exit handler, which would wait for a stuck batch and then print a traceback."""
    producer._unregister_cleanup()
    producer._closed = True


def abort(producer: KafkaProducer) -> None:
    """Drops what is unsent and closes the connections. If a batch is stuck, `close` raises before it gets that far."""
    abandon_at_exit(producer)
    producer._sender.force_close()
    producer._sender.join(5)
