"""Reads a paste: the one entry point of this package."""

import io
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pipeline.errors import UserError
from pipeline.parse.header import SHADOW_PREFIX
from pipeline.paste.ads import JobAd, read_ads
from pipeline.paste.clean import plain_text
from pipeline.paste.sections import Section, split_sections
from pipeline.paste.unwrap import unwrap
from pipeline.read.archives import Unpacker
from pipeline.read.dates import Calendar
from pipeline.read.files import DATED_LINE, LogFile
from pipeline.read.hosts import name_from_logs
from pipeline.read.limits import MAX_PASTE, MIB
from pipeline.read.readers import Scratch
from pipeline.read.sniff import LOG_NAMES, stream_for
from pipeline.read.sources import Source
from pipeline.read.stamps import ending
from pipeline.settings.root import Settings
from pipeline.text import counted
from schemas.raw import Chunk
from schemas.records import SUBMIT_DAEMONS, derive_id
from shippers.mask import mask

_HOST_IN_CAPTION = re.compile(
    r"(?i)\b(?:on|from|of) (?!\w{0,9}log)([a-z][\w-]{0,62}(?:\.[a-z0-9-]{1,63}){1,8}\.[a-z]{2,20})\b(?![./\\]\w)"
    r"|(?<![\w.-])([a-z][\w-]{0,62}(?:\.[a-z0-9-]{1,63}){2,8})[/\\](?:Shadow|Sched|Start|Starter)Log"
)
_HIDDEN_HOST = re.compile(r"(?<=@)x{6,}\b")
_SHADOW = re.compile(SHADOW_PREFIX)
_STARTER_ADDRESS = re.compile(r"(?:Request to run on \S{1,300}|file\(s\) (?:to|from)|condor_starter) <([\d.]{7,15}):")


@dataclass(slots=True)
class Paste:
    chunks: list[Chunk]
    ads: list[JobAd]
    notes: list[str]  # what was assumed or left out


def read_paste(texts: Sequence[tuple[str, bytes]], settings: Settings, host: str | None = None) -> Paste:
    """`texts` are (file name, content). `host` wrote the logs, if they are all one side's."""
    texts = list(_unpacked(texts))
    if not any(data.strip() for _, data in texts):
        raise UserError("the text is empty")
    entries = unwrap("\n\n".join(f"==> {name} <==\n{plain_text(data)}" for name, data in texts))
    ads = read_ads(entry.text for entry in entries if entry.kind == "attribute")
    sections = list(split_sections(entries))
    written = min(max((ad.time or 0 for ad in ads), default=0) or time.time(), time.time())
    files = _log_files(sections, written)
    notes = _left_out(sections)
    if not files and not ads:
        raise UserError(notes[0] if notes else "found no HTCondor log line or job ad in the text")
    _name_hosts(files, ads, host)
    calendar = Calendar(settings.logs)
    notes += calendar.date_files(files)
    if not settings.logs.year and not any(ad.time for ad in ads) and any(map(calendar.lacks_year, files)):
        notes.append("The lines state no year, so the latest possible one is assumed; --year sets it.")
    for file in files:
        if not file.day_first:
            calendar.refuse_day_first(file)
    return Paste(_chunks(files, calendar, settings.pool), ads, notes)


def _unpacked(texts: Sequence[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    def refuse(label: str, fault: object) -> None:
        raise UserError(f"{label} {fault}")

    left = MAX_PASTE
    for name, data in texts:
        given = Source(name, name, "", (), True, 0, len(data), partial(io.BytesIO, data))
        for source, _ in Unpacker(Scratch(), refuse).unpack(given) if len(data) <= left else [(given, b"")]:
            text = source.open().read(left + 1)
            if (left := left - len(text)) < 0:
                raise UserError(
                    f"a paste may have {MAX_PASTE // MIB} MiB at most; give whole logs to `condorscope analyze`"
                )
            yield "/".join((*source.folders, source.name)), text


def _log_files(sections: Sequence[Section], written: float) -> list[LogFile]:
    """A file for each caption, and for each daemon under it."""
    logs: list[Section] = []
    latest: dict[str, Section] = {}
    for section in sections:
        if section.daemon not in LOG_NAMES:
            continue
        log = latest.get(section.daemon)
        if not log or section.caption not in ("", log.caption):
            log = latest[section.daemon] = Section(section.daemon, section.caption)
            logs.append(log)
        log.lines += section.lines
    return [file for log in logs if (file := _log_file(log, written))]


def _log_file(log: Section, written: float) -> LogFile | None:
    text = "\n".join(_with_addresses(log.lines)) + "\n"
    data = mask(text.encode(errors="replace"))
    stamp = DATED_LINE.search(data)
    if not stamp or log.daemon not in LOG_NAMES:
        return None
    opener = partial(io.BytesIO, data)
    source = Source(f"the pasted {LOG_NAMES[log.daemon]}", "", "", (), True, written, len(data), opener)
    in_caption = _HOST_IN_CAPTION.search(log.caption)
    host = in_caption[1] or in_caption[2] if in_caption else ""
    stream = stream_for(log.daemon, log.caption, text)
    return LogFile(source, first_stamp=stamp[0], daemon=log.daemon, stream=stream, host=host)


def _with_addresses(lines: Sequence[str]) -> list[str]:
    """List archives take slot1@host for a mail address and cross the host out, which makes all hosts look like one."""
    shadows = [found[0] if (found := _SHADOW.search(line, 0, 200)) else None for line in lines]
    addresses = {}
    for shadow, line in zip(shadows, lines, strict=True):
        if shadow and (found := _STARTER_ADDRESS.search(line)):
            addresses[shadow] = found[1]
    return [
        _HIDDEN_HOST.sub(addresses[shadow], line) if shadow and shadow in addresses else line
        for shadow, line in zip(shadows, lines, strict=True)
    ]


def _name_hosts(files: Sequence[LogFile], ads: Sequence[JobAd], given: str | None) -> None:
    """People paste one submit host's logs, but often those of several execute hosts."""
    addresses = name_from_logs(files)
    submit_side = [file for file in files if file.daemon in SUBMIT_DAEMONS]
    names = {file.host for file in submit_side if file.host} or {ad.submit_host for ad in ads if ad.submit_host}
    for file in submit_side if len(names) == 1 else ():
        file.host = next(iter(names))
    for file in files:
        file.host = file.host or addresses[file]
    if given:
        for file in files if len(submit_side) in (0, len(files)) else submit_side:
            file.host = given


def _chunks(files: Sequence[LogFile], calendar: Calendar, pool: str) -> list[Chunk]:
    chunks = []
    ends: dict[tuple[str, str], float] = {}
    for number, file in enumerate(sorted(files, key=lambda file: file.begins)):
        stream = file.stream
        # Excerpts of one log can be joined. Those of a nameless starter or startd may be from different machines.
        if ends.get((file.host, stream), 0) > file.begins or (
            (file.host, stream) in ends and not file.host and file.daemon not in SUBMIT_DAEMONS
        ):
            stream += f":{number}"
        ends[file.host, stream] = ending(file, calendar.zone)
        data = file.head(file.source.size)
        zone = calendar.utc_offset, calendar.zone_name
        chunks.append(Chunk(pool, file.host, stream, derive_id(stream, number, data), 0, data, file.begins, *zone))
    return chunks


def _left_out(sections: Sequence[Section]) -> list[str]:
    notes = []
    if unplaced := sum(len(section.lines) for section in sections if section.daemon is None):
        notes.append(
            f"Left out {counted(unplaced, 'line')} that any daemon could have written; "
            "put the log's name, such as StarterLog, on a line above."
        )
    for daemon in sorted({section.daemon for section in sections if section.daemon} - LOG_NAMES.keys()):
        notes.append(f"Left out the {daemon}'s lines: only shadow, starter, startd and schedd logs are read.")
    return notes
