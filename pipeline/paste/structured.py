"""Takes ads and events in JSON and XML out of a paste. People also quote just a few of their attributes."""

import json
import re
from contextlib import suppress
from typing import Any

from pipeline.parse.classads import MAX_DEPTH, parse_value

Values = dict[str, Any]

_OBJECT = re.compile(r'\{\s*"\w+"\s*:')
_MEMBER = re.compile(r'(?m)^([ \t>]*)"([A-Z]\w*)"\s*: *("(?:[^"\\\n]|\\.)*+"|[-\w.]+),? *$')
_BRACKETED = re.compile(r"(?m)^\[ (\w+ = .*) \],? *$")  # as -long:new prints an ad
_BRACKETED_MEMBER = re.compile(r'(?:^|; )(\w+) = ("(?:[^"\\]|\\.)*+"|-?\d[\d.E+-]{0,30}|true|false)(?=;|$)')
_XML = re.compile(
    r'</?c>|<a n="(\w+)">\s*(?:<([sir])>((?:(?!</[sir]>|<a n=").)*+)(?:</[sir]>)?|<b v="([tf])"/>)?', re.DOTALL
)
_XML_BREAK = re.compile(r"\s*\n[ \t>]*")
_MAX_BROKEN = 100  # each costs a pass over the text; later objects are read member by member
_MARKS = ("clusterid", "holdreason", "eventtypenumber")


def take_structured(text: str) -> tuple[list[Values], str]:
    """The ads, with names in lower case, and the text without them. Loose JSON members become `Name = value` lines."""
    from_json, text = _take_json(text)
    from_xml, text = _take_xml(text) if '<a n="' in text else ([], text)
    bracketed = [ad for line in _BRACKETED.findall(text) if (ad := _bracketed(line))]
    return from_json + from_xml + bracketed, _MEMBER.sub(_as_attribute, _BRACKETED.sub("", text))


def _take_json(text: str) -> tuple[list[Values], str]:
    decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: {name.lower(): value for name, value in pairs})
    ads, rest, kept, position, failures = [], [], 0, 0, 0
    while failures < _MAX_BROKEN and (found := _OBJECT.search(text, position)):
        try:
            values, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            position, failures = max(getattr(error, "pos", 0), found.end()), failures + 1
            continue
        if any(mark in values for mark in _MARKS):
            ads.append(values)
            rest.append(text[kept : found.start()])
            kept = position
    return ads, "\n".join([*rest, text[kept:]])


def _bracketed(line: str) -> Values:
    """Only plain values are of use, and the expressions among them need not be understood."""
    values: Values = {}
    for name, value in _BRACKETED_MEMBER.findall(line):
        with suppress(ValueError):
            values[name.lower()] = json.loads(value.replace("\\'", "'"), strict=False)
    return values


def _as_attribute(member: re.Match[str]) -> str:
    with suppress(ValueError):
        return f"{member[1]}{member[2]} = {literal(json.loads(member[3]))}"
    return member[0]


def _take_xml(text: str) -> tuple[list[Values], str]:
    """Entities are resolved by now, so a string runs to its closing tag whatever it holds."""
    ads: list[Values] = [{}]
    nested: list[Values] = []
    inside, name = False, ""
    for found in _XML.finditer(text):
        if found[0] == "<c>" and inside and name:
            nested.append({})
            if len(nested) <= MAX_DEPTH:
                (nested[-2] if nested[1:] else ads[-1])[name] = nested[-1]
        elif found[0] == "</c>" and nested:
            nested.pop()
        elif not found[1]:
            inside = found[0] == "<c>"
            ads.append({})
        name = (found[1] or "").lower()
        if found[2] or found[4]:
            if name in ads[-1] and not nested:
                ads.append({})
            value = _XML_BREAK.sub(" ", found[3] or "")
            typed = found[4] == "t" if found[4] else value if found[2] == "s" else parse_value(value)
            (nested or ads)[-1][name], name = typed, ""
    rest = re.sub(r"(?m)^[ \t>]*</?(?:[acl]\b|classads|[?!]).*", "", _XML.sub("", text))
    return [ad for ad in ads if ad], rest


def literal(value: Any, depth: int = 0) -> str:
    """A value as a history writes it, on one line."""
    if isinstance(value, str):
        return '"' + " ".join(value.splitlines()).replace('"', '\\"') + '"'
    if isinstance(value, bool | int | float):
        return str(value).lower()
    if isinstance(value, list) and depth < MAX_DEPTH:
        return "{ " + ",".join(literal(member, depth + 1) for member in value) + " }"
    if isinstance(value, dict) and depth < MAX_DEPTH:
        members = (f"{name} = {literal(member, depth + 1)}" for name, member in value.items() if name.isidentifier())
        return "[ " + "; ".join(members) + " ]"
    return "undefined"
