"""Makes log files of a paste's lines, names their hosts, and gives them as chunks."""

import io
import re
from collections.abc import Sequence
from functools import partial

from pipeline.parse.header import SHADOW_PREFIX
from pipeline.paste.ads import JobAd
from pipeline.paste.sections import Section
from pipeline.read.dates import Calendar
from pipeline.read.files import LogFile
from pipeline.read.hosts import name_from_logs
from pipeline.read.sniff import LOG_NAMES, stream_for
from pipeline.read.sources import Source
from pipeline.read.stamps import ending
from schemas.raw import Chunk
from schemas.records import derive_id
from schemas.sources import EXECUTE_SOURCES, SOURCES, SUBMIT_SOURCES, SourceName

_HOST_IN_CAPTION = re.compile(
    r"(?i)\b(?:on|from|of) (?!\w{0,9}log)([a-z][\w-]{0,62}(?:\.[a-z0-9-]{1,63}){1,8}\.[a-z]{2,20})\b(?![./\\]\w)"
    r"|(?<![\w.-])([a-z][\w-]{0,62}(?:\.[a-z0-9-]{1,63}){2,8})[/\\](?:Shadow|Sched|Start|Starter)Log"
)
_HIDDEN_HOST = re.compile(r"(?<=@)x{6,}\b")
_SHADOW = re.compile(SHADOW_PREFIX)
_STARTER_ADDRESS = re.compile(r"(?:Request to run on \S{1,300}|file\(s\) (?:to|from)|condor_starter) <([\d.]{7,15}):")


def encoded(lines: Sequence[str]) -> bytes:
    return ("\n".join(lines) + "\n").encode(errors="replace")


def file_of(source: SourceName, lines: Sequence[str], written: float) -> LogFile | None:
    """None where no line has a time."""
    data, stream = encoded(lines), SOURCES[source].files[0]
    saved = Source(f"the pasted {stream}", "", "", (), True, written, len(data), partial(io.BytesIO, data))
    file = LogFile(saved, daemon=source, stream=stream)
    stamp = file.dated.search(data)
    file.first_stamp = stamp[1] if stamp else b""
    return file if stamp else None


def log_files(sections: Sequence[Section], written: float) -> list[LogFile]:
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
    lines = _with_addresses(log.lines)
    if log.daemon not in LOG_NAMES or not (file := file_of(log.daemon, lines, written)):
        return None
    in_caption = _HOST_IN_CAPTION.search(log.caption)
    file.host = in_caption[1] or in_caption[2] if in_caption else ""
    file.stream = stream_for(log.daemon, log.caption, "\n".join(lines))
    return file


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


def name_hosts(files: Sequence[LogFile], ads: Sequence[JobAd], given: str | None) -> str:
    """People paste one submit host's logs, but often those of several execute hosts. Returns the one, if it is."""
    addresses = name_from_logs(files)
    submit_side = [file for file in files if file.daemon in SUBMIT_SOURCES]
    names = {file.host for file in submit_side if file.host} or {ad.submit_host for ad in ads if ad.submit_host}
    for file in submit_side if len(names) == 1 else ():
        file.host = next(iter(names))
    for file in files:
        file.host = file.host or addresses[file]
    if given:
        for file in files if len(submit_side) in (0, len(files)) else submit_side:
            file.host = given
    names = {file.host for file in submit_side} or ({given} if given and not files else names)
    return names.pop() if len(names) == 1 and len({ad.submit_host for ad in ads} - {None}) < 2 else ""


def chunks_of(files: Sequence[LogFile], calendar: Calendar, pool: str) -> list[Chunk]:
    chunks = []
    ends: dict[tuple[str, str], float] = {}
    for number, file in enumerate(sorted(files, key=lambda file: file.begins)):
        stream = file.stream
        # Excerpts of one log can be joined. Those of a nameless starter or startd may be from different machines.
        if (
            file.form == "events"
            or ends.get((file.host, stream), 0) > file.begins
            or ((file.host, stream) in ends and not file.host and file.daemon in EXECUTE_SOURCES)
        ):
            stream += f":{number}"
        ends[file.host, stream] = ending(file, calendar.zone)
        data = file.head(file.source.size)
        zone = calendar.utc_offset, calendar.zone_name
        chunks.append(Chunk(pool, file.host, stream, derive_id(stream, number, data), 0, data, file.begins, *zone))
    return chunks
