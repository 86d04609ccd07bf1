"""Writes a paste's events and ads again as the event logs and histories that the pipeline reads."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.parse.classads import Ad
from pipeline.paste.ads import BANNER, summarise
from pipeline.paste.events import first_line
from pipeline.paste.structured import literal
from pipeline.paste.unwrap import Entry
from schemas.jobs import HELD, REMOVED
from schemas.sources import SOURCES, SourceName

_IDENTITY = ("clusterid", "procid", "globaljobid", "owner")


def classic_events(entries: Sequence[Entry]) -> list[str]:
    """Each event once, though a reply may quote it again."""
    events: list[list[str]] = []
    for entry in entries:
        if entry.kind == "event":
            events.append([first_line(entry.text)])
        elif entry.kind == "detail":
            events[-1].append("\t" + entry.text.strip())
    once = {"".join("".join(lines).split()): lines for lines in reversed(events)}
    kept = set(map(id, once.values()))
    return [line for lines in events if id(lines) in kept for line in (*lines, "...")]


def json_event(values: dict[str, Any]) -> str:
    return json.dumps({"EventTime": values.get("eventtime")} | values)


def histories(ads: Sequence[dict[str, Any]]) -> dict[tuple[SourceName, str], list[str]]:
    """The lines of a history and of an epoch history for each submit host that the ads name."""
    texts: dict[tuple[SourceName, str], list[str]] = {}
    for ad in ads:
        banner = str(ad.get(BANNER, "***"))
        source: SourceName = "epochs" if re.match(SOURCES["epochs"].signature, banner) else "history"
        lines = texts.setdefault((source, summarise(Ad(ad)).submit_host or ""), [])
        for values in [ad] if source == "epochs" else _with_earlier_hold(ad):
            shown = {name: value for name, value in values.items() if value is not None and name.isidentifier()}
            lines += [*(f"{name} = {literal(value)}" for name, value in shown.items()), f"{banner} "]
    return texts


def _with_earlier_hold(ad: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A job that was released keeps its last hold reason, and that is often what the ad was brought for."""
    reason = ad.get("lastholdreason")
    removed_while_held = (ad.get("jobstatus"), ad.get("lastjobstatus")) == (REMOVED, HELD)
    if reason and reason not in (ad.get("holdreason"), ad.get("vacatereason")) and not removed_while_held:
        hold = {f"holdreason{part}": ad.get(f"lastholdreason{part}") for part in ("", "code", "subcode")}
        yield {name: ad.get(name) for name in _IDENTITY} | hold | {"enteredcurrentstatus": ad.get("qdate")}
    if "clusterid" in ad or "holdreason" in ad or "vacatereason" in ad:
        yield ad
