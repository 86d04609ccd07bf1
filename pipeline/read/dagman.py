"""Rewrites a dagman.out as the job events that DAGMan reports in it."""

import re
from collections.abc import Iterable, Iterator

from pipeline.parse.header import STAMP, TAGS

_LINE = re.compile(
    rf"(?P<stamp>{STAMP}){TAGS} *(?:"
    r"Event: ULOG_(?P<event>\w+) for (?:HT)?Condor (?:Node|Job) (?P<node>\S+) \((?P<job>\d+\.\d+)[.\d]*\)"
    r"(?: \{(?P<time>[^}]+)\})?|Hold reason: (?P<reason>.*)"
    r"|Node \S+ job proc \([\d.]+\) (?:failed with (?P<how>status|signal) (?P<status>-?\d+)|(?P<done>completed succ)))"
)
_TITLES = {
    "SUBMIT": (0, "Job submitted"),
    "EXECUTE": (1, "Job executing"),
    "JOB_EVICTED": (4, "Job was evicted."),
    "JOB_TERMINATED": (5, "Job terminated."),
    "SHADOW_EXCEPTION": (7, "Shadow exception!"),
    "JOB_ABORTED": (9, "Job was aborted."),
    "JOB_HELD": (12, "Job was held."),
    "JOB_RELEASED": (13, "Job was released."),
    "JOB_DISCONNECTED": (22, "Job disconnected, attempting to reconnect"),
    "JOB_RECONNECTED": (23, "Job reconnected"),
    "JOB_RECONNECT_FAILED": (24, "Job reconnection failed"),
}


def tells_of_event(line: str) -> bool:
    return bool(_LINE.match(line))


def as_events(lines: Iterable[str]) -> Iterator[str]:
    """The lines of a classic event log. A hold's reason and an exit code stand on the lines after their event."""
    last = None
    for found in filter(None, map(_LINE.match, lines)):
        if found["event"]:
            yield from ["..."] * (last in _TITLES)
            if (last := found["event"]) in _TITLES:
                number, title = _TITLES[last]
                yield f"{number:03} ({found['job']}.0) {found['time'] or found['stamp']} {title}"
                yield from [f"    DAG Node: {found['node']}"] * (last == "SUBMIT")
        elif last == "JOB_HELD" and found["reason"]:
            yield "\t" + found["reason"].rstrip().removeprefix("(unknown)")
        elif last == "JOB_TERMINATED" and found["how"] == "signal":
            yield f"\t(0) Abnormal termination (signal {found['status']})"
        elif last == "JOB_TERMINATED" and (found["how"] or found["done"]):
            yield f"\t(1) Normal termination (return value {found['status'] or 0})"
    yield from ["..."] * (last in _TITLES)
