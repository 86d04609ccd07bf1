"""Names the files of HTCondor's that are not read, and says what to bring instead."""

import re
from typing import NamedTuple

from pipeline.read.limits import Unreadable

_SUBMIT_FILES = "bring the submit host's EventLog, epoch_history or ShadowLog"
_EXPLAIN = "give it to `condorscope explain`, or bring the job's event log or the submit host's epoch_history"


class OtherLog(Unreadable):
    """One of HTCondor's files that says nothing about attempts. In a directory it is passed over quietly."""


class _Kind(NamedTuple):
    what: str
    instead: str
    name: str = ""  # a pattern for its name, without a rotation suffix
    line: str = ""  # a pattern for a line that shows it under any name


_OTHER_LOGS = (
    r"(?:Collector|Negotiator|Match|Proc|SharedPort|Gridmanager|Credd?|Kbd|Tool|\w*Audit|JobRouter|Defrag|Rooster|HAD"
    r"|Replication|VMGahp|CredMon\w*|ShadowReconnect)Log"
)
_KINDS = (
    _Kind(
        "an execute host's history of jobs",
        "bring that host's StarterLog and StartLog, or the submit host's epoch_history",
        "startd_history|StartdHistoryLog",
        "StarterExitStatus = ",
    ),
    _Kind("a history of single transfers", "bring epoch_history", "transfer_history", r"JobClusterId = \d"),
    _Kind("the job queue's journal", _SUBMIT_FILES, r"job_queue\.log", r"107 \d+ CreationTimestamp "),
    _Kind("the log of a daemon that runs no jobs", _SUBMIT_FILES, _OTHER_LOGS),
    _Kind(
        "one of HTCondor's working files",
        _SUBMIT_FILES,
        r"KernelTuning\.log|dprintf_failure|core(?!\.log)|ScheddRestartReport|InstanceLock|Accountantnew\.log|spool_version"
        r"|EventLogLock|.*\.(?:lock|pid)",
    ),
)
# These are no part of a log directory, so they are named wherever they lie.
_HANDED_IN = (
    _Kind("the output of condor_q", _EXPLAIN, line=r"-- (?:Schedd|Submitter): |\s*ID +OWNER +[A-Z_]"),
    _Kind("job ads as -long, -json or -xml print them", _EXPLAIN, line=r'ClusterId = \d|\s*(?:<a n=)?"ClusterId"'),
    _Kind("a submit file", "bring the file that its `log =` line names", line=r"(?i:executable) *="),
    _Kind("a DAG's description", "bring its .nodes.log", line=r"(?:JOB|PARENT) \S+ \S"),
)
_NAMES = [(re.compile(rf"(?:{kind.name})(?:\..*)?"), kind) for kind in _KINDS]


def named_otherwise(file_name: str) -> OtherLog | None:
    """The refusal, if the name is that of another thing in HTCondor's LOG or SPOOL."""
    return next((OtherLog(_refusal(kind)) for pattern, kind in _NAMES if pattern.fullmatch(file_name)), None)


def refuse_lookalike(text: str) -> None:
    """Raises if the text is from another of HTCondor's files, some of which look like those that are read."""
    for kind in _KINDS:
        if kind.line and re.search(f"(?m)^(?:{kind.line})", text):
            raise OtherLog(_refusal(kind))


def other_daemon(subsystem: str) -> OtherLog:
    return OtherLog(f"is the log of condor_{subsystem}, which is not read; {_SUBMIT_FILES}")


def what_it_is(text: str) -> Unreadable:
    """The refusal of a text that holds no log line, event or banner."""
    if "\0" in text[:1024]:
        return Unreadable("is no HTCondor log: it is not text")
    for kind in _HANDED_IN:
        if any(map(re.compile(kind.line).match, text.splitlines())):
            return Unreadable(_refusal(kind))
    return Unreadable(
        "is no HTCondor log: no line begins with a time or an event; `condorscope explain` reads excerpts"
    )


def _refusal(kind: _Kind) -> str:
    return f"is {kind.what}, which is not read here; {kind.instead}"
