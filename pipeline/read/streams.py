"""Puts files into streams, oldest first, and leaves out text that was given twice."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo

from pipeline.parse.names import USUAL_SLOT, daemon_and_slot
from pipeline.read.files import LogFile
from pipeline.read.stamps import ending
from schemas.records import derive_id

_ROTATION = re.compile(r"(?i)(?:\.(old)|[.-](\d{8}(?:T\d{6})?)|\.(\d{1,3}))(?:\.(?:gz|bz2|xz|zst))?$")
_NEEDLE = 2048
_OPENING = 120
_MAX_TRIES = 8


def arrange(files: Sequence[LogFile], zone: tzinfo) -> dict[tuple[str, str], list[LogFile]]:
    """The files of each (host, stream). Sets every file's id."""
    _adopt_hosts(files)
    groups: dict[tuple[str, str], list[LogFile]] = defaultdict(list)
    for file in sorted(files, key=_age):
        if file.is_users:
            file.stream = _users_stream(file)
        groups[file.host, file.stream if file.is_users else file.daemon].append(file)
    streams: dict[tuple[str, str], list[LogFile]] = defaultdict(list)
    for (host, _), group in groups.items():
        if _may_overlap(group):
            for stream, file in _untangle(group, zone):
                streams[host, stream].append(file)
            continue
        # The live file is the newest, even if it began just after the clocks went back an hour.
        for file in sorted(group, key=lambda file: file.begins + 3600 * (file.source.name == file.stream)):
            streams[host, file.stream].append(file)
    _assign_ids(streams)
    genuine = {file.host for file in files if file.daemon == "startd" and not file.renamed}
    return {(host, name if host in genuine else _doubted(name)): own for (host, name), own in streams.items()}


def _users_stream(file: LogFile) -> str:
    """Each is a stream of its own, named by its path below the host's folder."""
    parts = [*file.source.folders, file.source.name]
    path = "/".join(parts[parts.index(file.host) + 1 :] if file.host in parts[:-1] else parts)
    return f"{file.stream}:{path.encode(errors='backslashreplace').decode()}".removesuffix(":")


def _doubted(stream: str) -> str:
    """Away from a StartLog, `StarterLog.node7` may be a person's label as well as a site's name for a slot."""
    log, dot, suffix = stream.partition(".")
    unusual = dot and log == "StarterLog" and daemon_and_slot(stream)[1] and not USUAL_SLOT.match(suffix)
    return f"{log}:{suffix}" if unusual else stream


def _age(file: LogFile) -> tuple[float, int, str, str]:
    """Names decide only between files that begin in the same second."""
    found = _ROTATION.search(file.source.name)
    rank = 2 if not found else -int(found[3]) if found[3] else 0 if found[1] else 1
    return file.begins, rank, file.source.name, file.source.label


def _adopt_hosts(files: Sequence[LogFile]) -> None:
    """A stray copy of a file in a tree belongs to that file's host."""
    strays: dict[bytes, list[LogFile]] = defaultdict(list)
    for file in files:
        if not file.host:
            strays[file.identity].append(file)
    for file in files if strays else ():
        for stray in strays.get(file.identity, ()):
            if file.host and not stray.host and _repeat(file, stray):
                stray.host = file.host


def _may_overlap(group: Sequence[LogFile]) -> bool:
    """HTCondor's own files in one directory never do, and looking costs a second reading."""
    if len(group) == 1:
        return False
    places = {file.source.label.removesuffix(file.source.name) for file in group}
    streams = {(file.stream, file.identity) for file in group}
    untouched = all(not file.renamed and not file.source.name.endswith((".txt", ".log")) for file in group)
    return not (untouched and len(places) == 1 and len(streams) == len(group))


def _untangle(group: Sequence[LogFile], zone: tzinfo) -> Iterator[tuple[str, LogFile]]:
    ends = {file: ending(file, zone) for file in group}
    for whole, part in _suspects(group):
        same_log = whole.stream == part.stream or "StarterLog" in (whole.stream, part.stream)
        if same_log and 0 not in (whole.stop, part.stop):
            _drop_repeat(whole, part)
    lanes: dict[str, list[float]] = defaultdict(list)
    for file in group:
        if file.stop == 0:
            continue
        # Different files that cover the same time cannot be one log. A late line can land in a rotated file.
        lane_ends = lanes[file.stream]
        lane = next((lane for lane, end in enumerate(lane_ends) if end <= file.begins + 5), len(lane_ends))
        lane_ends[lane : lane + 1] = [ends[file] if file.stop is None else file.begins]
        yield f"{file.stream}:{lane}" if lane else file.stream, file


def _suspects(group: Sequence[LogFile]) -> Iterator[tuple[LogFile, LogFile]]:
    """Each file with each other whose first line it holds."""
    by_opening: dict[bytes, list[LogFile]] = defaultdict(list)
    for file in group:
        by_opening[file.first_line[:_OPENING]].append(file)
    for whole in group:
        held, rest = {whole.first_line[:_OPENING]}, b""
        for block in whole.blocks():
            lines = (rest + block).split(b"\n")
            held |= by_opening.keys() & (line.rstrip()[:_OPENING] for line in lines)
            rest = lines[-1][: 2 * _OPENING]
        yield from ((whole, part) for opening in sorted(held) for part in by_opening[opening] if part is not whole)


def _drop_repeat(whole: LogFile, part: LogFile) -> None:
    if not (repeat := _repeat(whole, part)):
        return
    offset, goes_on = repeat
    whole.stream = part.stream = max(whole.stream, part.stream, key=len)
    if goes_on:
        whole.stop = min(offset, offset if whole.stop is None else whole.stop)
    else:
        part.stop = 0


def _repeat(whole: LogFile, part: LogFile) -> tuple[int, bool] | None:
    """Where `part` begins to repeat `whole`, and whether it goes on past the end of `whole`."""
    needle = next(part.blocks(), b"")[:_NEEDLE]
    for _, offset in zip(range(_MAX_TRIES), _places(whole, part.first_line, needle), strict=False):
        goes_on = _outlasts(part.blocks(), _after(whole.blocks(), offset))
        if goes_on is not None:
            return offset, goes_on
    return None


def _places(file: LogFile, line: bytes, needle: bytes) -> Iterator[int]:
    text, offset = b"\n", -1
    for block in file.blocks():
        kept = text[-len(line) :]
        offset += len(text) - len(kept)
        text = kept + block
        at = text.find(b"\n" + line)
        while at >= 0:
            seen = text[at + 1 : at + 1 + len(needle)].rstrip(b"\n")
            if needle.startswith(seen):
                yield offset + at + 1
            at = text.find(b"\n" + line, at + 1)


def _after(blocks: Iterable[bytes], offset: int) -> Iterator[bytes]:
    for block in blocks:
        if offset < len(block):
            yield block[max(offset, 0) :]
        offset -= len(block)


def _outlasts(ours: Iterator[bytes], theirs: Iterator[bytes]) -> bool | None:
    """None if the texts differ before either ends."""
    left = right = b""
    while (left := left or next(ours, b"")) and (right := right or next(theirs, b"")):
        size = min(len(left), len(right))
        if left[:size] != right[:size]:
            return None
        left, right = left[size:], right[size:]
    return bool(left)


def _assign_ids(streams: dict[tuple[str, str], list[LogFile]]) -> None:
    """A file keeps its first line as it grows and when it is rotated. Stored lines depend on these ids."""
    taken = set()
    for (host, _), files in streams.items():
        for file in files:
            file.file_id = derive_id(
                host, file.source.name if file.is_users else file.stream, file.identity.decode("latin-1")
            )
            if file.file_id in taken:
                file.file_id = derive_id(
                    file.file_id, file.stream if file.is_users else file.head(_NEEDLE).decode("latin-1")
                )
            taken.add(file.file_id)
