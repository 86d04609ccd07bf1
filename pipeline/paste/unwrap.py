"""Rebuilds the lines that HTCondor wrote from quoted, wrapped and run-together ones, and masks them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal

from pipeline.parse.header import HEADER, SHADOW_PREFIX, STAMP, TAGS
from pipeline.paste import events
from pipeline.paste.reasons import has_columns, starts_reason
from shippers.mask import mask

# An `event` is an event's first line, and a `detail` one of its others. A `banner` ends an ad in a history.
Kind = Literal["log", "event", "detail", "attribute", "banner", "reason", "prose", "omission"]

_QUOTE = re.compile(r"^(?: {0,8}+>)++ ?")
_BAR_QUOTE = re.compile(r"^(?: {0,8}+[>|])++ ?")
_BAR_QUOTED_LINE = re.compile(rf"(?m)^[ >]{{0,20}}+\|[ >|]{{0,20}}+{STAMP}")
_STAMP = re.compile(STAMP)
_TAGGED = re.compile(rf"{TAGS}(?:(?<=\) )|{SHADOW_PREFIX})")
_ATTRIBUTE = re.compile(r"[A-Z_][\w.]{0,80} = ")
_BANNER = re.compile(r"\*\*\* (?:[A-Z]+ )?(?:Offset|ClusterId|ProcId) ?= ?\d")
_ANALYSIS = re.compile(r"Last (?:successful|failed) match")  # of condor_q -analyze, with a time but from no log
_RUN_ON_EVENT = re.compile(rf"(?<=[^\s>|]) ++(?={events.HEADER.pattern})")
_EVENT_END = re.compile(r"(?:\s\.\.\.|`+|\s)+$")
_OPEN_END = ("Details:", "Error:", " from", "held:", "was held.", "failed:", "files:")
_FOOTER = re.compile(r"Total for \w|\d+ jobs; |-- (?:Schedd|Submitter): |\S{0,80}[$#%] |\S{0,80}\$$")
_CRASH = re.compile(r"Caught signal \d|Stack dump for process")
_OMISSION = re.compile(r"(?i)[\[<(. -]*(?:\. ?\. ?\.|snip\w*|cut|truncated|\d* ?(?:more )?lines? \w+)[\]>). -]*")
_CAPTION = re.compile(
    r"(?i)--\s*$|---|[=#*~_`]{2}|[^\n]{0,60}\b(?:shadow|starter|start|startd|sched|schedd) ?log\b(?![/\\])"
)
_SENTENCE = re.compile(
    r"[A-Z][a-z']*,?(?: [\w',-]+){2,}[^/\\=<(]*[.?!:]$|(?:Thanks|Thank you|Cheers|Regards|Best|Any)\b|[A-Z][^/\\=<]*\?$"
)
_OWN_WORDS = re.compile(r"(?:I|We|My|Our|Thanks|Thank you|Cheers|Regards|Best|Any)\b")
_OPEN_ADDRESS = re.compile(r"<[\d\[][^ <>]*+$")
_NARROWEST_WRAP = 60
_WIDEST_WRAP = 132
_LONG_WORD = 16


@dataclass(slots=True)
class Entry:
    kind: Kind
    text: str
    after_blank: bool = False


@dataclass(slots=True)
class _Wrapped:
    kind: Kind
    after_blank: bool
    pieces: list[str] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)  # of each piece as it stood, with its quoting


def unwrap(text: str) -> list[Entry]:
    """Prose comes back unmasked, and is not for showing."""
    lines = _RUN_ON_EVENT.sub("\n", text).split("\n")
    wrapped = list(_gather(lines, _BAR_QUOTE if _BAR_QUOTED_LINE.search(text) else _QUOTE))
    column = _cutting_column(wrapped)
    dates = {_date_of(found[1]) for item in wrapped if item.kind == "log" and (found := HEADER.match(item.pieces[0]))}
    entries = []
    for item in wrapped:
        if item.kind in ("prose", "omission"):
            entries.append(Entry(item.kind, item.pieces[0].strip(), item.after_blank))
            continue
        whole, joints = _join(item, column)
        if item.kind == "event":
            spans = list(events.event_lines(whole[:-20] + _EVENT_END.sub("", whole[-20:])))
        else:
            spans = list(pairwise([0, *(_further_stamps(whole, dates) if item.kind == "log" else ()), len(whole)]))
        for start, end in spans:
            inner = []
            while joints and joints[-1] < end:
                inner.append(joints.pop() - start)
            line = _masked(whole[start:end], [at for at in inner if at >= 0]).rstrip()
            kind: Kind = "detail" if item.kind == "event" and start else item.kind
            entries.append(Entry(kind, line, item.after_blank and not start))
    return entries


def masked_paragraph(lines: Sequence[str]) -> str:
    """Lines of prose as one, fit for showing."""
    return _masked(" ".join(lines), [end - 1 for end in accumulate(len(line) + 1 for line in lines[:-1])])


def _gather(lines: Sequence[str], quote: re.Pattern[str]) -> Iterator[_Wrapped]:
    bodies = _unquote(lines, quote)
    filled = [at for at, body in enumerate(bodies) if body.strip()]
    gaps = [0, *(later - earlier - 1 for earlier, later in pairwise(filled))]
    current: _Wrapped | None = None
    run = 0  # lines since the last prose
    for number, at in enumerate(filled):
        line, body = lines[at], bodies[at]
        # Some mail programs put a blank line after every line; there it takes more to part two paragraphs.
        spacing = min(gaps[max(number - run + 1, number - 3) : number] or gaps[number : number + 4])
        parted = gaps[number] > spacing
        lead, kind, start = _classify(body)
        if current and _continues(current, body, kind, spacing > 0, parted):
            current.pieces.append(body)
            current.widths.append(len(line))
            run += 1
            continue
        if current:
            yield current
        if lead.strip(" \t`\"'*-•0123456789:"):
            yield _Wrapped("prose", parted, [lead], [0])
        current = _Wrapped(kind, parted, [start], [len(line)])
        run = 0 if kind == "prose" else run + 1
    if current:
        yield current


def _unquote(lines: Sequence[str], quote: re.Pattern[str]) -> list[str]:
    bodies: list[str] = []
    depth = 0
    for line in lines:
        body = quote.sub("", line)
        marks = line[: len(line) - len(body)]
        # One `>` too many closes the address that the line above left open.
        if (marks.count(">") > depth or (marks.endswith(">") and body.startswith("#"))) and _leaves_address_open(
            bodies[-4:]
        ):
            marks, body = line[: marks.rindex(">")], line[marks.rindex(">") :]
        depth = marks.count(">")
        bodies.append(body)
    return bodies


def _leaves_address_open(lines: Sequence[str]) -> bool:
    return bool(_OPEN_ADDRESS.search("".join(line[-400:] for line in lines)))


def _classify(body: str) -> tuple[str, Kind, str]:
    """Whatever stands before a log line, such as grep's file name or a chat's speaker; its kind; the line itself."""
    text = body.lstrip()
    if _CRASH.match(text):
        return "", "log", text
    if event := events.HEADER.search(text, 0, 400):
        return "", "event", text[event.start() :]
    if _ANALYSIS.match(text):
        return "", "prose", text
    if _BANNER.match(text):
        return "", "banner", text
    for found in _STAMP.finditer(text, 0, 400):
        lead, line = text[: found.start()], text[found.start() :]
        tagged = _TAGGED.match(text, found.end())
        introduced = lead.rstrip().endswith((":", "]", "`", '"', "-", "*", "•")) or lead.strip().isdigit()
        if (":" in found[0] and (introduced or not lead) and text[found.end() :].strip()) or tagged:
            return lead, "log", line.removesuffix("```").removesuffix("`") if "`" in lead else line.removesuffix("```")
        if not lead and _is_lone_header(line):
            return "", "log", line
    if _ATTRIBUTE.match(text):
        return "", "attribute", text
    if starts_reason(text):
        return "", "reason", text
    return "", "omission" if _OMISSION.fullmatch(text[:80].rstrip()) else "prose", text


def _is_lone_header(line: str) -> bool:
    """An epoch stamp with a message, or a header whose message was wrapped away whole."""
    found = HEADER.match(line)
    return bool(found and (":" in found[1] or line[found.end() :][:1].isupper() or line[found.end() :][:1] == "*"))


def _continues(current: _Wrapped, body: str, kind: Kind, spaced: bool, parted: bool) -> bool:
    if current.kind in ("prose", "omission") or kind in ("log", "event", "banner", "omission"):
        return False
    last, text = current.pieces[-1].rstrip(), body.strip()
    had_to_wrap = current.widths[-1] + 1 + len(text.partition(" ")[0]) > _NARROWEST_WRAP
    if current.kind == "event" and (events.is_body_line(text) or (len(current.pieces) == 1 and kind == "reason")):
        return True
    if parted or text.startswith(("```", "~~~")) or (current.kind in ("event", "reason") and last.endswith("`")):
        return False
    if current.kind == "event":
        return kind != "prose" or len(current.pieces) == 1 or body[0].isspace() or not _is_prose(text)
    if current.kind == "reason":
        if last.endswith(_OPEN_END):
            return kind != "attribute"
        goes_on = not text[0].isupper() or current.widths[-1] <= _WIDEST_WRAP or events.is_body_line(text)
        is_next = kind != "prose" or (has_columns(text) and has_columns(current.pieces[0])) or _FOOTER.match(text)
        return (had_to_wrap or events.is_body_line(text)) and goes_on and not is_next and not _is_prose(text)
    if kind == "reason" and (current.kind != "log" or not had_to_wrap) and not last.endswith(_OPEN_END):
        return False
    if kind == "attribute":
        return current.kind == "log" and had_to_wrap and (last.endswith(",") or " | " in last + text)
    if HEADER.fullmatch(last + " ") or (last.endswith("*") and text.startswith("*") and had_to_wrap):
        return True
    if _CAPTION.match(text) and not last.endswith(("file", "to")):
        return False
    if _SENTENCE.match(text[:300]) and (
        spaced or not had_to_wrap or last.endswith((".", ")", "*")) or text[-1] in "?:"
    ):
        return False
    return had_to_wrap or not spaced


def _is_prose(text: str) -> bool:
    """A question, a greeting or an introduction. HTCondor's reasons have plain sentences of their own."""
    return bool(_CAPTION.match(text) or (_SENTENCE.match(text[:300]) and text[-1] in "?:,") or _OWN_WORDS.match(text))


def _cutting_column(wrapped: Sequence[_Wrapped]) -> int | None:
    """A terminal cuts every long line at one column, also within words; a mail program breaks between words."""
    widths = Counter(width for item in wrapped for width in item.widths[:-1])
    if not widths:
        return None
    column = max(widths)
    longest = max(width for item in wrapped if item.kind == "log" or item.widths[1:] for width in item.widths)
    full = widths[column] + widths[column - 1]  # a space in the last column may have been trimmed
    convincing = widths[column] > 0.6 * widths.total() and full >= 0.9 * widths.total()
    return column if convincing and column == longest and (widths[column] > 2 or column in (80, 132)) else None


def _join(item: _Wrapped, column: int | None) -> tuple[str, list[int]]:
    """The text, and from last to first the places of the spaces that stand for a break."""
    parts, joints, length, in_address = [], [], 0, False
    for number, (piece, width) in enumerate(zip(item.pieces, item.widths, strict=True)):
        if number and not in_address and item.widths[number - 1] != column:
            joints.append(length)
            piece = " " + piece.lstrip()
        elif in_address:
            piece = piece.lstrip()
        piece = piece if width == column else piece.rstrip()
        still_open = in_address and ">" not in piece and " " not in piece
        in_address = still_open or _leaves_address_open([piece])
        parts.append(piece)
        length += len(piece)
    return "".join(parts), joints[::-1]


def _date_of(stamp: str) -> str:
    return stamp.partition(":")[0].rstrip("0123456789")


def _further_stamps(line: str, dates: set[str]) -> Iterator[int]:
    """Where other log lines begin inside this one."""
    header = HEADER.match(line)
    if not header:
        return
    shape = re.sub(r"\d+", "0", header[1])
    for found in _STAMP.finditer(line, header.end()):
        start, date = found.start(), _date_of(found[0])
        # The number that ended the last message runs into the date.
        extra = next(
            (extra for extra in range(4) if date[extra:] in dates and date[:extra].strip("0123456789") == ""), 0
        )
        if re.sub(r"\d+", "0", found[0]) != shape or line.endswith("last touched ", 0, start):
            continue
        if _TAGGED.match(line, found.end()) or (
            ":" in found[0] and re.match(r" \S", line[found.end() : found.end() + 2])
        ):
            yield start + extra


def _masked(line: str, joints: Sequence[int]) -> str:
    """A break may have stood for a space or have split a secret, so what is secret on any reading is masked."""
    text = line.encode("ascii", "replace")  # one byte per character
    after_long_words = [at for at in joints if " " not in line[max(at - _LONG_WORD, 0) : at]]
    hidden: set[int] = set()
    for removed in {(), tuple(joints), tuple(after_long_words)}:
        if removed:
            gone = set(removed)
            places: Sequence[int] = [at for at in range(len(text)) if at not in gone]
            reading = bytes(text[at] for at in places)
        else:
            places, reading = range(len(text)), text
        if (masked := mask(reading)) != reading:
            hidden.update(at for at, old, new in zip(places, reading, masked, strict=True) if old != new)
    return "".join("*" if at in hidden else letter for at, letter in enumerate(line)) if hidden else line
