from collections.abc import Iterator, Sequence

from schemas.halves import Half
from schemas.sources import EXECUTE_SOURCES, PROCESS_LOGS, SourceName


class Sides:
    """One attempt's halves: the submit side's first, and on each side the leading one first."""

    def __init__(self, halves: Sequence[Half]) -> None:
        self.submit = [half for half in halves if half.daemon not in EXECUTE_SOURCES]
        self.execute = [half for half in halves if half.daemon in EXECUTE_SOURCES]
        self.records = [half for half in self.submit if half.daemon not in PROCESS_LOGS]  # of event logs and histories
        named: dict[SourceName, Half] = {half.daemon: half for half in halves}
        self.shadow, self.schedd = named.get("shadow"), named.get("schedd")
        self.starter, self.startd = named.get("starter"), named.get("startd")

    def __iter__(self) -> Iterator[Half]:
        return iter(self.submit + self.execute)


def runs_on_execute_host(half: Half) -> bool:
    return half.daemon in EXECUTE_SOURCES
