"""Where ads and events end. An ad names its job and time last, so lines sent ahead of its end are stored without."""

from __future__ import annotations

import re

from schemas.sources import source_of

_UP_TO_THE_LAST_END = {
    "ads": re.compile(rb"(?s:.*)^\*\*\*.*\n", re.MULTILINE),
    "events": re.compile(rb"(?s:.*)(?:^\.\.\.|^\}|^\{.*\}|</c>|</classads>)[ \t\r]*\n", re.MULTILINE),
}


def whole_records(stream: str, lines: bytes) -> int:
    """How many of these bytes are whole records. In a daemon's log each line is one."""
    source = source_of(stream)
    if not source or source.form == "lines":
        return len(lines)
    found = _UP_TO_THE_LAST_END[source.form].match(lines)
    return found.end() if found else 0
