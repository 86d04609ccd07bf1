"""What daemons' logs have in common: recognised lines update open halves."""

import re
from abc import abstractmethod
from sys import intern

from pipeline.assemble.counts import LineCounts
from pipeline.assemble.effects import (
    EVENTS,
    apply_event,
    fill_in,
    is_news,
    learn,
    with_fault,
    with_line,
    written_on_windows,
)
from pipeline.assemble.findings import header_findings
from pipeline.assemble.reader import Reader
from pipeline.knowledge.model import Message
from pipeline.parse.clock import StreamClock
from pipeline.parse.faults import MAX_TEXT, Eviction
from pipeline.parse.names import read_address
from pipeline.parse.scanner import MAX_MESSAGE, Scanner
from schemas.halves import Half
from schemas.raw import Chunk
from schemas.records import ChangeKind, DaemonChange, derive_id

Match = re.Match[str]
_CHANGES: dict[str | None, ChangeKind] = {
    "daemon_started": "started",
    "daemon_reconfigured": "reconfigured",
    "daemon_draining": "draining",
    "daemon_stopping": "stopping",
    "shutdown": "stopping",
    "daemon_exit": "stopped",
}
CHANGE_EVENTS = frozenset((*_CHANGES, "version"))
_NO_GROUPS: dict[str, str | None] = {}
_CLEAN_EXITS = ("0", "99")


class Log(Reader):
    @abstractmethod
    def handle(self, rule: Message, match: Match, time: float, tag: str, first: str, second: str, /) -> None:
        """One recognised line. `tag` is its (pid:N); `first` and `second` are the parts of its prefix."""

    def read(self, chunk: Chunk, text: str, clock: StreamClock) -> None:
        recognised = self._read(text, self.shared.scanner(self.source), clock, self.shared.counts)
        self.notices += header_findings(self.stream, text, recognised, chunk.clock)

    def copies(self, half: Half) -> list[Half]:
        copies = super().copies(half)
        if half.closed and half.start_seen:  # from now on it only claims its stray lines
            half.lines = half.faults = ()
        return copies

    def _read(self, text: str, scanner: Scanner, clock: StreamClock, counts: LineCounts) -> bool:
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
                        self.sweep(time)
            if time is None:
                continue
            for matches, rule in candidates[lead]:
                if match := matches(message):
                    stream.unfinished, recognised = None, True
                    if rule.event == "pid" and stamp and (glued := message.find(stamp[:6], 10)) > 0:
                        # The pid line is two writes, so another process's line can land in the middle of it.
                        handle(rule, matches(message[:glued]) or match, time, tag, first, second)
                        self._read(message[glued:], scanner, clock, counts)
                    else:
                        handle(rule, match, time, tag, first, second)
                    break
        return recognised

    def note_change(self, event: str | None, match: Match, time: float) -> None:
        """Reports a long-lived daemon's start, stop or new settings. Its version line stands for its start."""
        stream, groups = self.stream, match.groupdict()
        kind, version, previous = _CHANGES.get(event), None, None
        if event == "version":
            version, previous = match["version"], stream.version
            kind, previous = ("started", None) if previous in (None, version) else ("upgraded", previous)
            stream.version, stream.born = version, time
        elif kind == "stopped" and groups.get("status") not in _CLEAN_EXITS:
            kind = "died"
        if kind:
            daemon = (groups.get("daemon") or self.source).lower()
            change = DaemonChange(
                pool=stream.pool,
                id=derive_id(stream.pool, stream.host, stream.name, daemon, kind, time),
                host=stream.host,
                daemon=daemon,
                kind=kind,
                time=time,
                condor_version=version,
                previous_version=previous,
            )
            self.notices.append(change)

    def learn_about_host(self, event: str | None, match: Match) -> None:
        stream = self.stream
        if event == "socket":
            stream.own_ip, name, _, stream.own_endpoint = read_address(match["own"])
            stream.own_name = name or stream.own_name
        elif event == "version":
            stream.version = intern(match["version"])
        elif event == "windows":
            stream.windows = True

    def record(self, key: str, half: Half, rule: Message, match: Match, time: float, announce: bool = True) -> None:
        """Applies what any daemon's line can say."""
        self.stream.current = key
        if time > half.last:
            half.last = time
        if rule.evidence:
            half.lines = with_line(half.lines, time, match.string)
        groups = _NO_GROUPS
        if match.lastindex:
            fill_in(half, groups := match.groupdict())
        if rule.cause or rule.access or "reason" in groups:
            self._record_fault(half, rule, match, time)
        if rule.event in EVENTS:
            apply_event(half, rule.event, groups, time)
            if rule.event in ("stop", "hold") and "eviction" not in half.facts:
                learn(half, eviction=rule.eviction or self._eviction_in(groups, time))
        self.save(key, half, announce)

    def _eviction_in(self, groups: dict[str, str | None], time: float) -> str | None:
        if not (text := groups.get("reason")):
            return None
        reason = self.shared.faults.read_reason(text, time, code=int(groups.get("code") or 0))
        return reason.why if isinstance(reason, Eviction) and reason.why != "unknown" else None

    def _record_fault(self, half: Half, rule: Message, match: Match, time: float) -> None:
        fault = self.shared.faults.read(rule, match, self.source, time)
        if fault and is_news(half, fault, rule):
            half.faults = with_fault(half, fault)
            if "reason" in match.re.groupindex and len(match.string) < MAX_MESSAGE:
                self.stream.unfinished = (rule.id, match.string)
            half.windows = half.windows or written_on_windows(fault.text, self.source)

    def _continue_fault(self, line: str, scanner: Scanner) -> None:
        """A message can hold line breaks, and its URL or errno may come after one."""
        stream = self.stream
        assert stream.unfinished
        rule_id, text = stream.unfinished
        stream.unfinished = None
        key = stream.current or ""
        half, found = self.halves.get(key), scanner.rule(rule_id)
        if half and not half.closed and found and (match := found[0](f"{text} {line.strip()}"[:MAX_MESSAGE])):
            known = [fault for fault in half.faults if fault.text == text[:MAX_TEXT]]
            longer = self.shared.faults.read(found[1], match, self.source, known[0].time) if known else None
            if longer and (longer.rank, bool(longer.file)) > (known[0].rank, bool(known[0].file)):
                half.faults = tuple(longer if fault is known[0] else fault for fault in half.faults)
                self.save(key, half)
