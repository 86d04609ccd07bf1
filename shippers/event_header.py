"""The first event of a global event log, which HTCondor writes anew, in place, when it rotates the file."""

from __future__ import annotations

import re

HEADER_BYTES = 2048  # it is padded to a fixed length, which is under half of this in every format

_HEADER = re.compile(
    rb"008 \([^\n]*Global JobLog:[^\n]*\n\.\.\.[ \t\r]*\n"
    rb"|\{[^{}]*Global JobLog:[^{}]*\}[ \t\r]*\n"
    rb"|<c>(?:(?!</c>).)*Global JobLog:.*?</c>[ \t\r]*\n",
    re.DOTALL,
)


def without_header(head: bytes) -> bytes:
    """A file's first bytes with one blank line for the header, so that they stay the same for the file's whole life."""
    found = _HEADER.match(head, 0, HEADER_BYTES)
    return b" " * (found.end() - 1) + head[found.end() - 1 :] if found else head
