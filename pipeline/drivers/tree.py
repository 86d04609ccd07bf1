"""Follows plain log directories and trees of HOST/ folders."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping

from schemas.raw import Chunk, Gap
from shippers.files import list_logs
from shippers.redact import Redactor
from shippers.tail import POLL_BYTES, Tailer

log = logging.getLogger(__name__)

# A look costs some 40 microseconds, and logs may lie on NFS, which sends no notice of a change.
QUIET_HOSTS_PER_POLL = 150
_BUSY_SECONDS = 10


class TreeTailer:
    """Logs directly in a root belong to `host`; logs in a folder of a root belong to the host that it is named for."""

    def __init__(
        self,
        roots: Iterable[str | os.PathLike[str]],
        pool: str,
        host: str,
        timezone: str | None = None,
        redactor: Redactor | None = None,
        configured: Mapping[str, str] | None = None,
    ) -> None:
        """`configured` has the paths that `host`'s settings give its event log and histories."""
        self._redactor, self._configured = redactor, configured or {}
        self._roots = [os.fspath(root) for root in roots]
        self._pool, self._host, self._timezone = pool, host, timezone
        self.tailers: dict[str, Tailer] = {}
        self._unreadable: set[str] = set()
        self._busy: dict[Tailer, float] = {}  # when each was last found to have new lines
        self._turns: deque[Tailer] = deque()

    def find_hosts(self) -> None:
        """Starts a tailer for each folder that has logs. One that cannot be read is reported once, and tried again."""
        spools = set(map(os.path.dirname, self._configured.values()))
        for root in self._roots:
            self._follow(root, self._host, self._configured)
            for name in self._listed(_folders, root):
                if (folder := os.path.join(root, name)) not in spools:
                    self._follow(folder, name, {})

    def poll(self, limit: int = POLL_BYTES, everywhere: bool = False) -> list[Chunk | Gap]:
        """Reads the hosts that wrote lately, and the quiet ones whose turn it is, or with `everywhere` all.

        They share `limit`, with a chunk each at least. Call it again at once unless the list is empty.
        """
        if everywhere or not self._turns:
            self.find_hosts()
            self._turns = deque(self.tailers.values())
        count = len(self._turns) if everywhere else min(len(self._turns), QUIET_HOSTS_PER_POLL)
        due = dict.fromkeys([*self._busy, *(self._turns.popleft() for _ in range(count))])
        now, records = time.monotonic(), []
        for tailer in due:
            if new := tailer.poll(max(1, limit // len(due))):
                records += new
                self._busy[tailer] = now
            elif now - self._busy.get(tailer, now) > _BUSY_SECONDS:
                del self._busy[tailer]
        return records

    def lag_bytes(self) -> int:
        return sum(tailer.lag_bytes() for tailer in self._busy)

    def _follow(self, directory: str, host: str, configured: Mapping[str, str]) -> None:
        if directory not in self.tailers and (configured or self._listed(list_logs, directory)):
            self.tailers[directory] = Tailer(
                directory, self._pool, host, self._timezone, redactor=self._redactor, configured=configured
            )

    def _listed(self, names_in: Callable[[str], Iterable[str]], directory: str) -> list[str]:
        try:
            return sorted(names_in(directory))
        except FileNotFoundError:
            pass
        except OSError as error:
            if directory not in self._unreadable:
                self._unreadable.add(directory)
                log.warning("cannot read %s: %s; its logs are left out until it can be", directory, error.strerror)
        return []


def _folders(root: str) -> list[str]:
    with os.scandir(root) as entries:
        return [entry.name for entry in entries if entry.is_dir()]
