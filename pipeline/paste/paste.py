"""Reads a paste: the one entry point of this package."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.parse.classads import Ad
from pipeline.paste.ads import BANNER, JOBS, JobAd, long_ads, summarise
from pipeline.paste.clean import plain_text
from pipeline.paste.holds import held_ads
from pipeline.paste.logs import chunks_of, encoded, file_of, log_files, name_hosts
from pipeline.paste.reasons import starts_reason
from pipeline.paste.records import classic_events, histories, json_event
from pipeline.paste.sections import Section, split_sections
from pipeline.paste.strangers import what_it_is
from pipeline.paste.structured import take_structured
from pipeline.paste.unwrap import Entry, masked_paragraph, unwrap
from pipeline.read.dagman import as_events, tells_of_event
from pipeline.read.dates import Calendar
from pipeline.read.sniff import LOG_NAMES, daemon_of
from pipeline.redaction import redactor_for
from pipeline.settings.root import Settings
from pipeline.text import counted
from schemas.raw import Chunk
from schemas.records import derive_id
from schemas.sources import SOURCES

_NOTHING = (
    "found no hold reason, job event, job ad or log line in the text; "
    "bring `condor_q -hold`, or put `Hold reason:` before a reason in a site's own words"
)
_OF_A_JOB = ("clusterid", "globaljobid", "holdreason", "lastholdreason", "vacatereason", "numshadowstarts", BANNER)
_OF_OTHER_FILES = ("starterexitstatus", "jobclusterid")  # of startd_history and transfer_history
_TIMES = ("enteredcurrentstatus", "jobcurrentstartdate", BANNER)


@dataclass(slots=True)
class Paste:
    chunks: list[Chunk]
    ads: list[JobAd]
    notes: list[str]  # what was assumed or left out
    undated: bool = False  # some hold reason came without a time


@dataclass(slots=True)
class _Contents:
    """What the texts hold, by the kind of reader that it needs."""

    lines: list[Entry] = field(default_factory=list)  # daemons' lines, and the prose around them
    event_logs: list[list[str]] = field(default_factory=list)
    ads: list[dict[str, Any]] = field(default_factory=list)
    strangers: list[str] = field(default_factory=list)  # for each text of a kind that is not read, what it is


def read_paste(texts: Sequence[tuple[str, bytes]], settings: Settings, host: str | None = None) -> Paste:
    """`texts` are (file name, content). `host` wrote the logs, if they are all one side's."""
    if not any(data.strip() for _, data in texts):
        raise UserError("the text is empty")
    calendar, contents = Calendar(settings.logs), _Contents()
    for name, data in texts:
        _sort_out(name, plain_text(data), contents, settings, calendar)
    contents.ads = _each_once(contents.ads)
    ads = [summarise(Ad(ad)) for ad in contents.ads if BANNER not in ad]
    ads = [ad for ad in ads if ad.job or ad.shadow_starts is not None or ad.hold_reason]
    written = min(max((ad.time or 0 for ad in ads), default=0) or time.time(), time.time())
    sections = list(split_sections(contents.lines))
    files = log_files(sections, written)
    files += filter(None, (file_of("job_log", lines, written) for lines in contents.event_logs))
    notes = contents.strangers or _left_out(sections)
    ad_texts = {key: lines for key, lines in histories(contents.ads).items() if lines}
    if not (files or ads or ad_texts):
        raise UserError(notes[0] if notes else _NOTHING)
    only_submit_host = name_hosts(files, ads, host)
    notes += calendar.date_files(files)
    if not settings.logs.year and not any(ad.time for ad in ads) and any(map(calendar.lacks_year, files)):
        notes.append("The lines state no year, so the latest possible one is assumed; --year sets it.")
    for file in files:
        if not file.day_first and file.form == "lines":
            calendar.refuse_day_first(file)
    chunks = chunks_of(files, calendar, settings.pool)
    for (source, named), lines in ad_texts.items():
        stream, data = SOURCES[source].files[0], encoded(lines)
        place = only_submit_host or named
        chunks.append(Chunk(settings.pool, place, stream, derive_id(stream, data), 0, data, written // 1, 0, "UTC"))
    redactor = redactor_for(settings.logs)
    chunks = [chunk._replace(data=redactor.redact(chunk.stream, chunk.data)) for chunk in chunks]
    return Paste(chunks, ads, notes, undated=any(ad.keys().isdisjoint(_TIMES) for ad in contents.ads))


def _sort_out(name: str, text: str, contents: _Contents, settings: Settings, calendar: Calendar) -> None:
    structured, rest = take_structured(text.replace("\0", ""))
    entries = unwrap(f"==> {name} <==\n{rest}")
    from_dagman = [entry.text for entry in entries if entry.kind == "log" and tells_of_event(entry.text)]
    events = [*classic_events(entries), *(json_event(ad) for ad in structured if "eventtypenumber" in ad)]
    event_logs = [lines for lines in (events, list(as_events(from_dagman))) if lines]
    ads = [_masked(ad) for ad in structured if "eventtypenumber" not in ad] + long_ads(entries)
    for ad in ads:
        if ad.get("holdreasoncode") and not ad.get("holdreason"):
            ad["holdreason"] = "(only its code was given)"
    if not from_dagman:
        _mark_quoted_reasons(entries)
    year = settings.logs.year
    latest = datetime(year, 12, 1) if year and year != date.today().year else datetime.now()
    knowledge = load_knowledge(settings.logs.rules)
    ads += held_ads(entries, knowledge, calendar.zone, latest, unlabelled=not structured)
    ads = [ad for ad in ads if not ad.keys().isdisjoint(_OF_A_JOB) and ad.keys().isdisjoint(_OF_OTHER_FILES)]
    if from_dagman:  # the rest of its lines name no daemon
        entries = [entry for entry in entries if entry.kind != "log" or daemon_of(entry.text[:1000])]
    has_lines = any(entry.kind == "log" and daemon_of(entry.text[:1000]) for entry in entries)
    if not (event_logs or ads or has_lines) and (stranger := what_it_is(name, text)):
        contents.strangers.append(stranger)
        return
    contents.lines += entries
    contents.event_logs += event_logs
    contents.ads += ads


def _mark_quoted_reasons(entries: Sequence[Entry]) -> None:
    """A workflow system's own log has times as a daemon's has, and may quote a hold reason."""
    quoting = [entry for entry in entries if entry.kind == "log" and starts_reason(entry.text)]
    if quoting and not any(section.daemon for section in split_sections(entries)):
        for entry in quoting:
            entry.kind = "reason"


def _masked(ad: dict[str, Any]) -> dict[str, Any]:
    return {name: masked_paragraph([value]) if isinstance(value, str) else value for name, value in ad.items()}


def _each_once(ads: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A job's last ad counts, with what its earlier ones add. Equal reasons of unnamed jobs are counted."""
    found: dict[object, dict[str, Any]] = {}
    for number, ad in enumerate(ads):
        summary = summarise(Ad(ad))
        name = (summary.submit_host, summary.job) if summary.job else summary.hold_reason
        key = number if BANNER in ad or not name else name
        if known := found.get(key):
            ad = known | ad if summary.job else known | {JOBS: known.get(JOBS, 1) + summary.jobs}
        found[key] = ad
    return list(found.values())


def _left_out(sections: Sequence[Section]) -> list[str]:
    notes = []
    if unplaced := sum(len(section.lines) for section in sections if section.daemon is None):
        notes.append(
            f"Left out {counted(unplaced, 'line')} that any daemon could have written; "
            "put the log's name, such as StarterLog, on a line above."
        )
    for daemon in sorted({section.daemon for section in sections if section.daemon} - LOG_NAMES.keys()):
        notes.append(
            f"Left out the {daemon}'s lines, which tell of no job; bring the job's event log or the ShadowLog."
        )
    return notes
