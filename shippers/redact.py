"""Decides what of a log may leave its host: no secret, and of an ad only the listed attributes.

The list is applied to each line by itself, and lengths are kept, so it does not matter where a file is cut into chunks.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from schemas.raw import OVERLONG, WITHHELD
from schemas.sources import AD_ATTRIBUTES, DEFAULT_SITE_ATTRIBUTE, EVENT_ATTRIBUTES, site_attributes, source_of
from shippers.mask import mask, may_continue

_NEVER = re.compile(r"(?i)Args|Arguments|Env|Environment|Capability|TransferKey|\w*ClaimId\w*|_condor_priv\w*")
_MAX_SPELLINGS = 4096

# No pattern repeats a group, which would cost 30 MB on a long line. A string lacks its end where a line was cut.
_MAY_HOLD_ATTRIBUTES = re.compile(
    rb'\n((?:\d{3} \([^\n]{10,90}? job attribute |[^\S\n]*(?:[\[{,"<\x27]|\w+ ?=))[^\n]*)'
)
_STRING = re.compile(rb'"[^"]*"?')
_ATTRIBUTE = re.compile(rb"[ \t]*(\w+|'[^']*') ?= ?")
_INLINE_AD = re.compile(rb"[ \t]*\[ (?=(?:\w+|'[^']*') = )")
_INLINE_MEMBER = re.compile(rb"(?=[^ ])(\w*)[^;]*;?")
_UPDATE = re.compile(rb"\d{3} \(.{10,80}? (?:Changing|Setting) job attribute (\S+) ")
_JSON_LINE = re.compile(rb'[\s\[{,]*"[^"]*"\s*:| +"|\t\t+"')
_JSON_MEMBER = re.compile(rb'("[^"]*"?)(?:\s*(:)\s*("[^"]*"?|[\w.+-]+)?)?')
_XML_LINE = re.compile(rb"\s*</?(?:a|c|l|s|e|classads)[ >]")
_XML_VALUE = rb"<(?:s|e|i|r|at|rt)>[^<]*(?:</\w+>)?|<(?:b|un|er)\b[^<>]*>"
_XML_MEMBER = re.compile(rb'<a n="([^"]*)">(?:(?:%b)(</a>|$)?)?|%b' % (_XML_VALUE, _XML_VALUE))


class Redactor:
    """`attributes` are a site's additions to the list. `contains` is passed on to `mask`."""

    def __init__(
        self,
        attributes: Iterable[str] = (),
        site_attribute: str = DEFAULT_SITE_ATTRIBUTE,
        contains: Callable[[bytes, bytes], bool] | None = None,
    ) -> None:
        names = (*AD_ATTRIBUTES, *attributes, *site_attributes(site_attribute))
        in_ads = {name.lower().encode() for name in names if not _NEVER.fullmatch(name)}
        self._in_ads, self._in_events = in_ads, in_ads | {name.lower().encode() for name in EVENT_ATTRIBUTES}
        self._contains = contains
        self._spellings: set[bytes] = set()  # of listed attributes, as ads have had them

    def redact(self, stream: str, data: bytes) -> bytes:
        """`data` is any number of that stream's whole lines."""
        data, source = mask(data, self._contains), source_of(stream)
        if not source or source.form == "lines":
            return data
        if b"\r\n" not in data:
            return self._listed(source.form, data)
        # Line ends stay, so that a file is recognised whether they were changed before this or after.
        kept = self._listed(source.form, data.replace(b"\r\n", b"\n")).split(b"\n")
        return b"\n".join([new + old[len(new) :] for new, old in zip(kept, data.split(b"\n"))])

    def _listed(self, form: str, data: bytes) -> bytes:
        if form == "events":
            return _MAY_HOLD_ATTRIBUTES.sub(lambda line: b"\n" + self._event_line(line[1]), b"\n" + data)[1:]
        spellings, ad_line = self._spellings, self._ad_line
        lines = data.split(b"\n")
        return b"\n".join([line if line[: line.find(b" = ") + 3] in spellings else ad_line(line) for line in lines])

    def _ad_line(self, line: bytes) -> bytes:
        """A value may hold a line break. Whose rest a line is cannot be told, so only its closing quote stays."""
        found = _ATTRIBUTE.match(line)
        if found and found[1].lower() in self._in_ads:
            if len(self._spellings) < _MAX_SPELLINGS:
                self._spellings.add(found[1] + b" = ")
            return line
        if found and not (line.endswith(b'"') and line.count(b'"') == 1):
            return b" " * len(line)
        if line.startswith(b"*** ") or not line.strip():
            return line
        return (b'"' if line.rstrip().endswith(b'"') else b"").rjust(len(line), b"?")

    def _event_line(self, line: bytes) -> bytes:
        """Each line shows its own format, since a change of settings leaves several in one file."""
        if found := _ATTRIBUTE.match(line):
            return line if found[1].lower() in self._in_events else b" " * len(line)
        if _JSON_LINE.match(line):
            return _overwritten(line, _JSON_MEMBER.finditer(_without_escapes(line)), self._json_member)
        if _XML_LINE.match(line):
            return _overwritten(line, _XML_MEMBER.finditer(line), self._xml_member)
        if found := _INLINE_AD.match(line):
            bare = _overwritten(line, _STRING.finditer(_without_escapes(line)), lambda _: b"_")
            members = _INLINE_MEMBER.finditer(bare, found.end(), len(bare.rstrip().removesuffix(b"]")))
            return _overwritten(line, members, self._inline_member)
        if (found := _UPDATE.match(line)) and found[1].lower() not in self._in_ads:
            return found[0].ljust(len(line))
        return line

    def _inline_member(self, found: re.Match[bytes]) -> bytes | None:
        return None if found[1].lower() in self._in_events else b""

    def _json_member(self, found: re.Match[bytes]) -> bytes | None:
        """What is left is still JSON. The members of a nested ad are judged one by one, and a list's strings go."""
        name, colon, value = found.groups()
        if colon and name.strip(b'"').lower() in self._in_events:
            return None
        return b'"":0' if value else b'"":' if colon else b'""'

    def _xml_member(self, found: re.Match[bytes]) -> bytes | None:
        name, end = found.groups()
        if name and name.lower() in self._in_events:
            return None
        return b'<a n="">' if name is not None and end is None else b""


def _without_escapes(line: bytes) -> bytes:
    return line.replace(b"\\\\", b"__").replace(b'\\"', b"__")


def _overwritten(
    line: bytes, parts: Iterable[re.Match[bytes]], stand_in: Callable[[re.Match[bytes]], bytes | None]
) -> bytes:
    """Each part that has a stand-in is replaced by it, padded with spaces."""
    result = bytearray(line)
    for part in parts:
        if (text := stand_in(part)) is not None:
            start, end = part.span()
            result[start:end] = text.ljust(end - start)[: end - start]
    return bytes(result)


def needs_earlier_lines(stream: str, data: bytes) -> bool:
    """Whether `data` may begin within a job's arguments. In an ad, no line of those is kept anyway."""
    source = source_of(stream)
    form = source.form if source else "lines"
    return data.startswith(b"\t") if form == "events" else form == "lines" and may_continue(data)


def why_cut(beginning: bytes) -> str:
    """The reason for the gap after the redacted beginning of an overlong line."""
    return WITHHELD if beginning.endswith(b" " * 1024 + b"\n") else OVERLONG
