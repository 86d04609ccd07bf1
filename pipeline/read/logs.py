"""Any number of saved logs as one sequence of chunks, in order of time."""

import heapq
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import partial

from pipeline.errors import UserError
from pipeline.read.archives import Unpacker
from pipeline.read.cutter import Cutter
from pipeline.read.dates import Calendar
from pipeline.read.files import EmptyLog, LogFile, probe
from pipeline.read.hosts import assign_hosts
from pipeline.read.limits import Unreadable
from pipeline.read.readers import Scratch
from pipeline.read.sources import find_sources
from pipeline.read.strangers import OtherLog, named_otherwise
from pipeline.read.streams import arrange
from pipeline.redaction import redactor_for
from pipeline.settings.root import Settings
from pipeline.text import counted
from schemas.raw import Chunk, Gap


class LogSet:
    """Raises UserError if nothing is readable. Lesser faults collect in `problems`, also during `chunks()`."""

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        settings: Settings,
        host: str | Mapping[str, str] | None = None,
        live: bool = False,
    ) -> None:
        """`live` files are still being written. They are given as the shipper gives them, so that it can go on."""
        self._live = live
        self.problems: list[str] = []
        self.bytes_read = 0
        self.time = 0.0  # up to which `chunks()` has given every stream
        self._pool = settings.pool
        self._calendar = Calendar(settings.logs)
        self._redactor = redactor_for(settings.logs)
        self._reported: set[str] = set()
        names = [os.fspath(path) for path in paths]
        files = list(self._find(names))
        if not files:
            raise UserError(self._why_nothing(names))
        assign_hosts(files, host)
        self.problems += self._calendar.date_files(files)
        self._streams = arrange(files, self._calendar.zone)
        self.files = sum(map(len, self._streams.values()))
        self.host_bytes: Counter[str] = Counter()
        for (name, _), own in self._streams.items():
            self.host_bytes[name] += sum(file.source.size for file in own)
        self.total_bytes = self.host_bytes.total()

    def chunks(self, hosts: Container[str] | None = None) -> Iterator[Chunk | Gap]:
        """Redacted, with LF line ends. A stream's chunks come in order, and its rotated files oldest first."""
        self.bytes_read = 0
        queue = [
            (files[0].begins, number, self._read_stream(stream, files))
            for number, ((host, stream), files) in enumerate(sorted(self._streams.items()))
            if hosts is None or host in hosts
        ]
        heapq.heapify(queue)
        while queue:
            self.time, number, stream = queue[0]
            chunk, next_time = next(stream, (None, None))
            if next_time is None:
                heapq.heappop(queue)
            else:
                heapq.heapreplace(queue, (next_time, number, stream))
            if chunk and (isinstance(chunk, Gap) or chunk.data):
                yield chunk

    def _read_stream(self, stream: str, files: list[LogFile]) -> Iterator[tuple[Chunk | Gap | None, float]]:
        """Each chunk with the time of the next, so that no stream reads before its turn."""
        zone = self._calendar.utc_offset, self._calendar.zone_name
        for file in files:
            if file is not files[0]:
                yield None, file.begins
            complain = partial(self._complain, file.source.label)
            uncounted = file.source.size
            try:
                cutter = Cutter(file, self._calendar, self._redactor, self._live)
                while not cutter.finished:
                    # Handed over through a list, so that a waiting stream keeps no reference to its last chunk.
                    ready = [Chunk(self._pool, file.host, stream, file.file_id, *cutter.cut(), *zone)]
                    progress = min(len(ready[0].data), uncounted)
                    self.bytes_read += progress
                    uncounted -= progress
                    yield ready.pop(), cutter.time
                    if cutter.within_line:
                        start, end = cutter.skip_line()
                        gap = Gap(self._pool, file.host, stream, file.file_id, start, end, cutter.time, cutter.why_cut)
                        yield gap if start < end else None, cutter.time
            except Unreadable as error:
                complain(error)
            self.bytes_read += uncounted

    def _find(self, paths: list[str]) -> Iterator[LogFile]:
        scratch = Scratch()
        unpacker = Unpacker(scratch, self._complain)
        for found in find_sources(paths, scratch, self._complain):
            if not found.given and named_otherwise(found.name):
                continue  # unopened, as some are not for everyone to read
            for source, head in unpacker.unpack(found):
                try:
                    yield probe(source, head, scratch)
                except Unreadable as error:
                    if source.given or not isinstance(error, OtherLog | EmptyLog):
                        self._complain(source.label, error)

    def _complain(self, label: str, fault: object) -> None:
        if (problem := f"{label} {fault}") not in self._reported:
            self._reported.add(problem)
            self.problems.append(problem)

    def _why_nothing(self, paths: list[str]) -> str:
        if not self.problems:
            return f"no event log, history or daemon log with any lines in {', '.join(paths[:3])}"
        others = len(self.problems) - 1
        return self.problems[0] + (f" (and {counted(others, 'other file')} could not be read either)" if others else "")
