"""How an attempt ended and, if it failed, which line says why."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.diagnose.sides import Sides, runs_on_execute_host
from pipeline.knowledge.model import DIRECT_RANK, HINT_SECONDS
from pipeline.knowledge.tables import Knowledge
from schemas.halves import Fault, Half
from schemas.records import Outcome

_BROKEN_TRANSFER_RANK = 60
_STARTER_GONE_RANK = 20
_COMPLETED, _REMOVED, _EVICTED = (100, 103, 115), (102, 113), (101, 107, 112)


class Blame(NamedTuple):
    fault: Fault
    half: Half
    time: float  # by the submit host's clock


class Ending(NamedTuple):
    outcome: Outcome
    blames: Sequence[Blame] = ()  # the best explanation first; empty unless it failed


def decide(sides: Sides, offset: float, knowledge: Knowledge) -> Ending:
    shadow, starter, startd = sides.shadow, sides.starter, sides.startd
    status, records = shadow_exit(sides), sides.records
    completed = status in _COMPLETED or any(half.job_ended for half in sides.submit)
    blames = [
        Blame(fault, half, fault.time - offset if runs_on_execute_host(half) else fault.time)
        for half in sides
        for fault in half.faults
    ]
    if blames:
        blames = _without_echoes(_recent(blames, sides, offset), sides, completed, knowledge)
        if any(blame.fault.fails for blame in blames):
            return Ending("failed", sorted(blames, key=_best_first))
    if completed:
        return Ending("completed")
    if status in _REMOVED or any(half.stopped == "removed" for half in sides.submit):
        # A shadow says the same of condor_hold.
        return Ending("evicted" if any(half.held for half in sides.submit) else "removed")
    if shadow and shadow.held and _ended_by_itself(sides):  # on_exit_hold
        return Ending("completed")
    if status in _EVICTED or any(half.evicted or half.held for half in (shadow, *records) if half):
        # A shadow that gives up on a lost starter also says "evicted".
        lost = shadow and shadow.disconnected_since is not None and not shadow.stopped and blames
        return Ending("failed", sorted(blames, key=_best_first)) if lost else Ending("evicted")
    if starter and starter.daemon_exit == 0:
        if starter.stopped:
            return Ending("evicted")
        # The shadow may yet fail to take the output, so it has the last word where its log is being read.
        if starter.job_ended and not sides.submit and not any(_in_output(fault) for fault in starter.faults):
            return Ending("completed")
    if startd and startd.stopped and startd.closed:
        return Ending("evicted")
    return Ending("unknown")


def shadow_exit(sides: Sides) -> int | None:
    for half in (sides.shadow, sides.schedd):
        if half and half.daemon_exit is not None and half.daemon_exit >= 0:
            return half.daemon_exit
    # In the local universe there is no shadow, and the starter exits as one would.
    status = sides.starter and sides.starter.daemon_exit
    return status if status in (*_COMPLETED, *_REMOVED, *_EVICTED) and not sides.submit else None


def _ended_by_itself(sides: Sides) -> bool:
    return bool(sides.starter and sides.starter.job_ended) and not any(half.stopped for half in sides)


def _best_first(blame: Blame) -> tuple[int, float, bool]:
    return -blame.fault.rank, blame.time, runs_on_execute_host(blame.half)


def _in_output(fault: Fault) -> bool:
    return fault.phase == "output"


def _recent(blames: list[Blame], sides: Sides, offset: float) -> list[Blame]:
    """Without the hints from long before the trouble began."""
    starts = [blame.time for blame in blames if blame.fault.fails]
    for half in sides:
        if half.disconnected_since is not None:
            starts.append(half.disconnected_since - offset if runs_on_execute_host(half) else half.disconnected_since)
    return [blame for blame in blames if blame.time >= min(starts, default=0.0) - HINT_SECONDS]


def _without_echoes(blames: list[Blame], sides: Sides, completed: bool, knowledge: Knowledge) -> list[Blame]:
    shadow, schedd, startd = sides.shadow, sides.schedd, sides.startd
    if completed:
        rules = knowledge.rules
        return [b for b in blames if b.fault.rule in rules and rules[b.fault.rule].despite_completion]
    held_on_request = shadow and shadow.held and not any(fault.fails for fault in shadow.faults)
    told_to_stop = any(half.stopped == "removed" or (half.stopped and half.held) for half in sides.records)
    if held_on_request or told_to_stop or (shadow and shadow.stopped) or shadow_exit(sides) in _REMOVED:
        return [
            b
            for b in blames
            if (b.half.held and b.half.daemon != "schedd" and not runs_on_execute_host(b.half))
            or (b.fault.rank >= DIRECT_RANK and not _in_output(b.fault))
        ]
    if any(half.stopped for half in (*sides.execute, *sides.records)) and not (startd and startd.faults):
        # A vacated starter abandons its transfers, which the shadow sees as failures.
        held = any(half.held for half in (schedd, *sides.records) if half)
        blames = [blame for blame in blames if not _follows_from_vacate(blame.fault, held)]
        if any(half.stopped and half.daemon_exit == 0 for half in sides.execute):
            # It left without a word, as it does while it receives input or its shadow is away: that then finds it gone.
            blames = [b for b in blames if b.fault.cause != "connection_lost" or b.fault.rank > _STARTER_GONE_RANK]
    if schedd and schedd.held and shadow and shadow.evicted and not shadow.faults:
        # The starter told the shadow why, which from 23.8.1 neither need log. Then the shadow hung up.
        blames = [b for b in blames if b.fault.cause != "connection_lost"]
    if any(_stopped_the_job(blame.fault, knowledge) for blame in blames):
        # The starter then tries to send back output that was never written.
        return [blame for blame in blames if not _in_output(blame.fault)]
    return blames


def _follows_from_vacate(fault: Fault, held: bool) -> bool:
    """Output that is also sent on eviction can fail in earnest, and the job is then held for it."""
    broken = fault.rank <= _BROKEN_TRANSFER_RANK
    return (fault.phase == "input" and broken) or (_in_output(fault) and (broken or not held))


def _stopped_the_job(fault: Fault, knowledge: Knowledge) -> bool:
    if not fault.fails or _in_output(fault):
        return False
    cause = knowledge.causes.get(fault.cause)
    phase = fault.phase or (cause.phase if cause else None)
    return phase in ("setup", "input", "execution")
