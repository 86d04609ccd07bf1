"""Live log directories as the records that their shippers would send."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pipeline.drivers.tree import TreeTailer
from pipeline.errors import UserError
from pipeline.read.logs import LogSet
from pipeline.read.zones import zone_name
from pipeline.redaction import redactor_for
from pipeline.settings.root import Settings
from schemas import __version__
from schemas.raw import Heartbeat, RawRecord
from shippers.files import list_logs
from shippers.host import configured_files, host_name
from shippers.tail import Tailer

HEARTBEAT_SECONDS = 15
_HEARTBEATS_PER_SECOND = 25  # more hosts than that allows have theirs less often


class Follower:
    """Reads each log from its beginning, then as it grows."""

    def __init__(self, paths: Sequence[Path], settings: Settings, host: str | None = None) -> None:
        zone = zone_name(settings.logs.timezone)
        roots = list(dict.fromkeys(_checked(path) for path in paths))
        self._configured = {root: configured_files(str(root)) for root in roots}
        # SPOOL, given beside LOG, is followed through the settings.
        covered = {Path(path).parent for root in roots for path in self._configured[root].values()}
        roots = [root for root in roots if root.parent not in roots and (self._configured[root] or root not in covered)]
        self._hosts = {root: host or _host_of(root, settings, len(roots) == 1) for root in roots}
        self._settings, self._zone = settings, zone
        self.start_over()

    def start_over(self) -> None:
        self._next_heartbeat, self._looked_everywhere = 0.0, False
        redactor = redactor_for(self._settings.logs)
        self._trees = [
            TreeTailer([root], self._settings.pool, host, self._zone, redactor, self._configured[root])
            for root, host in self._hosts.items()
        ]

    def backlog(self) -> LogSet | None:
        """What the logs hold now, to be read in order of time. None leaves it all to `poll`."""
        for tree in self._trees:
            tree.find_hosts()
        hosts = {path: tailer.host for tailer in self.tailers for path in tailer.paths()}
        with suppress(UserError):
            return LogSet(hosts, self._settings, hosts, live=True)
        return None

    @property
    def tailers(self) -> list[Tailer]:
        return [tailer for tree in self._trees for tailer in tree.tailers.values()]

    def lag_bytes(self) -> int:
        return sum(tree.lag_bytes() for tree in self._trees)

    def poll(self) -> list[RawRecord]:
        """New lines. Until the first heartbeats, and before each later round of them, it looks at every host."""
        everywhere = self._looked_everywhere = time.monotonic() >= self._next_heartbeat
        return [record for tree in self._trees for record in tree.poll(everywhere=everywhere)]

    def heartbeats(self, now: float) -> list[RawRecord]:
        """Those that are due after a poll. They let time pass while the logs are quiet."""
        if not self._looked_everywhere:
            return []
        tailers, self._looked_everywhere = self.tailers, False
        interval = max(HEARTBEAT_SECONDS, len(tailers) // _HEARTBEATS_PER_SECOND)
        self._next_heartbeat = time.monotonic() + interval
        offset = time.localtime(now).tm_gmtoff
        return [
            Heartbeat(tailer.pool, tailer.host, __version__, now, offset, tailer.lag_bytes(), interval)
            for tailer in tailers
            if Path(tailer.directory).is_dir()
        ]


def _checked(path: Path) -> Path:
    try:
        next(path.iterdir(), None)
    except NotADirectoryError:
        raise UserError(f"{path} is a file: watch takes log directories, and analyze takes files") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    return path.resolve()


def _host_of(directory: Path, settings: Settings, alone: bool) -> str:
    """Who wrote the logs directly in it: as `analyze` would say, and failing that this machine."""
    files = [directory / files[-1].name for files in list_logs(str(directory)).values()]
    with suppress(UserError, StopIteration):
        if name := files and next(LogSet(files, settings).chunks()).host:
            return name
    return host_name() if alone else directory.name
