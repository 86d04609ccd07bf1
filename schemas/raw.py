"""What a shipper sends. Standard library and Python 3.9 only."""

from __future__ import annotations

from typing import NamedTuple, Union

# Bytes, with the line end. Of a longer line the beginning is kept, and the rest is a gap.
MAX_LINE = 256 << 10
FULL_CHUNK = MAX_LINE // 2  # bytes that a chunk has at least, where its shipper left more of the file for the next
CAUGHT_UP_BYTES = 256 << 10  # a host with no more than this unsent is not behind
OVERLONG = f"the rest of a line longer than {MAX_LINE >> 10} KiB"
WITHHELD = "the rest of an attribute that is not on the list"  # no loss


class Chunk(NamedTuple):
    """A run of whole lines from one file. Masking keeps lengths, so `offset + len(data)` is the next offset."""

    pool: str
    host: str
    stream: str  # the log's name without a rotation suffix, such as ShadowLog or StarterLog.slot1_2
    file_id: str  # stays with the bytes through a rename; changes when the file starts anew
    offset: int | None  # None where the sender cannot tell: the lines are appended and repeats stay
    data: bytes
    clock: float  # the host's clock, not before these lines were written; supplies a missing year
    utc_offset: int = 0  # seconds east of UTC at `clock`
    timezone: str | None = None  # IANA name; outranks `utc_offset`
    code_page: int | None = None  # of a Windows host, for lines that are not UTF-8


class Gap(NamedTuple):
    """Bytes that were gone before they could be read."""

    pool: str
    host: str
    stream: str
    file_id: str
    start: int
    end: int | None  # None where the file's final size is unknown
    clock: float
    reason: str


class Heartbeat(NamedTuple):
    pool: str
    host: str
    version: str
    clock: float
    utc_offset: int
    lag_bytes: int  # written by HTCondor and not yet acknowledged by Kafka
    interval: float  # seconds until the next heartbeat is due


RawRecord = Union[Chunk, Gap, Heartbeat]
