"""What the journal holds, and its stored form. Times are by this machine's clock unless they come from an incident."""

import json
from collections.abc import Sequence
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from pipeline.errors import UserError
from schemas.answer import Answer
from schemas.records import Incident, Severity, derive_id
from schemas.silence import Silence

JOURNAL_VERSION = 1
OVERFLOW_PREFIX = "overflow-"
SILENT_CAUSE = "silent_host"  # of the incident that stands for silent submit hosts


def severity_rank(severity: Severity) -> int:
    return get_args(Severity).index(severity)


class Facts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The part of an incident that decides whether its ticket needs a comment."""

    state: Literal["open", "resolved", "withdrawn", "merged"]
    last_failure: float
    attempts: int
    severity: Severity = "minor"
    culprit: tuple[str, str] | None = None  # kind and name; an overflow ticket has none
    cause: str | None = None
    hosts: int = 0
    relapses: int = 0
    incidents: int = 1

    @classmethod
    def of(cls, incident: Incident) -> "Facts":
        return cls(
            state=incident.state,
            last_failure=incident.last_failure,
            attempts=incident.attempts,
            severity=incident.severity,
            culprit=(incident.kind, incident.culprit_name),
            cause=incident.cause,
            hosts=incident.hosts,
            relapses=incident.reopened,
        )

    @classmethod
    def of_overflow(cls, incidents: Sequence[Incident]) -> "Facts":
        return cls(
            state="open" if any(incident.state == "open" for incident in incidents) else "resolved",
            last_failure=max((incident.last_failure for incident in incidents), default=0),
            attempts=sum(incident.attempts for incident in incidents),
            severity=max((incident.severity for incident in incidents), key=severity_rank, default="minor"),
            incidents=len(incidents),
        )


class Ref(Struct, frozen=True, omit_defaults=True):
    """How to find a ticket again."""

    id: str
    url: str | None = None
    extra: dict[str, str] = {}  # whatever else the target must repeat in later messages


class KnownIncident(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="seen"):
    """An incident's latest value."""

    incident: Incident
    since: float  # when it entered its state
    updated: float
    culprit_since: float = 0  # when its culprit last changed
    merged_into: str | None = None
    asked_for: bool = False  # someone asked for its ticket, however old it is
    fresh_at: float | None = None  # when a failure came that was news although its stamp is old

    @property
    def journal_key(self) -> str:
        return f"incident/{self.incident.pool}/{self.incident.id}"


class Posting(Struct, frozen=True):
    """A comment that may have arrived although no reply said so."""

    id: str
    began: float
    facts: Facts  # what it says


class Ticket(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="ticket"):
    """One target's ticket, from the moment that it is owed."""

    target: str
    pool: str
    incident_id: str  # the incident that it was opened for, which may since have been merged into another
    admitted: float
    severity: Severity = "minor"  # when it was admitted
    open_until: float = 0  # it stays open until then, though its incident was resolved before it was admitted
    folded_into: str | None = None  # the overflow ticket that stands in for it
    intent: float | None = None  # when a create that may have taken effect began
    searched: float | None = None  # when the last search that found nothing began
    ref: Ref | None = None
    created: float | None = None
    told: Facts | None = None  # what its readers last heard
    told_at: float = 0
    refreshed_at: float = 0
    messages: int = 0  # without those that pass on an answer
    posting: Posting | None = None
    answers_told: tuple[str, ...] = ()  # ids
    acknowledged: bool = False  # its readers last heard that someone has it
    owner: str | None = None  # the one user whom it is mailed to
    set_state: Literal["open", "closed"] | None = None  # announced, and not yet carried out
    closed_by_person: bool = False
    tries: int = 0
    replies_lost: int = 0
    retry_at: float = 0
    error: str | None = None
    refused: str | None = None  # the action whose error will not pass by itself

    @property
    def key(self) -> str:
        """The ticket's mark in the tracker: one word of letters and digits, so that every search finds it whole."""
        return "cs" + derive_id(self.pool, self.incident_id)

    @property
    def journal_key(self) -> str:
        return f"ticket/{self.target}/{self.pool}/{self.incident_id}"

    @property
    def is_overflow(self) -> bool:
        return self.incident_id.startswith(OVERFLOW_PREFIX)


class Silences(Struct, frozen=True, tag="silences"):
    """The store's silences as last read, for a restart while the store is down."""

    silences: tuple[Silence, ...] = ()

    @property
    def journal_key(self) -> str:
        return "silences"


class KnownAnswer(Struct, frozen=True, tag="answer"):
    """An answer to a known incident, so that it holds after a restart while the store is down."""

    answer: Answer

    @property
    def journal_key(self) -> str:
        return f"answer/{self.answer.id}"


class SubmitHost(Struct, frozen=True, omit_defaults=True, tag="submit_host"):
    """A submit host from which heartbeats are expected."""

    pool: str
    host: str
    interval: float
    silent_since: float | None = None

    @property
    def journal_key(self) -> str:
        return f"host/{self.pool}/{self.host}"


class Running(Struct, frozen=True, tag="running"):
    """When the service last ran, which tells the next one what it has missed."""

    until: float

    @property
    def journal_key(self) -> str:
        return "running"


JournalEntry = KnownIncident | Ticket | Silences | KnownAnswer | SubmitHost | Running
_decoder: msgspec.msgpack.Decoder[JournalEntry] = msgspec.msgpack.Decoder(JournalEntry)


def encode(entry: JournalEntry) -> bytes:
    try:
        packed = msgspec.msgpack.encode(entry)
    except UnicodeEncodeError:  # a lone surrogate, as from a folder's name, must not keep a batch out of the journal
        text = json.dumps(msgspec.to_builtins(entry), ensure_ascii=False)
        packed = msgspec.msgpack.encode(json.loads(text.encode(errors="replace")))
    return bytes([JOURNAL_VERSION]) + packed


def decode(key: str, value: bytes) -> JournalEntry:
    if value and value[0] > JOURNAL_VERSION:
        raise UserError(
            f"the ticket journal has format {value[0]}, and this condorscope reads up to {JOURNAL_VERSION}: upgrade it"
        )
    try:
        return _decoder.decode(value[1:])
    except msgspec.DecodeError as error:
        raise UserError(f"the ticket journal's entry {key} is damaged: {error}") from None
