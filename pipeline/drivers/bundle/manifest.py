"""What a bundle says of itself."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from schemas.answer import Answer, Time

BUNDLE_VERSION = 1
MANIFEST = "dispute.json"


class BundledHost(Struct):
    name: str
    utc_offset: Annotated[int, Meta(ge=-86400, le=86400)]  # of its stamps


class Manifest(Struct, kw_only=True):
    version: int = BUNDLE_VERSION
    answer: Answer
    first_failure: Time
    last_failure: Time
    attempts: list[tuple[str | None, str | None, str | None]]  # the incident's: submit host, job and execute host
    year: Annotated[int, Meta(ge=1990, le=2200)]
    hosts: dict[str, BundledHost]  # by folder
    settings: dict[str, dict[str, Any]]  # those that differ from their defaults
