"""ClickHouse inside this process, through chDB. Requests and replies are bytes, so that they can also be relayed."""

import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from pipeline.store.engine import OWN_SETTINGS, QueryRefused, StoreUnavailable

DATABASE = "condorscope"
_SETTINGS = {"max_bytes_before_external_sort": 1 << 28, "session_timezone": "'UTC'"}
# The word index is a third of an insert's cost. Merges build it, by when a store is large enough to need it.
_WRITE_SETTINGS = {"exclude_materialize_skip_indexes_on_insert": "'by_word'"}
# By default two of the engine's threads wake so often that they take a hundredth of a core.
_WHILE_IDLE = "memory_worker_period_ms=1000&background_streaming_schedule_pool_size=0"
is_select = re.compile(r"[\s(]*(SELECT|WITH)\b", re.IGNORECASE).match


class Query(msgspec.Struct, tag=True):
    sql: str
    params: dict[str, str]
    read_only: bool
    seconds: int = 0


class Insert(msgspec.Struct, tag=True):
    table: str
    rows: bytes  # a line for each: the record, a tab, and its version


class Embedded:
    """A process can have only one directory open at a time, and a directory only one process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # A read-only connection can change no setting, so each time limit has its own.
        self._idle: dict[tuple[bool, int], list[Any]] = {}
        try:
            self._anchor = _connect(self._path)  # the engine stops with its last connection
            self._anchor.query(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
        except RuntimeError as error:
            raise StoreUnavailable(f"cannot open the store in {path.parent}: {_refusal(error)}") from None

    def answer(self, request: Query | Insert) -> Generator[bytes, None, None]:
        """Carries out a request, and yields a query's rows in Native format."""
        limits = (request.read_only, request.seconds) if isinstance(request, Query) else (False, 0)
        with self._connection(*limits) as connection:
            if isinstance(request, Insert):
                _insert(connection, request)
            elif is_select(request.sql):
                with connection.send_query(request.sql, "Native", params=request.params) as pieces:
                    yield from (piece.bytes() for piece in pieces)
            else:
                yield connection.query(request.sql, "Native", request.params).bytes()

    def cancel_queries(self) -> None:
        self._anchor.query("KILL QUERY WHERE query_kind = 'Select' ASYNC")

    def close(self) -> None:
        for connection in (*chain.from_iterable(self._idle.values()), self._anchor):
            connection.close()

    @contextmanager
    def _connection(self, read_only: bool, seconds: int) -> Iterator[Any]:
        idle = self._idle.setdefault((read_only, seconds), [])
        try:
            connection = idle.pop()
        except IndexError:
            settings = _SETTINGS | (
                {"max_execution_time": seconds, "readonly": 1} if read_only else OWN_SETTINGS | _WRITE_SETTINGS
            )
            connection = _connect(self._path)
            connection.query(f"USE {DATABASE}")
            connection.query("SET " + ", ".join(f"{name} = {value}" for name, value in settings.items()))
        try:
            yield connection
        except RuntimeError as error:
            raise _refusal(error) from None
        finally:
            idle.append(connection)


def _insert(connection: Any, request: Insert) -> None:
    """Goes through a file: chDB's `send_insert` reports success when the write fails at its end."""
    try:
        with tempfile.NamedTemporaryFile(prefix="condorscope-") as file:
            file.write(request.rows)
            file.flush()
            rows = "file({path:String}, TabSeparatedRaw, 'record String, version UInt64')"
            insert = f"INSERT INTO {request.table} (record, version) SELECT * FROM {rows}"
            connection.query(insert, params={"path": file.name})
    except OSError as error:
        raise QueryRefused(0, f"{error.strerror} in {tempfile.gettempdir()}") from None


def _connect(path: Path) -> Any:
    from chdb.state.sqlitelike import connect  # half a second, which a process that only relays never pays

    return connect(f"{path}?--&{_WHILE_IDLE}")


def _refusal(error: Exception) -> QueryRefused:
    code = re.search(r"Code: (\d+)", str(error))
    return QueryRefused(int(code[1]) if code else 0, str(error))
