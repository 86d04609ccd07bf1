"""Makes a job ad of each hold reason in a paste."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, tzinfo
from functools import cache
from itertools import groupby, islice
from typing import Any

from pipeline.knowledge.model import Reason
from pipeline.knowledge.tables import Knowledge
from pipeline.parse.faults import Eviction, FaultReader
from pipeline.paste.ads import JOBS
from pipeline.paste.reasons import Held, has_columns, read_held
from pipeline.paste.unwrap import Entry, masked_paragraph

MAX_PARAGRAPHS = 5000  # of prose, that are searched for a reason without a label
_WRAPPED_LINES = 8
_SCHEDD = re.compile(r"-- (?:Schedd|Submitter): (?:\S*@)?([\w.-]+) :(?:.* @ (\d\d)/(\d\d)/(\d\d) )?")
_ANALYSED = re.compile(r"(\d{1,10})\.(\d{1,10}): +(?:Job|Request) is held")
_A_PERSONS_WORDS = re.compile(r"^(?:I|We|My|Our|Why|How|What)\b|\?$")
_FENCE = ("```", "~~~")
_COMMAND = re.compile(r"(?:\S{0,80}[$#%>] +)?condor_\w+ ")


def held_ads(
    entries: Sequence[Entry], knowledge: Knowledge, zone: tzinfo, latest: datetime, unlabelled: bool
) -> Iterator[dict[str, Any]]:
    """`latest` is the last month that a date without a year can mean, unless condor_q printed its own.

    With `unlabelled`, and where there is nothing better, prose is searched for reasons too.
    """
    has_records = not unlabelled or any(entry.kind in ("log", "event", "attribute") for entry in entries)
    host = job = None
    for entry in entries if has_records else _with_unlabelled(entries, knowledge):
        if entry.kind == "reason":
            held = read_held(entry.text)
            if held.reason not in ("", "undefined"):
                yield _ad(held._replace(job=held.job or job), host, _since(held.since, zone, latest))
            job = None
        elif analysed := _ANALYSED.match(entry.text):
            job = f"{int(analysed[1])}.{int(analysed[2])}"
        elif schedd := _SCHEDD.match(entry.text):
            host = schedd[1]
            if schedd[2] and 1 <= int(schedd[2]) <= 12:
                latest = latest.replace(2000 + int(schedd[4]), int(schedd[2]), 1)


def _ad(held: Held, host: str | None, since: int | None) -> dict[str, Any]:
    cluster, _, proc = (held.job or "").partition(".")
    values = {
        "clusterid": int(cluster) if cluster else None,
        "procid": int(proc) if proc else None,
        "globaljobid": host and f"{host}#{held.job or ''}",
        "owner": held.owner,
        "enteredcurrentstatus": since,
        "holdreason": held.reason,
        "holdreasoncode": held.code,
        "holdreasonsubcode": held.subcode,
        JOBS: held.jobs,
    }
    return {name: value for name, value in values.items() if value is not None}


def _since(text: str | None, zone: tzinfo, latest: datetime) -> int | None:
    if not text:
        return None
    month, day, hour, minute = map(int, re.findall(r"\d+", text))
    try:
        return int(datetime(latest.year - (month > latest.month), month, day, hour, minute, tzinfo=zone).timestamp())
    except ValueError:
        return None


def _with_unlabelled(entries: Sequence[Entry], knowledge: Knowledge) -> Iterator[Entry]:
    """The entries, with the prose that the rules know as a reason made into one."""
    reader = FaultReader(knowledge)

    @cache
    def is_known(text: str, set_off: bool) -> bool:
        """People also write of memory and policy in their own sentences, so such words count only if set off."""
        found = reader.read_reason(read_held(text).reason, 0)
        set_off = set_off and not _A_PERSONS_WORDS.search(text)
        if isinstance(found, Eviction):
            return set_off and found.why != "unknown"
        rule = knowledge.rules.get(found.rule)
        return set_off or not (isinstance(rule, Reason) and rule.by_policy)

    paragraphs = _paragraphs([entry for entry in entries if not entry.text.startswith("==> ")])
    for lines, set_off in islice(paragraphs, MAX_PARAGRAPHS):
        yield from _reasons_in(lines, set_off, is_known)
    for lines, _ in paragraphs:
        yield from lines


def _paragraphs(entries: Sequence[Entry]) -> Iterator[tuple[list[Entry], bool]]:
    """Runs of lines, and whether a fence, a command, a colon or standing alone sets each off from the prose."""
    numbers, number, fenced, introduced = [], 0, False, False
    for entry in entries:
        divides = entry.kind == "prose" and bool(entry.text.startswith(_FENCE) or _introduces(entry.text))
        number += entry.after_blank or divides
        numbers.append((number, fenced or introduced))
        fenced ^= entry.text.startswith(_FENCE) and entry.text.count(entry.text[:3]) == 1
        introduced = divides and not entry.text.startswith(_FENCE)
        number += divides
    for _, run in groupby(zip(numbers, entries, strict=True), key=lambda pair: pair[0][0]):
        pairs = list(run)
        alone = len(pairs) == len(entries)
        yield [entry for _, entry in pairs], alone or pairs[0][0][1] or pairs[0][1].text[:1] in "`\"'"


def _introduces(text: str) -> bool:
    return bool(_COMMAND.match(text)) or (text.endswith(":") and "/" not in text and "\\" not in text)


def _reasons_in(lines: list[Entry], set_off: bool, is_known: Callable[[str, bool], bool]) -> Iterator[Entry]:
    prose = [line.text for line in lines if line.kind == "prose"]
    if len(lines) == 1 and prose and (_introduces(prose[0]) or prose[0].startswith(_FENCE)):
        yield from lines
        return
    is_list = len(prose) < len(lines) or any(map(has_columns, prose[:1]))
    set_off = set_off or is_list
    known = [
        line.kind == "prose" and number < MAX_PARAGRAPHS and is_known(line.text, set_off)
        for number, line in enumerate(lines)
    ]
    wrapped = not is_list and len(prose) <= _WRAPPED_LINES and not all(known) and max(map(len, prose)) <= 132
    if wrapped and sum(known) <= 1 and is_known(whole := masked_paragraph(prose), set_off):
        yield Entry("reason", whole)
        return
    for line, is_reason in zip(lines, known, strict=True):
        yield Entry("reason", masked_paragraph([line.text])) if is_reason else line
