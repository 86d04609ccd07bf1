"""Attempts that have been quiet for a while: each is one compressed value, in no index but the job's and the host's.

Most of a large pool's attempts are running or over, and nothing happens to them. A half that may concern one has it
unpacked first, so that it is judged as if it had never been packed.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import product

import msgspec

from pipeline.packing import Packer
from pipeline.pair.joined import JoinedHalf
from pipeline.pair.outline import BITS, Outline, outline_of
from pipeline.pair.places import labels_of_place
from pipeline.pair.timeline import Timelines
from pipeline.state import Table
from schemas.halves import Half
from schemas.sources import PROCESS_LOGS, SUBMIT_SOURCES

_SAME_JOB_ID = 64  # searched each way in time: submit hosts have job ids in common
_SAME_JOB = 4  # attempts of a job that are unpacked for one half
_SAME_HOST = 32  # and of a host, each way, for a starter or a refusal that names no job


class Packed(msgspec.Struct, array_like=True, gc=False):
    outline: Outline
    open_ids: tuple[str, ...]  # of the daemons' halves that may still change
    reported: bool  # these three are the leading half's
    waiting: int
    briefly: bool
    halves: bytes


class PackedAttempts:
    """One pool's, by the id of the leading half."""

    def __init__(self, pool: str, table: Table[Packed], packer: Packer[list[JoinedHalf]]) -> None:
        self._packer = packer
        self._prefix = pool + "\x1f"
        self._table = table
        # By whether they have the submit side, since each is on its leading side's clock.
        self._by_job: dict[bool, Timelines[str]] = {True: Timelines(), False: Timelines()}
        self._by_label: Timelines[str] = Timelines()  # those that lack their starter
        self._by_open_id: dict[str, str] = {}
        for item, packed in self:
            packed.outline.labels = tuple(map(sys.intern, packed.outline.labels))
            self._index(item, packed)

    def __bool__(self) -> bool:
        return any(self._by_job.values())

    def __iter__(self) -> Iterator[tuple[str, Packed]]:
        prefix = self._prefix
        return ((key.removeprefix(prefix), packed) for key, packed in self._table.items() if key.startswith(prefix))

    def add(self, group: list[JoinedHalf]) -> None:
        lead, halves = group[0], [one.half for one in group]
        open_ids = tuple(half.id for half in halves if not half.closed and half.daemon in PROCESS_LOGS)
        data = self._packer.pack(_kind(outline := outline_of(halves)), group)
        packed = Packed(outline, open_ids, lead.reported, lead.waiting, lead.briefly, data)
        self._table.put(self._prefix + lead.half.id, packed)
        self._index(lead.half.id, packed)

    def remove(self, item: str) -> Packed:
        packed = self._table[self._prefix + item]
        self._table.drop(self._prefix + item)
        outline = packed.outline
        self._by_job[outline.submit_host is not None].remove(outline.job, outline.started, item)
        for label in _waits_at(outline):
            self._by_label.remove(label, outline.started, item)
        for open_id in packed.open_ids:
            del self._by_open_id[open_id]
        return packed

    def unpack(self, item: str) -> list[JoinedHalf]:
        packed = self.remove(item)
        return self._packer.unpack(_kind(packed.outline), packed.halves)

    def concerned(self, halves: Iterable[Half], offset_of: Callable[[str], float | None]) -> Iterator[str]:
        """The attempts that the halves belong to, or may. The caller unpacks each before it asks for the next.

        `offset_of` tells how far an execute host's clock is ahead, where that is known.
        """
        swept: set[tuple[str, str, str | None]] = set()
        for half in halves:
            submits = half.daemon in SUBMIT_SOURCES
            found = {self._by_open_id[half.id]} if half.id in self._by_open_id else set()
            if half.job and half.job in self._by_job[submits]:
                found.update(self._nearest(half, submits, half.started))
            if half.job and (others := self._by_job[not submits].get(half.job)):
                offset = offset_of((half.peer_name or "") if submits else half.host)
                if offset is not None:
                    found.update(self._nearest(half, not submits, half.started + (offset if submits else -offset)))
                # Until the clocks are compared, time cannot tell which of the job's attempts there it is.
                elif (sweep := (half.job, half.host, half.peer_name or half.peer_ip)) not in swept:
                    swept.add(sweep)
                    found.update(item for _, item in self._on_its_hosts(others, half))
            elif not submits and not half.job:
                for label, ahead in product(labels_of_place(half), {0.0, offset_of(half.host) or 0.0}):
                    found.update(item for _, item in self._by_label.near(label, half.started - ahead, _SAME_HOST))
            yield from sorted(found)

    def _nearest(self, half: Half, submit_side: bool, time: float) -> list[str]:
        near = self._by_job[submit_side].near(half.job or "", time, _SAME_JOB_ID)
        fitting = [(abs(start - time), item) for start, item in self._on_its_hosts(near, half)]
        return [item for _, item in sorted(fitting)[:_SAME_JOB]]

    def _on_its_hosts(self, attempts: list[tuple[float, str]], half: Half) -> Iterator[tuple[float, str]]:
        submits, labels = half.daemon in SUBMIT_SOURCES, set(labels_of_place(half))
        for attempt in attempts:
            outline = self._table[self._prefix + attempt[1]].outline
            if submits and outline.submit_host is not None:
                if outline.submit_host == half.host:
                    yield attempt
            elif not (labels and outline.labels and labels.isdisjoint(outline.labels)):
                yield attempt

    def _index(self, item: str, packed: Packed) -> None:
        outline = packed.outline
        outline.execute_host = sys.intern(outline.execute_host)
        outline.submit_host = outline.submit_host and sys.intern(outline.submit_host)
        self._by_job[outline.submit_host is not None].add(outline.job, outline.started, item)
        for label in _waits_at(outline):
            self._by_label.add(label, outline.started, item)
        self._by_open_id |= dict.fromkeys(packed.open_ids, item)


def _kind(outline: Outline) -> str:
    return f"{outline.logs} {bool(outline.closed)}"


def _waits_at(outline: Outline) -> tuple[str, ...]:
    return () if outline.logs & BITS["starter"] else outline.labels
