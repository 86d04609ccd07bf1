"""Finds what a URL may not keep: all but its scheme, host, port and path."""

from __future__ import annotations

import re

Span = tuple[int, int]

_WORD = rb"[^\s\"|<>]*"
# HTCondor logs a URL as it was given, so it may hold spaces and quotes. It reaches as far as its parameters go on.
_GAP = rb"(?:(?! \)|\", ?\"|\"; \w+ = |://)[^\n&?<]){0,120}?"
URL = (
    rb"://(?:(?P<login>\*+|[^/\s?\"*]*)@(?!sha256:))?(?P<body>[^\s?\"|:]*(?::(?!//)[^\s?\"|:]*)*)"
    rb"(?:(?:\?|(?P<spaced> %b[?#;](?=[\w.%%-]+=)))(?P<query>%b(?:%b&(?:amp;)?[\w.%%-]+=%b)*))?"
) % (_GAP, _WORD, _GAP, _WORD)

_AUTHORITY = re.compile(rb"[^/]*").match
_HOST = re.compile(rb"[A-Za-z]:\\|\[|[^:]*(?:$|:\d*(?![\w%!$*+=~^&@#-]))").match
_LAST_AT = re.compile(rb".*@(?!sha256:)").match
_AT_AFTER_SPACE = re.compile(rb"[^\n/@]{0,60}@(?=[\w.-]+[:/])").match
_PARAMETERS = re.compile(rb"#|;(?<!&amp;)(?<!&quot;)(?<!&apos;)(?<!&[lg]t;)").search
_IMAGE = re.compile(rb"[\w.-]+(?::[\w.-]+)?(?:@sha256:|\W*$)").match
_PUNCTUATION = b").,;:]'"


def url_secrets(found: re.Match[bytes]) -> list[Span]:
    """The login, and whatever follows the path. `found` is a match of `URL`."""
    data, (start, end) = found.string, found.span("body")
    login_end = _login_end(found)
    if login_end is None:  # no host can be told from the login, so nothing stays
        return [_trimmed(data, found.start() + 3, found.end())]
    spans = [(found.start() + 3, login_end)]
    if parameters := _PARAMETERS(data, max(start, login_end), end):
        tag = data.find(b"<", parameters.end(), end)
        spans.append(_trimmed(data, parameters.end(), tag if tag >= 0 else end if found["spaced"] else found.end()))
    if found["query"]:
        spans.append(_trimmed(data, *found.span("query")))
    return spans


def _login_end(found: re.Match[bytes]) -> int | None:
    """A password may hold any character, so what does not look like a host and port is taken for a login."""
    body, start = found["body"], found.start("body")
    plain = found.end("login") if found["login"] is not None else start
    authority = _AUTHORITY(body)[0]  # type: ignore[index]
    is_host = bool(_HOST(authority)) and b"@" not in authority.partition(b"*")[2]
    may_be_login = b"." not in authority.partition(b":")[0] and (b":" in authority or found["login"] is not None)
    if (not is_host or may_be_login) and (last := _LAST_AT(body)):
        return start + last.end() - 1
    if is_host or (found.string.endswith(b"docker", 0, found.start()) and _IMAGE(body)):
        return plain
    later = None if found["query"] and not found["spaced"] else _AT_AFTER_SPACE(found.string, found.end("body"))
    return later.end() - 1 if later else None


def _trimmed(data: bytes, start: int, end: int) -> Span:
    """Without the punctuation of the sentence around it, or the escape of a quote that follows."""
    escape = b"\\" if data[end : end + 1] == b'"' else b""
    return start, start + len(data[start:end].rstrip(_PUNCTUATION + escape))
