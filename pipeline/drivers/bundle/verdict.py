"""Compares what a replay blames with what the admin answered. No I/O."""

from collections.abc import Iterable
from typing import NamedTuple

from pipeline.answers import NO_INCIDENT, answer_json, describe_answer
from pipeline.drivers.bundle.manifest import Manifest
from pipeline.patterns import culprit_matches
from schemas.answer import Answer
from schemas.records import Incident


class DisputeVerdict(NamedTuple):
    answer: Answer
    blames_as_before: bool
    agrees: bool  # with the admin

    def as_json(self) -> dict[str, object]:
        return {**self._asdict(), "answer": answer_json(self.answer)}

    def lines(self) -> list[str]:
        answer = self.answer
        before = f"{answer.kind.replace('_', ' ')} {answer.key} ({answer.cause})"
        outcome = "This run gives neither that blame nor the answer."
        if self.agrees:
            outcome = "This run agrees with the answer."
        elif self.blames_as_before:
            outcome = "This run gives the disputed blame again."
        return [f"This is the bundle of a dispute. The blame was on {before}.", describe_answer(answer), outcome]


def judge(manifest: Manifest, incidents: Iterable[Incident]) -> DisputeVerdict:
    """Only incidents about the same failures count: a bundle has the lines of whatever else went on."""
    answer = manifest.answer
    same = [one for one in incidents if one.state in ("open", "resolved") and _shares_failures(one, manifest)]
    as_before = [one for one in same if (one.kind, one.key, one.cause) == (answer.kind, answer.key, answer.cause)]
    if answer.right_kind == NO_INCIDENT:
        agrees = not same
    else:
        agrees = not as_before and any(is_as_answered(one, answer) for one in same)
    return DisputeVerdict(answer, bool(as_before), agrees)


def is_as_answered(incident: Incident, answer: Answer) -> bool:
    return (
        answer.right_kind in (None, incident.kind)
        and answer.right_cause in (None, incident.cause)
        and (answer.right_key is None or culprit_matches(incident.kind, incident.key, answer.right_key))
    )


def _shares_failures(incident: Incident, manifest: Manifest) -> bool:
    if incident.first_failure > manifest.last_failure + 1 or incident.last_failure < manifest.first_failure - 1:
        return False
    return any(
        f"{submit_host}#{job}" in incident.job_ids if submit_host and job else host in incident.execute_hosts
        for submit_host, job, host in manifest.attempts
    )
