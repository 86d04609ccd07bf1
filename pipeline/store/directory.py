"""A store directory that any number of processes may use: the first opens it, and the others ask that one."""

import fcntl
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from weakref import WeakSet

from pipeline.errors import UserError
from pipeline.store import relay
from pipeline.store.embedded import DATABASE, Embedded, Insert, Query, is_select
from pipeline.store.engine import Params, Row, StoreUnavailable, Versioned, param_text
from pipeline.store.native import read_blocks

_PATIENCE_SECONDS = 60  # for an owner that is starting or closing


class DirectoryEngine:
    database = DATABASE

    def __init__(self, directory: Path, create: bool) -> None:
        self.name = f"the store in {directory}"
        self._directory = directory.absolute()
        self._data = self._directory / "clickhouse"
        self._embedded: Embedded | None = None
        self._taking_over = threading.Lock()
        self._held = ExitStack()
        self._unfinished: WeakSet[Generator[bytes, None, None]] = WeakSet()
        if "?" in str(self._directory):
            raise UserError(f"a store's path cannot contain a question mark: {self._directory}")
        try:
            if create:
                self._data.mkdir(parents=True, exist_ok=True)
            elif not self._data.is_dir():
                raise UserError(f"there is no store in {directory}: `analyze --store` or `watch --store` makes one")
            self._lock_file = self._held.enter_context((self._directory / "lock").open("ab"))
        except OSError as error:
            raise UserError(f"cannot open {self.name}: {error.strerror}") from None

    def execute(
        self, sql: str, params: Params, read_only: bool = False, seconds: int = 0
    ) -> Generator[Row, None, None]:
        request = Query(sql, {name: param_text(value) for name, value in params.items()}, read_only, seconds)
        with closing(self._answer(request)) as pieces:
            rows = read_blocks(pieces)
            names = next(rows, ())
            if not names and read_only and is_select(sql):
                names = tuple(column[0] for column in self.execute(f"DESCRIBE ({sql}\n)", params, True))[1:]
            yield names
            yield from rows

    def insert(self, table: str, records: Sequence[Versioned]) -> None:
        list(self._answer(Insert(table, b"".join(b"%b\t%d\n" % row for row in records))))

    def create_database(self) -> None:
        """Opening the directory does."""

    def close(self) -> None:
        for pieces in list(self._unfinished):  # each holds a connection, which would keep the engine running
            with suppress(ValueError):  # another thread is in it
                pieces.close()
        self._held.close()
        self._embedded = None

    def _answer(self, request: Query | Insert) -> Generator[bytes, None, None]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (embedded := self._own()):
            answered = False
            try:
                for piece in relay.ask(self._directory, request):
                    answered = True
                    yield piece
                return
            except (OSError, EOFError) as error:
                if answered or isinstance(error, PermissionError) or time.monotonic() > deadline:
                    raise StoreUnavailable(
                        f"another process has {self.name} open, and does not answer: {str(error) or 'it has ended'}"
                    ) from None
            time.sleep(0.05)
        self._unfinished.add(pieces := embedded.answer(request))
        yield from pieces
        if not self._embedded:
            raise StoreUnavailable(f"{self.name} was closed before the answer was complete")

    def _own(self) -> Embedded | None:
        with self._taking_over:
            if not self._embedded:
                try:
                    fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return None
                self._embedded = self._held.enter_context(closing(Embedded(self._data)))
                with suppress(OSError):  # on a file system without sockets, others wait their turn
                    self._held.enter_context(closing(relay.Relay(self._directory, self._embedded)))
            return self._embedded
