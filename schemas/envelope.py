"""What travels between steps: one version byte, then a MessagePack list of records of one pool.

Readers ignore fields that they do not know, so a new field with a default needs no new version.
"""

from collections.abc import Iterator, Sequence

import msgspec

from schemas.halves import Half
from schemas.jobs import HeldJob, JobEvent
from schemas.records import Attempt, DaemonChange, Finding, HostStatus, Incident, Membership, Record

VERSION = 1
_HEADER_BYTES = 6  # the version, and the length of the list

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(
    list[Half | Attempt | Incident | Membership | Finding | HostStatus | DaemonChange | JobEvent | HeldJob]
).decode


class EnvelopeError(ValueError):
    """The bytes are no envelope. The message quotes nothing from them."""


class NewerEnvelope(Exception):
    """A later release wrote it. Skipping it would lose records, so the reader must stop."""


def pack(records: Sequence[Record], max_bytes: int) -> Iterator[bytes]:
    """The records in order. Only an envelope with a single record can be larger than `max_bytes`."""
    filling: list[msgspec.Raw] = []
    size = _HEADER_BYTES
    for body in map(_encode, records):
        if filling and size + len(body) > max_bytes:
            yield bytes([VERSION]) + _encode(filling)
            filling, size = [], _HEADER_BYTES
        filling.append(msgspec.Raw(body))
        size += len(body)
    yield bytes([VERSION]) + _encode(filling)


def unpack(value: bytes) -> Sequence[Record]:
    # Text starts at 0x20 or with white space, and is a stray record rather than a later version.
    if value and VERSION < value[0] < ord("\t"):
        raise NewerEnvelope(f"it has format {value[0]}, and this condorscope reads up to {VERSION}: upgrade it")
    if value[:1] != bytes([VERSION]):
        raise EnvelopeError("not a condorscope envelope")
    try:
        return _decode(value[1:])
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise EnvelopeError("the envelope is damaged, or holds an unknown kind of record") from None
