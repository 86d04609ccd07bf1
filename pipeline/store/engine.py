"""What the store needs from ClickHouse, whether it is a server or embedded."""

import re
from collections.abc import Generator, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, Protocol

from pipeline.errors import UserError

Row = tuple[Any, ...]
Params = Mapping[str, object]
Versioned = tuple[bytes, int]  # a record as JSON, and its version

# For every statement of ours. A user's query runs without them: a read-only account may change no setting.
OWN_SETTINGS = {
    "async_insert": 0,
    "max_partitions_per_insert_block": 0,
    "max_query_size": 1 << 26,
    "max_ast_elements": 1 << 24,
}
IN_POOL_OR_ANY = "({pool:String} = '' OR pool = {pool:String})"
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\0": "\\0"})


class StoreUnavailable(UserError):
    """The store cannot take or answer this now. The same call may be repeated."""


class QueryRefused(UserError):
    """ClickHouse's own error."""

    def __init__(self, code: int, message: str) -> None:
        message = re.sub(r"^.*?DB::Exception: ", "", message.partition("Stack trace:")[0], flags=re.DOTALL)
        message = re.sub(r" Expected one of: .*| \(version \d.*", "", " ".join(message.split()))
        super().__init__(message if len(message) <= 600 else f"{message[:400]} ... {message[-200:]}")
        self.code = code


class Engine(Protocol):
    """Safe to call from several threads. Both methods raise `StoreUnavailable` or `QueryRefused`."""

    name: str
    database: str

    def execute(
        self, sql: str, params: Params, read_only: bool = False, seconds: int = 0
    ) -> Generator[Row, None, None]:
        """Yields the column names, then each row. Nothing runs until the first is asked for.

        ClickHouse stops a read-only query after `seconds`, unless that is 0.
        """

    def insert(self, table: str, records: Sequence[Versioned]) -> None:
        """Returns once queries see the rows. After an error, any part of them may have been stored."""

    def create_database(self) -> None: ...

    def close(self) -> None: ...


def fetch(engine: Engine, sql: str, **params: object) -> list[Row]:
    """Runs one of our own statements. Parameters go in as text, since the driver escapes long lists very slowly."""

    def literal(found: re.Match[str]) -> str:
        return f"CAST({param_text(param_text(params[found[1]]), nested=True)}, '{found[2]}')"

    return list(engine.execute(re.sub(r"\{(\w+):([\w()]+)}", literal, sql), {}))[1:]


def param_text(value: object, nested: bool = False) -> str:
    """A query parameter, as ClickHouse reads it."""
    if isinstance(value, list | tuple):
        items = ",".join(param_text(item, nested=True) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, datetime):
        value = value.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")
    if isinstance(value, str | date):
        text = str(value).translate(_ESCAPES)
        return f"'{text}'" if nested else text
    return str(value)
