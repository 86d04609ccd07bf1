"""How long an attempt held its slot, and how much of its work was saved. The view `hours` divides that time."""

from pipeline.diagnose.sides import Sides
from schemas.records import Attempt

_CHECKPOINTED = 101  # a shadow's exit status


def describe_claim(attempt: Attempt, sides: Sides, offset: float, is_over: bool) -> None:
    """`offset` is how far the execute host's clock is ahead. `is_over` says that a log has seen the attempt end."""
    starter = sides.starter
    if not is_over and attempt.shadow_exit is None:
        attempt.open_on = (sides.submit or sides.execute)[0].host
    elif attempt.slot_freed is None and starter and _starter_stays(sides):
        attempt.open_on = starter.host
    else:
        attempt.claim_ended = _last_trace(attempt, sides, offset)

    if starter and starter.start_seen and "checkpointed" not in starter.facts:  # the others can only infer one
        attempt.checkpointed = attempt.checkpoint_seconds = None
    if attempt.outcome == "evicted" and (attempt.eviction == "checkpointed" or attempt.shadow_exit == _CHECKPOINTED):
        attempt.checkpointed = attempt.ended
    if attempt.outcome == "evicted":
        attempt.eviction = attempt.eviction if attempt.eviction not in (None, "removed") else "unknown"
    else:
        attempt.eviction = "removed" if attempt.outcome == "removed" else None


def _starter_stays(sides: Sides) -> bool:
    """A starter that was killed also leaves its log without an end, so silence alone proves nothing."""
    starter, startd = sides.starter, sides.startd
    if not starter or starter.closed or starter.daemon_exit is not None:
        return False
    return not startd.closed and startd.daemon_exit is None if startd else starter.disconnected_since is not None


def _last_trace(attempt: Attempt, sides: Sides, offset: float) -> float:
    submitted = attempt.ended or max((half.last for half in sides.submit), default=0.0)
    executed = attempt.slot_freed or max((half.last - offset for half in sides.execute), default=0.0)
    return max(attempt.started, submitted, executed)
