"""Fills in what an admin needs to know about a failed attempt."""

import ntpath
import re
from collections.abc import Sequence

from pipeline.diagnose.advice import UNNAMED, fill_advice
from pipeline.diagnose.codes import explain_codes
from pipeline.diagnose.outcome import Blame
from pipeline.diagnose.sides import Sides, runs_on_execute_host
from pipeline.knowledge.model import Cause, Rule
from pipeline.knowledge.tables import Knowledge
from schemas.records import Attempt, EvidenceLine, Phase

_ADDRESS_DETAILS = re.compile(r"\?(?:addrs|CCBID|PrivNet|PrivAddr|sock|noUDP|alias)\b[^>]*>")
_ABSOLUTE = re.compile(r"/(?!/)|[A-Za-z]:[\\/]")
_FIRST_HOST = re.compile(r"\{(execute|submit)_host\}")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\")
_GOES_ON_HOLD = 112  # the shadow's exit status
_TRANSFER_HOLDS = {"input": 13, "output": 12}
_SIZE_HOLDS = {"input": 32, "output": 33}


def describe_failure(
    attempt: Attempt, sides: Sides, blames: Sequence[Blame], offset: float, knowledge: Knowledge
) -> None:
    best = blames[0]
    fault = best.fault
    rule = knowledge.rules.get(fault.rule) or Rule(id=fault.rule)
    if fault.cause == "exec_failed" and rule.side is None and _is_the_hosts_program(fault.file, sides):
        rule = knowledge.rules.get("wrapper-missing", rule)
    phase = fault.phase or next((blame.fault.phase for blame in blames if blame.fault.phase), None)
    name = rule.in_transfer if rule.in_transfer and phase in ("input", "output") else fault.cause
    cause = knowledge.causes.get(name) or knowledge.causes["unknown"]

    attempt.cause = name
    attempt.summary = rule.summary or cause.summary
    attempt.side = None if rule.side == "unknown" else rule.side or cause.side
    attempt.suspects = rule.suspects or cause.suspects
    attempt.phase = fault.phase or cause.phase or phase or _phase_reached(sides)
    if attempt.ran is None and attempt.phase in ("activation", "setup", "input"):
        attempt.ran = False
    attempt.error = _shorten(fault.text)
    attempt.failed_at = min(blame.time for blame in blames if blame.fault.fails or blame is best)
    attempt.seconds_lost = max(0.0, (attempt.ended or attempt.failed_at) - attempt.started)

    alike = [blame for blame in blames if blame.fault.cause == fault.cause and blame.fault.rank == fault.rank]
    attempt.errno = next((blame.fault.errno for blame in alike if blame.fault.errno is not None), None)
    # The shadow knows the whole path, where the starter knows only its copy's name.
    named = max(alike, key=lambda blame: len(blame.fault.file or ""))
    attempt.file = named.fault.file
    if attempt.file and _ABSOLUTE.match(attempt.file):
        transferred = named.fault.phase in ("input", "output")
        from_starter = runs_on_execute_host(named.half) or "Error from " in named.fault.text
        starts_job = name in ("exec_failed", "container_failed")
        at_execute = not transferred and not rule.on_submit_host and (from_starter or starts_job)
        attempt.file_host = attempt.execute_host if at_execute else attempt.submit_host
    attempt.next_step = _next_step(attempt, rule if rule.next_step else cause, sides)
    _infer_hold_code(attempt, sides)
    attempt.codes = explain_codes(attempt, sides, knowledge.codes)
    attempt.lines = _lines(sides, best, offset)


def _is_the_hosts_program(file: str | None, sides: Sides) -> bool:
    """The starter says the same of a wrapper that it cannot start as of the job's own program."""
    own = {half.program.lower() for half in sides if half and half.program}
    if not file or not own or not _ABSOLUTE.match(file) or any("$$" in name for name in own):
        return False
    return ntpath.basename(file).lower() not in own


def _next_step(attempt: Attempt, advice: Rule | Cause, sides: Sides) -> str:
    text = advice.next_step or ""
    if advice.next_step_windows:
        host = _FIRST_HOST.search(text)
        at_execute = not host or host[1] == "execute"
        logged = any(half.windows for half in sides if half and runs_on_execute_host(half) == at_execute)
        if logged or (at_execute and _WINDOWS_PATH.search(attempt.error or "")):
            text = advice.next_step_windows
    return fill_advice(text, {name: getattr(attempt, name) for name in UNNAMED})


def _infer_hold_code(attempt: Attempt, sides: Sides) -> None:
    """From 23.8.1 no daemon logs the code of a hold for a failed transfer, which follows from its direction."""
    held = attempt.held or attempt.shadow_exit == _GOES_ON_HOLD
    unlogged = held and attempt.hold_code is None and sides.shadow and sides.shadow.evicted
    codes = _SIZE_HOLDS if attempt.cause == "transfer_limit" else _TRANSFER_HOLDS
    if unlogged and attempt.phase in codes and attempt.cause not in ("unknown", "checkpoint_failed"):
        attempt.hold_code, attempt.hold_subcode = codes[attempt.phase], attempt.errno


def _phase_reached(sides: Sides) -> Phase | None:
    if starter := sides.starter:
        return "output" if starter.job_ended and not starter.exit_signal else "execution" if starter.ran else None
    return "activation" if sides.shadow and sides.shadow.refused else None


def _lines(sides: Sides, best: Blame, offset: float) -> tuple[EvidenceLine, ...]:
    """Stamps are whole seconds, so within the deciding second the cause goes before its symptoms."""
    own = list(best.half.lines)
    time, text = best.fault.time, best.fault.text
    at = next((n for n, line in enumerate(own) if line[0] == time and text.startswith(line[1])), len(own))
    own[at : at + 1] = [(time, text)]
    ordered: list[tuple[float, int, int, EvidenceLine]] = []
    for half in sides:
        if half:
            decides = half is best.half
            shift = offset if runs_on_execute_host(half) else 0.0
            lines = own if decides else half.lines
            troubles = [fault.text for fault in half.faults]
            untroubled = at + 1 if decides else next((n for n, line in enumerate(lines) if line[1] in troubles), 1)
            for number, (time, text) in enumerate(lines):
                line = EvidenceLine(half.daemon, time - shift, _shorten(text), decides and number == at)
                turn = 2 if number >= untroubled else int(line.deciding)
                ordered.append((line.time, turn if line.time == best.time else 0, len(ordered), line))
    return tuple(line for *_, line in sorted(ordered))


def _shorten(text: str) -> str:
    return _ADDRESS_DETAILS.sub(">", text) if "?" in text else text
