"""Finds the attempts whose four logs come together, closed, and agree on every identifier.

That is most of them when saved logs are read. Mates and the matcher would join them alike, at five times the cost.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pipeline.pair.fit import fit
from pipeline.pair.matcher import grounds
from pipeline.pair.mates import cost_as_mates
from pipeline.pair.offsets import Offsets, Sample
from pipeline.pair.party import party_of
from schemas.halves import AGREEMENT, Half
from schemas.sources import SUBMIT_SOURCES

Key = tuple[str, str]  # the execute host in lower case, and the job


class Evident(NamedTuple):
    halves: tuple[Half, Half, Half, Half]  # the shadow's, the schedd's, the starter's and the startd's
    reason: str
    sample: Sample


def by_host_and_job(halves: Iterable[Half]) -> dict[Key, list[Half]]:
    groups: dict[Key, list[Half]] = {}
    for half in halves:
        host = half.peer_name if half.daemon in SUBMIT_SOURCES else half.host
        if host and half.job:
            groups.setdefault((host.lower(), half.job), []).append(half)
    return groups


def evident(halves: list[Half], offsets: Offsets) -> Evident | None:
    """`halves` are all that the daemons tell of one job on one execute host."""
    named = {half.daemon: half for half in halves if half.closed and half.start_seen and not half.doubtful_hour}
    if not len(halves) == len(named) == 4:
        return None
    shadow, schedd, starter, startd = named["shadow"], named["schedd"], named["starter"], named["startd"]
    if shadow.node is not None or shadow.pid != schedd.pid or shadow.host != schedd.host or starter.host != startd.host:
        return None
    if not starter.slot or starter.slot != startd.slot or starter.refused or startd.refused:
        return None
    if cost_as_mates(shadow, schedd) is None or cost_as_mates(starter, startd) is None:
        return None
    submit, execute = party_of(shadow, schedd), party_of(starter, startd)
    offset, lag = offsets.between(shadow.host, starter.host), execute.time - submit.time
    if submit.refused or abs(lag - (offset or 0.0)) > AGREEMENT:
        return None
    if found := fit(submit, execute, offset, AGREEMENT, AGREEMENT):
        confidence, reason = grounds(found, by_order=False)
        if confidence == "certain":
            sample = Sample(submit.time, submit.id, lag, bool(submit.addresses and execute.addresses))
            return Evident((shadow, schedd, starter, startd), reason, sample)
    return None
