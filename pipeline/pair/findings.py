"""What pairing has to tell an admin besides attempts."""

from pipeline.pair.offsets import HostClock
from pipeline.text import duration
from schemas.halves import Half
from schemas.records import Finding, derive_id
from schemas.sources import SOURCES

NOTABLE_OFFSET = 30  # seconds


def clock_finding(pool: str, host: str, offset: float, clock: HostClock) -> Finding:
    active = abs(offset) >= NOTABLE_OFFSET
    zone = " (a time zone, or a wrong clock)" if abs(offset) >= 1500 else ""
    state = f"are {duration(offset)} {'ahead of' if offset > 0 else 'behind'}" if active else "agree again with"
    return Finding(
        pool=pool,
        id=derive_id("clock_offset", pool, host),
        kind="clock_offset",
        host=host,
        time=max((samples[-1].time for samples in clock.samples.values() if samples), default=0.0),
        message=f"the log times of {host or 'the execute host'} {state} the submit host's{zone}",
        active=active,
        seconds=offset,
    )


def late_finding(half: Half) -> Finding:
    return Finding(
        pool=half.pool,
        id=derive_id("limit", half.pool, "pair.max_waiting", half.host),
        kind="limit",
        host=half.host,
        time=half.last,
        message=f"the {SOURCES[half.daemon].files[0]} of {half.host or 'the host'} came after its attempts had been "
        "let go. They count once, without what it would add: ship it sooner, or raise pair.max_waiting",
        stream=half.stream or None,
    )


def zone_finding(pool: str, host: str, error: float, time: float) -> Finding:
    way = "later" if error > 0 else "earlier"
    return Finding(
        pool=pool,
        id=derive_id("time_zone", pool, host),
        kind="time_zone",
        host=host,
        time=time,
        message=f"the logs of {host or 'the submit host'} are read in the wrong time zone, so its attempts show "
        f"{duration(error)} {way} than its job records state: give its zone with --timezone",
        active=bool(error),
        seconds=error,
    )
