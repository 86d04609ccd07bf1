"""Writes log lines.

A line is identified by its file and offset, but sorted by its time. Read again in another zone or year, it lands
elsewhere in the table, so lines that may be there already are looked up, and a row that moved is covered.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pipeline.store.encode import clamped, encode_fields, valid_text
from pipeline.store.engine import Engine, fetch
from schemas.migrations.ddl import LAST_MILLISECOND
from schemas.records import LineBatch

File = tuple[str, str, str]  # pool, host, file_id
_Place = tuple[int, int, str, int]  # offset, time, job, parsed

_DAY_MS = 86_400_000
_COLUMNS = ("offsets", "times_ms", "jobs", "pids", "parsed", "texts")
_EXTENTS = """
SELECT pool, host, file_id, day, max(version) FROM line_extents WHERE file_id IN {file_ids:Array(String)}
    AND version >= transform(
        concat(pool, '/', host, '/', file_id), {files:Array(String)}, {firsts:Array(UInt64)}, bitNot(toUInt64(0))
    )
GROUP BY ALL
"""
_STORED = """
WITH {file_ids:Array(String)} AS file_ids
SELECT pool, host, file_id, stream, version, groupArray(offset), groupArray(toUnixTimestamp64Milli(time)),
    groupArray(ifNull(job, '')), groupArray(toUInt8(parsed))
FROM stored_lines FINAL
WHERE toDate(time) IN CAST({days:Array(UInt16)}, 'Array(Date)') AND host IN {hosts:Array(String)} AND NOT superseded
    AND offset >= transform(file_id, file_ids, {firsts:Array(Int64)}, toInt64(0))
    AND offset <= transform(file_id, file_ids, {lasts:Array(Int64)}, toInt64(-1))
GROUP BY ALL
"""


StoredLine = tuple[str, str, str, int, int, str]  # host, stream, file_id, offset, time in milliseconds, text
ALL_LINES = """
SELECT host, stream, file_id, offset, toUnixTimestamp64Milli(time), text FROM log_lines WHERE pool = {pool:String}
ORDER BY host, stream, file_id, offset
"""
_DROP = """
INSERT INTO stored_lines (parsed, pool, host, stream, time, file_id, offset, job, superseded, version)
WITH {files:Array(String)} AS files, concat(host, '/', file_id) AS file
SELECT parsed, pool, host, stream, time, file_id, offset, job, true, {version:UInt64} FROM log_lines
WHERE pool = {pool:String} AND offset >= transform(file, files, {firsts:Array(Int64)}, toInt64(0))
    AND offset <= transform(file, files, {lasts:Array(Int64)}, toInt64(-1))
"""


class LineRange(NamedTuple):
    host: str
    file_id: str
    first: int  # the offsets of its first and its last line
    last: int


def drop_lines(engine: Engine, pool: str, ranges: Sequence[LineRange], version: int) -> None:
    """Covers the lines, in one pass over the table for each range that a file has."""
    while ranges:
        one_each = {f"{one.host}/{one.file_id}": one for one in ranges}
        firsts, lasts = [one.first for one in one_each.values()], [one.last for one in one_each.values()]
        fetch(engine, _DROP, pool=pool, files=[*one_each], firsts=firsts, lasts=lasts, version=version)
        ranges = [*set(ranges).difference(one_each.values())]


class _Stored(NamedTuple):
    """Rows of one file, with what the sort key adds to their identity."""

    stream: str
    version: int
    offsets: list[int]
    times_ms: list[int]
    jobs: list[str]
    parsed: list[int]


class LineWriter:
    """Gathers batches for one insert."""

    def __init__(self, engine: Engine, version: int) -> None:
        self._engine = engine
        self._version = version
        self._batches: dict[File, list[LineBatch]] = {}
        self._days: dict[File, set[int]] = defaultdict(set)
        self.waiting = 0

    def add(self, batch: LineBatch) -> None:
        if not batch.offsets:
            return
        file = valid_text(batch.pool), valid_text(batch.host), valid_text(batch.file_id)
        if file in self._batches and batch.offsets[0] <= self._batches[file][-1].offsets[-1]:
            self.flush()
        times = set(batch.times_ms)
        if min(times) < 0 or max(times) > LAST_MILLISECOND:
            batch = replace(batch, times_ms=[max(0, min(time, LAST_MILLISECOND)) for time in batch.times_ms])
            times = set(batch.times_ms)
        self._days[file].update(time // _DAY_MS for time in times)
        self._batches.setdefault(file, []).append(batch)
        self.waiting += len(batch.offsets)

    def flush(self) -> None:
        if not self._batches:
            return
        stored = self._stored()
        rows: list[bytes] = []
        extents = []
        for file, batches in self._batches.items():
            rows += self._replacing(batches, stored[file]) if file in stored else map(_encode, batches)
            for day in self._days[file]:
                extent = {"pool": file[0], "host": file[1], "file_id": file[2], "day": day}
                extents.append((encode_fields(extent), batches[-1].offsets[-1]))
        # The extents go first: after a crash between the two, the lines are only looked up in vain.
        self._engine.insert("line_extents", extents)
        if rows:
            self._engine.insert("incoming_lines", [(row, self._version) for row in rows])
        self._batches.clear()
        self._days.clear()
        self.waiting = 0

    def _stored(self) -> dict[File, list[_Stored]]:
        hosts, days = set(), set()
        ranges: dict[str, list[int]] = defaultdict(list)
        asked = {
            "file_ids": list({file[2] for file in self._batches}),
            "files": list(map("/".join, self._batches)),
            "firsts": [batches[0].offsets[0] for batches in self._batches.values()],
        }
        for pool, host, file_id, day, last in fetch(self._engine, _EXTENTS, **asked):
            batches = self._batches.get((pool, host, file_id))
            if batches and batches[0].offsets[0] <= last:
                hosts.add(host)
                days.add(day)
                ranges[file_id] += batches[0].offsets[0], batches[-1].offsets[-1]
        found: dict[File, list[_Stored]] = {}
        if ranges:
            bounds = {"firsts": list(map(min, ranges.values())), "lasts": list(map(max, ranges.values()))}
            for row in fetch(self._engine, _STORED, days=[*days], hosts=[*hosts], file_ids=[*ranges], **bounds):
                found.setdefault(row[:3], []).append(_Stored(*row[3:]))
        return found

    def _replacing(self, batches: Sequence[LineBatch], stored: Sequence[_Stored]) -> Iterator[bytes]:
        """The batches without lines that have a higher version, and a cover for each row that the others leave."""
        newer = {offset for rows in stored if rows.version > self._version for offset in rows.offsets}
        written: set[int] = set()
        places: dict[str, set[_Place]] = defaultdict(set)
        for batch in batches:
            if not newer.isdisjoint(batch.offsets):
                kept = [offset not in newer for offset in batch.offsets]
                batch = replace(batch, **{name: list(compress(getattr(batch, name), kept)) for name in _COLUMNS})
            if batch.offsets:
                written.update(batch.offsets)
                places[valid_text(batch.stream)].update(_places(batch))
                yield _encode(batch)
        for rows in stored:
            left = set(_places(rows)) - places[rows.stream]
            if covers := [(at, time, job, 0, bool(parsed), "") for at, time, job, parsed in left if at in written]:
                columns = dict(zip(_COLUMNS, map(list, zip(*covers, strict=True)), strict=True))
                yield _encode(replace(batches[0], stream=rows.stream, **columns), superseded=True)


def _places(lines: LineBatch | _Stored) -> Iterator[_Place]:
    return zip(lines.offsets, lines.times_ms, lines.jobs, lines.parsed, strict=True)


def _encode(batch: LineBatch, superseded: bool = False) -> bytes:
    return encode_fields(msgspec.structs.asdict(batch) | {"pids": clamped(batch.pids), "superseded": superseded})
