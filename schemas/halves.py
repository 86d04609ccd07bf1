"""What one log says of one attempt. Times are by the clock of the host that wrote the log."""

from typing import Literal

from msgspec import Struct

from schemas.records import Daemon, Phase, Record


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


class Half(Record, kw_only=True, gc=False):
    id: str
    daemon: Daemon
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
