"""Every line of a chunk as columns, for the store."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from pipeline.parse.clock import StreamClock
from pipeline.parse.header import SHADOW_PREFIX, STAMP, TAGS
from schemas.raw import Chunk
from schemas.records import LineBatch
from schemas.sources import SourceName

_find_headers = re.compile(rf"\n(?>({STAMP}){TAGS}(?>{SHADOW_PREFIX}|)|)", re.ASCII).findall
_MAX_PID = 2**32 - 1


class _Pids(dict[str, int]):
    def __missing__(self, text: str) -> int:
        pid = self[text] = min(int(text or 0), _MAX_PID)
        return pid


class LineRun(NamedTuple):
    """Lines in a row that belong to one event or ad, or to none."""

    lines: int
    time: float | None
    job: str | None
    parsed: bool


def _split(chunk: Chunk, text: str) -> tuple[list[int], list[str]]:
    """Each line's offset and text."""
    assert chunk.offset is not None
    texts = text.split("\n")
    sizes = map(len, texts if chunk.data.isascii() else chunk.data.removesuffix(b"\n").split(b"\n"))
    offsets = list(accumulate([size + 1 for size in sizes], initial=chunk.offset))[:-1]
    return offsets, [line.rstrip("\r") for line in texts] if "\r" in text else texts


def record_batch(
    chunk: Chunk, text: str, runs: Sequence[LineRun], before: float | None, daemon: SourceName | None
) -> LineBatch:
    """Each line has its record's time and job. One that has none, or none yet, has the time `before` it."""
    offsets, texts = _split(chunk, text.removesuffix("\n"))
    time = before or next((run.time for run in runs if run.time), chunk.clock)
    times, jobs, parsed = [], [], []
    for run in runs:
        time = run.time or time
        times += [round(time * 1000)] * run.lines
        jobs += [run.job or ""] * run.lines
        parsed += [run.parsed] * run.lines
    return LineBatch(
        pool=chunk.pool,
        host=chunk.host,
        stream=chunk.stream,
        file_id=chunk.file_id,
        daemon=daemon,
        slot=None,
        offsets=offsets,
        times_ms=times,
        jobs=jobs,
        pids=[0] * len(texts),
        parsed=parsed,
        texts=texts,
    )


def line_batch(chunk: Chunk, text: str, clock: StreamClock, daemon: SourceName | None, slot: str | None) -> LineBatch:
    text = text.removesuffix("\n")
    offsets, texts = _split(chunk, text)
    stamps, tags, jobs, shadow_pids = zip(*_find_headers("\n" + text), strict=True)

    times, parsed = [], []
    previous, readable = "", False
    untimed = clock.state.last is None
    milliseconds = round((chunk.clock if clock.state.last is None else clock.state.last) * 1000)
    for stamp in stamps:
        if stamp != previous:
            previous = stamp
            time = clock.read(stamp) if stamp else None
            readable = time is not None
            if time is not None:
                milliseconds = round(time * 1000)
        times.append(milliseconds)
        parsed.append(readable)
    if untimed and True in parsed:  # a title above the first line takes that line's time
        first = parsed.index(True)
        times[:first] = [times[first]] * first

    pid_texts = (
        [pid or tag for pid, tag in zip(shadow_pids, tags, strict=True)] if daemon in ("shadow", "transfers") else tags
    )
    return LineBatch(
        pool=chunk.pool,
        host=chunk.host,
        stream=chunk.stream,
        file_id=chunk.file_id,
        daemon=daemon,
        slot=slot,
        offsets=offsets,
        times_ms=times,
        jobs=["" if job == "?.?" else job for job in jobs] if "?.?" in jobs else list(jobs),
        pids=list(map(_Pids().__getitem__, pid_texts)),
        parsed=parsed,
        texts=texts,
    )
