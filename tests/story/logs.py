"""Small event logs, and what `explain` makes of files."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from pipeline.drivers.explain import explain_files
from pipeline.drivers.story import JobId
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings

SETTINGS = Settings(logs=LogSettings(timezone="UTC"))
BEGIN = datetime(2025, 3, 14, 18, tzinfo=UTC)
HOUR = 3600


def event(number, minute, text, job="12.0"):
    cluster, proc = map(int, job.split("."))
    return f"{number:03} ({cluster:03}.{proc:03}.000) {BEGIN + timedelta(minutes=minute):%F %T} {text}\n...\n"


def submitted(minute, job="12.0", node=None):
    note = f"\n    DAG Node: {node}" if node else ""
    return event(0, minute, f"Job submitted from host: <192.0.2.10:9618?alias=ap1.example.org>{note}", job)


def executing(minute, job="12.0", host="exec1"):
    return event(1, minute, f"Job executing on host: <192.0.2.21:9618>\n\tSlotName: slot1@{host}.example.org", job)


def evicted(minute, reason="", job="12.0"):
    return event(4, minute, f"Job was evicted.\n\t(0) CPU times\n\t{reason}", job)


def held(minute, reason, code, subcode=0, job="12.0"):
    return event(12, minute, f"Job was held.\n\t{reason}\n\tCode {code} Subcode {subcode}", job)


def lacks(minute, file, job="12.0"):
    reason = (
        "Transfer input files failure at access point ap1 while sending files to execution point "
        f"slot1@exec1.example.org. Details: reading from file {file}: (errno 2) No such file or directory"
    )
    return held(minute, reason, 13, 2, job)


def released(minute, job="12.0"):
    return event(13, minute, "Job was released.\n\tvia condor_release (by user pat)", job)


def removed(minute, reason, job="12.0"):
    return event(9, minute, f"Job was aborted.\n\t{reason}", job)


def finished(minute, code=0, job="12.0"):
    return event(5, minute, f"Job terminated.\n\t(1) Normal termination (return value {code})", job)


def explain(*paths, job=None):
    with ExitStack() as stack:
        return explain_files(list(map(str, paths)), SETTINGS, None, stack, job and JobId.parse(job))


NIGHT = [
    submitted(0),
    executing(40),
    evicted(250, "Reason: Job was preempted for a user with better priority"),
    executing(255, host="exec2"),
    held(435, "Error from slot1@exec2.example.org: Job has gone over cgroup memory limit of 2048 megabytes.", 34, 102),
    released(780),
    executing(782, host="exec3"),
    finished(902),
]
