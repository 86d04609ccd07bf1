"""An attempt's diagnosis in words, for the terminal and the HTML report alike."""

from datetime import UTC, datetime

from pipeline.text import duration
from schemas.records import Attempt, Phase, Side

_PHASES: dict[Phase, str] = {
    "activation": "activation, before a starter existed",
    "setup": "setup, before the job began",
    "input": "input transfer, before the job began",
    "execution": "execution",
    "output": "output transfer, after the job had run",
}
_SIDES: dict[Side, str] = {
    "submit": "the submit side",
    "execute": "the execute side",
    "network": "the network",
    "storage": "storage",
    "user": "the user's job or files",
}


def time_of_day(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).time().isoformat("seconds")


def job_and_place(attempt: Attempt) -> str:
    job = f"Job {attempt.job}" if attempt.job else "A job"
    origin = f" from {attempt.submit_host}" if attempt.submit_host else ""
    return f"{job}{origin}{f' on {attempt.place}' if attempt.place else ''}"


def diagnosis(attempt: Attempt) -> list[tuple[str, str]]:
    """Labelled facts; a label is empty where the one above goes on. What is not known is left out."""
    on_host = f" (on {attempt.file_host})" if attempt.file_host else ""
    facts = [
        ("Cause", f"{attempt.cause}: {attempt.summary}" if attempt.summary else attempt.cause),
        ("File", attempt.file and attempt.file + on_host),
        ("Phase", attempt.phase and _PHASES[attempt.phase]),
        ("At fault", _SIDES[attempt.side] if attempt.side else "these lines do not show which side"),
        ("Time lost", _lost(attempt) + ("; the job was put on hold" if attempt.held else "")),
        *(("" if number else "Codes", code) for number, code in enumerate(attempt.codes)),
        ("Pairing", _pairing(attempt)),
        ("Clocks", _clocks(attempt.clock_offset)),
        ("Unsure", attempt.doubt),
        ("Next step", attempt.next_step),
    ]
    return [(label, text) for label, text in facts if text]


def _lost(attempt: Attempt) -> str:
    if attempt.seconds_lost < 0.5:
        return "under a second" if attempt.start_seen else "not known, as the lines begin with the failure"
    return ("" if attempt.start_seen else "at least ") + duration(attempt.seconds_lost)


def _pairing(attempt: Attempt) -> str | None:
    if attempt.pair_confidence == "unpaired" and not attempt.pair_reason:
        return None
    return ": ".join(filter(None, (attempt.pair_confidence, attempt.pair_reason)))


def _clocks(offset: float | None) -> str | None:
    if offset is None or abs(offset) < 5:
        return None
    way = "ahead" if offset > 0 else "behind"
    return f"the execute host's is {duration(offset)} {way}; the times shown are by the submit host's"
