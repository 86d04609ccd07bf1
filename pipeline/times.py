"""Lengths of time, and times as people type them in a flag or in an address."""

import re
from datetime import UTC, datetime

DAY = 86400
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": DAY}


def read_length(text: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhd]?)", text)):
        raise ValueError(f"{text!r} is no length of time, such as 90, 90s, 10m, 2h or 1d")
    return float(found[1]) * _UNITS[found[2]]


def read_time(text: str) -> float:
    try:
        parsed = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        raise ValueError(f"{text!r} is no time, such as 2026-03-02T08:00") from None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def read_past(text: str, now: float) -> float:
    """A time, or a length of time before `now`."""
    return max(now - read_length(text), 0.0) if text.endswith(tuple("smhd")) else read_time(text)
