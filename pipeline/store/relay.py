"""Lets other processes use a store directory through the one that has it open, over a Unix socket inside it.

Each connection carries one request. Every frame of the reply starts with a letter that says what it is.
"""

import os
import socket
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from pipeline.store.embedded import Embedded, Insert, Query
from pipeline.store.engine import QueryRefused

_SOCKET = "relay-2.sock"  # the number is the protocol's version
_ROWS, _REFUSED, _DONE = b"R", b"E", b"D"
_FINISH_SECONDS = 10  # for requests under way when the owner closes


@contextmanager
def _address(directory: Path) -> Iterator[str]:
    """A socket's path may have only about 100 bytes, so a deep directory is reached through a link."""
    if len(os.fsencode(directory / _SOCKET)) < 100:
        yield str(directory / _SOCKET)
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        Path(short, "store").symlink_to(directory)
        yield f"{short}/store/{_SOCKET}"


class Relay:
    def __init__(self, directory: Path, embedded: Embedded) -> None:
        self._directory = directory
        self._embedded = embedded
        self._closing = False
        self._serving: dict[threading.Thread, socket.socket] = {}
        self._listener = socket.socket(socket.AF_UNIX)
        (directory / _SOCKET).unlink(missing_ok=True)
        with _address(directory) as address:
            self._listener.bind(address)
        self._listener.listen()
        self._acceptor = threading.Thread(target=self._accept, name="store-relay", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._closing = True
        with suppress(OSError):
            _connect(self._directory).close()  # wakes the acceptor
            self._acceptor.join()
        self._listener.close()
        (self._directory / _SOCKET).unlink(missing_ok=True)
        deadline = time.monotonic() + _FINISH_SECONDS
        for thread, peer in list(self._serving.items()):
            thread.join(max(0, deadline - time.monotonic()))
            while thread.is_alive():
                with suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)
                self._embedded.cancel_queries()
                thread.join(1)

    def _accept(self) -> None:
        while not self._closing:
            with suppress(ConnectionError):
                peer, _ = self._listener.accept()
                thread = threading.Thread(target=self._serve, args=(peer,), name="store-relay", daemon=True)
                self._serving[thread] = peer
                thread.start()

    def _serve(self, peer: socket.socket) -> None:
        with suppress(OSError, EOFError, msgspec.DecodeError), peer, Connection(os.dup(peer.fileno())) as connection:
            request = msgspec.msgpack.decode(connection.recv_bytes(), type=Query | Insert)
            try:
                with closing(self._embedded.answer(request)) as pieces:
                    for piece in pieces:
                        connection.send_bytes(_ROWS + piece)
                connection.send_bytes(_DONE)
            except QueryRefused as error:
                connection.send_bytes(_REFUSED + msgspec.msgpack.encode((error.code, str(error))))
        del self._serving[threading.current_thread()]


def _connect(directory: Path) -> Connection:
    with socket.socket(socket.AF_UNIX) as peer, _address(directory) as address:
        peer.connect(address)
        return Connection(peer.detach())


def ask(directory: Path, request: Query | Insert) -> Generator[bytes, None, None]:
    """As `Embedded.answer`. Raises OSError or EOFError if no process answers, or it goes away."""
    with _connect(directory) as connection:
        connection.send_bytes(msgspec.msgpack.encode(request))
        while (frame := connection.recv_bytes()) != _DONE:
            if frame.startswith(_REFUSED):
                raise QueryRefused(*msgspec.msgpack.decode(frame[1:]))
            yield frame[1:]
