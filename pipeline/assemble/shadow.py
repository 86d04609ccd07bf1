"""The ShadowLog: all shadows of a schedd write to it, and one process may run several attempts in turn."""

import re

from pipeline.assemble.checkpoints import judge_upload
from pipeline.assemble.effects import fill_in, learn
from pipeline.assemble.log import Match
from pipeline.assemble.submit import SubmitLog
from pipeline.knowledge.model import Message
from pipeline.parse.faults import sandbox_pid
from pipeline.parse.names import starter_named
from schemas.halves import MAX_NODES, Half

BANNER_SECONDS = 60  # a shadow that has no command socket by then has died
MAX_ADDRESSES = 32
MAX_UNCLAIMED_BANNERS = 2000
_HOST_EVENTS = frozenset(("pid", "socket", "version", "windows"))
_ANSWERS = frozenset(("accepted", "delayed", "refused"))
_STARTER_IP = re.compile(r"STARTER at ([\d.]+)|SHADOW at \S+ failed to send file\(s\) to <([\d.]+)")


class ShadowLog(SubmitLog):
    def handle(self, rule: Message, match: Match, time: float, tag: str, job: str, pid: str, /) -> None:
        event = rule.event
        if event in _HOST_EVENTS:
            self._read_banner(event, match, time, tag)
            return
        if not pid:
            pid = self._owner_of_bare_line(rule, match)
        half = self.halves.get(pid)
        if event == "transferred":
            if half and half.job == job and half.accepted and not half.closed:
                self._transferred(pid, half, time)
            return
        if not job or job[0] == "?":
            if not half:
                return
        elif not half or half.job != job or (event in _ANSWERS and _is_over(half, event)):
            half = self._next_half(pid, job, event, time)
        if half.closed:
            return
        if half.upload:
            judge_upload(half, half.upload[0] if event == "job_ended" else time)
        if event in _ANSWERS and not half.start_seen and match.groupdict().get("name"):
            half.slot = half.peer_name = None  # an ad may have been another shadow's
        if event == "accepted" and not half.accepted:
            half.started, half.start_seen, half.accepted = time, True, True
            half.serial = self.stream.serial = self.stream.serial + 1
        elif event == "accepted" and len(half.nodes) < MAX_NODES - 1 and (address := match.groupdict().get("address")):
            half.node, half.nodes = 0, (*half.nodes, address)
        elif event in ("delayed", "refused"):
            half.start_seen = True
        elif event == "reconnecting":
            half.disconnected_since = half.disconnected_since or time
        elif (rule.access or rule.cause or event == "hold") and not half.nodes:  # it may be any node's starter
            _learn_about_starter(half, match.string)
        self.record(pid, half, rule, match, time)
        if event == "hold" and half.job:
            codes = {"hold_code": half.hold_code, "hold_subcode": half.hold_subcode}
            self.note_hold(half.job, time, reason=half.facts.get("hold_reason"), **codes)

    def _transferred(self, pid: str, half: Half, time: float) -> None:
        """The line names no direction. The first is the input; a parallel job logs one for each node."""
        if "job_started" not in half.facts:
            learn(half, job_started=time)
        elif not half.nodes:
            judge_upload(half, time)
            half.upload = time, 0.0
        self.save(pid, half)

    def _owner_of_bare_line(self, rule: Message, match: Match) -> str:
        """A stack dump names its process. A line of a job ad does not, so it only fills in for a shadow that starts."""
        if "pid" in match.re.groupindex:
            return match["pid"] or ""
        pid = self.stream.current or ""
        half = self.halves.get(pid)
        if rule.event != "detail" or not half or half.start_seen or (half.peer_name and "name" in match.re.groupindex):
            return ""
        return pid

    def _next_half(self, pid: str, job: str, event: str | None, time: float) -> Half:
        previous = self.halves.get(pid)
        addresses = self.stream.addresses.pop(pid, previous.shadow_addresses if previous else ())
        if len(addresses) >= MAX_ADDRESSES:  # the list was cut, and may lack the right one
            addresses = ()
        if event == "reconnecting" and (orphan := self.running(job)) and orphan[1].daemon_exit is None:
            half = self.hand_over(orphan[0], pid)
            known = half.shadow_addresses
            half.shadow_addresses = (*known, *addresses)[-MAX_ADDRESSES:] if known and addresses else ()
            return half
        self.note_start(job, time)
        half = self.begin(pid, job, time, start_seen=False)
        half.shadow_addresses = addresses
        return half

    def _read_banner(self, event: str | None, match: Match, time: float, tag: str) -> None:
        """Banners carry no pid and can interleave, so a socket line may belong to any banner in progress."""
        stream = self.stream
        if event == "pid":
            pid = match["pid"]
            if (dead := self.halves.get(pid)) and (dead.closed or dead.daemon_exit is not None):
                self.close(pid, dead)
                self.forget(pid)
            if time > stream.last_banner + BANNER_SECONDS:
                stream.forget_banners()
            stream.last_banner = time
            stream.sockets_due += 1
            stream.banners.append(pid)
            stream.addresses[pid] = ()
            if len(stream.addresses) > MAX_UNCLAIMED_BANNERS:
                del stream.addresses[next(iter(stream.addresses))]
            if len(stream.banners) > MAX_ADDRESSES:  # too many to tell apart: its address stays unknown
                stream.addresses.pop(stream.banners.pop(0), None)
            return
        self.learn_about_host(event, match)
        if event == "socket" and stream.sockets_due:
            for pid in [tag] if tag else stream.banners:
                if pid in stream.addresses and len(stream.addresses[pid]) < MAX_ADDRESSES:
                    stream.addresses[pid] += (stream.own_endpoint or "",)
            stream.sockets_due -= 1
            if not stream.sockets_due:
                stream.forget_banners()


def _is_over(half: Half, event: str | None) -> bool:
    """A second request on a half that goes on is a parallel job's next node, or a retry after a delay."""
    return half.closed or half.daemon_exit is not None or (half.job_ended and event != "refused")


def _learn_about_starter(half: Half, text: str) -> None:
    half.peer_pid = half.peer_pid or sandbox_pid(text)
    if name := starter_named(text):
        fill_in(half, {"name": name})
    if not half.peer_ip and (found := _STARTER_IP.search(text)):
        half.peer_ip = found[1] or found[2]
