"""What an admin is told when a log cannot be taken at its word."""

import re

from pipeline.assemble.stream import Stream
from pipeline.text import counted
from schemas.records import Finding, derive_id

# Every daemon's start has this line, and a rule for it.
_VERSION_LINE = re.compile(r"\*\* \$CondorVersion: \d")


def header_findings(stream: Stream, text: str, recognised: bool, clock: float) -> list[Finding]:
    """Without this, a log in an unknown form would look like one in which nothing fails."""
    unreadable = not recognised and (stream.unreadable or bool(_VERSION_LINE.search(text)))
    if unreadable == stream.unreadable:
        return []
    stream.unreadable = unreadable
    finding = Finding(
        pool=stream.pool,
        id=derive_id("header_format", stream.pool, stream.host, stream.name),
        kind="header_format",
        host=stream.host,
        time=clock,
        message=f"the line headers of {stream.name} on {stream.host} have an unknown form, so its attempts are "
        "missed: see DEBUG_TIME_FORMAT there",
        active=unreadable,
        stream=stream.name,
    )
    return [finding]


def date_order_finding(stream: Stream) -> Finding:
    order = "day_first" if stream.clock.day_first else "month_first"
    return Finding(
        pool=stream.pool,
        id=derive_id("date_order", stream.pool, stream.host, stream.name),
        kind="date_order",
        host=stream.host,
        time=stream.clock.last or 0.0,
        message=f"the date in {stream.clock.contradicted} shows that earlier lines of {stream.name} on {stream.host} "
        f"were read with day and month swapped: set logs.date_order to {order}",
        stream=stream.name,
    )


def unreadable_finding(stream: Stream, clock: float) -> Finding:
    return Finding(
        pool=stream.pool,
        id=derive_id("unreadable_record", stream.pool, stream.host, stream.name),
        kind="unreadable_record",
        host=stream.host,
        time=clock,
        message=f"{counted(stream.unreadable_records, 'record')} of {stream.name} on {stream.host} could not be read, "
        f"the latest because {stream.unreadable_because}; the rest was read, and log_lines keeps every line",
        stream=stream.name,
    )
