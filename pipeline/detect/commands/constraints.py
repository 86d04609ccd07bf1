"""ClassAd constraints that pick certain jobs of one queue, each short enough for any shell.

They hold only numbers, so that no name in a log can change what they pick.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import ceil, floor
from operator import attrgetter
from typing import NamedTuple

from pipeline.detect.commands.holds import Hold

MAX_LENGTH = 1700  # which leaves room for the rest of the command
MAX_PARTS = 4
TIME_SLACK = 30  # seconds between a log's word on a hold and the queue's
_ALL = 2**31  # as a block's last proc: the rest of the cluster
_MOST_BLOCKS = MAX_LENGTH // 2  # in one part, as each takes a digit and a comma
_BY_A_PERSON = 1  # HoldReasonCode


class Block(NamedTuple):
    """The jobs in a range of clusters whose procs are in a range."""

    first_cluster: int
    last_cluster: int
    first_proc: int
    last_proc: int
    jobs: int  # of those that are wanted


class Part(NamedTuple):
    constraint: str
    jobs: int


def held(wanted: Sequence[Hold], others: Iterable[Hold]) -> list[Part]:
    """Constraints for the wanted holds and none of the queue's others. They may cover only the first of very many.

    Jobs are listed where that fits. Otherwise ranges span the jobs between them, but no job that is known to be
    held for anything else, and the time of the holds keeps out what the logs have not told of.
    """
    wanted = sorted(wanted, key=attrgetter("cluster", "proc"))
    guard = f"JobStatus == 5 && {_codes(wanted)}"
    listed = _merged(_runs(wanted))
    if _count(listed) == len(wanted) and _count(parts := _parts(guard, listed)) == len(wanted):
        return parts
    times = [hold.since for hold in wanted]
    first, last = floor(min(times) - TIME_SLACK), ceil(max(times) + TIME_SLACK)
    guard += f" && EnteredCurrentStatus >= {first} && EnteredCurrentStatus <= {last}"
    return _parts(guard, _spanned(wanted, others))


def in_clusters(clusters: Iterable[int]) -> list[Part]:
    """Never a cluster's own ad, which has no ProcId: to hold that would pause its late materialization."""
    return _parts("", _merged(Block(cluster, cluster, 0, _ALL, 1) for cluster in sorted(clusters)))


def _count(pieces: Iterable[Block | Part]) -> int:
    return sum(piece.jobs for piece in pieces)


def _codes(holds: Sequence[Hold]) -> str:
    """Keeps out a job that has since been held again, for another reason or by its owner."""
    codes = {hold.code for hold in holds}
    if None in codes or len(codes) > 8:
        return f"HoldReasonCode isnt {_BY_A_PERSON}"
    return _one_of("HoldReasonCode", [(code, code) for code in sorted(code or 0 for code in codes)])


def _runs(holds: Sequence[Hold]) -> Iterator[Block]:
    start = 0
    for end, hold in enumerate(holds, 1):
        if end == len(holds) or holds[end][:2] != (hold.cluster, hold.proc + 1):
            yield Block(hold.cluster, hold.cluster, holds[start].proc, hold.proc, end - start)
            start = end


def _merged(blocks: Iterable[Block]) -> list[Block]:
    """Joins successive clusters that have the same procs, as a DAG's nodes do. It stops at more than can be shown."""
    merged: list[Block] = []
    for block in blocks:
        last = merged[-1] if merged else None
        if last and last.last_cluster + 1 == block.first_cluster and last[2:4] == block[2:4]:
            merged[-1] = Block(last.first_cluster, block.last_cluster, *block[2:4], last.jobs + block.jobs)
        elif len(merged) == MAX_PARTS * _MOST_BLOCKS:
            break
        else:
            merged.append(block)
    return merged


def _spanned(wanted: Sequence[Hold], others: Iterable[Hold]) -> list[Block]:
    avoided = sorted((hold.cluster, hold.proc) for hold in others)
    mixed = {cluster for cluster, _ in avoided}

    def stretch(hold: Hold) -> tuple[int, int | None]:
        return bisect_right(avoided, (hold.cluster, hold.proc)), hold.cluster if hold.cluster in mixed else None

    blocks = []
    for (_, cluster), grouped in groupby(wanted, stretch):
        run = list(grouped)
        procs = (0, _ALL) if cluster is None else (run[0].proc, run[-1].proc)
        blocks.append(Block(run[0].cluster, run[-1].cluster, *procs, len(run)))
    return blocks


def _parts(guard: str, blocks: Sequence[Block]) -> list[Part]:
    parts: list[Part] = []
    while blocks and len(parts) < MAX_PARTS:
        count = min(len(blocks), _MOST_BLOCKS)
        while len(text := _constraint(guard, blocks[:count])) > MAX_LENGTH:
            count = count * MAX_LENGTH // len(text)
        parts.append(Part(text, _count(blocks[:count])))
        blocks = blocks[count:]
    return parts


def _constraint(guard: str, blocks: Sequence[Block]) -> str:
    clusters: dict[str, list[tuple[int, int]]] = {}  # by the test of their procs
    for span, same in groupby(blocks, attrgetter("first_cluster", "last_cluster")):
        procs = _one_of("ProcId", [(block.first_proc, block.last_proc) for block in same])
        clusters.setdefault(procs, []).append(span)
    jobs = _either([f"{_one_of('ClusterId', spans)} && {procs}" for procs, spans in clusters.items()])
    return f"{guard} && {jobs}" if guard else jobs


def _one_of(name: str, spans: Sequence[tuple[int, int]]) -> str:
    short = [number for first, last in spans if last - first < 4 for number in range(first, last + 1)]
    tests = [f"{name} >= {a}" + f" && {name} <= {b}" * (b < _ALL) for a, b in spans if b - a >= 4]
    if len(short) > 1:
        tests.append(f"member({name}, {{{','.join(map(str, short))}}})")
    elif short:
        tests.append(f"{name} == {short[0]}")
    return _either(tests)


def _either(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({' || '.join(tests)})"
