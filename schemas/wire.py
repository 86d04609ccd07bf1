"""A raw record as bytes. Standard library and Python 3.9 only.

    MAGIC, one version byte, a JSON object, a newline, and for a chunk its lines in zlib format

Readers ignore fields that they do not know, so a new optional field needs no new version.
"""

from __future__ import annotations

import json
import zlib
from typing import Any

from schemas.raw import Chunk, Gap, Heartbeat, RawRecord

MAGIC = b"\x00CS"  # no text, and so no other shipper's record, begins with a zero byte
VERSION = 1
DEFAULT_TOPIC_PREFIX = "condorscope"
MAX_DATA_BYTES = 4 << 20
MAX_NAME_LENGTH = 1024
_MAX_HEADER_BYTES = 64 << 10
_LATEST_CLOCK = 2**33  # the year 2242

_KINDS: dict[str, Any] = {"chunk": Chunk, "gap": Gap, "heartbeat": Heartbeat}


class WireError(ValueError):
    """A record that cannot be read. The message gives the reason and quotes nothing from the record."""


def raw_topic(prefix: str = DEFAULT_TOPIC_PREFIX) -> str:
    return f"{prefix}.raw"


def key(record: RawRecord) -> bytes:
    return host_key(record.pool, record.host)


def host_key(pool: str, host: str) -> bytes:
    """One host's records share a partition, which keeps them in order."""
    return f"{pool}/{host}".encode("utf-8", "replace")


def encode(record: RawRecord) -> bytes:
    fields = {"kind": type(record).__name__.lower(), **record._asdict()}
    body = zlib.compress(fields.pop("data"), 1) if isinstance(record, Chunk) else b""
    return b"%b%c%b\n%b" % (MAGIC, VERSION, json.dumps(fields, separators=(",", ":")).encode(), body)


def decode(value: bytes) -> RawRecord:
    start = len(MAGIC) + 1
    if not value.startswith(MAGIC) or len(value) < start:
        raise WireError("not a condorscope record")
    if value[start - 1] != VERSION:
        raise WireError(f"record format {value[start - 1]}, but this program reads only {VERSION}: upgrade it")
    end = value.find(b"\n", start, _MAX_HEADER_BYTES)
    try:
        fields = json.loads(value[start : max(end, start)])
        kind = _KINDS[fields["kind"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise WireError("the record's header is damaged, or names an unknown kind") from None
    if kind is Chunk:
        fields["data"] = _inflate(value[end + 1 :])
    missing = [name for name in kind._fields if name not in fields and name not in kind._field_defaults]
    if missing:
        raise WireError(f"the record lacks {', '.join(missing)}")
    return checked(kind(**{name: fields[name] for name in kind._fields if name in fields}))


def checked(record: RawRecord) -> RawRecord:
    """Refuses values of a type or size that later steps could not handle."""
    for name, value in record._asdict().items():
        if not _is_valid(name, value):
            raise WireError(f"the record's {name} is not valid")
    if isinstance(record, Gap) and record.end is not None and record.end < record.start:
        raise WireError("the gap ends before it starts")
    return record


def _is_valid(name: str, value: Any) -> bool:
    if value is None:
        return name in ("offset", "end", "timezone", "code_page")
    if name == "data":
        return len(value) <= MAX_DATA_BYTES
    if name in ("offset", "start", "end", "lag_bytes", "code_page"):
        return type(value) is int and 0 <= value < 2**62
    if name == "utc_offset":
        return type(value) is int and abs(value) < 86400
    if name in ("clock", "interval"):
        return type(value) in (int, float) and bool(0 <= value < _LATEST_CLOCK)
    return type(value) is str and 0 < len(value) <= MAX_NAME_LENGTH and value.isprintable()


def _inflate(body: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(body, MAX_DATA_BYTES + 1)
    except zlib.error:
        raise WireError("the chunk's lines are damaged") from None
    if len(data) > MAX_DATA_BYTES:
        raise WireError(f"the chunk holds more than {MAX_DATA_BYTES >> 20} MiB")
    if not inflater.eof:
        raise WireError("the chunk is cut short")
    return data
