"""Makes one attempt from its halves."""

from pipeline.diagnose.claim import describe_claim
from pipeline.diagnose.doubt import doubt_about
from pipeline.diagnose.facts import copy_facts
from pipeline.diagnose.failure import describe_failure
from pipeline.diagnose.outcome import decide, shadow_exit
from pipeline.diagnose.sides import Sides, runs_on_execute_host
from pipeline.knowledge.tables import Knowledge
from schemas.halves import AGREEMENT, ZONE_STEP, Half
from schemas.records import Attempt, Confidence
from schemas.sources import PROCESS_LOGS, SOURCES


class Diagnoser:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge

    def attempt(
        self, attempt_id: str, sides: Sides, offset: float | None, confidence: Confidence, reason: str | None
    ) -> Attempt | None:
        """None where the halves say too little to be an attempt. `offset` is the execute host's estimated one."""
        submits, executes = sides.submit, sides.execute
        if not (SOURCES[submits[0].daemon].makes_attempts if submits else _stands_alone(sides)):
            return None
        halves, starter = submits + executes, sides.starter
        shift = _own_offset(submits[0], executes[0], offset) if submits and executes else offset or 0.0
        ending = decide(sides, shift, self._knowledge)

        first = next((half for half in halves if half.start_seen), halves[0])
        started = first.started - shift if runs_on_execute_host(first) else first.started
        if first.refused and not first.accepted:  # a shadow may wait long for the answer before it logs anything
            started = min([started, *(half.started for half in submits if half.start_seen)])
        attempt = Attempt(
            pool=first.pool,
            id=attempt_id,
            started=started,
            start_seen=first.start_seen,
            submit_host=_host(submits, executes),
            execute_host=_host(executes, submits),
            outcome=ending.outcome,
            shadow_exit=shadow_exit(sides),
            logs=tuple(dict.fromkeys([half.daemon for half in halves])),
            pair_confidence=confidence,
            pair_reason=reason,
            clock_offset=shift if submits and executes else offset,
        )
        copy_facts(attempt, sides, shift)
        if attempt.ran is None and starter and starter.start_seen:
            attempt.ran = False
        if ending.outcome != "unknown" or any(half.expired for half in halves):
            attempt.ended = max(attempt.started, _end(submits) if submits else executes[0].last - shift)
        is_over = attempt.ended is not None or _is_over(halves)
        describe_claim(attempt, sides, shift, is_over)
        if not is_over:
            attempt.disconnected_since = _disconnected_since(sides, shift)
        else:
            attempt.transferring_since = None
        if ending.outcome == "failed":
            attempt.lost_contact = _disconnected_since(sides, shift)
        if ending.outcome not in ("evicted", "removed"):
            attempt.eviction_reason = None
        if ending.blames:
            describe_failure(attempt, sides, ending.blames, shift, self._knowledge)
        attempt.doubt = doubt_about(attempt, sides)
        if attempt.doubt and attempt.outcome == "failed":  # whichever it was, it was not the job's doing
            attempt.suspects = ("execute_host", "submit_host")
        return attempt


def _end(submits: list[Half]) -> float:
    """The leading half's last line, unless its log breaks off before another's does."""
    lead = submits[0]
    if lead.closed or lead.daemon_exit is not None:
        return lead.last
    ends = (half.last for half in submits if half.closed and half.daemon not in PROCESS_LOGS and _tells_end(half))
    return max(lead.last, next(ends, lead.last))


def _tells_end(half: Half) -> bool:
    return SOURCES[half.daemon].makes_attempts


def _is_over(halves: list[Half]) -> bool:
    return any(half.closed and _tells_end(half) for half in halves)


def _disconnected_since(sides: Sides, shift: float) -> float | None:
    """Not one that has healed: a log that is behind the others still ends in it."""
    clocks = [(half, shift if runs_on_execute_host(half) else 0.0) for half in sides]
    for half, own in clocks:
        if half.disconnected_since:
            healed = (other.facts.get("reconnected", 0.0) - its for other, its in clocks if other is not half)
            if max(healed, default=0.0) <= half.disconnected_since - own:
                return half.disconnected_since - own
    return None


def _stands_alone(sides: Sides) -> bool:
    """A refusal or a stray line on the execute host names no job, and may belong to an attempt known already."""
    starter, startd = sides.starter, sides.startd
    if startd and startd.job and not startd.refused:
        return True
    return bool(
        starter and (starter.start_seen or starter.job or starter.ran or any(fault.fails for fault in starter.faults))
    )


def _own_offset(submit: Half, execute: Half, estimate: float | None) -> float:
    """From this pair alone where possible, so that the attempt does not change when the host's estimate does."""
    # An event log's first word may come long after the start.
    if submit.start_seen and execute.start_seen and not submit.refused and SOURCES[submit.daemon].form != "events":
        seconds = execute.started - submit.started
        return 0.0 if -1 <= seconds <= 5 else float(round(seconds))
    if submit.faults and execute.faults:
        seconds = float(round(execute.faults[0].time - submit.faults[0].time))
        if estimate is None or (estimate and abs(seconds - estimate) <= AGREEMENT):
            return seconds
    zones = float(round((estimate or 0.0) / ZONE_STEP) * ZONE_STEP)
    return estimate if estimate and abs(estimate - zones) > AGREEMENT else zones


def _host(own: list[Half], others: list[Half]) -> str | None:
    """As its own logs are labelled, else as the other side names it."""
    if own and own[0].host:
        return own[0].host
    names = [half.own_name for half in own] + [half.peer_name for half in others]
    names += [half.peer_ip for half in others] + [half.own_ip for half in own]
    return next((name for name in names if name), None)
