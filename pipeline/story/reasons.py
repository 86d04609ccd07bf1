"""What the reason for a hold, a removal or a job's own end means, where no failed attempt explains it."""

from typing import NamedTuple

from pipeline.diagnose.advice import fill_advice
from pipeline.knowledge.tables import Knowledge
from pipeline.parse.faults import Eviction, FaultReader
from schemas.halves import Fault

_SHELL_SIGNALS = 128  # a shell exits with this plus the signal that ended its command
_SHELL_CODES = {
    126: "from a shell: a command is not executable",
    127: "from a shell: a command or library was not found",
}


class Meaning(NamedTuple):
    summary: str | None = None
    next_step: str | None = None
    cause: str | None = None
    file: str | None = None


def exit_words(code: int | None, signal: int | None) -> str:
    return f" by signal {signal}" if signal is not None else "" if code is None else f" with exit code {code}"


class Reasons:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge, self._reader = knowledge, FaultReader(knowledge)

    def of_hold(self, text: str, code: int | None, subcode: int | None, job: str | None) -> Meaning:
        found = self._reader.read_reason(text, 0, code=code, subcode=subcode)
        if isinstance(found, Fault):
            return self._of_fault(found, job)
        codes, why = self._knowledge.codes, found.why
        return Meaning() if why == "unknown" else Meaning(codes["eviction"][why], codes["after_hold"].get(why))

    def of_removal(self, text: str) -> Meaning:
        """A site may remove a job for a limit that it went over, and says so in words of its own."""
        found = self._reader.read_reason(text, 0)
        advice = self._knowledge.codes["after_removal"].get(found.why if isinstance(found, Eviction) else found.cause)
        if not advice:
            return Meaning()
        if isinstance(found, Eviction):
            return Meaning(self._knowledge.codes["eviction"][found.why], advice)
        return self._of_fault(found, None)._replace(next_step=advice)

    def of_exit(self, code: int | None, signal: int | None) -> Meaning:
        """HTCondor has done its part where a job ends by itself, but the number may still say what went wrong."""
        if not (code or signal):
            return Meaning()
        codes, number = self._knowledge.codes, signal or code or 0
        meaning = codes["ntstatus"].get(f"0x{number & 0xFFFFFFFF:08X}") or codes["signal"].get(str(signal))
        if not signal and (by_shell := codes["signal"].get(str(number - _SHELL_SIGNALS))):
            meaning = f"from a shell, that is {by_shell}"
        meaning = meaning or (None if signal else _SHELL_CODES.get(number))
        summary = f"it ended{exit_words(code, signal)}" + (f" ({meaning})" if meaning else "")
        return Meaning(summary, "HTCondor reports no error of its own: read the job's stderr.")

    def saved_its_work(self, text: str) -> bool:
        return self._reader.read_reason(text, 0) == Eviction("checkpointed")

    def _of_fault(self, fault: Fault, job: str | None) -> Meaning:
        rule, cause = self._knowledge.rules.get(fault.rule), self._knowledge.causes[fault.cause]
        advice = fill_advice((rule and rule.next_step) or cause.next_step, {"job": job, "file": fault.file})
        return Meaning((rule and rule.summary) or cause.summary, advice, fault.cause, fault.file)
