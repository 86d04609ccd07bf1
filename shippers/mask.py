"""Overwrites secrets with asterisks. Lengths are kept, so offsets stay true, and masking twice changes nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from shippers.mask_rules import RULES
from shippers.mask_urls import Span

LOOK_BACK = 128 << 10  # bytes of one message's earlier lines; Linux takes no longer argument

_SEARCHES = [(rule, re.compile(rule.pattern).finditer) for rule in RULES]
_SIGNS = [(sign, number) for number, rule in enumerate(RULES) for sign in rule.signs]
_STAMPED = re.compile(rb"(?!\t?')(?:[^\n]{0,30}?\d:\d\d:\d\d|\(?\d{9,10}[.) ])").match
_LINE = re.compile(rb"[\r\n]*([^\n]*[^\r\n])").match
# Lines without a time that are no part of the message before them.
_OWN_LINE = re.compile(rb"Stack dump for process |Caught signal \d|\.\.\.\r?$|\tCode \d+ Subcode ", re.MULTILINE).match
_REASON = re.compile(rb", \.\.\.\) failed|: (?:invalid interpreter |\(errno=)").search
# A line of an ad or an event, in classic, JSON or XML spelling, and the strings in it.
_SPELLING = re.compile(rb'[ \t]*(?:(\w+ = ")|([\[{ ]*"\w+" ?:)|(<(?:c>|a n=")))').match
_STRINGS = (
    re.compile(rb'"([^\n]*?)(?:";?)?\r?$').finditer,
    re.compile(rb'"((?:[^"\\\r\n]|\\.)*)"?').finditer,
    re.compile(rb"<[se]>([^<\r\n]*)").finditer,
)


def mask(data: bytes, contains: Callable[[bytes, bytes], bool] | None = None) -> bytes:
    """`data` is any number of whole lines, in an encoding that keeps ASCII as it is.

    `contains` is a substring test that is faster than `re`, as Python's own is not. It changes only the time.
    """
    spans: list[Span] = []
    open_ends: dict[int, int] = {}
    strings: dict[int, list[Span] | None] = {}
    searches = _SEARCHES
    if contains:
        signed = {number for sign, number in _SIGNS if contains(data, sign)}
        searches = [_SEARCHES[number] for number in sorted(signed)]
    for rule, find in searches:
        line_start = line_end = -1
        for found in find(data):
            for start, end in rule.secrets(found):
                if start >= end:
                    continue
                if start > line_end:
                    line_start, line_end = data.rfind(b"\n", 0, start) + 1, _line_end(data, start)
                    if line_start not in strings:
                        strings[line_start] = _within_strings(data, line_start, line_end)
                if rule.runs_on and end >= line_end:
                    open_ends[line_end] = line_start
                # Text that was found inside a string is left to that string, so that its record stays readable.
                if strings[line_start] is None or rule.names_attribute:
                    spans.append((start, end))
    for inside in strings.values():
        spans += inside or ()
    covered = -1
    for line_end in sorted(open_ends):
        if line_end > covered:
            for span in _continuation(data, open_ends[line_end], line_end):
                spans.append(span)
                covered = span[1]
    return _overwritten(data, spans)


def mask_after(before: bytes, data: bytes) -> bytes:
    """Masks the first lines of `data` where they go on with a secret that `before`, masked or not, left open."""
    if not before or not may_continue(data):
        return data
    line = open_line(mask(before))
    whole = line + data
    if not line or (line.strip(b"\t*\n") and mask(line + b"'x") == line + b"'x"):  # its secret does not run on
        return data
    return _overwritten(whole, list(_continuation(whole, 0, len(line) - 1)))[len(line) :]


def may_continue(data: bytes) -> bool:
    """Whether the first line may belong to an earlier message."""
    return bool(data) and not _STAMPED(data)


def open_line(masked: bytes) -> bytes:
    """All that `mask_after` needs of masked text: its last line, if that ends in a secret."""
    text = masked.rstrip(b"\r\n")
    return text[text.rfind(b"\n") + 1 :] + b"\n" if text.endswith(b"*") else b""


def _line_end(data: bytes, position: int) -> int:
    end = data.find(b"\n", position)
    end = len(data) if end < 0 else end
    while end > position and data[end - 1] == 13:
        end -= 1
    return end


def _within_strings(data: bytes, start: int, end: int) -> list[Span] | None:
    """The secrets in each string of an ad's line; None for any other line."""
    if not (spelling := _SPELLING(data, start, end)):
        return None
    return [
        (string.start(1) + first, string.start(1) + last)
        for string in _STRINGS[(spelling.lastindex or 1) - 1](data, start, end)
        for rule, find in _SEARCHES
        for found in find(string[1])
        for first, last in rule.secrets(found)
        if first < last
    ]


def _continuation(data: bytes, line_start: int, position: int) -> Iterator[Span]:
    """The lines that carry on the arguments or environment with which a line ends.

    In a daemon's log those are the lines without a time, and in an event the indented ones. Anywhere else it takes
    the quote that HTCondor puts around a line break.
    """
    in_event = data.startswith(b"\t", line_start) and not _SPELLING(data, line_start)
    in_log = _STAMPED(data, line_start) or not data[line_start:position].strip(b"*")
    while line := _LINE(data, position):
        start, position = line.span(1)
        quoted = data.startswith((b"'", b"&apos;"), start)
        follows = data.startswith(b"\t", start) if in_event else in_log and not _STAMPED(data, start)
        if not (quoted or follows) or _OWN_LINE(data, start):
            return
        start += in_event and not quoted
        if reason := _REASON(data, start, position):
            yield start, reason.start()
            return
        if not (in_log or in_event) and line[1].endswith((b'"', b"</s></a>")):
            yield start, position - (1 if line[1].endswith(b'"') else 8)
            return
        yield start, position


def _overwritten(data: bytes, spans: list[Span]) -> bytes:
    if not spans:
        return data
    masked = bytearray(data)
    for start, end in spans:
        masked[start:end] = b"*" * (end - start)
    return bytes(masked)
