"""A person's answer to an incident: written by `ack`, `note` and `dispute`, kept in the store, never changed."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from schemas.records import Severity

Action = Literal["ack", "unack", "note", "dispute"]
Time = Annotated[float, Meta(ge=0, le=2**32)]  # bounded, as an answer can come in a stranger's bundle


class Answer(Struct, frozen=True, kw_only=True):
    id: str
    pool: str
    incident_id: str  # the id that the incident had then
    action: Action
    time: Time
    author: str
    text: str | None = None

    # The incident as that person saw it.
    kind: str
    key: str
    cause: str
    severity: Severity
    first_failure: Time
    hosts: int = 0
    reopened: int = 0

    # What a dispute says is right.
    right_kind: str | None = None  # `none` says that it was no incident
    right_key: str | None = None
    right_cause: str | None = None
