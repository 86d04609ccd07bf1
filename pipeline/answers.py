"""What people's answers mean for an incident: who has it, and what was said of its culprit before. No I/O."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, get_args

from msgspec.structs import asdict

from pipeline.text import iso_time, plain_time
from schemas.answer import Action, Answer
from schemas.records import Incident, Severity, derive_id

NO_INCIDENT = "none"  # as a dispute's `right_kind`
EARLIER_SHOWN = 3
_RANK = get_args(Severity).index
_VERBS = {"ack": "Acknowledged by", "unack": "Handed back by", "note": "Note by", "dispute": "Disputed by"}


@dataclass(frozen=True)
class Answered:
    """All that people have said about one incident."""

    answers: tuple[Answer, ...] = ()  # oldest first
    acknowledgement: Answer | None = None  # the one in force
    earlier: tuple[Answer, ...] = ()  # notes and disputes on earlier incidents with this culprit, newest first
    lapsed: str | None = None  # why the latest `ack` no longer holds, in words


class AnswerIndex:
    """Finds an incident's answers, under its present id and its former ones."""

    def __init__(self, answers: Iterable[Answer] = ()) -> None:
        self._by_incident: dict[tuple[str, str], list[Answer]] = defaultdict(list)
        self._by_culprit: dict[tuple[str, str, str], list[Answer]] = defaultdict(list)
        for answer in answers:
            self._by_incident[answer.pool, answer.incident_id].append(answer)
            if answer.action in ("note", "dispute"):
                self._by_culprit[answer.pool, answer.kind, answer.key].append(answer)
            if answer.right_key:
                self._by_culprit[answer.pool, answer.right_kind or answer.kind, answer.right_key].append(answer)

    def of(self, incident: Incident) -> Answered:
        own = self._given_to(incident.pool, {incident.id, *incident.aliases})
        # A note that was written before the culprit settled is found through `earlier`.
        of_culprit = {
            *self._by_culprit.get((incident.pool, incident.kind, incident.key), ()),
            *(one for one in self._given_to(incident.pool, incident.earlier) if one.action in ("note", "dispute")),
        }
        earlier = [one for one in of_culprit.difference(own) if one.first_failure < incident.first_failure]
        earlier.sort(key=_order, reverse=True)
        taken = [one for one in own if one.action in ("ack", "unack")]
        ack = taken[-1] if taken and taken[-1].action == "ack" else None
        lapsed = _why_lapsed(ack, incident) if ack else None
        return Answered(own, None if lapsed else ack, tuple(earlier[:EARLIER_SHOWN]), lapsed)

    def _given_to(self, pool: str, ids: Iterable[str]) -> tuple[Answer, ...]:
        return tuple(sorted((one for name in ids for one in self._by_incident.get((pool, name), ())), key=_order))


def _why_lapsed(ack: Answer, incident: Incident) -> str | None:
    """An `ack` holds for as long as the incident is the one that this person took on."""
    seen = ack.kind, ack.key, ack.kind == "execute_host" and ack.hosts > 1
    if seen != (incident.kind, incident.key, incident.is_of_several_hosts):
        return "the culprit has changed"
    if ack.cause != incident.cause:
        return "the cause has changed"
    if _RANK(incident.severity) > _RANK(ack.severity):
        return "it has become more severe"
    return "it has failed again after it was resolved" if incident.reopened > ack.reopened else None


def answer_to(incident: Incident, action: Action, author: str, time: float, **said: str | None) -> Answer:
    """A new answer, which remembers the incident as it stands. `said` is the text and a dispute's corrections."""
    seen = ("pool", "kind", "key", "cause", "severity", "first_failure", "hosts", "reopened")
    fields: dict[str, Any] = {name: getattr(incident, name) for name in seen} | said
    answer_id = derive_id(incident.pool, incident.id, action, author, time)
    return Answer(id=answer_id, incident_id=incident.id, action=action, author=author, time=time, **fields)


def describe_answer(answer: Answer) -> str:
    """One line, such as: Note by ana at 2026-03-02 03:20:00 UTC: remounted /cvmfs."""
    said = "; ".join(filter(None, (_correction(answer), answer.text)))
    return f"{_VERBS[answer.action]} {answer.author} at {plain_time(answer.time)}" + (f": {said}" if said else "")


def describe_earlier(answer: Answer) -> str:
    """One line that leads with what was said, such as: remounted /cvmfs (ana, 2026-03-02, incident a2e2bfc9)."""
    said = "; ".join(filter(None, (_correction(answer), answer.text)))
    disputed = f"the blame on {answer.key} was disputed: " if answer.action == "dispute" else ""
    day = plain_time(answer.first_failure)[:10]
    return f"{disputed}{said} ({answer.author}, {day}, incident {answer.incident_id[:8]})"


def answer_json(answer: Answer) -> dict[str, object]:
    return {**asdict(answer), "time": iso_time(answer.time), "first_failure": iso_time(answer.first_failure)}


def answered_json(said: Answered) -> dict[str, object]:
    """The fields that an incident gains in `--json`, and a webhook's message."""
    return {
        "acknowledged_by": said.acknowledgement and said.acknowledgement.author,
        "answers": [answer_json(answer) for answer in said.answers],
        "earlier_answers": [answer_json(answer) for answer in said.earlier],
    }


def _correction(answer: Answer) -> str:
    if answer.right_kind == NO_INCIDENT:
        return "this is no incident"
    culprit = " ".join(filter(None, ((answer.right_kind or "").replace("_", " "), answer.right_key)))
    parts = (culprit and f"the culprit is {culprit}", answer.right_cause and f"the cause is {answer.right_cause}")
    return ", and ".join(filter(None, parts))


def _order(answer: Answer) -> tuple[int, str]:
    return round(answer.time * 1000), answer.id  # as the store's view sorts them
