"""Text that hosts will write. An attempt is written whole when it starts, so most of its lines lie in the future."""

import time
from collections import defaultdict
from functools import lru_cache
from operator import itemgetter

from pipeline.simulate.pool import Daemon, Host, Log

STARS = "*" * 54
SUBSYSTEMS = {"master": 1, "schedd": 4, "shadow": 5, "startd": 6, "starter": 7}


@lru_cache(maxsize=1 << 16)
def stamp(second: int, form: str = "%m/%d/%y %H:%M:%S ") -> str:
    return time.strftime(form, time.gmtime(second))


def banner(host: Host, daemon: Daemon, name: str, pid: int) -> tuple[str, ...]:
    """What a program logs as it starts. `daemon` supplies the version."""
    release, upper = host.release, name.upper()
    return (
        STARS,
        f"** condor_{name} (CONDOR_{upper}) STARTING UP",
        f"** {host.program(name)}",
        f"** SubsystemInfo: name={upper} type={upper}({SUBSYSTEMS[name]}) class=DAEMON(1)",
        f"** Configuration: subsystem:{upper} local:<NONE> class:DAEMON",
        f"** $CondorVersion: {daemon.version} $",
        f"** $CondorPlatform: {release.platform} $",
        f"** PID = {pid}{' RealUID = 0' if release.number >= (23, 8) else ''}",
        STARS,
        "Using config source: " + ("C:\\condor\\condor_config" if release.windows else "/etc/condor/condor_config"),
    )


class Journal:
    def __init__(self) -> None:
        self._due: defaultdict[int, list[tuple[float, Log, str]]] = defaultdict(list)

    def text(self, log: Log, now: float, text: str) -> None:
        """Writes one piece that is never split: some lines, an event or an ad."""
        if log.kept:
            self._due[int(now)].append((now, log, text.replace("\n", "\r\n") if log.host.release.windows else text))

    def lines(self, log: Log, now: float, *lines: str, prefix: str = "") -> None:
        """Writes as a daemon does, with the host's time before each line."""
        if log.kept:
            head = stamp(int(now) + log.host.skew) + prefix
            self.text(log, now, head + f"\n{head}".join(lines) + "\n")

    def take(self, begin: int, until: int) -> dict[Log, list[str]]:
        """Removes the pieces of these seconds, and returns each log's in order of time."""
        texts: defaultdict[Log, list[str]] = defaultdict(list)
        for second in range(begin, until):
            for _, log, text in sorted(self._due.pop(second, ()), key=itemgetter(0)):
                texts[log].append(text)
        return texts
