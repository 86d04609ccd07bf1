"""A paste through the in-process driver."""

from collections.abc import Sequence

from pipeline.drivers.local import Results, analyze_records
from pipeline.paste.events import NO_JOB
from pipeline.paste.paste import Paste
from pipeline.settings.root import Settings
from schemas.raw import Chunk
from schemas.records import Attempt

_EXECUTE_LOGS = ("StarterLog", "StartLog")
_NO_JOB = f"{NO_JOB}.0"


def analyze_paste(paste: Paste, settings: Settings) -> tuple[Results, list[str]]:
    """The results, and what had to be assumed for them."""
    results, assumed = _best_placed(paste, settings)
    told = [attempt for attempt in results.attempts if not _is_bare(attempt)]
    known = {(job, attempt.cause) for attempt in told for job in (attempt.job, None)}
    # A reason that is quoted beside the records which hold it is no further attempt.
    attempts = [one for one in results.attempts if not _is_bare(one) or (one.job, one.cause) not in known]
    for attempt in attempts:
        if attempt.job == _NO_JOB:
            attempt.job, attempt.next_step = None, attempt.next_step and attempt.next_step.replace(_NO_JOB, "JOB")
    # Without their times, failures cannot show a storm.
    incidents = [one for one in results.incidents if not (paste.undated and one.sample and _is_bare(one.sample))]
    return results._replace(attempts=attempts, incidents=[one for one in incidents if NO_JOB not in one.key]), assumed


def _is_bare(attempt: Attempt) -> bool:
    return attempt.logs == ("history",) and not attempt.start_seen


def _best_placed(paste: Paste, settings: Settings) -> tuple[Results, list[str]]:
    """Pairs excerpts that name no host.

    Someone who pastes both sides of one host means them to be read together. So an excerpt that names no host is tried
    as the only host, and slot, that the submit side names, and that is kept if it makes a pair.
    """
    results = analyze_records(paste.chunks, settings)
    places = {(attempt.execute_host, attempt.slot) for attempt in results.attempts if attempt.shadow_pid}
    hosts = {host for host, _ in places}
    if len(hosts) != 1 or not (host := hosts.pop()):
        return results, []
    slot = places.pop()[1] if len(places) == 1 else None
    chunks = [_placed(chunk, host, slot) for chunk in paste.chunks]
    placed = analyze_records(chunks, settings) if chunks != paste.chunks else results
    if _pairs(placed.attempts) <= _pairs(results.attempts):
        return results, []
    return placed, [f"The execute side's lines name no host. They are taken to be from {host}, which the shadow names."]


def _placed(chunk: Chunk, host: str, slot: str | None) -> Chunk:
    if chunk.host or not chunk.stream.startswith(_EXECUTE_LOGS):
        return chunk
    return chunk._replace(
        host=host, stream=f"StarterLog.{slot}" if slot and chunk.stream == "StarterLog" else chunk.stream
    )


def _pairs(attempts: Sequence[Attempt]) -> int:
    return sum(attempt.pair_confidence in ("certain", "likely") for attempt in attempts)
