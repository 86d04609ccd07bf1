"""Reads ClassAds: the `Name = value` lines of histories, and the JSON and XML of event logs.

Only literals, lists and nested ads are understood. Any other expression has no value here, as if it were undefined.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import msgspec

MAX_DEPTH = 32
_LARGEST = 2**62
_NUMBERS = (int, float)
# Histories escape only the quote, so a Windows folder's name ends in what looks like an escape.
_STRING = r'"(?:[^"\\]++|\\"(?!; \w+ = | [\]}]|,"|$)|\\)*+"'
_TOKEN = re.compile(rf'{_STRING}|[\[\]{{}}();,=]|[^\s"\[\]{{}}();,=]++')
_WHOLE_STRING = re.compile(r'"(?:[^"\\]++|\\"(?!$)|\\)*+"')
_NUMBER = re.compile(r"-?\d{1,19}(\.\d*)?([eE][+-]?\d{1,3})?")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


class Unreadable(ValueError):
    """A record that cannot be read. The message says why, and quotes nothing from it."""


class Ad:
    """Attributes by their names in lower case. One that is missing, or of another type than asked for, is None."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str) -> Any:
        return self._values.get(name)

    def text(self, *names: str) -> str | None:
        """The first of them that is a string and not empty."""
        for name in names:
            if name in self._values and type(value := self.get(name)) is str and value:
                return value
        return None

    def integer(self, *names: str) -> int | None:
        for name in names:
            if name in self._values and type(value := self.get(name)) in _NUMBERS and abs(value) < _LARGEST:
                return int(value)
        return None

    def nested(self, name: str) -> "Ad":
        value = self.get(name)
        return Ad(value if type(value) is dict else {})


class LongAd(Ad):
    """An ad whose values are still text. Each is parsed when it is asked for, and most never are."""

    def __contains__(self, name: str) -> bool:
        """A job's ad sets an attribute to undefined to remove its cluster's value, as a spooled job's HoldReason."""
        return bool(self._values.get(name, "undefined") != "undefined")

    def get(self, name: str) -> Any:
        text = self._values.get(name)
        return None if text is None else parse_value(text)


def parse_value(text: str) -> Any:
    """A string, number, bool, list, or dict with names in lower case; otherwise None."""
    if len(text) < 19 and text.isdecimal() and text.isascii():  # as most are
        return int(text)
    text = text.strip()
    if text[:1] not in ("[", "{"):
        return _literal(text)
    tokens = iter(_TOKEN.findall(text))
    return _group(next(tokens), tokens, 1)


def _literal(text: str) -> Any:
    if text[:1] == '"':
        if "\\" not in text:
            return text[1:-1] if text.find('"', 1) == len(text) - 1 else None
        return text[1:-1].replace('\\"', '"') if _WHOLE_STRING.fullmatch(text) else None
    if number := _NUMBER.fullmatch(text):
        return float(text) if number.lastindex else int(text)
    return {"true": True, "false": False}.get(text.lower())


def _group(opener: str, tokens: Iterator[str], depth: int) -> Any:
    """Reads up to the bracket that closes `opener`. A value that was cut short keeps its whole members."""
    _check_depth(depth)
    members: list[list[tuple[str, Any]]] = [[]]
    for token in tokens:
        if token == _CLOSERS[opener]:
            break
        if token in (";", ","):
            members.append([])
        else:
            members[-1].append((token, _group(token, tokens, depth + 1) if token in _CLOSERS else _literal(token)))
    if opener == "[":
        named = (member for member in members if len(member) > 2 and member[1][0] == "=")
        return {member[0][0].lower(): member[2][1] if len(member) == 3 else None for member in named}
    if opener == "{":
        return [member[0][1] if len(member) == 1 else None for member in members if member]
    return None


def from_json(text: str) -> Ad:
    try:
        return Ad(_lowered(msgspec.json.decode(text, type=dict), 1))
    except (msgspec.DecodeError, RecursionError):
        raise Unreadable("it is not valid JSON") from None


def _lowered(value: Any, depth: int) -> Any:
    if type(value) is dict:
        _check_depth(depth)
        return {name.lower(): _lowered(member, depth + 1) for name, member in value.items()}
    if type(value) is list:
        _check_depth(depth)
        return [_lowered(member, depth + 1) for member in value]
    return value


def from_xml(text: str) -> Ad:
    """`text` begins with its <c>, so it can declare no entities."""
    try:
        return Ad(_xml_value(fromstring(text), 1) or {})
    except ParseError:
        raise Unreadable("it is not valid XML") from None


def _xml_value(element: Element, depth: int) -> Any:
    _check_depth(depth)
    match element.tag:
        case "c":
            return {each.get("n", "").lower(): _xml_value(each[0], depth + 1) for each in element if len(each)}
        case "l":
            return [_xml_value(each, depth + 1) for each in element]
        case "s":
            return element.text or ""
        case "i" | "r":
            return _literal(element.text or "")
        case "b":
            return element.get("v") == "t"
    return None


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")
