"""The results that steps hand on and the store keeps. Times are UTC epoch seconds; unknown is None.

A record is a whole current value: a later one with the same id replaces it. New fields need defaults.
"""

import hashlib
from typing import Literal

from msgspec import Struct

from schemas.sources import SourceName

Daemon = Literal["shadow", "schedd", "starter", "startd", "master"]
Outcome = Literal["completed", "failed", "evicted", "removed", "unknown"]
Phase = Literal["activation", "setup", "input", "execution", "output"]
Side = Literal["submit", "execute", "network", "storage", "user"]
Kind = Literal[
    "file", "directory", "file_server", "execute_host", "submit_host", "cluster", "job", "site", "workflow", "owner"
]
Confidence = Literal["certain", "likely", "ambiguous", "unpaired"]
# `upgraded` is a start with another version, `stopping` an order to stop, and `died` an end by a signal or an error.
ChangeKind = Literal["started", "upgraded", "reconfigured", "draining", "stopping", "stopped", "died"]
Severity = Literal["minor", "major", "critical"]
# In the order of use: confirm the diagnosis, stop the damage, and get back to work once the fault is repaired.
Stage = Literal["check", "stop", "recover"]
Shell = Literal["sh", "cmd", "powershell"]

MAX_INPUT_FILES = 32
MAX_NAMES = 50  # in each of an incident's lists


def derive_id(*parts: object) -> str:
    """16 hex digits that depend on the parts alone, so that a replay gives the same id."""
    return hashlib.blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


class Record(Struct, kw_only=True, omit_defaults=True, tag_field="type", tag=str.lower):
    pool: str


class EvidenceLine(Struct, frozen=True, gc=False):
    daemon: SourceName
    time: float  # on the attempt's one clock
    text: str  # the message, without its header
    deciding: bool = False


class Attempt(Record, kw_only=True):
    """One activation of a job on a slot. Times are by the submit host's clock wherever it can be worked out."""

    id: str
    started: float
    start_seen: bool = True  # False: the logs begin in mid-attempt, so it started at or before `started`
    superseded: bool = False  # its halves now belong to another attempt: forget this id
    submit_host: str | None = None
    job: str | None = None
    owner: str | None = None
    shadow_pid: int | None = None
    execute_host: str | None = None
    slot: str | None = None
    starter_pid: int | None = None
    ended: float | None = None
    outcome: Outcome = "unknown"
    ran: bool | None = None  # whether the job's own process started
    held: bool = False
    exit_code: int | None = None
    exit_signal: int | None = None
    shadow_exit: int | None = None
    disconnected_since: float | None = None  # set while a side waits for a reconnect
    logs: tuple[SourceName, ...] = ()  # the sources that speak of it
    pair_confidence: Confidence = "unpaired"
    pair_reason: str | None = None
    clock_offset: float | None = None  # execute host's clock minus submit host's
    node: int | None = None  # of a parallel job
    site: str | None = None
    pilot: str | None = None  # the middle of slot1@glidein_41_999@wn7
    cpus: int | None = None  # what the slot had, or else what the job asked for
    gpus: int | None = None
    memory_mb: int | None = None
    accounting_group: str | None = None
    dag_job: str | None = None  # the DAGMan job that submitted it, such as 7.0
    dag_node: str | None = None
    container_image: str | None = None
    input_files: tuple[str, ...] = ()  # whole paths and URLs, spelt as `file` is; the first MAX_INPUT_FILES
    hold_reason: str | None = None  # as condor_q shows it
    eviction_reason: str | None = None
    doubt: str | None = None  # what its sources cannot tell, and the file or setting that would
    queue_seconds: float | None = None  # idle before this attempt, since it was submitted, released or last ran
    input_seconds: float | None = None
    input_bytes: int | None = None
    input_queue_seconds: float | None = None  # in the submit host's transfer queue
    output_seconds: float | None = None
    output_bytes: int | None = None
    output_queue_seconds: float | None = None
    transferring_since: float | None = None  # set while a transfer is queued or under way
    job_ended: float | None = None  # when the job's own process ended
    slot_freed: float | None = None  # when the starter was gone
    job_started: float | None = None  # when the job's own process started, or else when its input was in place
    checkpointed: float | None = None  # when it last saved a checkpoint
    checkpoint_seconds: float | None = None  # spent on uploading its checkpoints
    reconnected: float | None = None  # when it last recovered from a disconnect
    claim_ended: float | None = None  # when both sides were done with it, or else its last trace
    open_on: str | None = None  # set while it holds its slot: the host whose logs will tell the end
    eviction: str | None = None  # why it was evicted or removed: a key of the knowledge's [codes.eviction]
    submit_version: str | None = None  # HTCondor's, at that time
    execute_version: str | None = None

    # The rest is set only for failed attempts.
    failed_at: float | None = None
    lost_contact: float | None = None  # when the disconnect began that it did not survive
    cause: str | None = None
    summary: str | None = None  # the cause in plain words, without file or host
    phase: Phase | None = None
    side: Side | None = None
    file: str | None = None  # as the job's owner knows it; relative if only the sandbox copy is known
    file_host: str | None = None  # the host that opened `file`, if that is a local path
    errno: int | None = None
    hold_code: int | None = None
    hold_subcode: int | None = None
    error: str | None = None  # the deciding message
    suspects: tuple[Kind, ...] = ()  # the culprit kinds that could explain this failure
    codes: tuple[str, ...] = ()  # each number in the evidence, explained
    next_step: str | None = None
    seconds_lost: float = 0.0
    lines: tuple[EvidenceLine, ...] = ()

    @property
    def place(self) -> str:
        """Such as slot1@exec4, as far as it is known."""
        return "@".join(filter(None, (self.slot, self.execute_host)))


class Command(Struct, frozen=True, kw_only=True, gc=False):
    """One line for a person to paste into a shell. We never run it."""

    stage: Stage
    purpose: str  # such as: Release the 12 held jobs
    host: str | None  # where to run it; None for any host with HTCondor's tools
    shell: Shell  # the one that `text` is quoted for
    text: str  # printable and on one line. Show it whole and unchanged, or not at all


class OwnerJobs(Struct, frozen=True, gc=False):
    owner: str | None  # None where no log names one
    jobs: int


class Incident(Record, kw_only=True):
    """A storm or retry loop, from opening to resolution."""

    id: str
    kind: Kind
    key: str
    cause: str
    title: str  # one line, such as: 8 attempts failed reading from \\files1: the file server drops connections
    # `merged`: this id lives on among another incident's aliases, and views hide the row.
    state: Literal["open", "resolved", "withdrawn", "merged"]
    first_failure: float
    last_failure: float
    opened: float  # the failure that reached the threshold
    pattern: Literal["storm", "retry_loop"] = "storm"
    severity: Severity = "minor"
    side: Side | None = None
    aliases: tuple[str, ...] = ()
    resolved: float | None = None
    resolution: str | None = None  # in words: whether the culprit has since succeeded or jobs stopped trying
    fault_may_remain: bool = False  # resolved only because the failures stopped: nothing has succeeded since
    last_ended: float | None = None  # when its last attempt ended: long after `last_failure` if a lease had to run out
    reopened: int = 0
    attempts: int = 0
    disconnected: int = 0  # of those, the ones that have not failed yet, but wait for a reconnect
    jobs: int = 0
    hosts: int = 0
    slot_hours_lost: float = 0.0
    # Names are sorted and capped; the counts above are whole.
    job_ids: tuple[str, ...] = ()  # submit1.example.org#12.0
    owners: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    without_owner: int = 0  # attempts whose owner no log names
    without_site: int = 0
    execute_hosts: tuple[str, ...] = ()
    submit_hosts: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    path_hosts: tuple[str, ...] = ()  # the hosts that have the culprit, if it is a local path
    evidence: tuple[str, ...] = ()  # sentences with figures
    ruled_out: tuple[str, ...] = ()
    next_step: str | None = None
    held_jobs: int = 0  # its jobs that are on hold now for one of its failures
    held_owners: tuple[OwnerJobs, ...] = ()  # whose they are, most first; capped
    commands: tuple[Command, ...] = ()  # in the order to run them
    earlier: tuple[str, ...] = ()  # ids of earlier incidents with this culprit, newest first
    sample: Attempt | None = None

    @property
    def is_of_one_user(self) -> bool:
        """Whether its culprit's kind shows that all its jobs have one owner."""
        return self.kind in ("job", "cluster", "workflow", "owner")

    @property
    def is_of_several_hosts(self) -> bool:
        """Execute hosts that fail together are one culprit, and `key` is one of them."""
        return self.kind == "execute_host" and self.hosts > 1

    @property
    def culprit_name(self) -> str:
        name = f"{self.key} on {self.path_hosts[0]}" if self.path_hosts else self.key
        return f"{name} and others" if self.is_of_several_hosts or len(self.path_hosts) > 1 else name


class Membership(Record, kw_only=True):
    """The one incident that a failed attempt counts towards; None takes it out again."""

    attempt_id: str
    incident_id: str | None


class Finding(Record, kw_only=True):
    """Something about the logs or a host that an admin should know, and that is no job failure."""

    id: str
    kind: Literal[
        "clock_offset",
        "silent_host",
        "lagging_host",
        "gap",
        "date_order",
        "header_format",
        "limit",
        "unreadable_record",
        "time_zone",
        "stalled_transfers",
        "transfer_queue",
        "held_slots",
    ]
    host: str
    time: float
    message: str
    active: bool = True
    seconds: float | None = None  # the offset, the length of the silence, or the longest wait
    stream: str | None = None
    start: int | None = None  # a gap's byte range
    end: int | None = None
    key: str | None = None  # the directory, site or host that waiting slots have in common


class HostStatus(Record, kw_only=True):
    """How far one host's logs have been read. Its id is the host."""

    host: str
    last_event: float | None = None  # by the host's own clock
    last_heard: float | None = None  # by the broker's or the watcher's clock; None for logs at rest
    daemons: tuple[SourceName, ...] = ()
    condor_version: str | None = None
    windows: bool = False
    shipper_version: str | None = None
    heartbeat_interval: float | None = None
    utc_offset: int | None = None
    lag_bytes: int = 0
    clock_error: float | None = None  # the shipper's clock minus the broker's
    clock_offset: float | None = None  # this host's log times minus its submit hosts'
    stamp_error: float | None = None  # the stamp of a line that was just appended, minus when that line arrived


class DaemonChange(Record, kw_only=True):
    """A long-lived daemon started, stopped or took other settings. Its own log and the MasterLog may each say so."""

    id: str
    host: str
    daemon: str  # master, schedd, startd, or another that the master runs
    kind: ChangeKind
    time: float  # by the host's own clock
    condor_version: str | None = None
    previous_version: str | None = None  # before an upgrade


class Delivery(Record, kw_only=True):
    """Where one incident's ticket stands at one target. Its id is (incident_id, target)."""

    incident_id: str
    target: str
    state: str
    updated: float
    ticket_id: str | None = None
    url: str | None = None
    tries: int = 0
    error: str | None = None
    reason: str | None = None  # why it has no ticket of its own, in words


class LineBatch(Struct, kw_only=True):
    """One chunk's lines as columns. A line is identified by pool, host, file_id and offset."""

    pool: str
    host: str
    stream: str
    file_id: str
    daemon: SourceName | None
    slot: str | None  # from a StarterLog's name
    offsets: list[int]
    times_ms: list[int]  # by the host's clock; a line without a header takes the time before it
    jobs: list[str]  # from a shadow's prefix, else empty
    pids: list[int]  # 0 where the header has none
    parsed: list[bool]  # False for a line without a readable header
    texts: list[str]  # the whole line
