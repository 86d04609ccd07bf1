"""Explains the numbers in an attempt's lines, by the system of the host that wrote them."""

import re
from collections.abc import Iterator

from pipeline.diagnose.outcome import shadow_exit
from pipeline.diagnose.sides import Sides
from schemas.halves import Half
from schemas.records import Attempt, Phase

_NUMBERS = re.compile(
    r"\(errno (?P<quoted>\d{1,9})\) (?P<text>[A-Z][a-z/ ]{1,60})"
    r"|err(?<!\werr)(?:no)?(?: is |: | ?= ?| )(?P<errno>\d{1,9})"
    r"|on signal (?P<signal>\d{1,3})|(?:Caught|with) signal (?P<caught>\d{1,3})"
    r"|(?:vacate|REFUSED) code=(?P<hold>\d{1,4}) |NT Status (?P<logon>\d{1,9})"
)
_LAST_SHARED_ERRNO = 34
_FIRST_WINSOCK = 10000
_FIRST_VACATE = 1000
# Before 9.11.1, and in the starter's own reports, these codes name the end of the transfer that failed.
_BEFORE_DIRECTIONS: dict[tuple[int, Phase | None], str] = {
    (12, "input"): "the receiver of a transfer failed",
    (13, "output"): "the sender of a transfer failed",
}

Tables = dict[str, dict[str, str]]


def explain_codes(attempt: Attempt, sides: Sides, tables: Tables) -> tuple[str, ...]:
    found: dict[str, str | None] = {}
    for half in sides:
        if half:
            for label, meaning in _codes_of(half, tables):
                found[label] = found.get(label) or meaning
    if code := attempt.hold_code:
        label, meaning = _hold_code(code, tables)
        found[label] = _BEFORE_DIRECTIONS.get((code, attempt.phase), meaning)
    if (status := shadow_exit(sides)) is not None:
        found[f"shadow exit {status}"] = tables["shadow_exit"].get(str(status))
    for half in sides.execute:
        if half.daemon_exit:
            found[f"starter exit {half.daemon_exit}"] = tables["starter_exit"].get(str(half.daemon_exit))
    return tuple(f"{label}: {meaning}" for label, meaning in found.items() if meaning)


def _hold_code(code: int, tables: Tables) -> tuple[str, str | None]:
    return f"{'hold' if code < _FIRST_VACATE else 'vacate'} code {code}", tables["hold"].get(str(code))


def _codes_of(half: Half, tables: Tables) -> Iterator[tuple[str, str | None]]:
    lines = [line for _, line in half.lines if "err" in line or "signal" in line or "code" in line or "NT St" in line]
    text = "\n".join(lines)
    for match in _NUMBERS.finditer(text):
        number = match["quoted"] or match["errno"]
        if number and int(number) >= _FIRST_WINSOCK:
            yield f"Winsock {number}", tables["winsock"].get(number)
        elif match["quoted"] and int(number) > _LAST_SHARED_ERRNO:  # it may be the other host's, on any system
            known = tables["errno"].get(number, "")
            yield f"errno {number}", known if match["text"].strip().lower() in known else match["text"].strip()
        elif number:
            from_windows_call = "CreateProcess" in text[max(0, match.start() - 24) : match.start()]
            if from_windows_call or (half.windows and int(number) > _LAST_SHARED_ERRNO):
                yield f"Windows error {number}", tables["win32"].get(number)
            else:
                yield f"errno {number}", tables["errno"].get(number)
        elif signal := match["signal"] or match["caught"]:
            yield f"signal {signal}", tables["signal"].get(signal)
        elif match["logon"]:
            yield f"Windows error {match['logon']}", tables["win32"].get(match["logon"])
        else:
            yield _hold_code(int(match["hold"]), tables)
    for status in (half.exit_code, half.exit_signal):
        if status is not None and status < 0:
            name = f"0x{status & 0xFFFFFFFF:08X}"
            yield f"NTSTATUS {name} ({status})", tables["ntstatus"].get(name)
    if half.exit_signal and not half.windows:
        yield f"signal {half.exit_signal}", tables["signal"].get(str(half.exit_signal))
