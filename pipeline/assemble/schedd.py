"""The SchedLog: it knows each attempt's owner, and how a shadow ended even if the shadow could not say."""

from pipeline.assemble.effects import learn
from pipeline.assemble.job_events import reason_of
from pipeline.assemble.log import CHANGE_EVENTS, Match
from pipeline.assemble.submit import SubmitLog
from pipeline.knowledge.model import Message
from pipeline.parse.names import read_address
from schemas.halves import Half

_NO_HOLD_FOLLOWS = (100, 102, 108, 113, 115)
_KILLED = -1  # stands for the exit status of a shadow that has none


class ScheddLog(SubmitLog):
    def handle(self, rule: Message, match: Match, time: float, tag: str, first: str, second: str, /) -> None:
        event, stream = rule.event, self.stream
        if event in CHANGE_EVENTS:
            self.note_change(event, match, time)
            stream.shutting_down = stream.shutting_down or event == "shutdown"
        elif event == "windows":
            self.learn_about_host(event, match)
        elif event == "banner":
            stream.shutting_down = False
        elif event == "shadow_started":
            self.record(match["pid"], self._started(match, time), rule, match, time)
        elif event == "shadow_switched":
            self.record(match["pid"], self._switched(match, time), rule, match, time)
        elif event in ("job_released", "job_removed"):
            self.forget_idle(match["job"])
            self.note_job("released" if event == "job_released" else "removed", match["job"], time, reason=_why(match))
        elif event == "hold_requested":
            self.note_hold(match["job"], time, reason=_why(match))
            if (found := self.running(match["job"])) and found[1].daemon_exit is None:
                found[1].held = True
                learn(found[1], hold_reason=_why(match))
                self.record(*found, rule, match, time)
        elif found := self._subject(match, time):
            pid, half = found
            groups = match.groupdict()
            if event == "shadow_exit" and not groups.get("status") and stream.shutting_down:
                return  # a stopping schedd kills its shadows so that the jobs keep running
            self.record(pid, half, rule, match, time)
            if event == "shadow_exit":
                half.daemon_exit = int(groups.get("status") or _KILLED)
            if event == "hold" and half.job and half.job not in self.idle_jobs:
                self.note_hold(half.job, time, owner=half.owner)
            if event == "hold" or half.daemon_exit in _NO_HOLD_FOLLOWS:
                half.closed = True

    def _started(self, match: Match, time: float) -> Half:
        job, pid = match["job"], match["pid"]
        self.note_start(job, time)
        orphan = self.running(job)
        address = match.groupdict().get("address")
        if orphan and orphan[1].daemon_exit is None and address and orphan[1].peer_ip == read_address(address).ip:
            return self.hand_over(orphan[0], pid)
        return self.begin(pid, job, time, start_seen=True)

    def _switched(self, match: Match, time: float) -> Half:
        self.note_start(match["job"], time)
        previous = self.halves.get(match["pid"])
        half = self.begin(match["pid"], match["job"], time, start_seen=True)
        if previous:  # the claim is the same
            half.slot, half.owner = previous.slot, previous.owner
            half.peer_name, half.peer_ip = previous.peer_name, previous.peer_ip
            half.peer_behind_nat, half.pilot = previous.peer_behind_nat, previous.pilot
        return half

    def _subject(self, match: Match, time: float) -> tuple[str, Half] | None:
        """The half that a line names by pid or by job; a line that names neither continues the one before."""
        groups = match.groupdict()
        job, pid = groups.get("job"), groups.get("pid")
        if job and not pid:
            found = self.running(job)
            return found if found and found[1].daemon_exit is not None else None
        pid = pid or self.stream.current or ""
        half = self.halves.get(pid)
        if job and not (half and half.job == job):
            half = self.begin(pid, job, time, start_seen=False)
        return (pid, half) if half and not half.closed else None


def _why(match: Match) -> str | None:
    return reason_of(match.string.partition(": ")[2])
