"""Says where an attempt's sources cannot tell a failure from an eviction, and which source would."""

from pipeline.diagnose.sides import Sides
from schemas.records import Attempt
from schemas.sources import EVENT_LOGS

_QUIET_SHADOW = (23, 8)  # from here on the shadow does not log its starter's errors
_STARTER_GONE = ("reconnect-failed", "starter-gone-reason", "vacate-reconnect-failed")

_NO_REASON = (
    "This may be a failure: from HTCondor 23.8.1 the ShadowLog words one as an eviction. The submit host's "
    "epoch_history (JOB_EPOCH_HISTORY), its EventLog (EVENT_LOG), the job's own log or the StarterLog would tell."
)
_SCHEDD_ONLY = (
    "This may be a failure: the SchedLog gives no reason. The submit host's epoch_history (JOB_EPOCH_HISTORY), "
    "its EventLog (EVENT_LOG) or the job's own log would tell."
)
_HOLD_OR_REMOVAL = (
    "The job was either removed or put on hold. The submit host's SchedLog, its EventLog (EVENT_LOG) or the job's "
    "own log would tell."
)
_GONE_IN_INPUT = (
    "This may be an eviction: a starter that is vacated or drained before the job starts leaves without a word, as "
    "one that dies does. The execute host's StarterLog or StartLog would tell."
)


def doubt_about(attempt: Attempt, sides: Sides) -> str | None:
    if attempt.outcome == "failed":
        gone = any(fault.rule in _STARTER_GONE for half in sides.submit for fault in half.faults)
        unseen = attempt.cause == "connection_lost" and not sides.execute and not attempt.ran
        return _GONE_IN_INPUT if gone and unseen and _start_would_show(sides) else None
    if attempt.outcome not in ("evicted", "removed") or not sides.submit:
        return None
    has_events = any(half.daemon in EVENT_LOGS and half.closed for half in sides.records)
    if attempt.outcome == "removed":
        return None if has_events or sides.schedd or attempt.eviction_reason else _HOLD_OR_REMOVAL
    if attempt.held or sides.starter or any(half.stopped or half.evicted for half in sides.records):
        return None
    if any(half.stopped for half in sides):
        return None
    if not sides.shadow:
        return _SCHEDD_ONLY
    return None if attempt.submit_version and _release(attempt.submit_version) < _QUIET_SHADOW else _NO_REASON


def _start_would_show(sides: Sides) -> bool:
    """A ShadowLog alone does not say whether the job had started, and most lost starters had."""
    return any(half.start_seen for half in sides.records)


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part)
