"""How well a submit side and an execute side go together."""

from typing import NamedTuple

from pipeline.pair.party import Party
from pipeline.parse.names import is_part_of, same_name

SAME_SLOT_MARGIN = 2.0  # seconds within which two candidates are equally close
OTHER_MARGIN = 10.0
IDENTITY_BONUS = 30.0

_WEIGHTS = {"starter pid": 16, "job id": 8, "shadow address": 4, "slot": 2, "failed file": 1}


class Fit(NamedTuple):
    cost: float
    margin: float
    weight: int
    agreed: tuple[str, ...]
    identified: bool


def agreement(submit: Party, execute: Party) -> list[str] | None:
    """What both sides state alike, or None if they contradict each other."""
    agreed = []
    if submit.job and execute.job:
        if submit.job != execute.job:
            return None
        agreed.append("job id")
    if submit.slot and execute.slot:
        if submit.slot == execute.slot:
            agreed.append("slot")
        elif not is_part_of(execute.slot, submit.slot):
            return None
    if submit.addresses and execute.addresses:
        if set(execute.addresses).isdisjoint(submit.addresses):
            return None
        agreed.append("shadow address")
    if submit.starter_pid and execute.starter_pid:
        if submit.starter_pid != execute.starter_pid:
            return None
        agreed.append("starter pid")
    # A shared-port name is unique to its schedd; a bare port is not.
    unique_address = "shadow address" in agreed and not execute.addresses[0].isdigit()
    if not unique_address and _other_submit_host(submit, execute):
        return None
    if submit.refused != execute.refused and not (submit.refused and "shadow address" in agreed and execute.job):
        return None
    if submit.file_name and submit.file_name == execute.file_name:
        agreed.append("failed file")
    return agreed


def fit(submit: Party, execute: Party, offset: float | None, window: float, max_offset: float) -> Fit | None:
    """`offset` is the execute host's clock minus the submit host's, if known."""
    found = _fit_as_read(submit, execute, offset, window, max_offset)
    if not submit.later and not execute.later:
        return found
    fits = [found] if found else []
    for one, other in ((submit.later, execute), (submit, execute.later)):
        if one and other and (moved := _fit_as_read(one, other, offset, window, max_offset)):
            # Without proof of identity, any rival that fits as it was read comes first.
            fits.append(moved if moved.identified else moved._replace(cost=moved.cost + 3 * window))
    return min(fits, default=None)


def _fit_as_read(submit: Party, execute: Party, offset: float | None, window: float, max_offset: float) -> Fit | None:
    agreed = agreement(submit, execute)
    if agreed is None:
        return None
    distance = _distance(submit, execute, offset or 0.0, "job id" in agreed)
    identified = ("starter pid" in agreed and "slot" in agreed) or ("job id" in agreed and "shadow address" in agreed)
    if offset is None and submit.refused and execute.refused:
        # On a host where nothing has ever started, a refusal is all there is to go by: it must be the only one.
        window = max(window, max_offset)
    if distance > (max_offset if identified else window):
        return None
    alike = (submit.start_seen and execute.start_seen) or (submit.failed_at and execute.failed_at)
    if not agreed and not alike:
        return None
    margin = window if offset is None else SAME_SLOT_MARGIN if "slot" in agreed else OTHER_MARGIN
    weight = sum(_WEIGHTS[name] for name in agreed)
    return Fit(distance - IDENTITY_BONUS * identified, margin, weight, tuple(agreed), identified)


def _distance(submit: Party, execute: Party, offset: float, same_job: bool) -> float:
    time = execute.time - offset
    if submit.start_seen and execute.start_seen:
        if submit.refused and submit.failed_at:  # the startd may get to the request only after the shadow gave up
            return max(0.0, submit.time - time, time - submit.failed_at)
        return abs(time - submit.time)
    if submit.failed_at and execute.failed_at and not same_job:
        return abs(execute.failed_at - offset - submit.failed_at)
    # A side whose log begins in mid-attempt is compared by overlap. Only a job id can vouch for an open end.
    submit_end = submit.last if same_job or submit.last < float("inf") else submit.failed_at or submit.time
    execute_end = execute.last if same_job or execute.last < float("inf") else execute.failed_at or execute.time
    return max(0.0, submit.time - (execute_end - offset), time - submit_end)


def _other_submit_host(submit: Party, execute: Party) -> bool:
    name = execute.peer_name
    if name and (same_name(name, submit.host) or (submit.own_name and same_name(name, submit.own_name))):
        return False
    if execute.peer_ip and submit.own_ip:
        # Behind NAT or with several interfaces the addresses differ, so they decide only where nothing else can.
        return execute.peer_ip != submit.own_ip and (bool(name) or not (submit.job and execute.job))
    return bool(name and "." in submit.host)  # a folder's name may be no host name at all
