"""A StarterLog: usually one slot's starters in turn, but all slots may share one file."""

from pipeline.assemble.checkpoints import note_process
from pipeline.assemble.log import Log, Match
from pipeline.assemble.reader import LINGER
from pipeline.knowledge.model import Message
from pipeline.parse.faults import sandbox_pid
from pipeline.parse.names import daemon_and_slot, read_address
from schemas.halves import Half

MAX_ADDRESSES = 4
ECHO_SECONDS = 10
_UNTAGGED = "-"
_HOST_EVENTS = frozenset(("socket", "version", "windows", "pid"))


class StarterLog(Log):
    def handle(self, rule: Message, match: Match, time: float, tag: str, job: str, second: str, /) -> None:
        event, stream = rule.event, self.stream
        if event in _HOST_EVENTS:
            self._learn_about_self(tag or _UNTAGGED, event, match, time)
            return
        if event == "banner":
            key = tag or _UNTAGGED
            half = self._begin(key, time, start_seen=True)
        else:
            key = tag if tag in self.halves else self._attribute(rule, match, tag, time)
            found = self.halves.get(key)
            if found is None or found.closed:
                return
            half = found
        if event and key == stream.current:
            stream.pid_in_doubt = False
        if event == "shadow_address":
            endpoint = read_address(match["address"]).endpoint
            if endpoint not in half.shadow_addresses:
                half.shadow_addresses = (*half.shadow_addresses, endpoint)[-MAX_ADDRESSES:]
        elif event == "job_started":
            note_process(half, time)
            if not half.ran:
                half.faults = ()  # whatever went wrong before was retried
            half.ran, half.job_ended, half.processes = True, False, half.processes + 1
        if half.pid is None:
            stated = match.groupdict().get("pid")
            half.pid = int(stated) if stated else sandbox_pid(match.string)
        if job:
            half.job = job
        self.record(key, half, rule, match, time)

    def _begin(self, key: str, time: float, start_seen: bool) -> Half:
        stream = self.stream
        # A slot runs one starter at a time, so one that is still open was killed.
        if stream.slot and (previous := self.halves.get(stream.current or "")):
            self.close(stream.current or "", previous)
        half = self.open(key, time, start_seen)
        half.pid = None if key == _UNTAGGED else int(key)
        stream.pid_in_doubt = False
        return half

    def _attribute(self, rule: Message, match: Match, tag: str, time: float) -> str:
        """The key for a line whose pid is missing or unknown: a forked child's, or that of a log cut short."""
        stream = self.stream
        key = stream.current or ""
        current = self.halves.get(key)
        if rule.also_from_probe and not stream.slot and (tag or current is None):
            return ""
        if not tag:
            if "pid" in match.re.groupindex and match["pid"] in self.halves:
                return match["pid"]
            if current is None or _is_next_starter(current, rule, match, time):
                self._begin(key := _UNTAGGED, time, start_seen=False)
            return key
        may_be_child = rule.event is None
        if may_be_child:
            parent = str(sandbox_pid(match.string))
            if parent in self.halves:
                return parent
            parents = [key for key, half in self.halves.items() if _may_be_transferring(half, time)]
            if len(parents) > 1:
                return ""  # a wrong owner is worse than none, and the shadow repeats the reason
            if parents or (current and current.start_seen and time - current.last < LINGER):
                return parents[0] if parents else key
        elif stream.pid_in_doubt and current and not current.closed and time - current.last < LINGER:
            stream.pid_in_doubt = False
            self.move(key, tag).pid = int(tag)
            return tag
        self._begin(tag, time, start_seen=False)
        stream.pid_in_doubt = may_be_child
        return tag

    def _learn_about_self(self, key: str, event: str | None, match: Match, time: float) -> None:
        self.learn_about_host(event, match)
        half, stream = self.halves.get(key), self.stream
        if event == "pid" and (half is None or half.closed or half.pid not in (None, int(match["pid"]))):
            half, stream.current = self._begin(key, time, start_seen=True), key  # the banner's first line is missing
        if half is None or half.closed:
            return
        if event == "version":
            half.version = stream.version
            self.save(key, half, announce=False)
            return
        half.windows, half.own_ip, half.own_name = stream.windows, stream.own_ip, stream.own_name
        if event == "pid":
            half.pid = half.pid or int(match["pid"])
        elif event == "socket" and half.slot is None:  # the socket is named slot1_2_PARENT_hhhh_SEQ
            half.slot = daemon_and_slot(f"StarterLog.{(stream.own_endpoint or '').rsplit('_', 3)[0]}")[1]
        self.save(key, half)


def _is_next_starter(current: Half, rule: Message, match: Match, time: float) -> bool:
    """Without banner or pid tag, only a line that cannot belong to the current starter tells of the next."""
    if current.closed:
        return bool(rule.event) and time > current.last
    job = match.groupdict().get("job")
    over = current.daemon_exit is not None
    return bool(job and (over or current.job not in (None, job))) or (over and rule.event == "shadow_address")


def _may_be_transferring(half: Half, time: float) -> bool:
    if half.closed or half.daemon_exit is not None or (half.ran and not half.job_ended):
        return False
    return half.start_seen or not any(fault.fails and fault.time < time - ECHO_SECONDS for fault in half.faults)
