"""Where the ticket service keeps what it must not forget in a crash."""

import sqlite3
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from pipeline.errors import UserError

JOURNAL_FILE = "ticket-journal.sqlite"


class JournalLost(Exception):
    """This process may no longer write the journal, and so may no longer send."""


class Journal(Protocol):
    """Keys and values with one writer at a time."""

    complete: bool  # it knows of every ticket that was sent; if not, a tracker is searched before each create

    def load(self) -> Mapping[str, bytes]: ...

    def save(self, changes: Mapping[str, bytes | None]) -> None:
        """Writes all or nothing, durably; None deletes. Any error but JournalLost may be retried."""

    def close(self) -> None: ...


class MemoryJournal:
    def __init__(self, entries: Mapping[str, bytes] | None = None, complete: bool = False) -> None:
        self.complete = complete
        self._entries = dict(entries or {})

    def load(self) -> Mapping[str, bytes]:
        return dict(self._entries)

    def save(self, changes: Mapping[str, bytes | None]) -> None:
        for key, value in changes.items():
            if value is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = value

    def close(self) -> None:
        pass


class FileJournal:
    """SQLite, locked for as long as it is open, so that a second process is refused."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self._closed = False
        try:
            is_new = not path.exists()
            self.complete = not is_new  # a new journal cannot know what a run without it has sent
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if is_new:  # closing any handle on the file would drop this process's lock on it
                path.touch(0o600)
            if path.stat().st_mode & 0o007:
                path.chmod(0o600)
            self._database = sqlite3.connect(path, timeout=1, check_same_thread=False)
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL); COMMIT;"
            )
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise UserError(f"another condorscope is sending tickets from {path.parent}") from None
            raise UserError(f"cannot open the ticket journal {path}: {error}") from None

    def load(self) -> Mapping[str, bytes]:
        with self._lock:
            return dict(self._database.execute("SELECT key, value FROM entries"))

    def save(self, changes: Mapping[str, bytes | None]) -> None:
        with self._lock:
            if self._closed:
                raise JournalLost("the ticket journal is closed")
            with self._database:
                for key, value in changes.items():
                    if value is None:
                        self._database.execute("DELETE FROM entries WHERE key = ?", (key,))
                    else:
                        self._database.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, value))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._database.close()


def open_journal(directory: Path | None) -> Journal:
    return FileJournal(directory / JOURNAL_FILE) if directory else MemoryJournal()
