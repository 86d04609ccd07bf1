"""The shape of a knowledge file. The built-in files and an admin's own have the same one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from schemas.records import Daemon, Kind, Phase, Side

Access = Literal["read", "write", "send", "receive"]
Rank = Annotated[int, Meta(ge=0, le=100)]
HINT_SECONDS = 900  # how long before a failure a line that is no failure itself can still explain it
DIRECT_RANK = 90  # the line states the cause itself; lower ranks may be symptoms


class Cause(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    summary: str
    next_step: str
    next_step_windows: str | None = None  # instead, where the first host that `next_step` names runs Windows
    suspects: tuple[Kind, ...]
    side: Side | None = None
    phase: Phase | None = None
    family: str | None = None  # causes of one family are often one fault, seen at different moments


class Rule(Struct, kw_only=True, forbid_unknown_fields=True):
    """What a rule says of a failure. Fields that it leaves out come from its cause."""

    id: str
    cause: str | None = None
    rank: Rank = DIRECT_RANK
    fails: bool = True
    summary: str | None = None
    next_step: str | None = None
    next_step_windows: str | None = None
    suspects: tuple[Kind, ...] | None = None
    side: Side | Literal["unknown"] | None = None  # "unknown": this line cannot prove its cause's usual side
    phase: Phase | None = None
    eviction: str | None = None  # no failure: why the job was stopped, a key of [codes.eviction]
    names_file: bool = True  # False: the file was only in transit and is not at fault
    on_submit_host: bool = False  # the file is there, whichever side reports it
    in_transfer: str | None = None  # the cause instead, if the attempt was moving files
    despite_completion: bool = False  # stands even where HTCondor reports that the job ended by itself
    disabled: bool = False


class Message(Rule, kw_only=True):
    """Matches a message from its start."""

    pattern: str
    daemons: tuple[Daemon, ...] = ("shadow", "starter")
    event: str | None = None
    access: Access | None = None
    also_from_probe: bool = False  # the startd's test of its starter logs this too, outside any attempt
    evidence: bool = True  # shown among an attempt's lines


class Reason(Rule, kw_only=True):
    """Searched for in a message's `reason` group: HTCondor relays the same reasons in many wrappers."""

    pattern: str
    access: Access | None = None
    by_policy: bool = False  # not where a person or a drain gave the reason, in words of their own
    of_plugin: bool = False  # only in a transfer plugin's error, which is searched without its URLs and paths
    # The classes in a plugin's TransferErrorData that mean the same, such as Contact or Transfer.TooSlow.
    # Intermediate stands for any failure of a proxy or cache. A class outranks every pattern.
    error_types: tuple[str, ...] = ()


class FileError(Rule, kw_only=True):
    """Names the cause for a rule that gives only `access`. The first row that fits wins."""

    direction: Literal["input", "output"]
    accesses: tuple[Access, ...]
    errnos: tuple[int, ...] = ()
    unc: bool = False
    file_pattern: str = ""


class HoldCode(Rule, kw_only=True):
    """Says what a hold or vacate code means. The first row that fits wins; a reason's words may say more."""

    codes: tuple[int, ...]
    subcode: int | None = None
    subcodes: tuple[int, ...] = ()
    decides: bool = False  # the words cannot change the cause, or make a failure of an eviction


# What each event tells the assembler, and the groups that its pattern must have.
EVENT_GROUPS: dict[str, tuple[str, ...]] = {
    "banner": (),
    "pid": ("pid",),
    "version": ("version",),
    "windows": (),
    "socket": ("own",),
    "exit": ("status",),
    "fatal": (),
    "stop": (),
    "remove": (),
    "disconnected": (),
    "reconnected": (),
    "job_ended": (),
    "detail": (),
    # shadow
    "accepted": (),
    "delayed": (),
    "refused": (),
    "reconnecting": (),
    "transferred": (),
    "evicted": (),
    "hold": (),
    # starter
    "shadow_address": ("address",),
    "job_started": (),
    # startd
    "claimed": ("owner",),
    "activating": (),
    "activated": (),
    "starter_exit": ("pid",),
    "slot_free": (),
    # schedd
    "shadow_started": ("job", "pid"),
    "shadow_switched": ("job", "pid"),
    "shadow_exit": ("pid",),
    "hold_requested": ("job",),
    "job_released": ("job",),
    "job_removed": ("job",),
    "shutdown": (),
    # master, schedd and startd; the group `daemon` names another than the log's own
    "daemon_started": (),
    "daemon_reconfigured": (),
    "daemon_draining": (),
    "daemon_stopping": (),
    "daemon_exit": (),
}
