"""Which useful sources a submit host lacks, and the HTCondor setting that turns each on."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pipeline.doctor.check import Check, some
from schemas.sources import SOURCES, SUBMIT_SOURCES, SourceName
from shippers.host import condor_setting, runs_schedd

# Attempts that have ended, because only then has the epoch history spoken.
SOURCES_HEARD = """
    SELECT submit_host, groupUniqArrayArray(logs) FROM attempts
    WHERE started > now() - INTERVAL 1 DAY AND ended < now() - INTERVAL 1 MINUTE AND ran AND submit_host != ''
    GROUP BY submit_host ORDER BY submit_host
"""


class _Useful(NamedTuple):
    tells: str
    turn_on: str


_USEFUL: dict[SourceName, _Useful] = {
    "events": _Useful(
        "the starter's errors and the hold reasons that users see",
        "EVENT_LOG = $(LOG)/EventLog and EVENT_LOG_MAX_SIZE = 100000000",
    ),
    "epochs": _Useful("each attempt's owner, site and input files", "JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history"),
}


def check_this_host() -> Iterator[Check]:
    """Nothing, unless this machine is a submit host."""
    if not condor_setting("LOG") or not runs_schedd():
        return
    for name, useful in _USEFUL.items():
        source = SOURCES[name]
        path = condor_setting(source.setting or "")
        if not path or path == os.devnull:
            message = f"this host writes no {source.files[0]}, which tells {useful.tells}"
            yield Check("sources", "warn", f"{message}: set {useful.turn_on}, run condor_reconfig, restart the shipper")
        elif not os.access(os.path.dirname(path), os.R_OK) or (os.path.exists(path) and not os.access(path, os.R_OK)):
            yield Check("sources", "warn", f"cannot read {path}: the shipper needs to read it and to list its folder")
        else:
            yield Check("sources", "ok", f"this host's {source.files[0]} is {path}")


def check_sources_heard(rows: Iterable[Sequence[Any]]) -> Iterator[Check]:
    """`rows` are the answer to SOURCES_HEARD. A host that sends nothing itself is left out."""
    heard = {host: sources for host, sources in rows if SUBMIT_SOURCES.intersection(sources)}
    for name, useful in _USEFUL.items():
        if lacking := [host for host, sources in heard.items() if name not in sources]:
            message = f"no {SOURCES[name].files[0]}, which tells {useful.tells}, comes from {some(lacking)}"
            yield Check("sources", "warn", f"{message}: set {useful.turn_on} there, and restart the shipper")
