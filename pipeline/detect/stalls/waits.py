"""The stretches in which an attempt's slot waited for its files, or for its starter to leave."""

from typing import Literal

from msgspec import Struct

from pipeline.detect.observe.paths import locate
from schemas.records import Attempt

Stage = Literal["input", "output", "leaving"]
STAGES: tuple[Stage, ...] = ("input", "output", "leaving")

HEALTHY_RATE = 1_000_000  # bytes a second: a transfer that keeps this up is large, and not stalled
# After a good job a starter may have a large sandbox to delete. After a failure it usually waits for a lease.
AFTER_FAILURE = 20  # seconds
_MAX_DIRECTORIES = 16


class Wait(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    attempt: str
    stage: Stage
    began: float
    ended: float | None  # None while it lasts
    counts_after: float  # seconds
    clock: str  # the host whose logs tell how long it lasts
    queued: bool = False  # it spent most of the time in the submit host's transfer queue
    submit_host: str | None = None
    execute_host: str | None = None
    site: str | None = None
    job: str | None = None
    cause: str | None = None
    sized: bool = False  # its bytes are known
    directories: tuple[str, ...] = ()  # of its files: those of the first file first, and the deepest first


def waits_of(attempt: Attempt, stall_after: float) -> list[Wait]:
    """Those that lasted long enough to count, or may yet."""
    if attempt.superseded:
        return []
    if attempt.open_on is None and (attempt.claim_ended or 0.0) - attempt.started < min(stall_after, AFTER_FAILURE):
        return []
    found = []
    for stage, span in zip(STAGES, (_input(attempt), _output(attempt), _leaving(attempt)), strict=True):
        if span:
            began, ended = span
            limit = min(stall_after, AFTER_FAILURE) if stage == "leaving" and attempt.cause else stall_after
            if (ended is None or ended - began >= limit) and (wait := _wait(attempt, stage, began, ended, limit)):
                found.append(wait)
    return found


_Span = tuple[float, float | None] | None


def _input(attempt: Attempt) -> _Span:
    if not attempt.start_seen:
        return None
    if attempt.job_started is not None:
        if attempt.input_queue_seconds is not None and _has_events(attempt):  # the rest may be a deferred start
            length = (attempt.input_seconds or 0.0) + attempt.input_queue_seconds
            return attempt.started, min(attempt.started + length, attempt.job_started)
        return attempt.started, attempt.job_started
    if attempt.ran or attempt.phase not in (None, "input") or (attempt.ran is None and not _has_events(attempt)):
        return None
    if _has_events(attempt) and _is_running(attempt) and attempt.transferring_since is None:
        return None
    return _until_it_stopped(attempt, attempt.started)


def _output(attempt: Attempt) -> _Span:
    if not attempt.ran or (attempt.outcome not in ("completed", "unknown") and attempt.phase != "output"):
        return None
    began = attempt.job_ended or attempt.transferring_since
    if began is None or (_is_running(attempt) and attempt.slot_freed is not None):
        return None
    return _until_it_stopped(attempt, max(began, attempt.reconnected or began))


def _leaving(attempt: Attempt) -> _Span:
    if attempt.ended is None or attempt.pair_confidence == "unpaired":
        return None
    return attempt.ended, attempt.claim_ended


def _until_it_stopped(attempt: Attempt, began: float) -> _Span:
    """The wait for a reconnect is the detector's business."""
    ends = (attempt.lost_contact, attempt.disconnected_since, attempt.failed_at, attempt.ended, attempt.claim_ended)
    return began, min((time for time in ends if time is not None), default=None)


def _is_running(attempt: Attempt) -> bool:
    return attempt.ended is None and attempt.open_on is not None


def _has_events(attempt: Attempt) -> bool:
    return "events" in attempt.logs or "job_log" in attempt.logs


def _wait(attempt: Attempt, stage: Stage, began: float, ended: float | None, limit: float) -> Wait | None:
    size, in_queue = {
        "input": (attempt.input_bytes, attempt.input_queue_seconds),
        "output": (attempt.output_bytes, attempt.output_queue_seconds),
    }.get(stage, (None, None))
    if ended is None:
        # An event log states the wait in the queue once it is over, so an input without it is still there.
        queued = stage == "input" and attempt.transferring_since is not None and in_queue is None
    else:
        queued = 2 * (in_queue or 0.0) > ended - began
        if size and not queued and size >= HEALTHY_RATE * (ended - began - (in_queue or 0.0)):
            return None
    told_by_starter = stage == "leaving" or (ended is None and attempt.transferring_since is None)
    clock = attempt.execute_host if told_by_starter else attempt.submit_host or attempt.execute_host
    files = (attempt.file,) if attempt.file else attempt.input_files if stage == "input" else ()
    return Wait(
        attempt=attempt.id,
        stage=stage,
        began=began,
        ended=ended,
        counts_after=limit,
        clock=clock or "",
        queued=queued,
        submit_host=attempt.submit_host,
        execute_host=attempt.execute_host,
        site=attempt.site,
        job=attempt.job,
        cause=attempt.cause,
        sized=size is not None,
        directories=_directories(files),
    )


def _directories(files: tuple[str, ...]) -> tuple[str, ...]:
    """A top directory such as /home counts only for the files right in it: unrelated users share it."""
    found: list[str] = []
    for place in map(locate, files):
        depths = place.directory_depths()
        found += [
            place.spelled(depth) for depth in reversed(depths) if place.server or depth in (*depths[1:], depths[-1])
        ]
    return tuple(dict.fromkeys(found))[:_MAX_DIRECTORIES]
