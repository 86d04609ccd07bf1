"""What the four daemons' logs have in common: recognised lines update open halves."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar

from msgspec.structs import replace

from pipeline.assemble.counts import LineCounts
from pipeline.assemble.effects import EVENTS, apply_event, fill_in, is_news, with_fault, with_line, written_on_windows
from pipeline.assemble.stream import Stream
from pipeline.knowledge.model import Message
from pipeline.parse.clock import StreamClock
from pipeline.parse.faults import MAX_TEXT, FaultReader
from pipeline.parse.names import read_address
from pipeline.parse.scanner import MAX_MESSAGE, Scanner
from pipeline.state import Table
from schemas.halves import Half
from schemas.records import Daemon, derive_id

LINGER = 600  # seconds for which an ended half still claims its process's stray lines

Match = re.Match[str]


class Log(ABC):
    daemon: ClassVar[Daemon]

    def __init__(self, key: str, stream: Stream, table: Table[Half], faults: FaultReader, max_open: float) -> None:
        self.stream = stream
        self.halves: dict[str, Half] = {}
        self._prefix = key + "\x1f"
        self._table = table
        self._faults = faults
        self._max_open = max_open
        self._changed: dict[str, Half] = {}

    @abstractmethod
    def handle(self, rule: Message, match: Match, time: float, tag: str, first: str, second: str, /) -> None:
        """One recognised line. `tag` is its (pid:N); `first` and `second` are the parts of its prefix."""

    def restore(self, key: str, half: Half) -> None:
        self.halves[key] = half

    def read(self, text: str, scanner: Scanner, clock: StreamClock, counts: LineCounts) -> bool:
        """Whether any line was recognised."""
        stream, candidates, handle = self.stream, scanner.candidates, self.handle
        last_stamp, time, recognised = "", stream.clock.last, False
        for stamp, tag, first, second, lead, message in scanner.scan(text):
            message = message.rstrip()
            if not stamp:
                if not message:
                    counts.blank += 1
                    continue
                counts.without_header += 1
                if not lead and stream.unfinished:
                    self._continue_fault(message, scanner)
            elif stamp != last_stamp:
                if (stamped := clock.read(stamp)) is None:
                    counts.without_header += 1
                else:
                    last_stamp, time = stamp, stamped
                    if time >= stream.next_sweep:
                        self._sweep(time)
            if time is None:
                continue
            for matches, rule in candidates[lead]:
                if match := matches(message):
                    stream.unfinished, recognised = None, True
                    if rule.event == "pid" and stamp and (glued := message.find(stamp[:6], 10)) > 0:
                        # The pid line is two writes, so another process's line can land in the middle of it.
                        handle(rule, matches(message[:glued]) or match, time, tag, first, second)
                        self.read(message[glued:], scanner, clock, counts)
                    else:
                        handle(rule, match, time, tag, first, second)
                    break
        return recognised

    def take_changes(self) -> list[Half]:
        changed, self._changed = self._changed, {}
        return [replace(half) for half in changed.values()]

    def expire_all(self) -> None:
        for key in sorted(self.halves):
            self._expire(key)

    def open(self, key: str, time: float, start_seen: bool) -> Half:
        stream, previous = self.stream, self.halves.get(key)
        if previous:
            self.close(key, previous)
        stream.serial += 1
        twin = previous.id if previous and previous.started == time else ""
        half = self.halves[key] = Half(
            pool=stream.pool,
            id=derive_id(stream.pool, stream.host, stream.name, key, time, twin),
            daemon=self.daemon,
            host=stream.host,
            started=time,
            last=time,
            serial=stream.serial,
            start_seen=start_seen,
            slot=stream.slot,
            windows=stream.windows,
            own_ip=stream.own_ip,
            own_name=stream.own_name,
        )
        return half

    def move(self, old_key: str, key: str) -> Half:
        half = self.halves.pop(old_key)
        self._table.drop(self._prefix + old_key)
        if other := self.halves.get(key):
            self.close(key, other)
        self.halves[key] = half
        return half

    def close(self, key: str, half: Half) -> None:
        if not half.closed:
            half.closed = True
            self.save(key, half)

    def save(self, key: str, half: Half, announce: bool = True) -> None:
        hour = self.stream.clock.doubtful_hour
        half.doubtful_hour = hour if hour and half.started < hour[1] and half.last >= hour[0] else None
        if self._table.changed is not None:
            self._table.put(self._prefix + key, half)
        if announce:
            self._changed[half.id] = half

    def forget(self, key: str) -> None:
        del self.halves[key]
        self._table.drop(self._prefix + key)

    def learn_about_host(self, event: str | None, match: Match) -> None:
        stream = self.stream
        if event == "socket":
            address = read_address(match["own"])
            stream.own_ip, stream.own_name = address.ip, address.name or stream.own_name
            stream.own_endpoint = address.endpoint
        elif event == "version":
            stream.version = match["version"]
        elif event == "windows":
            stream.windows = True

    def record(self, key: str, half: Half, rule: Message, match: Match, time: float, announce: bool = True) -> None:
        """Applies what any daemon's line can say."""
        self.stream.current = key
        if time > half.last:
            half.last = time
        if rule.evidence:
            half.lines = with_line(half.lines, time, match.string)
        groups = match.groupdict() if match.lastindex else {}
        if groups:
            fill_in(half, groups)
        if rule.cause or rule.access or "reason" in groups:
            self._record_fault(half, rule, match, time)
        if rule.event in EVENTS:
            apply_event(half, rule.event, groups, time)
        self.save(key, half, announce)

    def _record_fault(self, half: Half, rule: Message, match: Match, time: float) -> None:
        fault = self._faults.read(rule, match, self.daemon, time)
        if fault and is_news(half, fault, rule):
            half.faults = with_fault(half, fault)
            if "reason" in match.re.groupindex and len(match.string) < MAX_MESSAGE:
                self.stream.unfinished = (rule.id, match.string)
            half.windows = half.windows or written_on_windows(fault.text, self.daemon)

    def _continue_fault(self, line: str, scanner: Scanner) -> None:
        """A message can hold line breaks, and its URL or errno may come after one."""
        stream = self.stream
        assert stream.unfinished
        rule_id, text = stream.unfinished
        stream.unfinished = None
        key = stream.current or ""
        half, found = self.halves.get(key), scanner.rule(rule_id)
        if half and not half.closed and found and (match := found.match(f"{text} {line.strip()}"[:MAX_MESSAGE])):
            known = [fault for fault in half.faults if fault.text == text[:MAX_TEXT]]
            longer = self._faults.read(found.rule, match, self.daemon, known[0].time) if known else None
            if longer and (longer.rank, bool(longer.file)) > (known[0].rank, bool(known[0].file)):
                half.faults = tuple(longer if fault is known[0] else fault for fault in half.faults)
                self.save(key, half)

    def _sweep(self, time: float) -> None:
        self.stream.next_sweep = time + LINGER
        for key, half in sorted(item for item in self.halves.items() if item[1].last < time - LINGER):
            if half.closed or half.daemon_exit is not None or half.last < time - self._max_open:
                self._expire(key)

    def _expire(self, key: str) -> None:
        half = self.halves[key]
        if not half.closed:
            half.expired = half.daemon_exit is None
            self.close(key, half)
        self.forget(key)
