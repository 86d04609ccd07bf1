"""Finds lines that only look like a daemon's own.

HTCondor logs a job's file names and hold reasons with their line breaks, so any user can make a message go on with
lines that have a header. Two things give such lines away: the message's own ending comes after them, and its writer's
next line shows that no time has passed.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from stringzilla import contains

from pipeline.parse.clock import StreamClock
from pipeline.parse.header import HEADER, SHADOW_PREFIX

_INSTANT = 60  # seconds within which the process that wrote a message about a job writes its next line
_DISORDER = 120  # seconds by which true lines may be out of order
_NEW_YEAR = 30 * 86400  # what a step back looks like where stamps have no year


class _Quotation(NamedTuple):
    opening: re.Pattern[str]
    ending: re.Pattern[str]
    followed_at_once: bool = True


_QUOTATIONS = (
    _Quotation(re.compile("Failed to stat file '"), re.compile(r"': [^(]{0,80}\(errno: \d")),
    _Quotation(re.compile("Failed to open file "), re.compile(r", errno = \d")),
    _Quotation(re.compile("(?:reading from|writing to) file "), re.compile(r": \(errno \d")),
    _Quotation(re.compile("URL file = "), re.compile(r" \)\|")),
    _Quotation(re.compile("initial working directory "), re.compile(r": (?:No such file|Permission|File name too)")),
    _Quotation(re.compile("invalid attribute value '"), re.compile(r"' for job \S{1,24}, ignoring"), False),
    _Quotation(re.compile(r'Failed to set \w{1,40} to "'), re.compile(r'" for job \d'), False),
    _Quotation(re.compile("put on hold: "), re.compile(r" \(by user "), False),
)
# Messages that quote a job. The schedd logs the last before any other text of a job that holds a line break.
QUOTING = re.compile(r"Failed to \w+ file|file\(s\)|Hold state|Cannot access|URL file|invalid attribute value")
_QUOTING_SIGNS = ("Failed to ", "file(s)", "Hold state", "Cannot access", "URL file", "invalid attribute value")
_WRITER = re.compile(rf"{HEADER.pattern}(?>{SHADOW_PREFIX}|)", re.ASCII)
_RUNS = re.compile(r"^([^\n]{0,14})[^\n]*+(?:\n\1[^\n]*+)*+\n?", re.MULTILINE)

Time = Callable[[str], float | None]


def without_false_headers(text: str, new_clock: Callable[[], StreamClock]) -> str:
    """The same lines at the same lengths, with the header of each that is inside another message spoilt.

    `new_clock` gives the log's clock as it stands before the text, to be used and thrown away.
    """
    if not any(contains(text, sign) for sign in _QUOTING_SIGNS):  # measured: 50 times as fast as QUOTING
        return text
    firsts = [HEADER.match(text, run.start()) for run in _RUNS.finditer(text) if run.end() > run.start()]
    clock = new_clock()
    times = [time for found in firsts if found and (time := clock.read(found[1])) is not None]
    steps_back = any(not -_DISORDER <= later - earlier <= _NEW_YEAR for earlier, later in pairwise(times))
    if (all(firsts) and not steps_back) or not QUOTING.search(text):
        return text
    lines = text.split("\n")
    headers = [_WRITER.match(line) for line in lines]
    known: dict[str, float | None] = {}

    def time_of(stamp: str) -> float | None:
        if stamp not in known:  # each by itself, so that a false stamp cannot sway the year of the next
            known[stamp] = new_clock().read(stamp)
        return known[stamp]

    quoted = set(_before_an_ending(lines, headers, time_of))
    if steps_back:
        quoted.update(_out_of_time(lines, headers, time_of))
    return "\n".join(">" + line[1:] if at in quoted and headers[at] else line for at, line in enumerate(lines))


def _before_an_ending(lines: list[str], headers: list[re.Match[str] | None], time_of: Time) -> Iterator[int]:
    """The lines between a message that breaks off and the line without a header that ends it."""
    bare = [at for at, header in enumerate(headers) if not header]
    for opening, ending, followed_at_once in _QUOTATIONS:
        previous = -1
        for end in (at for at in bare if ending.search(lines[at])):
            for start in range(end, previous, -1):
                if (opened := opening.search(lines[start])) and not ending.search(lines[start], opened.end()):
                    first, after = headers[start], headers[end + 1] if end + 1 < len(lines) else None
                    lag = (time_of(after[1]) or 0) - (time_of(first[1]) or 0) if first and after else 0
                    if lag <= _INSTANT or not followed_at_once:
                        yield from range(start + 1, end)
                    break
            previous = end


def _out_of_time(lines: list[str], headers: list[re.Match[str] | None], time_of: Time) -> set[int]:
    """The lines of another time that stand between a message about a job and its writer's next lines."""
    messages: dict[tuple[object, ...], tuple[int, float]] = {}  # the first, by writer and minute
    reach: dict[int, tuple[int, float]] = {}
    times = [header and time_of(header[1]) for header in headers]
    for at, (header, time) in enumerate(zip(headers, times, strict=True)):
        if header and time is not None:
            writer, minute = header.groups()[1:], time // _INSTANT
            for start, since in filter(None, (messages.get((writer, minute - back)) for back in (0, 1))):
                reach[start] = at, since
            if QUOTING.search(lines[at]):
                messages.setdefault((writer, minute), (at, time))
    false: set[int] = set()
    # The shortest first: false lines in two messages must not pass for a frame around the true lines between them.
    for start, (end, since) in sorted(reach.items(), key=lambda item: item[1][0] - item[0]):
        if start not in false and end not in false:
            false.update(at for at in range(start, end) if abs((times[at] or since) - since) > 2 * _DISORDER)
    return false
