"""Finds and checks the name of a time zone."""

import difflib
import zoneinfo

from pipeline.errors import UserError
from shippers.host import local_timezone


def zone_name(chosen: str | None) -> str | None:
    """`chosen` as the zone database spells it, or this machine's zone; None if that has no name."""
    if chosen:
        return chosen if _is_zone(chosen) else _respell(chosen)
    return local_timezone()


def _is_zone(name: str) -> bool:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def _respell(chosen: str) -> str:
    zones = {zone.lower(): zone for zone in sorted(zoneinfo.available_timezones())}
    if chosen.lower() in zones:
        return zones[chosen.lower()]
    close = [zone for zone in zones if zone.endswith("/" + chosen.lower())]
    close = close or difflib.get_close_matches(chosen.lower(), zones, 1, 0.75)
    advice = f"did you mean {zones[close[0]]}?" if close else "use a name such as America/Chicago or UTC"
    raise UserError(f"unknown time zone {chosen!r}: {advice}")
