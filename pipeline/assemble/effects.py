"""What a recognised line does to a half, whichever daemon wrote it."""

import ntpath
import re
from typing import Any

from pipeline.knowledge.model import DIRECT_RANK, HINT_SECONDS, Message
from pipeline.parse.faults import MAX_TEXT
from pipeline.parse.names import is_ip, is_part_of, pilot_of, read_address, split_slot_name
from schemas.halves import Facts, Fault, Half
from schemas.sources import SourceName

MAX_FAULTS = 8
FIRST_LINES, LAST_LINES = 14, 10
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\|\\\\\w|\.\.\\src\\")


def _has_failed(half: Half) -> bool:
    return any(fault.fails for fault in half.faults)


def written_on_windows(text: str, daemon: SourceName) -> bool:
    """Judged by its paths, unless they may be quoted from the other host."""
    relayed = ("STARTER at" if daemon == "shadow" else "SHADOW at") in text
    return "\\" in text and not relayed and bool(_WINDOWS_PATH.search(text))


def with_line(lines: tuple[tuple[float, str], ...], time: float, text: str) -> tuple[tuple[float, str], ...]:
    if len(lines) >= FIRST_LINES + LAST_LINES:
        lines = lines[:FIRST_LINES] + lines[FIRST_LINES + 1 :]
    return lines + ((time, text[:MAX_TEXT]),)  # noqa: RUF005 (measured: half the time)


def owner_of(user: str) -> str | None:
    """The claims of parallel jobs are made in the name of the schedd's dedicated scheduler."""
    name = user.partition("@")[0]
    return None if name == "DedicatedScheduler" else name


def fill_in(half: Half, groups: dict[str, str | None]) -> None:
    for group, value in groups.items():
        if not value:
            continue
        if group == "job":
            half.job = value
        elif group == "address":
            address = read_address(value)
            half.peer_name = half.peer_name or address.name
            if not half.peer_ip:
                half.peer_ip, half.peer_behind_nat = address.ip, address.behind_nat
        elif group == "name":
            slot, host = split_slot_name(value)
            half.slot = slot if is_part_of(slot, half.slot) else half.slot or slot
            half.pilot = half.pilot or pilot_of(value)
            if is_ip(host):
                half.peer_ip = half.peer_ip or host
            elif slot or not half.peer_name:
                half.peer_name = host
        elif group == "ip":
            half.peer_ip = half.peer_ip or value
        elif group == "owner":
            half.owner = owner_of(value)
        elif group == "slot":
            half.slot = value
        elif group == "program":
            half.program = ntpath.basename(value[:MAX_TEXT])


EVENTS = frozenset(
    ("exit", "fatal", "stop", "remove", "disconnected", "reconnected", "job_ended", "hold", "refused", "evicted")
)


def apply_event(half: Half, event: str | None, groups: dict[str, str | None], time: float) -> None:
    if event == "exit":
        half.daemon_exit, half.closed = _number(groups, "status"), True
    elif event == "job_ended":
        half.processes = max(0, half.processes - 1)
        half.job_ended, half.ran = not half.processes, True
        half.exit_code, half.exit_signal = _number(groups, "status"), _number(groups, "signal")
        if half.daemon == "starter":
            half.facts = {**half.facts, "job_ended": time}
    elif event == "fatal":
        half.daemon_exit = 4
    elif event in ("stop", "remove"):
        orphaned = half.daemon != "shadow" and half.disconnected_since is not None
        if not (half.job_ended or orphaned or _has_failed(half) or half.stopped == "removed"):
            half.stopped = "removed" if event == "remove" else "evicted"
            learn(half, eviction_reason=_reason(groups))
    elif event == "disconnected":
        half.disconnected_since = half.disconnected_since or time
    elif event == "reconnected":
        half.disconnected_since = None
        learn(half, reconnected=time)
        half.faults = tuple(fault for fault in half.faults if fault.fails or fault.phase == "output")
    elif event == "hold":
        half.held = True
        half.hold_code, half.hold_subcode = _number(groups, "code"), _number(groups, "subcode")
        learn(half, hold_reason=_reason(groups))
    elif event == "refused":
        half.refused = True
    elif event == "evicted":
        half.evicted = True


def _reason(groups: dict[str, str | None]) -> str | None:
    return (groups.get("reason") or "")[:MAX_TEXT] or None


def _number(groups: dict[str, str | None], name: str) -> int | None:
    text = groups.get(name)
    try:
        return int(text[:11]) if text else None
    except ValueError:
        return None


def is_news(half: Half, fault: Fault, rule: Message) -> bool:
    """Once an attempt has failed or been told to stop, broken connections and transfers are only echoes."""
    if half.processes and fault.cause == "exec_failed" and rule.event != "job_ended":
        return False  # a helper such as sshd, beside the running job
    if half.stopped:
        return rule.event == "hold" or (fault.rank >= DIRECT_RANK and fault.phase not in ("input", "output"))
    if fault.fails or (half.refused and fault.cause == "auth_failed"):  # the proof may come with the clean-up
        return True
    if half.evicted or half.daemon_exit is not None:
        return False
    # A shadow that cannot reach the host afterwards still tells an outage from a broken transfer.
    return not _has_failed(half) or (half.daemon == "shadow" and half.disconnected_since is not None)


def with_fault(half: Half, fault: Fault) -> tuple[Fault, ...]:
    faults = half.faults
    if half.disconnected_since is None:
        faults = tuple(known for known in faults if known.fails or known.time >= fault.time - HINT_SECONDS)
    if any(
        known.rule == fault.rule and (known.file or not fault.file) and known.fails >= fault.fails for known in faults
    ):
        return faults
    if len(faults) < MAX_FAULTS:
        return (*faults, fault)
    weakest = min(reversed(faults), key=lambda known: (known.fails, known.rank))
    if (fault.fails, fault.rank) <= (weakest.fails, weakest.rank):
        return faults
    return (*(known for known in faults if known is not weakest), fault)


def learn(half: Half, **facts: Any) -> None:
    """Adds the facts that are known. The half gets a new dict, since its copies share the old one."""
    known: Any = facts
    if None in facts.values():
        known = {name: value for name, value in facts.items() if value is not None}
    merged: Facts = half.facts | known
    half.facts = merged


def unlearn(half: Half, name: str) -> None:
    if name in half.facts:
        rest: Any = half.facts.copy()
        del rest[name]
        half.facts = rest
