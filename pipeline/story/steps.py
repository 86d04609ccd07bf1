"""Lays one job's attempts and events end to end."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pipeline.story.model import Step, StepKind, Use
from pipeline.story.reasons import Reasons, exit_words
from pipeline.text import duration
from schemas.jobs import SAME_EVENT, JobEvent
from schemas.records import Attempt
from schemas.sources import EVENT_LOGS

_NOTABLE_TRANSFER = 60
_GAPS: dict[Use, tuple[StepKind, str]] = {
    "waiting": ("waiting", "waiting for a slot"),
    "unseen": ("unseen", "waiting, or in attempts that these files do not show"),
}


def job_steps(attempts: Sequence[Attempt], events: Sequence[JobEvent], as_of: float, reasons: Reasons) -> list[Step]:
    """Both are in order of time."""
    course = list(_in_order(attempts, events))
    steps: list[Step] = []
    if attempts and course[0] is attempts[0] and (waited := attempts[0].queue_seconds):
        steps += _gap("waiting", attempts[0].started - waited, attempts[0].started)
    number = 0
    for item, following in zip(course, [*course[1:], None], strict=True):
        until = as_of if following is None else _time(following)
        if isinstance(item, Attempt):
            number += 1
            is_last = number == len(attempts)
            steps.append(step := _attempt(item, number, until, following is None, is_last, reasons))
            if following or _goes_back(item, events):
                steps += _gap("waiting", step.start + (step.seconds or 0), until, following is None, following)
        elif item.kind == "held":
            steps.append(_hold(item, following, until))
        elif item.kind == "finished":
            text = "finished" + exit_words(item.exit_code, item.exit_signal)
            steps.append(Step(kind="finished", start=item.time, text=text))
        else:
            if not item.inferred:
                text = f"{item.kind}: {item.reason}" if item.reason else item.kind
                steps.append(Step(kind=item.kind, start=item.time, text=text))
            if item.kind != "removed":
                use: Use = "waiting" if _shows_all_starts(item, following) else "unseen"
                steps += _gap(use, item.time, until, following is None)
    return steps


def _time(item: Attempt | JobEvent) -> float:
    return item.started if isinstance(item, Attempt) else item.time


def _in_order(attempts: Sequence[Attempt], events: Sequence[JobEvent]) -> Iterator[Attempt | JobEvent]:
    """Sources differ by a second or so, so at about one time the order follows from what each event is."""
    waiting = list(reversed(events))
    for attempt, following in zip(attempts, [*attempts[1:], None], strict=False):
        while waiting and _comes_before(waiting, attempt):
            yield waiting.pop()
        yield attempt
        until = following.started + 1 if following else float("inf")
        if attempt.held and not (waiting and waiting[-1].kind == "held" and waiting[-1].time <= until):
            yield _hold_of(attempt)
        elif attempt.held:
            hold = waiting.pop()
            yield hold if hold.reason else replace(hold, reason=_hold_of(attempt).reason)
    yield from reversed(waiting)


def _comes_before(waiting: Sequence[JobEvent], attempt: Attempt) -> bool:
    event = waiting[-1]
    if event.kind in ("submitted", "released"):
        return event.kind == "submitted" or event.time <= attempt.started + 1
    return event.time < int(attempt.started)


def _hold_of(attempt: Attempt) -> JobEvent:
    """For a hold that only its attempt tells of."""
    return JobEvent(
        pool=attempt.pool,
        submit_host=attempt.submit_host or "",
        job=attempt.job or "",
        kind="held",
        time=attempt.ended or attempt.started,
        source="shadow",
        stream="",
        reason=attempt.hold_reason or attempt.error,
        hold_code=attempt.hold_code,
        hold_subcode=attempt.hold_subcode,
    )


def _shows_all_starts(event: JobEvent, following: Attempt | JobEvent | None) -> bool:
    if isinstance(following, JobEvent) and following.kind == "finished":
        return False  # it ran, but on no slot or in no log at hand
    if event.source in EVENT_LOGS or event.kind == "released" or following is None:
        return True
    return isinstance(following, Attempt) and following.queue_seconds is not None


def _goes_back(attempt: Attempt, events: Sequence[JobEvent]) -> bool:
    """Whether the job is idle after its last attempt. An event log would have said that it has finished."""
    if attempt.outcome == "completed":
        return any(event.source in EVENT_LOGS for event in events) and any(log in EVENT_LOGS for log in attempt.logs)
    return attempt.outcome in ("failed", "evicted")


def _gap(
    use: Use, start: float, end: float, goes_on: bool = False, following: Attempt | JobEvent | None = None
) -> list[Step]:
    """The event that ends an attempt is logged a moment after it, which is no wait."""
    if not goes_on and end - start < (SAME_EVENT + 1 if isinstance(following, JobEvent) else 1):
        return []
    kind, text = _GAPS[use]
    return [Step(kind=kind, start=start, seconds=max(0.0, end - start), use=use, text=text, goes_on=goes_on)]


def _hold(event: JobEvent, following: Attempt | JobEvent | None, until: float) -> Step:
    text = f"held: {event.reason}" if event.reason else "held; these files give no reason"
    if isinstance(following, Attempt) or (following and following.inferred):
        text += " (and waiting, from a release whose time these files do not show)"
    seconds = max(0.0, until - event.time)
    return Step(kind="held", start=event.time, seconds=seconds, use="held", text=text, goes_on=following is None)


def _attempt(attempt: Attempt, number: int, until: float, ends_story: bool, is_last: bool, reasons: Reasons) -> Step:
    goes_on = ends_story and attempt.ended is None
    place = f" on {attempt.place}" if attempt.place else ""
    ending = _doing(attempt) if goes_on else _ending(attempt)
    ended_well = attempt.outcome == "completed" and not (attempt.exit_code or attempt.exit_signal)
    counts = (is_last and attempt.outcome in ("completed", "unknown")) or ended_well
    counts = counts or bool(attempt.eviction_reason and reasons.saved_its_work(attempt.eviction_reason))
    use: Use = "running" if counts else "unseen" if attempt.outcome == "unknown" else "wasted"
    seconds = max(0.0, (attempt.ended or until) - attempt.started)
    kept = min(seconds, max(0.0, (attempt.checkpointed or 0) - attempt.started)) if use == "wasted" else 0.0
    ending += f"; a checkpoint kept its first {duration(kept)}" * bool(kept)
    return Step(
        kind="attempt",
        start=attempt.started,
        seconds=seconds,
        use=use,
        kept_seconds=kept,
        text=f"attempt {number}{place}: {ending}{_slow_transfers(attempt)}",
        goes_on=goes_on,
        attempt=attempt,
    )


def _doing(attempt: Attempt) -> str:
    if attempt.disconnected_since is not None:
        return "out of contact, and waiting to reconnect"
    if attempt.transferring_since is not None:
        return f"transferring its {'output' if attempt.ran else 'input'}"
    return "running"


def _ending(attempt: Attempt) -> str:
    if attempt.outcome == "failed":
        return f"failed: {attempt.summary} ({attempt.cause})" + (f": {attempt.file}" if attempt.file else "")
    if attempt.outcome == "completed":
        return "ended" + exit_words(attempt.exit_code, attempt.exit_signal)
    if attempt.outcome == "unknown":
        return "its end is not in these files"
    if attempt.held or attempt.outcome == "removed":
        return f"stopped by the {'hold' if attempt.held else 'removal'}"
    return f"evicted: {attempt.eviction_reason}" if attempt.eviction_reason else "evicted; no reason is given"


def _slow_transfers(attempt: Attempt) -> str:
    parts = (
        ("in the transfer queue", (attempt.input_queue_seconds or 0) + (attempt.output_queue_seconds or 0)),
        ("for input", attempt.input_seconds or 0),
        ("for output", attempt.output_seconds or 0),
    )
    slow = [f"{duration(seconds)} {what}" for what, seconds in parts if seconds >= _NOTABLE_TRANSFER]
    return f"; of its time {', '.join(slow)}" if slow else ""
