"""A group of waits as a finding. Its words depend on no clock, so it changes only when its waits do."""

from collections import Counter
from collections.abc import Iterable

from pipeline.detect.stalls.groups import Group
from pipeline.text import counted, duration, plain_time
from schemas.records import Finding, derive_id

_LIMITS = {"input": "MAX_CONCURRENT_UPLOADS", "output": "MAX_CONCURRENT_DOWNLOADS"}


def describe(group: Group, pool: str) -> Finding:
    waits, (kind, key) = group.waits, group.place
    execute_host = _shared(wait.execute_host for wait in waits)
    submit_host = min(Counter(wait.submit_host or "" for wait in waits).items(), key=lambda one: (-one[1], one[0]))[0]
    on_execute_host = kind == "execute_host" or group.kind == "held_slots" or not submit_host
    longest = max(wait.ended - wait.began if wait.ended else wait.counts_after for wait in waits)
    unfinished = sum(wait.ended is None for wait in waits)
    length = f"for {duration(longest)} or more" if unfinished else f"for up to {duration(longest)}"
    length = length if len(waits) > 1 else length.replace("up to ", "")
    still = f" Not over at the end of the logs: {unfinished:,}." if unfinished else ""
    since = plain_time(waits[0].began) + (f" (first for job {waits[0].job})" if waits[0].job else "")
    return Finding(
        pool=pool,
        id=derive_id(pool, group.kind, waits[0].stage, waits[0].attempt),
        kind=group.kind,
        host=(execute_host if on_execute_host else None) or submit_host,
        key=key or None,
        time=waits[0].began,
        seconds=longest,
        message=f"{_what(group)} {length}, from {since}.{still}{_also(group)} {_next_step(group)}",
    )


def _shared(names: Iterable[str | None]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def _what(group: Group) -> str:
    (kind, key), count, stage = group.place, len(group.waits), group.waits[0].stage
    key = key or "the submit host"
    if group.kind == "transfer_queue":
        return f"{counted(count, f'{stage} transfer')} waited in the transfer queue of {key}"
    where = {"execute_host": f"on {key}", "site": f"at the site {key}"}.get(kind)
    if group.kind == "held_slots":
        where = where or (f"whose jobs failed in {key}" if kind == "directory" else f"claimed by {key}")
        return f"{counted(count, 'slot')} {where} stayed busy without a job"
    where = where or (f"{'from' if stage == 'input' else 'to'} {key}")
    return f"{counted(count, f'{stage} transfer')} {where} stalled"


def _also(group: Group) -> str:
    """What else all its waits share, which may be the true reason."""
    waits, (kind, key) = group.waits, group.place
    if group.kind == "transfer_queue":
        return ""
    shared = set.intersection(*(set(wait.directories) for wait in waits))
    others = (
        one for one in waits[0].directories if one in shared and not (kind == "directory" and key.startswith(one))
    )
    facts = [
        (kind != "execute_host", "ran on", _shared(wait.execute_host for wait in waits)),
        (kind not in ("execute_host", "site"), "ran at the site", _shared(wait.site for wait in waits)),
        (kind != "submit_host", "came from", _shared(wait.submit_host for wait in waits)),
        (True, "used", next(others, None)),
        (True, "failed with", _shared(wait.cause for wait in waits)),
    ]
    said = [f"{verb} {name}" for applies, verb, name in facts if applies and name]
    return f" {'All' if len(waits) > 1 else 'It'} {' and '.join(said)}." if said else ""


def _next_step(group: Group) -> str:
    if group.kind == "transfer_queue":
        limit = _LIMITS[group.waits[0].stage]
        return f"Look for stalled transfers that fill the queue; without any, raise {limit} if the disk allows."
    if group.kind == "held_slots":
        if any(wait.cause for wait in group.waits):
            return "A starter can stay after a failure until the job's lease ends: repair the failure."
        return "See in the StarterLog what it waited for, and check the disk under EXECUTE."
    doubt = (
        ""
        if any(wait.sized or wait.cause for wait in group.waits)
        else "Their size is not logged, so they may only be large. "
    )
    return (
        doubt
        + {
            "directory": "Check the mount or the server that holds it.",
            "execute_host": "Check that host's network and the disk under EXECUTE.",
            "site": "Check the site's network and its proxy.",
            "submit_host": "Check that host's disks, mounts and network.",
        }[group.place[0]]
    )
