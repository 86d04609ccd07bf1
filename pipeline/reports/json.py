"""The `--json` form of results: every field is present, unknown is null, and times are ISO 8601 in UTC."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import msgspec
from msgspec.structs import asdict

from pipeline.text import iso_time
from schemas.records import Attempt, Finding, Incident

JSON_VERSION = 1
_ATTEMPT_TIMES = (
    *("started", "ended", "failed_at", "disconnected_since"),
    *("lost_contact", "transferring_since", "job_ended", "slot_freed"),
    *("job_started", "checkpointed", "reconnected", "claim_ended"),
)


def attempt_json(attempt: Attempt) -> dict[str, Any]:
    fields = _with_iso_times(attempt, *_ATTEMPT_TIMES)
    del fields["superseded"]
    fields["lines"] = [_with_iso_times(line, "time") for line in attempt.lines]
    return fields


def incident_json(incident: Incident) -> dict[str, Any]:
    fields = _with_iso_times(incident, "first_failure", "last_failure", "opened", "resolved", "last_ended")
    fields["sample"] = incident.sample and attempt_json(incident.sample)
    return fields


def finding_json(finding: Finding) -> dict[str, Any]:
    return _with_iso_times(finding, "time")


def dumps(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    if not text.isascii():  # escaped, it suits any locale and cannot steer a terminal
        text = json.dumps(json.loads(text), separators=(",", ":"))
    return text.replace("\x7f", "\\u007f")


def write_results(
    out: TextIO,
    attempts: Iterable[Attempt],
    incidents: Iterable[Incident],
    findings: Iterable[Finding],
    extra: Mapping[str, object] | None = None,
) -> None:
    """One object, streamed, with one record on each line."""
    out.write(f'{{"version": {JSON_VERSION}')
    for name, value in (extra or {}).items():
        out.write(f",\n{dumps(name)}: {dumps(value)}")
    lists: dict[str, Iterable[object]] = {
        "incidents": map(incident_json, incidents),
        "findings": map(finding_json, findings),
        "attempts": map(attempt_json, attempts),
    }
    for name, records in lists.items():
        out.write(f',\n"{name}": [')
        for number, record in enumerate(records):
            out.write(("," if number else "") + "\n" + dumps(record))
        out.write("]")
    out.write("}\n")


def _with_iso_times(record: msgspec.Struct, *names: str) -> dict[str, Any]:
    fields = asdict(record)
    for name in names:
        if fields[name] is not None:
            fields[name] = iso_time(fields[name])
    return fields
