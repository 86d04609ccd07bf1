"""The store's own lines as chunks again: each line once, and all logs merged by time."""

import heapq
import tempfile
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from pipeline.drivers.resume.files import YEAR, KnownFiles, KnownHost, log_of
from pipeline.drivers.resume.overlap import HASH_BYTES, Part, arrange
from pipeline.packing import zstd
from pipeline.store.engine import StoreUnavailable
from pipeline.store.lines import LineRange, StoredLine
from schemas.raw import Chunk
from schemas.records import LineBatch
from schemas.sources import source_of
from shippers.mask import mask, mask_after
from shippers.redact import Redactor

_BLOCK_LINES = 2000
_HOUR_MS = 3_600_000  # a block stays within one hour, and so within one UTC offset

ReadTimes = Callable[[Chunk], list[int]]


class Block(NamedTuple):
    """Neighbouring lines of one file."""

    offsets: list[int]
    stored_times: list[int]
    texts: list[str]
    remasked: bool  # an earlier release had left a secret in it


class _Place(NamedTuple):
    first_line: int
    begins: float
    ends: float
    utc_offset: int
    position: int  # in the scratch file
    size: int


@dataclass
class _File:
    host: str
    stream: str
    id: str
    blocks: list[_Place] = field(default_factory=list)


class Replayed(NamedTuple):
    chunk: Chunk
    file_id: str
    stream: str  # as stored
    block: Block
    begins: float  # all logs have been given up to this time

    def changed(self, lines: LineBatch) -> LineBatch | None:
        """The chunk's lines as they were now read, unless the store has them so."""
        if lines.times_ms == self.block.stored_times and lines.stream == self.stream and not self.block.remasked:
            return None
        return msgspec.structs.replace(lines, file_id=self.file_id, offsets=self.block.offsets)


class StoredLogs:
    def __init__(
        self,
        pool: str,
        lines: Iterable[StoredLine],
        known: KnownFiles,
        timer: Callable[[], ReadTimes],
        scratch: IO[bytes],
    ) -> None:
        """`lines` come by host, log, file and offset, and wait in `scratch`. Each `timer()` times one file."""
        self.repeats: list[LineRange] = []  # what another file holds too
        self.last_files: list[str] = []
        self.earliest: dict[str, float] = {}  # each host's first line, as it was stored
        self._pool, self._known, self._timer, self._scratch = pool, known, timer, scratch
        self._runs: list[tuple[str, list[tuple[_File, Part]]]] = []
        for _, of_host in groupby(lines, itemgetter(0)):
            logs: dict[str, dict[Part, _File]] = defaultdict(dict)
            for names, of_file in groupby(of_host, itemgetter(0, 1, 2)):
                file = _File(*names)
                logs[log_of(file.stream)][self._put_aside(file, of_file)] = file
            for log, files in logs.items():
                self._arrange(log, files)

    def chunks(self) -> Iterator[Replayed]:
        runs = [self._places(stream, files) for stream, files in self._runs]
        for place, stream, file, part in heapq.merge(*runs, key=lambda item: item[0].begins):
            whole, own = self._block(place), slice(max(part.first - place.first_line, 0), part.stop - place.first_line)
            block = Block(whole.offsets[own], whole.stored_times[own], whole.texts[own], whole.remasked)
            if block.texts:
                chunk = self._chunk(file, block.texts, place.ends, place.utc_offset)
                yield Replayed(chunk._replace(stream=stream), file.id, file.stream, block, place.begins)

    def _places(self, stream: str, files: list[tuple[_File, Part]]) -> Iterator[tuple[_Place, str, _File, Part]]:
        return ((place, stream, file, part) for file, part in files for place in file.blocks if part.first < part.stop)

    def _arrange(self, log: str, files: dict[Part, _File]) -> None:
        for number, run in enumerate(arrange(list(files))):
            stream = f"{log}:{number}" if number else log
            self._runs.append((stream, [(files[part], part) for part in run]))
            for part in run:
                file, count = files[part], len(part.hashes) // HASH_BYTES
                for first, stop in ((0, part.first), (part.stop, count)):
                    if first < stop:
                        offsets = self._line(file, first)[0], self._line(file, stop - 1)[0]
                        self.repeats.append(LineRange(file.host, file.id, *offsets))
                if known := self._known.files.get(file.id):
                    known.stream, known.ends = stream, part.ends
                    self._known.files.put(file.id, known)
                self.last_files += [file.id] * part.reaches_end
                part.hashes = b""

    def _put_aside(self, file: _File, lines: Iterable[StoredLine]) -> Part:
        host, known = self._known.hosts.get(file.host, KnownHost()), self._known.files.get(file.id)
        read_times = self._timer() if host.moved or not host.timezone or not known else None
        hashes, shift = array("q"), None
        for block in _blocks(lines):
            times, utc_offset = block.stored_times, 0
            if shift is None:
                self.earliest[file.host] = min(times[0] / 1000, self.earliest.get(file.host, float("inf")))
                shift = round((known.begins - times[0] / 1000) / YEAR) * YEAR if known and host.moved else 0
            if read_times:
                times = read_times(self._chunk(file, block.texts, times[-1] / 1000 + shift, 0))
            if not host.timezone:  # only the stored times tell its zone
                utc_offset = round((times[-1] - block.stored_times[-1]) / 1000 - shift + 43200) % 86400 - 43200
                times = [time - 1000 * utc_offset for time in (times[0], times[-1])]
            packed = zstd.compress(msgspec.msgpack.encode(block), 1)
            position = self._scratch.seek(0, 2)
            self._scratch.write(packed)
            file.blocks.append(
                _Place(len(hashes), times[0] / 1000, times[-1] / 1000, utc_offset, position, len(packed))
            )
            hashes.extend(map(hash, _comparable(file.stream, block.texts)))
        begins, ends, turn = file.blocks[0].begins, file.blocks[-1].ends, known.turn if known else -1
        return Part(begins, ends, turn, hashes.tobytes(), lambda index: self._line(file, index)[1])

    def _chunk(self, file: _File, texts: list[str], clock: float, utc_offset: int) -> Chunk:
        """Under an id of its own, since the steps must not take its length for a position in the file."""
        zone = self._known.hosts.get(file.host, KnownHost()).timezone
        data = "\n".join([*texts, ""]).encode()
        return Chunk(self._pool, file.host, file.stream, f"stored {file.id}", None, data, clock, utc_offset, zone)

    def _block(self, place: _Place) -> Block:
        self._scratch.seek(place.position)
        return msgspec.msgpack.decode(zstd.decompress(self._scratch.read(place.size)), type=Block)

    def _line(self, file: _File, index: int) -> tuple[int, str]:
        place = file.blocks[bisect_right(file.blocks, index, key=lambda place: place.first_line) - 1]
        block = self._block(place)
        return block.offsets[index - place.first_line], block.texts[index - place.first_line]


@contextmanager
def scratch_file(directory: Path | None) -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile(dir=directory) as file:
            yield file
    except OSError as error:
        raise StoreUnavailable(f"cannot write to the store in {directory}: {error.strerror}") from None


def _comparable(stream: str, texts: list[str]) -> Iterable[object]:
    """The lines without the attributes that a site may have listed for one run and not for another."""
    source = source_of(stream)
    if not source or source.form == "lines":
        return texts
    return Redactor(site_attribute="").redact(stream, "\n".join(texts).encode()).split(b"\n")


def _blocks(lines: Iterable[StoredLine]) -> Iterator[Block]:
    masked = b""
    for _, group in groupby(enumerate(lines), lambda item: (item[0] // _BLOCK_LINES, item[1][4] // _HOUR_MS)):
        _, _, _, offsets, times, texts = map(list, zip(*map(itemgetter(1), group), strict=True))
        data = "\n".join([*texts, ""]).encode()
        if (masked := mask_after(masked, mask(data))) != data:
            texts = masked.decode(errors="replace").split("\n")[:-1]
        yield Block(offsets, times, texts, masked != data)
