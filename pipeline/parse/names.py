"""What the names of logs, slots and addresses say."""

import re
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from pipeline.parse.header import SLOT
from schemas.sources import SourceName, source_of

USUAL_SLOT = re.compile(r"(?:slot|vm)\d+(?:_\d+)*", re.IGNORECASE)
_SLOT = re.compile(SLOT, re.ASCII)
_ADDRESS = re.compile(r"<\[?([\d.]++(?=:\d+[?>])|[^?>\]]*?)\]?(?::(\d+))?[?>]")
_ALIAS = re.compile(r"alias=(?<=[?&]alias=)([^&>]+)")
_SOCK = re.compile(r"sock=(?<=[?&]sock=)([^&>]+)")
_STARTER_NAME = re.compile(rf"(?:Error from|starter on|execution point|startd) ({SLOT}@(?:[^\s@]*@)?[\w.-]*\w)")
_IP = re.compile(r"[\d.]+|[\da-fA-F]*:[\da-fA-F:.]*")


class Address(NamedTuple):
    ip: str | None
    name: str | None
    behind_nat: bool
    endpoint: str  # tells one process of a host from the others, however the address was rewritten


@lru_cache(maxsize=1024)
def daemon_and_slot(stream: str) -> tuple[SourceName | None, str | None]:
    source, suffix = source_of(stream), stream.partition(":")[0].partition(".")[2]
    if suffix.startswith("testing"):  # the startd's probe of its starter, which runs no job
        return None, None
    usual = USUAL_SLOT.match(suffix)
    return source.name if source else None, usual[0].lower() if usual else suffix if _SLOT.fullmatch(suffix) else None


@lru_cache(maxsize=1024)
def read_address(sinful: str) -> Address:
    """Interned, since every attempt on a host names it again."""
    place, alias, sock = _ADDRESS.match(sinful), _ALIAS.search(sinful), _SOCK.search(sinful)
    ip, port = place.groups() if place else (None, None)
    name = alias and intern(alias[1])
    return Address(intern(ip) if ip else None, name, "CCBID=" in sinful, sock[1] if sock else port or "")


@lru_cache(maxsize=8192)
def split_slot_name(name: str) -> tuple[str | None, str]:
    """`slot1_8@glidein_41@exec1` is slot1_8 on exec1."""
    first, at, _ = name.partition("@")
    return intern(first) if at and _SLOT.fullmatch(first) else None, intern(name.rpartition("@")[2])


@lru_cache(maxsize=8192)
def pilot_of(name: str) -> str | None:
    """`slot1_8@glidein_41@exec1` belongs to the pilot glidein_41."""
    parts = name.split("@")
    return parts[-2] if len(parts) > 2 or (len(parts) == 2 and not _SLOT.fullmatch(parts[0])) else None


def starter_named(text: str) -> str | None:
    """The slot's full name in an error that the starter reported."""
    found = _STARTER_NAME.search(text) if "@" in text else None
    return found[1] if found else None


@lru_cache(maxsize=8192)
def is_ip(name: str) -> bool:
    return bool(_IP.fullmatch(name))


def short_name(name: str) -> str:
    return name.partition(".")[0].lower()


def same_name(one: str, other: str) -> bool:
    """Letter case aside, equal, or one is the other without its domain."""
    one, other = one.lower(), other.lower()
    return one == other or one == other.partition(".")[0] or other == one.partition(".")[0]


def is_part_of(slot: str | None, whole: str | None) -> bool:
    """`slot1_4` is carved from `slot1`, which is all that the schedd, and before 8.6 the shadow, may name."""
    return bool(slot and whole and slot.startswith(whole + "_"))
