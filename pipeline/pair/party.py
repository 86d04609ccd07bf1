"""One side of an attempt, reduced to what pairing compares."""

from collections.abc import Sequence

from msgspec import Struct

from pipeline.pair.repeated_hour import later_reading
from schemas.halves import Half
from schemas.sources import SUBMIT_SOURCES


class Party(Struct, frozen=True, gc=False):
    id: str
    submits: bool
    host: str
    own_name: str | None
    own_ip: str | None
    peer_name: str | None
    peer_ip: str | None
    peer_behind_nat: bool
    job: str | None
    slot: str | None
    starter_pid: int | None
    node: int | None
    addresses: tuple[str, ...]
    refused: bool
    time: float
    serial: int
    start_seen: bool
    last: float  # infinite while it may still be running
    failed_at: float | None
    file_name: str | None
    later: "Party | None"  # its other reading, if it began in an hour that came twice

    @property
    def times(self) -> tuple[float, ...]:
        return (self.time, self.later.time) if self.later else (self.time,)


def party_of(lead: Half, mate: Half | None, records: Sequence[Half] = ()) -> Party:
    other = mate or next((half for half in records if half.peer_name), lead)
    submits = lead.daemon in SUBMIT_SOURCES
    timed = other if other.start_seen and not lead.start_seen else lead
    failure = file = None
    for fault in reversed(lead.faults):  # the first of each stays
        failure, file = fault if fault.fails else failure, fault.file or file
    over = lead.closed or lead.daemon_exit is not None or other.closed
    # The schedd names the partitionable slot, not the one carved from it.
    slot = (lead.slot if lead.daemon != "schedd" else None) if submits else lead.slot or other.slot
    starter_pid = lead.peer_pid if submits else lead.pid or other.pid
    if records and not slot:
        slot = next((half.slot for half in records if half.slot), None)
        starter_pid = starter_pid or next((half.peer_pid for half in records if half.peer_pid), None)
    later = None
    if timed.doubtful_hour and (timed is lead or timed is mate) and later_reading(timed):
        later = party_of(later_reading(lead) or lead, mate and (later_reading(mate) or mate), records)
    return Party(
        id=lead.id,
        submits=submits,
        host=lead.host,
        own_name=lead.own_name or other.own_name,
        own_ip=lead.own_ip or other.own_ip,
        peer_name=lead.peer_name or other.peer_name,
        peer_ip=lead.peer_ip or other.peer_ip,
        peer_behind_nat=lead.peer_behind_nat or other.peer_behind_nat,
        job=lead.job or other.job,
        slot=slot and slot.lower(),  # as a socket's name spells it
        starter_pid=starter_pid,
        node=lead.node,
        addresses=lead.shadow_addresses,
        refused=lead.refused or (submits and lead.start_seen and lead.daemon == "shadow" and not lead.accepted),
        time=timed.started,
        serial=lead.serial,
        start_seen=timed.start_seen,
        last=max(lead.last, other.last) if over else float("inf"),
        failed_at=failure.time if failure else None,
        file_name=file.replace("\\", "/").rpartition("/")[2].lower() if file else None,
        later=later,
    )
