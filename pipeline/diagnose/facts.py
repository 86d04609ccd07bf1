"""What an attempt takes from its halves as it is, each field from its best witness."""

from typing import Any

from pipeline.diagnose.sides import Sides, runs_on_execute_host
from schemas.halves import TIMED_FACTS, Half
from schemas.records import Attempt
from schemas.sources import PRECEDENCE, PROCESS_LOGS, SOURCES


def copy_facts(attempt: Attempt, sides: Sides, offset: float) -> None:
    """`offset` is how far the execute host's clock is ahead."""
    facts: dict[str, Any] = {}
    best: dict[str, Any] = {}
    for half in reversed(sorted(sides, key=lambda half: PRECEDENCE[half.daemon])):  # noqa: C413 (later ones know better)
        _copy_fields(attempt, half)
        if half.facts:
            facts |= (known := _on_one_clock(half, offset))
            for name in SOURCES[half.daemon].best_witness_of:
                if name in known:
                    best[name] = known[name]
    attempt.owner = next((half.owner for half in sides if half.owner), None)
    for name, value in (facts | best).items():
        setattr(attempt, name, value)
    if attempt.slot_freed is None and (starter := sides.starter) and starter.daemon_exit is not None:
        attempt.slot_freed = starter.last - offset


def _on_one_clock(half: Half, offset: float) -> dict[str, Any]:
    facts: Any = half.facts
    if offset and facts and runs_on_execute_host(half):
        return {name: value - offset if name in TIMED_FACTS else value for name, value in facts.items()}
    known: dict[str, Any] = facts
    return known


def _copy_fields(attempt: Attempt, half: Half) -> None:
    attempt.job = half.job or attempt.job
    if half.pilot:
        attempt.pilot = half.pilot
    if half.slot and not (attempt.slot or "").startswith(half.slot + "_"):  # keep slot1_4 rather than slot1
        attempt.slot = half.slot
    if runs_on_execute_host(half):
        attempt.starter_pid = half.pid or attempt.starter_pid
        attempt.execute_version = half.version or attempt.execute_version
    else:
        attempt.shadow_pid = half.pid if half.daemon in PROCESS_LOGS else half.pid or attempt.shadow_pid
        attempt.submit_version = half.version or attempt.submit_version
    if half.node is not None:
        attempt.node = half.node
    if half.ran:
        attempt.ran = True
    if half.job_ended and (half.exit_code is not None or half.exit_signal is not None):
        attempt.exit_code, attempt.exit_signal = half.exit_code, half.exit_signal
    if half.held:
        attempt.held = True
        if half.hold_code is not None:
            attempt.hold_code, attempt.hold_subcode = half.hold_code, half.hold_subcode
