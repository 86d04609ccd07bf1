"""What `explain` prints: the answer first, then each failed attempt's two sides on one clock."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TextIO

from msgspec.structs import asdict

from pipeline.reports.diagnosis import time_of_day
from pipeline.reports.explanation import Explanation, Section, Summary
from pipeline.reports.incident import describe_incident
from pipeline.reports.json import write_results
from pipeline.reports.missing import missing_logs
from pipeline.text import duration, iso_time, plain_time, printable
from schemas.records import Attempt, Incident
from schemas.sources import SOURCES, SourceName

_NOTABLE_WAIT = 15
_WITNESS: dict[SourceName, str] = {"events": "event", "job_log": "event", "epochs": "job ad", "history": "job ad"}


def write_json(out: TextIO, explanation: Explanation, more: Mapping[str, object]) -> None:
    extra = {
        "job_ads": [{**asdict(ad), "time": ad.time and iso_time(ad.time)} for ad in explanation.ads],
        "missing_logs": [
            {"attempt": attempt.id, **log._asdict()}
            for attempt in explanation.attempts
            for log in missing_logs(attempt)
        ],
        "notes": explanation.notes,
    }
    write_results(out, explanation.attempts, explanation.incidents, explanation.findings, {**more, **extra})


def write_blocks(out: TextIO, blocks: Iterable[Iterable[str]]) -> None:
    out.write("\n\n".join("\n".join(map(printable, block)) for block in blocks) + "\n")


def summary_blocks(summary: Summary, incidents: Iterable[Incident]) -> Iterator[list[str]]:
    if summary.answer:
        yield summary.answer
    for incident in incidents:
        yield ("Incident: " + describe_incident(incident)).split("\n")
    yield from map(section_lines, summary.sections)
    if summary.notes:
        yield section_lines(Section("Notes", items=summary.notes))


def section_lines(section: Section) -> list[str]:
    return [
        section.title,
        *([*_two_sides(section.attempt), ""] if section.attempt else ()),
        *(f"  {label:<10} {text}" for label, text in section.facts),
        *(f"  {item}" for item in section.items),
    ]


def _two_sides(attempt: Attempt) -> Iterator[str]:
    day, two_sided = None, any(SOURCES[line.daemon].side == "execute" for line in attempt.lines)
    for previous, line in zip((None, *attempt.lines), attempt.lines, strict=False):
        if previous and line.time - previous.time >= _NOTABLE_WAIT:
            yield f"   ... {duration(line.time - previous.time)} later"
        if day != (day := plain_time(line.time)[:10]):
            yield f"   {day} UTC"
        name, at_execute = _WITNESS.get(line.daemon, line.daemon), SOURCES[line.daemon].side == "execute"
        side = f"        | {name:<7}" if at_execute else f"{name:<6}  |        " if two_sided else f"{name:<6}"
        yield f"{'=>' if line.deciding else '  '} {time_of_day(line.time)}  {side}  {line.text}"
