"""How far each host's logs have been read."""

from copy import copy

from pipeline.assemble.stream import Stream
from pipeline.state import State
from schemas.raw import FULL_CHUNK, Chunk, Heartbeat
from schemas.records import HostStatus

# A busy host sends many chunks a second, and its progress is worth a record only now and then.
PROGRESS_STEP = 10
_DISORDER = 300  # seconds by which stamps may be out of order or late with no clock being wrong
_PAUSE = 1
_STEADY = 5


class Hosts:
    def __init__(self, state: State) -> None:
        self._hosts = state.table("hosts", HostStatus)

    def after_chunk(
        self, stream: Stream, chunk: Chunk, stamp_before: float | None, received: float | None
    ) -> list[HostStatus]:
        """The host's status, if it has changed enough. `stamp_before` is the log's last stamp before this chunk."""
        known = self._status(stream.pool, stream.host)
        status = copy(known)
        if stream.daemon and stream.daemon not in status.daemons:
            status.daemons = tuple(sorted((*status.daemons, stream.daemon)))
        status.condor_version = stream.version or status.condor_version
        status.windows = status.windows or stream.windows
        stamp, last_event = stream.clock.last or 0.0, known.last_event or 0.0
        # Only lines that a rule knows have their stamps read, so an unchanged stamp may be long past.
        appended = stamp != (stamp_before or 0.0) and _was_appended(stream, chunk, reading_live=received is not None)
        if received is not None and stamp:
            if appended or (appended is None and known.heartbeat_interval and known.stamp_error is not None):
                if known.stamp_error is None or abs(stamp - received - known.stamp_error) >= _DISORDER:
                    status.stamp_error = round(stamp - received)
            elif appended is None:  # another shipper dates a line when it reads it, so this may be an old log
                status.stamp_error = None
        # A clock that was put back must not leave the host at a time which its logs have yet to reach.
        went_back = bool(chunk.offset) and stamp < (stamp_before or 0.0) - _DISORDER
        if stamp > last_event or (stamp and stamp < last_event - _DISORDER and (appended or went_back)):
            last_event = stamp
        moved = abs(last_event - (known.last_event or 0)) >= PROGRESS_STEP
        if status == known and not moved and (received or 0) - (known.last_heard or 0) < PROGRESS_STEP:
            return []
        status.last_event, status.last_heard = last_event or None, received or known.last_heard
        return [self._save(status)]

    def after_heartbeat(self, beat: Heartbeat, received: float | None) -> HostStatus:
        status = copy(self._status(beat.pool, beat.host))
        status.last_heard = beat.clock if received is None else received
        status.clock_error = None if received is None else round(beat.clock - received, 1)
        status.shipper_version, status.heartbeat_interval = beat.version, beat.interval
        status.utc_offset, status.lag_bytes = beat.utc_offset, beat.lag_bytes
        return self._save(status)

    def forget_unheard(self, since: float) -> None:
        for key in [key for key, status in self._hosts.items() if (status.last_heard or since) < since]:
            self._hosts.drop(key)

    def _status(self, pool: str, host: str) -> HostStatus:
        return self._hosts.get(f"{pool}\x1f{host}") or HostStatus(pool=pool, host=host)

    def _save(self, status: HostStatus) -> HostStatus:
        self._hosts.put(f"{status.pool}\x1f{status.host}", status)
        return status


def _was_appended(stream: Stream, chunk: Chunk, reading_live: bool) -> bool | None:
    """Whether the chunk's last line was written after the log had been read to its end; None if it cannot be told.

    A file's time alone does not show that: a long log's early chunks and a fresh copy of an old log have a recent one.
    """
    before, stamp = stream.read_to_end, stream.clock.last
    if stamp is None or (reading_live and len(chunk.data) >= FULL_CHUNK):
        return False
    later = before is not None and abs(chunk.clock - before[0]) >= _PAUSE
    if before and not later and abs(stamp - before[1]) <= _STEADY:
        return False  # `before` stays, so that a busy log's many short pauses add up
    stream.read_to_end = chunk.clock, stamp
    if not (reading_live and before and chunk.offset):
        return False
    return True if later else None
