"""The few facts by which a half finds its attempt when that attempt's own halves are no longer at hand."""

from collections.abc import Sequence

from msgspec import Struct

from pipeline.pair.places import labels_of_place
from schemas.halves import Half
from schemas.sources import PROCESS_LOGS, SUBMIT_SOURCES, SourceName

BITS: dict[SourceName, int] = {"shadow": 1, "schedd": 2, "starter": 4, "startd": 8}


class Outline(Struct, array_like=True, gc=False):
    job: str
    submit_host: str | None  # None without the submit side's logs
    execute_host: str  # empty if no half names it
    labels: tuple[str, ...]  # of the execute host
    started: float
    ended: float  # so far
    logs: int  # the BITS of its halves
    closed: int  # and of those that are closed


def outline_of(halves: Sequence[Half]) -> Outline:
    """`halves` are one attempt's, the leading one first. The times are those of its side."""
    lead = placed = halves[0]
    submits = lead.daemon in SUBMIT_SOURCES
    job, started, ended, logs, closed = lead.job, lead.started, lead.last, 0, 0
    for half in halves:
        job = job or half.job
        if half.daemon in PROCESS_LOGS:
            logs |= BITS[half.daemon]
            closed |= BITS[half.daemon] * half.closed
        if (half.daemon in SUBMIT_SOURCES) == submits:
            started, ended = min(started, half.started), max(ended, half.last)
            if submits and not placed.peer_name and (half.peer_name or not placed.peer_ip):
                placed = half
    host = (placed.peer_name or placed.peer_ip or "") if submits else lead.host
    return Outline(
        job or "", lead.host if submits else None, host, labels_of_place(placed), started, ended, logs, closed
    )
