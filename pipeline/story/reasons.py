"""What the reason for a hold, an eviction or a removal means, where no failed attempt explains it."""

from typing import NamedTuple

from pipeline.diagnose.advice import fill_advice
from pipeline.knowledge.tables import Knowledge
from pipeline.parse.faults import Eviction, FaultReader
from schemas.halves import Fault


class Meaning(NamedTuple):
    summary: str | None = None
    next_step: str | None = None
    cause: str | None = None
    file: str | None = None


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

    def saved_its_work(self, text: str) -> bool:
        return self._reader.read_reason(text, 0) == Eviction("checkpointed")

    def _of_fault(self, fault: Fault, job: str | None) -> Meaning:
        rule, cause = self._knowledge.rules.get(fault.rule), self._knowledge.causes[fault.cause]
        advice = fill_advice((rule and rule.next_step) or cause.next_step, {"job": job, "file": fault.file})
        return Meaning((rule and rule.summary) or cause.summary, advice, fault.cause, fault.file)
