from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from schemas.halves import Half
from schemas.sources import EXECUTE_SOURCES, PROCESS_LOGS, SOURCES, SourceName


class Sides:
    """One attempt's halves: the submit side's first, and on each side the leading one first."""

    def __init__(self, halves: Sequence[Half]) -> None:
        self.submit: list[Half] = []
        self.execute: list[Half] = []
        self.records: list[Half] = []  # the submit side's from event logs and histories
        named: dict[SourceName, Half] = {}
        for half in _without_repeated_lines(halves):
            named[half.daemon] = half
            if half.daemon in EXECUTE_SOURCES:
                self.execute.append(half)
            else:
                self.submit.append(half)
                if half.daemon not in PROCESS_LOGS:
                    self.records.append(half)
        self.shadow, self.schedd = named.get("shadow"), named.get("schedd")
        self.starter, self.startd = named.get("starter"), named.get("startd")

    def __iter__(self) -> Iterator[Half]:
        return iter(self.submit + self.execute)


def runs_on_execute_host(half: Half) -> bool:
    return half.daemon in EXECUTE_SOURCES


def _without_repeated_lines(halves: Sequence[Half]) -> Sequence[Half]:
    """Event logs and histories quote the same reasons, so only the fullest account of them is evidence."""
    records = [half for half in halves if half.lines and half.daemon not in PROCESS_LOGS]
    if len(records) < 2:
        return halves
    fullest = max(records, key=lambda half: (bool(half.faults), SOURCES[half.daemon].form == "events"))
    return [half if half is fullest or half.daemon in PROCESS_LOGS else replace(half, lines=()) for half in halves]
