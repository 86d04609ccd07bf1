"""Finds job events in running text, and the lines of each, whatever became of their breaks and indents."""

import re
from collections.abc import Iterator

NO_JOB = "2147483647"  # the cluster of an event whose own was crossed out

_ID = r"[\dxX*?#]{1,20}"
_DATE = r"(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?(?:/\d{2,4})?)[ T]+\d\d?:\d\d:\d\d[\d.:Z+-]{0,16}"
HEADER = re.compile(rf"(?<![\w.])(0\d\d) +\(({_ID})\.({_ID})\.{_ID}\) +({_DATE})(?: +|$)")

_TITLE = re.compile(
    r"Job was (?:held|released|aborted(?: by the user)?)\.|Job was evicted\.(?: Code -?\d+ Subcode -?\d+)?"
    r"|Shadow exception!|\w+ from \S+ on .{1,600}?:(?= |$)|(?:Job|Node \d+) terminated\.|.{1,40} host: *(?:<[^>]*>|\S+)"
    r"|Job disconnected, \w+ (?:to|not) reconnect|Job reconnection failed|Job reconnected to \S+"
    r"|[A-Z][a-z ]{1,30} (?:in|out)put files|Job ad information event triggered\."
)
_FIXED_LINE = (
    r"Code -?\d+ Subcode -?\d+|(?<!\S)\d{1,20} +- +(?:Run|Total) Bytes \w+ By \w+|Usr \d+ [\d:]+, Sys .{1,60}? Usage"
    r"|\(\d\) (?:(?:Abn|N)ormal termination \([^)]*\)|No core file|Corefile in: \S+|CPU times"
    r"|Job was (?:not )?checkpointed\.|Job terminated and was requeued)"
    r"|Partitionable Resources[ :]+Usage +Request(?: +Allocated)?|(?:Cpus|G[Pp][Uu]s|Memory \(MB\)) +:[ \d.]+"
    r"|SlotName: \S+|Trying to reconnect to \S+ <[^>]*>|Can not reconnect to \S+ rescheduling job"
    r"|Transferring to host: <[^>]*>|Seconds spent in queue: \d+|DAG Node: \S+|\[ DAGNodeName = [^\]]{1,600}\]"
)
_FIXED = re.compile(_FIXED_LINE)
_FIXED_OR_ATTRIBUTE = re.compile(rf'{_FIXED_LINE}|(?<!\S)[A-Z]\w{{0,80}} = (?:"[^"]*"|\S+)')
_WITH_ATTRIBUTES = ("001", "014", "028")
_WITH_REASON = ("004", "007", "009", "012", "021", "022", "024")


def is_body_line(text: str) -> bool:
    return bool(_FIXED.match(text))


def event_lines(text: str) -> Iterator[tuple[int, int]]:
    """Where the first line, the reason and each known line stand in one event. Prose that follows is left out."""
    header = HEADER.match(text)
    assert header
    title = _TITLE.match(text, header.end())
    yield 0, (position := title.end() if title else header.end())
    reason_may_follow = header[1] in _WITH_REASON
    for fixed in (_FIXED_OR_ATTRIBUTE if header[1] in _WITH_ATTRIBUTES else _FIXED).finditer(text, position):
        if reason_may_follow and text[position : fixed.start()].strip():
            yield position, fixed.start()
            reason_may_follow = False
        # Only an eviction has its reason after its figures, and before its table.
        reason_may_follow = reason_may_follow and header[1] == "004" and not fixed[0].startswith("Partitionable")
        yield fixed.span()
        position = fixed.end()
    if reason_may_follow and text[position:].strip():
        yield position, len(text)


def first_line(text: str) -> str:
    """As HTCondor writes it, with a stand-in for a job id that was crossed out."""
    header = HEADER.match(text)
    if not header:
        return text
    number, cluster, proc, stamp = header.groups()
    job = f"{cluster}.{proc}" if (cluster + proc).isdigit() else f"{NO_JOB}.0"
    return " ".join(f"{number} ({job}.0) {stamp} {text[header.end() :]}".split())
