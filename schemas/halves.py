"""What one source says of one attempt. Times are by the clock of the host that wrote the log."""

from typing import Literal, TypedDict

from msgspec import Struct

from schemas.records import Phase, Record
from schemas.sources import SourceName

MAX_NODES = 1024  # of a parallel job
ZONE_STEP = 900  # seconds: all time zones differ by multiples of this
AGREEMENT = 5.0  # seconds within which two hosts' clocks agree: a starter may take so long to start


class Fault(Struct, omit_defaults=True, kw_only=True, gc=False):
    """A line that reports trouble, as the knowledge tables read it."""

    rule: str
    cause: str
    rank: int
    fails: bool  # False: it explains a failure, but the attempt may yet survive it
    time: float
    text: str
    phase: Phase | None = None
    file: str | None = None
    errno: int | None = None


class Facts(TypedDict, total=False):
    """Fields of `Attempt` that are taken as they are from the best witness."""

    site: str
    cpus: int
    gpus: int
    memory_mb: int
    accounting_group: str
    dag_job: str
    dag_node: str
    container_image: str
    input_files: tuple[str, ...]
    hold_reason: str
    eviction_reason: str
    queue_seconds: float
    input_seconds: float
    input_bytes: int
    input_queue_seconds: float
    output_seconds: float
    output_bytes: int
    output_queue_seconds: float
    transferring_since: float
    job_ended: float
    slot_freed: float
    execute_version: str
    job_started: float
    checkpointed: float
    checkpoint_seconds: float
    reconnected: float
    eviction: str


TIMED_FACTS = ("transferring_since", "job_ended", "slot_freed", "job_started", "checkpointed", "reconnected")


class Half(Record, kw_only=True, gc=False):
    id: str
    daemon: SourceName
    host: str
    started: float
    last: float
    # Its times in this span may be early by the span's length: daylight saving ended, and the hour came twice.
    doubtful_hour: tuple[float, float] | None = None
    serial: int = 0  # its turn in its log, which orders attempts within one second
    start_seen: bool = False  # False: the log begins in mid-attempt, and `started` is only its first line
    closed: bool = False  # no later line can change it
    expired: bool = False
    job: str | None = None
    owner: str | None = None
    slot: str | None = None
    pid: int | None = None  # of the shadow or the starter, also in their parents' logs
    earlier_pids: tuple[int, ...] = ()  # shadows that ran it before a schedd restart
    windows: bool = False
    own_ip: str | None = None
    own_name: str | None = None
    peer_ip: str | None = None
    peer_name: str | None = None
    peer_behind_nat: bool = False
    peer_pid: int | None = None
    # The starter knows its shadow's address. The shadow's own is one of several where banners interleave.
    shadow_addresses: tuple[str, ...] = ()
    accepted: bool = False
    refused: bool = False
    ran: bool = False
    processes: int = 0  # started and not yet reaped: the job, and helpers such as sshd
    job_ended: bool = False
    exit_code: int | None = None
    exit_signal: int | None = None
    daemon_exit: int | None = None
    stopped: Literal["evicted", "removed"] | None = None  # asked to stop while nothing was wrong
    evicted: bool = False
    held: bool = False
    hold_code: int | None = None
    hold_subcode: int | None = None
    disconnected_since: float | None = None
    faults: tuple[Fault, ...] = ()
    lines: tuple[tuple[float, str], ...] = ()
    version: str | None = None  # HTCondor's, on this host
    pilot: str | None = None
    node: int | None = None  # of a parallel job
    program: str | None = None  # the job's own, without its directory
    facts: Facts = {}  # noqa: RUF012 (each gets its own; never changed in place, so that copies can share it)
    stream: str = ""  # of an event log or a history; several may tell of one attempt
    in_utc: bool = False  # its times do not depend on the zone that the host's logs are read in
    # What its reader has to remember.
    nodes: tuple[str, ...] = ()  # a parallel job's other nodes
    run: int | None = None  # its RunInstanceId
    output_began: float | None = None
    output_due: float | None = None  # when its latest output began or entered the transfer queue
    upload: tuple[float, float] | None = None  # the end and length of output that may prove to be a checkpoint
    told_evicted: bool = False
