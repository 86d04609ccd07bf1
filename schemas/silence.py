"""A silence: written by the `silence` command, kept in the store, read by whoever sends tickets."""

from msgspec import Struct


class Silence(Struct, frozen=True, kw_only=True):
    """Holds back the tickets of incidents that match every field given. The later `updated` replaces the earlier."""

    id: str
    starts: float
    ends: float
    updated: float
    pool: str | None = None
    cause: str | None = None
    kind: str | None = None
    key: str | None = None  # the culprit; * and ? are wildcards
    owner: str | None = None  # of all its jobs
    site: str | None = None  # of all its failures
    incident_id: str | None = None
    author: str | None = None
    comment: str | None = None
