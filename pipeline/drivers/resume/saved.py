"""One pool's state in a store directory, and the rows that were committed with it and may not be in ClickHouse yet."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from pipeline.errors import UserError
from pipeline.packing import zstd
from pipeline.store.engine import StoreUnavailable
from schemas import envelope
from schemas.records import LineBatch, Record, derive_id

Rows = Sequence[LineBatch | Record]

_TABLES = """
PRAGMA auto_vacuum = FULL; PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS state (part TEXT, key TEXT, value BLOB NOT NULL, UNIQUE (part, key));
CREATE TABLE IF NOT EXISTS unsent (version INTEGER PRIMARY KEY, rows BLOB NOT NULL);
COMMIT;
"""


class SavedState:
    """SQLite, locked for as long as it is open. A part is one `State`, such as a step's."""

    def __init__(self, directory: Path, pool: str) -> None:
        self._directory, self._pool = directory, pool
        with self._errors():
            self._database = sqlite3.connect(directory / f"state-{derive_id(pool)}.sqlite", timeout=2)
            self._database.executescript(_TABLES)

    def close(self) -> None:
        self._database.close()

    def load(self, part: str) -> dict[str, bytes]:
        with self._errors():
            return dict(self._database.execute("SELECT key, value FROM state WHERE part = ?", (part,)))

    def commit(
        self, cleared: Iterable[str], changes: Mapping[tuple[str, str], bytes | None], rows: Rows, version: int
    ) -> None:
        """Empties the `cleared` parts, saves the changes and keeps the rows until `sent`: all of it, or nothing."""
        with self._errors(), self._database as database:
            database.executemany("DELETE FROM state WHERE part = ?", [(part,) for part in cleared])
            dropped = (place for place, value in changes.items() if value is None)
            database.executemany("DELETE FROM state WHERE part = ? AND key = ?", dropped)
            kept = ((*place, value) for place, value in changes.items() if value is not None)
            database.executemany("REPLACE INTO state VALUES (?, ?, ?)", kept)
            if rows:
                database.execute("REPLACE INTO unsent VALUES (?, ?)", (version, _pack(rows)))

    def unsent(self) -> list[tuple[Rows, int]]:
        with self._errors():
            found = self._database.execute("SELECT rows, version FROM unsent ORDER BY version").fetchall()
        return [(_unpack(packed), version) for packed, version in found]

    def sent(self, version: int) -> None:
        with self._errors(), self._database as database:
            database.execute("DELETE FROM unsent WHERE version <= ?", (version,))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise UserError(
                    f"another analyze or watch is writing the pool {self._pool} in {self._directory}: stop it first, "
                    "or put these logs where it reads"
                ) from None
            reason = "No space left on device" if error.sqlite_errorcode == sqlite3.SQLITE_FULL else error
            raise StoreUnavailable(f"cannot use the store in {self._directory}: {reason}") from None


def _pack(rows: Rows) -> bytes:
    lines = [row for row in rows if isinstance(row, LineBatch)]
    records = envelope.pack([row for row in rows if isinstance(row, Record)], 1 << 30)
    return zstd.compress(msgspec.msgpack.encode((lines, list(records))), 1)


def _unpack(packed: bytes) -> Rows:
    shape = tuple[list[LineBatch], list[bytes]]
    lines, records = msgspec.msgpack.decode(zstd.decompress(packed), type=shape)
    return [*lines, *(record for value in records for record in envelope.unpack(value))]
