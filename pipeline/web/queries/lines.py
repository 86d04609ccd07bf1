"""What the ShadowLog and the StarterLog say during one attempt."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.store.store import Store
from schemas.records import Attempt

MAX_LINES = 400
MAX_LENGTH = 4000
_FETCHED = 2000
_MARGIN = 120  # seconds: the two clocks are matched only roughly, and a starter may outlive its attempt
_SAME_MOMENT = 2
_LONGEST_RUN = 14 * 86400
_LINES = f"""
    SELECT toFloat64(time), stream, pid, parsed, offset, length(text), leftUTF8(text, {MAX_LENGTH})
    FROM stored_lines FINAL
    WHERE NOT superseded AND pool = {{pool:String}} AND host = {{host:String}} AND daemon = {{daemon:String}}
        AND time >= toDateTime({{since:Int64}}, 'UTC') AND time <= toDateTime({{until:Int64}}, 'UTC') AND CONDITION
    ORDER BY time DESC, offset DESC LIMIT {_FETCHED}"""


class Line(NamedTuple):
    time: float  # by its host's clock
    stream: str
    pid: int | None
    parsed: bool
    offset: int
    size: int
    text: str


class Log(NamedTuple):
    name: str
    host: str
    lines: Sequence[tuple[str, bool]]  # the text, and whether it decided the diagnosis
    is_cut: bool  # its start is left out


def two_logs(store: Store, attempt: Attempt) -> tuple[Log | None, Log | None]:
    """None for a side that was not paired with the attempt, or whose lines are no longer stored."""
    shadow = starter = None
    end = attempt.ended or attempt.started + _LONGEST_RUN
    if "shadow" in attempt.logs and attempt.submit_host and attempt.job:
        shadow = _log(attempt, attempt.submit_host, _shadow_lines(store, attempt, end))
    if "starter" in attempt.logs and attempt.execute_host:
        starter = _log(attempt, attempt.execute_host, _starter_lines(store, attempt, end))
    return shadow, starter


def _shadow_lines(store: Store, attempt: Attempt, end: float) -> list[Line]:
    """The job's lines, less those of its shadows before and after, and with the rest of a message of several lines."""
    since, until = attempt.started - _SAME_MOMENT, end + _SAME_MOMENT
    where = {"pool": attempt.pool, "host": attempt.submit_host, "daemon": "shadow"}
    headed = _fetch(store, "parsed AND job = {job:String}", since, until, job=attempt.job, **where)
    inside = attempt.started + _SAME_MOMENT, end - _SAME_MOMENT
    own = [one for one in headed if one.pid in (attempt.shadow_pid, None) or inside[0] < one.time < inside[1]]
    if not own:
        return []
    bare = {one.offset: one for one in _fetch(store, "NOT parsed", own[0].time, own[-1].time, **where)}
    lines = []
    for line in own:
        following: Line | None = line
        while following:
            lines.append(following)
            after = following.offset + following.size
            following = bare.pop(after + 1, None) or bare.pop(after + 2, None)
    return lines


def _starter_lines(store: Store, attempt: Attempt, end: float) -> list[Line]:
    """They name no job, and the slot's next may start in the same second: so from its pid's first line to its last."""
    offset = attempt.clock_offset or 0
    since, until = attempt.started + offset, max(end, attempt.slot_freed or 0) + offset
    condition = "(slot = {slot:String} OR slot IS NULL)" if attempt.slot else "true"
    where = {"pool": attempt.pool, "host": attempt.execute_host, "daemon": "starter"}
    lines = _fetch(store, condition, since - _MARGIN, until + _MARGIN, **where, slot=attempt.slot or "")
    if own := [one for one in lines if one.pid and one.pid == attempt.starter_pid]:
        lines = [one for one in lines if one.stream == own[0].stream]
        places = [place for place, one in enumerate(lines) if one.pid == attempt.starter_pid]
        return lines[places[0] : places[-1] + 1]
    # Without pids in the headers, only the time can tell.
    return [one for one in lines if attempt.slot and not one.pid and since - 1 <= one.time <= until + 1]


def _fetch(store: Store, condition: str, since: float, until: float, /, **params: object) -> list[Line]:
    span = {"since": max(int(since), 0), "until": min(int(until) + 1, 2**32 - 1)}
    return [Line(*row) for row in reversed(store.query(_LINES.replace("CONDITION", condition), params | span).rows)]


def _log(attempt: Attempt, host: str, lines: list[Line]) -> Log | None:
    deciding = [line.text[:200] for line in attempt.lines if line.deciding and line.text]
    shown = [(line.text, any(text in line.text for text in deciding)) for line in lines[-MAX_LINES:]]
    return Log(lines[0].stream, host, shown, len(lines) > MAX_LINES) if lines else None
