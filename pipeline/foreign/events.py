"""Reads the raw topic: our own records, and the one-line JSON events of Filebeat, Vector, Fluent Bit and rsyslog."""

import json
import re
from datetime import datetime
from typing import Any, NamedTuple

from stringzilla import contains

from schemas import wire
from schemas.raw import Chunk, RawRecord
from schemas.records import derive_id
from schemas.wire import WireError
from shippers.mask import mask
from shippers.names import stream_of
from shippers.redact import Redactor

# Where each shipper puts a thing. The first that is present wins.
_LINE = ("message", "log", "msg")
_HOST = ("host.name", "host", "hostname", "agent.hostname", "agent.name")
_PATH = ("log.file.path", "file", "path", "filename")
_POOL = ("pool", "fields.pool")
_ZONE = ("timezone", "fields.timezone", "event.timezone")
_TIME = ("@timestamp", "timestamp")
_OFFSET = ("log.offset", "offset")
_IDENTITY = ("log.file.fingerprint", "log.file.inode", "log.file.idxlo")

_UTC_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)")
_BUILT_IN = Redactor()


class Event(NamedTuple):
    """One line of a log."""

    chunk: Chunk  # its `file_id` is the file's name and the day, which is all that some events tell
    name: str  # the file's name when the shipper opened it
    offset: int | None  # where the line starts in that file
    identity: str | None  # differs between files that exist at one time; a later file may have it again


def decode_any(
    value: bytes | None, key: bytes | None, received: float, default_pool: str, redactor: Redactor = _BUILT_IN
) -> RawRecord | Event:
    """The redacted record in a Kafka message, or `WireError`. The key names the host where the event does not."""
    if not value:
        raise WireError("the record is empty")
    if value.startswith(wire.MAGIC):
        record = wire.decode(value)
        # An older shipper knows fewer secrets.
        return record._replace(data=mask(record.data, contains)) if isinstance(record, Chunk) else record
    event = _parse(value)
    line, path = _text(event, _LINE), _text(event, _PATH)
    host = _text(event, _HOST) or (key or b"").decode("utf-8", "replace")
    if line is None or not path or not host:
        lacking = "message" if line is None else "host" if path else "file"
        raise WireError(f"the event has no {lacking} field; docs/other-shippers.md has configurations")
    name = path.replace("\\", "/").rpartition("/")[2]
    named = stream_of(name)
    if not named:
        raise WireError("the event's file is none of the daemon logs, EventLog and histories that are read")
    clock, utc_offset = _clock(event, received)
    zone = _text(event, _ZONE) or None
    if fixed := _UTC_OFFSET.fullmatch(zone or ""):
        zone, utc_offset = None, int(f"{fixed[1]}1") * (int(fixed[2]) * 3600 + int(fixed[3]) * 60)
    data = redactor.redact(named[0], _encode(line).removesuffix(b"\n") + b"\n")
    pool = _text(event, _POOL) or default_pool
    chunk = Chunk(pool, host, named[0], f"{name}@{int(received // 86400)}", None, data, clock, utc_offset, zone)
    wire.checked(chunk)
    identity = _field(event, _IDENTITY, str, int)
    return Event(chunk, name, _offset(event), None if identity is None else derive_id(identity))


def _parse(value: bytes) -> dict[str, Any]:
    if len(value) > wire.MAX_DATA_BYTES:
        raise WireError(f"the event is larger than {wire.MAX_DATA_BYTES >> 20} MiB")
    try:
        # rsyslog passes a legacy code page through, and some shippers leave control characters unescaped.
        event = json.loads(value.decode("utf-8-sig", "surrogateescape"), strict=False)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise WireError("neither a condorscope record nor a JSON object")
    return event


def _field(event: dict[str, Any], names: tuple[str, ...], *types: type) -> Any:
    for name in names:
        value: Any = event
        for part in (name,) if name in event else name.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        if type(value) in types:
            return value
    return None


def _text(event: dict[str, Any], names: tuple[str, ...]) -> str | None:
    text: str | None = _field(event, names, str)
    return text


def _offset(event: dict[str, Any]) -> int | None:
    offset = _field(event, _OFFSET, int, str)  # rsyslog sends it as text
    if offset in (None, ""):
        return None
    if not re.fullmatch(r"[0-9]{1,18}", str(offset)):
        raise WireError("the event's offset is not a count of bytes")
    return int(offset)


def _encode(line: str) -> bytes:
    try:
        return line.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return line.encode("utf-8", "replace")


def _clock(event: dict[str, Any], received: float) -> tuple[float, int]:
    """When the line was read, and the UTC offset of that stamp: rsyslog writes the host's, the others write UTC."""
    stamp = _field(event, _TIME, str, int, float)
    if isinstance(stamp, int | float):  # Fluent Bit counts seconds
        return (float(stamp) if 0 <= stamp < 2**33 else received), 0
    try:
        time = datetime.fromisoformat(stamp or "")
    except ValueError:
        return received, 0
    offset = time.utcoffset()
    return (received, 0) if offset is None else (time.timestamp(), int(offset.total_seconds()))
