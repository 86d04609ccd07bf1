"""What is remembered of one log, across its rotations."""

from msgspec import Struct

from pipeline.parse.clock import ClockState
from schemas.jobs import JobEvent
from schemas.sources import SourceName

MAX_FILES = 128


class Unfinished(Struct, omit_defaults=True):
    """The part of an event or ad that has arrived."""

    lines: list[str] = []
    size: int = 0
    in_string: bool = False


class IdleJob(Struct, array_like=True, frozen=True, gc=False):
    """What a log has told of a job that waits for its next attempt."""

    since: float
    dag_node: str | None = None
    needs_no_slot: bool = False


class Stream(Struct, kw_only=True, omit_defaults=True):
    pool: str
    host: str
    name: str
    daemon: SourceName | None
    slot: str | None
    clock: ClockState
    line_clock: ClockState  # for stored lines: it sees every stamp, and must not sway the other
    positions: dict[str, int] = {}  # the next offset of each recent file, least recently read first
    heard: float | None = None
    read_to_end: tuple[float, float] | None = None  # the file's time and last stamp when its end was last reached
    serial: int = 0
    job_events: int = 0
    next_sweep: float = 0.0
    unreadable: bool = False  # its headers have an unknown form, and a finding says so
    version: str | None = None
    windows: bool = False
    own_ip: str | None = None
    own_name: str | None = None
    own_endpoint: str | None = None
    current: str | None = None  # the half that a line without a header belongs to
    unfinished: tuple[str, str] | None = None  # rule and text of a fault that the next line may continue
    # Shadow: the addresses that may belong to each pid whose banner was seen, and the banners still in progress.
    addresses: dict[str, tuple[str, ...]] = {}
    banners: list[str] = []
    sockets_due: int = 0
    last_banner: float = 0.0
    # Starter: the current half began with a line that a forked child may have written.
    pid_in_doubt: bool = False
    # Startd.
    owners: dict[str, str] = {}
    exiting: str | None = None
    born: float | None = None
    # Schedd.
    shutting_down: bool = False
    # Event logs and histories.
    unfinished_record: Unfinished | None = None
    unreadable_records: int = 0
    unreadable_because: str | None = None
    last_job_event: JobEvent | None = None  # the next event may add the job's attributes to it

    def forget_banners(self) -> None:
        self.banners, self.sockets_due = [], 0

    def advance(self, file_id: str, position: int) -> None:
        self.positions.pop(file_id, None)
        self.positions[file_id] = position
        if len(self.positions) > MAX_FILES:
            del self.positions[next(iter(self.positions))]
