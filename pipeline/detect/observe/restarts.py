"""Daemons' stops, starts and changes: they excuse some failures, and may explain others."""

from collections.abc import Iterable

from msgspec.structs import replace

from pipeline.detect.hosts import Hosts
from pipeline.detect.observe.failures import LOST, Failure
from pipeline.state import State
from schemas.records import DaemonChange

REFUSED = "activation_failed"
MAX_PER_HOST = 40
SLACK = 10  # seconds by which two hosts' stamps of one moment may differ
WARM_UP = 60  # seconds after a start in which old claims still fail
LONGEST_STOP = 86400  # a peaceful one waits for the jobs

_ORDERED_STOPS = ("draining", "stopping")
_STARTS = ("started", "upgraded")


class Restarts:
    def __init__(self, state: State, prefix: str, hosts: Hosts) -> None:
        self.table = state.table(f"{prefix}.restarts", list[DaemonChange])
        self._hosts = hosts

    def add(self, change: DaemonChange) -> None:
        changes = {each.id: each for each in (*self.table.get(change.host, ()), change)}
        self.table.put(change.host, sorted(changes.values(), key=lambda each: (each.time, each.id))[-MAX_PER_HOST:])

    def on(self, host: str | None, daemons: Iterable[str]) -> list[DaemonChange]:
        """In order of time, by the submit hosts' clock."""
        if not host or host not in self.table:
            return []
        offset = self._hosts.offset(host)
        return [replace(each, time=each.time - offset) for each in self.table[host] if each.daemon in daemons]

    def excuses(self, failure: Failure) -> bool:
        """Whether it is what an admin's drain or restart does to attempts: refuse them, or make them wait."""
        if failure.cause not in (REFUSED, LOST) or not self.table:
            return False
        if failure.waiting and self._is_stopping(failure.origin.submit_host, "schedd", failure.time):
            return True
        return (failure.trial == "start" or failure.waiting) and self._is_stopping(
            failure.execute_host, "startd", failure.time
        )

    def _is_stopping(self, host: str | None, daemon: str, time: float) -> bool:
        until = 0.0
        for change in self.on(host, ("master", daemon)):
            if change.time > time + SLACK:
                break
            if change.kind in _ORDERED_STOPS:
                # The end of a drain is not logged.
                until = change.time + (WARM_UP if change.kind == "draining" else LONGEST_STOP)
            elif change.kind in _STARTS:
                until = min(until, change.time + WARM_UP)
        return time <= until
