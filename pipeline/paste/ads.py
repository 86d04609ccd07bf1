"""Job ads: reads those in `Name = value` form, and sums up what any ad says of its job's history."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from pipeline.parse.classads import Ad, Unreadable, parse_value
from pipeline.paste.unwrap import Entry

JOBS = "#jobs"  # no attribute of HTCondor's: how many jobs the text says are alike
BANNER = "#banner"
LOOP_STARTS = 5

# Attributes get run together, so a name is looked for anywhere in a line.
_ATTRIBUTE = re.compile(
    r'(?<![A-Za-z_.])([A-Za-z_]\w{0,80}) = ("(?:[^"\\]|\\"(?!$)|\\)*+"|[\[{].*|-?\d+(?:\.\d+)?|true|false)?'
)
_TEXTS = ("reason", "remotehost", "owner", "globaljobid", "transferinput")
_GLOBAL_ID = re.compile(r"(?:[^#@]*@)?([^#]+)#(?:\d+#)?(\d+\.\d+)?")


class JobAd(Struct, kw_only=True):
    job: str | None
    submit_host: str | None
    owner: str | None
    last_slot: str | None
    shadow_starts: int | None
    shadow_exceptions: int | None
    job_starts: int | None
    wall_seconds: int | None
    transfer_input: str | None
    hold_reason: str | None
    hold_code: int | None
    hold_subcode: int | None
    time: int | None  # when the ad was printed
    retry_loop: bool
    jobs: int  # how many have this hold reason, where the text counts them


def long_ads(entries: Iterable[Entry]) -> list[dict[str, Any]]:
    """Runs of attributes belong to one ad until a name comes again, or a history's banner ends it."""
    ads: list[dict[str, Any]] = [{}]
    for run in _runs(entries):
        if BANNER in ads[-1] or not ads[-1].keys().isdisjoint(run):
            ads.append({})
        ads[-1] |= run
    return [ad for ad in ads if ad]


def _runs(entries: Iterable[Entry]) -> Iterator[dict[str, Any]]:
    run: dict[str, Any] = {}
    for entry in entries:
        if run and (entry.after_blank or entry.kind not in ("attribute", "banner") or BANNER in run):
            yield run
            run = {}
        if entry.kind == "banner":
            run[BANNER] = entry.text
        for name, value in _attributes(entry.text) if entry.kind == "attribute" else ():
            if name in run:
                yield run
                run = {}
            run[name] = value
    yield run


def _attributes(line: str) -> Iterator[tuple[str, Any]]:
    for found in _ATTRIBUTE.finditer(line):
        name, rest = found[1].lower(), "" if found[2] else line[found.end() :]
        if rest and name.endswith(_TEXTS):  # printed without quotes, or cut short
            yield name, None if rest == "undefined" else rest.removeprefix('"')
            return
        try:
            yield name, parse_value(found[2] or "")
        except Unreadable:
            yield name, None


def summarise(ad: Ad) -> JobAd:
    global_id = _GLOBAL_ID.match(ad.text("globaljobid") or "")
    cluster, proc = ad.integer("clusterid"), ad.integer("procid")
    starts, exceptions = ad.integer("numshadowstarts", "jobruncount"), ad.integer("numshadowexceptions")
    job_starts = ad.integer("numjobstarts")
    wasted = max(exceptions or 0, starts - job_starts if starts is not None and job_starts is not None else 0)
    return JobAd(
        job=f"{cluster}.{proc}" if cluster is not None and proc is not None else global_id[2] if global_id else None,
        submit_host=global_id[1] if global_id else None,
        owner=ad.text("owner"),
        last_slot=ad.text("remotehost", "lastremotehost"),
        shadow_starts=starts,
        shadow_exceptions=exceptions,
        job_starts=job_starts,
        wall_seconds=ad.integer("remotewallclocktime"),
        transfer_input=ad.text("transferinput"),
        hold_reason=ad.text("holdreason"),
        hold_code=ad.integer("holdreasoncode"),
        hold_subcode=ad.integer("holdreasonsubcode"),
        time=ad.integer("servertime"),
        retry_loop=wasted >= LOOP_STARTS and wasted * 2 > (starts or 0),
        jobs=ad.integer(JOBS) or 1,
    )
