"""Reads and assembles saved logs on all cores, each process for some of the hosts."""

import heapq
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

import msgspec

from pipeline.assemble.counts import LineCounts
from pipeline.assemble.step import Assembler, Result
from pipeline.errors import UserError
from pipeline.read.logs import LogSet
from pipeline.settings.root import Settings
from pipeline.state import State
from pipeline.store.encode import valid_text

MIN_BYTES = 8 << 20  # less is read before more processes would pay
_MAX_PROCESSES = 3  # pairing, in the first process, keeps up with no more
_PART_RECORDS = 500
_PARTS_AHEAD = 32


class Part(msgspec.Struct):
    """What some hosts' logs gave since the part before."""

    time: float  # up to which they had been read before it
    records: list[Result] = []
    bytes_read: int = 0
    counts: LineCounts = msgspec.field(default_factory=LineCounts)
    problems: list[bytes] = []  # a file's name need not be text


def assembled(logs: LogSet, settings: Settings) -> Generator[Part, None, None]:
    """The parts of all hosts, in order of time. Problems collect in `logs`, as ever."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores < 2 or logs.total_bytes < MIN_BYTES:
        yield from _parts(logs, settings, None)
        return
    with ExitStack() as stack:
        context, readers = multiprocessing.get_context("fork"), list[Connection]()
        for hosts in _shares(logs, min(cores, _MAX_PROCESSES)):
            reader, writer = context.Pipe(duplex=False)
            readers.append(stack.enter_context(reader))
            process = context.Process(target=_serve, args=(logs, settings, hosts, writer, readers))
            process.start()
            writer.close()
            stack.callback(process.join)
            stack.callback(process.kill)
        for part in heapq.merge(*map(_receive, readers), key=lambda part: part.time):
            logs.problems += map(os.fsdecode, part.problems)
            yield part


def _shares(logs: LogSet, count: int) -> list[set[str]]:
    shares: list[tuple[int, int, set[str]]] = [(0, number, set()) for number in range(count)]
    for host, size in logs.host_bytes.most_common():
        total, number, hosts = shares[0]
        hosts.add(host)
        heapq.heapreplace(shares, (total + size, number, hosts))
    return [hosts for _, _, hosts in shares if hosts]


def _parts(logs: LogSet, settings: Settings, hosts: Collection[str] | None) -> Iterator[Part]:
    assembler = Assembler(settings, State())
    part, bytes_read, problems = Part(0.0), 0, len(logs.problems)
    for record in logs.chunks(hosts):
        if len(part.records) >= _PART_RECORDS:
            part.bytes_read, bytes_read = logs.bytes_read - bytes_read, logs.bytes_read
            yield part
            part = Part(logs.time)
        if not record.host.isascii():
            record = record._replace(host=valid_text(record.host))
        part.records += assembler.apply(record).records
    part.bytes_read, part.counts = logs.bytes_read - bytes_read, assembler.counts
    part.problems = list(map(os.fsencode, logs.problems[problems:]))
    yield part


def _serve(logs: LogSet, settings: Settings, hosts: set[str], writer: Connection, others: Sequence[Connection]) -> None:
    """Sends each part and then None, or the text of an error. A thread waits at the pipe, so that the work goes on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for reader in others:  # or the pipes would not break when the first process is killed
        reader.close()
    sent: deque[Future[None]] = deque()
    with suppress(BrokenPipeError), ThreadPoolExecutor(1) as sender:
        ending = None
        try:
            for part in _parts(logs, settings, hosts):
                sent.append(sender.submit(writer.send_bytes, msgspec.msgpack.encode(part)))
                if len(sent) > _PARTS_AHEAD:
                    sent.popleft().result()
        except UserError as error:
            ending = os.fsencode(str(error))
        sender.submit(writer.send_bytes, msgspec.msgpack.encode(ending))


def _receive(reader: Connection) -> Iterator[Part]:
    decode = msgspec.msgpack.Decoder(Part | bytes | None).decode
    try:
        while isinstance(message := decode(reader.recv_bytes()), Part):
            yield message
    except (EOFError, OSError):
        raise UserError("a process that was reading the logs has ended early: is the machine out of memory?") from None
    if message is not None:
        raise UserError(os.fsdecode(message))
