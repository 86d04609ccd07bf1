"""Tells which daemon wrote a text, and which of its logs a file is."""

import re
from collections import Counter
from typing import cast

from pipeline.parse.header import SHADOW_PREFIX, SLOT, STAMP, TAGS
from pipeline.parse.names import USUAL_SLOT
from schemas.records import Daemon
from schemas.sources import SOURCES, SourceName, source_of
from shippers.names import stream_of

LOG_NAMES: dict[Daemon, str] = {
    "shadow": "ShadowLog",
    "schedd": "SchedLog",
    "starter": "StarterLog",
    "startd": "StartLog",
}

_BANNER = re.compile(r"\*\* [\w.]{1,40} \((?:CONDOR|condor)_([A-Z_]{1,30})\) (?:STARTING UP|(?:pid \d+ )?EXITING)")
_SHADOW_LINE = re.compile(rf"\n(?:{STAMP}){TAGS}{SHADOW_PREFIX}")
_NEW_FILE = re.compile(r"Now in new log file [^\n]{0,300}?([\w.]{1,80})\r?\n")
_SLOT_IN_NAME = re.compile(rf"(?i)(?<![a-z]){USUAL_SLOT.pattern}")
_SLOT_IN_TEXT = re.compile(r"ommand socket at <[^>\n]{0,600}?sock=([a-z][\w-]{0,40}\d)_\d+_[0-9a-f]{4}_\d+[&>]")
_SAVED_AS = re.compile(r"(?i)(?:\.(?:txt|log|gz|bz2|xz|zst))+$")
_HINT_IN_NAME = re.compile(r"(?i)shadow|starter|sched|startd|start_?log")

# How messages begin that only one daemon writes. They matter for excerpts, which have no banner.
_OPENINGS: dict[Daemon, str] = {
    "shadow": r"Initializing a \w+ shadow|Request to run on|Do(?:Upload|Download): SHADOW at \S+ failed to receive"
    r"|DoUpload: (?:\([^)]*\) )?SHADOW|Can no longer talk to condor_starter|Attempting to (?:locate|reconnect)"
    r"|Job \S+ (?:terminated|is being|going into Hold)|ERROR \"Error from",
    "starter": r"Communicating with shadow|Starter communicating|Submitting machine is|Starting a \w+ universe job"
    r"|Job \S+ set to execute|Skipping execution|IWD: |About to exec|Create_Process succeeded|Process exited, pid"
    r"|Shutdown(?:Fast|Graceful) all jobs|(?:Lost c|Recovered c|C)onnection to shadow|All jobs have exited"
    r"|Do(?:Upload|Download): (?:\([^)]*\) )?STARTER at|DoDownload: consuming[^\n]{0,120}: STARTER at"
    r"|(?:ERROR \")?Failed to (?:transfer files|start job|initialize JobInfo|get job ad from shadow)"
    r"|JIC::|Doing CONDOR_"
    r"|ERROR \"[^\n]{0,400}(?:condor_starter\.V6|jic_shadow|NTsenders|os_proc)|i/o error result|STARTER_SLOT_NAME"
    r"|Job was held due to OOM|No reconnect from shadow|FILETRANSFER: |couldn't create dir|Cannot find/execute USER_JOB"
    r"|Failed to open '[^\n]{0,400}' as standard|Create_Process(?:\(|: CreateProcess)|RPC error: disconnected",
    "startd": rf"{USUAL_SLOT.pattern}(?:\[[\d.]+\])?: |(?:{SLOT}(?:\[[\d.]+\])?: )?"
    r"(?:State change: |Changing (?:state|activity)|Got activate_claim|Remote (?:owner|job ID) is|Starter pid \d+"
    r"|Received match|Error: can't find resource|Called deactivate_claim)",
    "schedd": r"Started shadow for job|Shadow pid \d+|Match record|Match for cluster|Sent ad to|Putting job \S+ on hold"
    r"|Negotiating for owner|Finished negotiating|Number of Active Workers|Starting add_shadow_birthdate"
    r"|TransferQueueManager stats|Activity on stashed negotiator",
}
_OPENING = re.compile(
    rf"\n(?:{STAMP}){TAGS}(?:" + "|".join(f"(?P<{daemon}>{words})" for daemon, words in _OPENINGS.items()) + ")"
)


def subsystem_of(text: str) -> str | None:
    """What a banner or a shadow's prefix proves: one of the four daemons, or another, such as `master`."""
    if banner := _BANNER.search(text):
        return banner[1].lower()
    return "shadow" if _SHADOW_LINE.search("\n" + text) else None


def signed_by(text: str, form: str) -> SourceName | None:
    """The first source of that form whose signature the text shows."""
    sources = (source for source in SOURCES.values() if source.form == form)
    return next((source.name for source in sources if re.search(source.signature, text, re.MULTILINE)), None)


def daemon_of(text: str) -> Daemon | None:
    """None for another daemon's log, and for lines that any daemon could have written."""
    if subsystem := subsystem_of(text):
        return subsystem if subsystem in LOG_NAMES else None
    if (rotated := _NEW_FILE.search(text)) and (daemon := daemon_named(rotated[1])):
        return daemon
    votes = Counter(found.lastgroup for found in _OPENING.finditer("\n" + text))
    return cast(Daemon, votes.most_common(1)[0][0]) if votes else None


def daemon_named(words: str) -> Daemon | None:
    """The daemon that a file name or a caption mentions, if it mentions just one."""
    hints = {hint.lower()[:6] for hint in _HINT_IN_NAME.findall(words)}
    by_hint: dict[str, Daemon] = {"shadow": "shadow", "starte": "starter", "sched": "schedd"}
    daemons = {by_hint.get(hint, "startd") for hint in hints}
    return daemons.pop() if len(daemons) == 1 else None


def standard_name(file_name: str) -> tuple[SourceName, str] | None:
    """The source and stream of a file that still has HTCondor's name, give or take case and a suffix."""
    named = stream_of(_SAVED_AS.sub("", file_name))
    if not (named and (source := source_of(named[0]))):
        return None
    log, _, suffix = named[0].partition(".")
    slot = _SLOT_IN_NAME.match(suffix)
    return source.name, f"{log}.{slot[0].lower()}" if slot else named[0]


def stream_for(daemon: SourceName, file_name: str, text: str) -> str:
    """The stream of a renamed file. A starter's slot comes from what is left of the name, or from the text."""
    if daemon != "starter":
        return SOURCES[daemon].files[0]
    rotated = _NEW_FILE.search(text)
    if slot := _SLOT_IN_NAME.search(file_name) or (rotated and _SLOT_IN_NAME.search(rotated[1])):
        return f"StarterLog.{slot[0].lower()}"
    # A log that all slots share says so in its first banner's wake, and then names no one slot.
    slots = set() if "STARTER_SLOT_NAME" in text else set(_SLOT_IN_TEXT.findall(text))
    return f"StarterLog.{slots.pop()}" if len(slots) == 1 else "StarterLog"
