"""Packs what a live pool's logs have been quiet about: most attempts run for hours between their lines."""

from typing import Any

from msgspec import Struct

from pipeline.assemble.stream import Stream
from pipeline.packing import Packer
from pipeline.parse.names import daemon_and_slot
from pipeline.state import State, Table
from schemas.halves import Half

MAX_LOGS = 500  # execute hosts' logs that one assembler keeps unpacked, with their halves
MAX_HALVES = 50  # open halves that a submit host's log keeps unpacked
_SEPARATOR = "\x1f"


class QuietLog(Struct, array_like=True, gc=False):
    heard: float | None
    data: bytes


class QuietHalf(Struct, array_like=True, gc=False):
    last: float
    job: str | None
    data: bytes


class Quiet:
    """Each is under the key that it has when it is not packed."""

    def __init__(self, state: State) -> None:
        self.logs = state.table("quiet logs", QuietLog)
        self.halves = state.table("quiet halves", QuietHalf)
        samples = state.table("samples", bytes)
        self._log_packer = Packer(samples, tuple[Stream, dict[str, Half]])
        self.half_packer = Packer(samples, Half)

    def pack_log(self, key: str, stream: Stream, halves: dict[str, Half]) -> None:
        self.logs.put(key, QuietLog(stream.heard, self._log_packer.pack(_kind(key), (stream, halves))))

    def unpack_log(self, key: str) -> tuple[Stream, dict[str, Half]]:
        data = self.logs[key].data
        self.logs.drop(key)
        return self._log_packer.unpack(_kind(key), data)


class PartlyPacked(dict[str, Half]):
    """One log's halves. Asking for a key unpacks its half; iteration and `len` see only those that are unpacked."""

    def __init__(self, prefix: str, source: str, quiet: Quiet, unpacked: Table[Half]) -> None:
        super().__init__()
        self._prefix, self._source, self._quiet, self._unpacked = prefix, source, quiet, unpacked

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(key) or self._prefix + key in self._quiet.halves

    def __missing__(self, key: str) -> Half:
        data = self._quiet.halves[self._prefix + key].data
        self._quiet.halves.drop(self._prefix + key)
        half = self[key] = self._quiet.half_packer.unpack(self._source, data)
        self._unpacked.put(self._prefix + key, half)
        return half

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key) or (self[key] if self._prefix + key in self._quiet.halves else default)

    def pack_oldest(self) -> None:
        running = [(half.last, key) for key, half in self.items() if not half.closed and half.daemon_exit is None]
        for last, key in sorted(running, reverse=True)[MAX_HALVES:]:
            half = self.pop(key)
            self._unpacked.drop(self._prefix + key)
            data = self._quiet.half_packer.pack(self._source, half)
            self._quiet.halves.put(self._prefix + key, QuietHalf(last, half.job, data))

    def unpack_before(self, time: float) -> None:
        prefix, packed = self._prefix, self._quiet.halves.items()
        for key in [key for key, half in packed if half.last < time and key.startswith(prefix)]:
            self.get(key.removeprefix(prefix))


def _kind(key: str) -> str:
    return f"{daemon_and_slot(key.rpartition(_SEPARATOR)[2])[0]} log"
