"""A job event log: the schedd's global one, a user's own, or a DAG's nodes log.

Events carry no attempt number. An attempt begins with the first event that cannot belong to the one before.
"""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from pipeline.assemble.checkpoints import judge_upload
from pipeline.assemble.effects import fill_in, learn, unlearn
from pipeline.assemble.job_ads import learn_about_job, name_in
from pipeline.assemble.job_events import KINDS, dag_in_notes, event_fields, job_fields
from pipeline.assemble.reader import LINGER
from pipeline.assemble.records import RecordLog, add_line
from pipeline.assemble.stream import IdleJob, Unfinished
from pipeline.parse.classads import Ad, Unreadable
from pipeline.parse.clock import StreamClock
from pipeline.parse.events import FIRST_LINE, EventType, read_event
from pipeline.parse.faults import Eviction, sandbox_pid
from pipeline.parse.names import read_address
from schemas.halves import MAX_NODES, Fault, Half
from schemas.raw import Chunk
from schemas.records import Phase

_AFTERMATH = 30  # seconds for which the schedd and the shadow may still write of an attempt's end
_AT_ONCE = 5
_JOB_POLICY = 3
_POLICY_HOLDS = (_JOB_POLICY, 5, 26, 27)  # these also hit jobs that are idle
_RECONNECT_FAILED = 1008  # the vacate code, which the event itself lacks
_OF_A_ZONE = frozenset("Z+-")  # in a stamp, past its date
_XML_FRAME = ("<?xml", "<!DOCTYPE", "<classads", "</classads")


class EventLog(RecordLog):
    _in_utc = False  # whether the event at hand states its zone

    def cut(self, lines: list[str], record: Unfinished) -> Iterator[tuple[int, bool]]:
        """Only what stands at the start of a line counts: HTCondor indents the text that it quotes."""
        for number, line in enumerate(lines):
            line = line.rstrip()
            if not line:
                self.shared.counts.blank += 1
            elif line[0] in " \t":
                add_line(record, line)
            elif line == "...":
                if record.size:
                    yield number + 1, True
            elif not record.size and line[0] == "0":  # as a classic event begins
                add_line(record, line)
            elif record.size or not line.startswith(_XML_FRAME):
                begins = line[0] == "{" or line.startswith("<c>") or FIRST_LINE.match(line)
                if begins and record.size:  # a classic event is whole without its dots
                    yield number, bool(record.lines and FIRST_LINE.match(record.lines[0]))
                add_line(record, line)
                if line in ("}", "</c>") or (begins and line.endswith(("}", "</c>")) and line[0] in "{<"):
                    yield number + 1, True

    def apply(self, lines: list[str], chunk: Chunk, clock: StreamClock) -> tuple[float | None, str | None]:
        event = read_event(lines)
        if (time := clock.read(event.stamp)) is None:
            raise Unreadable("its time does not exist")
        if time >= self.stream.next_sweep:
            self.sweep(time)
        if event.job and (handle := _HANDLERS.get(event.type)):
            self._in_utc = not _OF_A_ZONE.isdisjoint(event.stamp[10:])
            if (known := self.halves.get(event.job)) and known.upload and event.type != EventType.JOB_AD:
                judge_upload(known, known.upload[0] if event.type == EventType.TERMINATED else time)
            if kind := KINDS.get(event.type):
                fields = event_fields(kind, event.ad)
                self.stream.last_job_event = self.note_job(kind, event.job, time, in_utc=self._in_utc, **fields)
            handle(self, event.job, event.ad, time)
            if event.type not in (EventType.SUBMITTED, EventType.RELEASED) and (half := self.halves.get(event.job)):
                self.save(event.job, half)
        return time, event.job

    def foresee(self, lines: list[str], clock: StreamClock) -> tuple[float | None, str | None]:
        if not (lines and FIRST_LINE.match(lines[0])):
            return None, None
        event = read_event(lines[:1])
        return clock.peek(event.stamp), event.job

    def copies(self, half: Half) -> list[Half]:
        return [replace(half, nodes=())]  # each node has events, and so a half, of its own

    # The jobs that wait.

    def _waits(self, job: str, time: float) -> None:
        known = self.idle_jobs.get(job)
        self.remember_idle(job, IdleJob(time, known.dag_node if known else None, bool(known and known.needs_no_slot)))

    # Finding an event's attempt.

    def _begin(self, job: str, time: float, start_seen: bool, node: int | None = None) -> Half:
        if not node:
            for key, other in self._all_nodes(job)[1:]:
                self.close(key, other)
                self.forget(key)
        half = self.begin(f"{job} {node}" if node else job, job, time, start_seen)
        half.in_utc, half.node = self._in_utc, node
        if idle := self.idle_jobs.get(job):
            learn(half, dag_node=idle.dag_node, queue_seconds=max(0.0, round(time - idle.since, 3)))
        return half

    def _all_nodes(self, job: str) -> list[tuple[str, Half]]:
        half = self.halves.get(job)
        keys = (job, *(f"{job} {node}" for node in half.nodes)) if half else ()
        return [(key, self.halves[key]) for key in keys if key in self.halves]

    def _running(self, job: str, time: float) -> Half:
        half = self.halves.get(job)
        return half if half and not half.closed else self._begin(job, time, start_seen=False)

    def _just_ended(self, job: str, time: float, seconds: float) -> Half | None:
        half = self.halves.get(job)
        return half if half and half.closed and time - half.last <= seconds else None

    def _finish(self, job: str, time: float, apply: Callable[[Half], None]) -> None:
        """An end that is logged for the job is the end of each node that still runs."""
        for key, half in self._all_nodes(job):
            if not (half.node is not None and half.job_ended):
                apply(half)
                half.last = max(half.last, time)
            half.closed = True
            unlearn(half, "transferring_since")
            self.save(key, half)
        self._waits(job, time)

    # One method for each kind of event.

    def _submitted(self, job: str, ad: Ad, time: float) -> None:
        if half := self.halves.get(job):  # the queue was wiped, and its numbers begin again
            self.close(job, half)
        if address := ad.text("submithost"):
            own = read_address(address)
            self.stream.own_ip, self.stream.own_name, self.stream.own_endpoint = own.ip, own.name, own.endpoint
        self.remember_idle(job, IdleJob(time, dag_in_notes(ad)["dag_node"]))

    def _transfer(self, job: str, ad: Ad, time: float) -> None:
        number = ad.integer("type")
        if number not in range(1, 7) or number is None:
            return
        direction, stage = "input" if number <= 3 else "output", ("queued", "started", "finished")[(number - 1) % 3]
        half, address = self.halves.get(job), ad.text("host")
        if direction == "input" and stage != "finished":
            elsewhere = half and address and half.peer_ip and half.peer_ip != read_address(address).ip
            if not half or half.closed or half.ran or half.faults or elsewhere:
                half = self._begin(job, time, start_seen=True)
        elif self._just_ended(job, time, _AFTERMATH):
            return
        half = self._running(job, time)
        fill_in(half, {"address": address})
        half.last, since = max(half.last, time), half.facts.get("transferring_since")
        if stage == "finished":
            if since:
                _add_up(half, f"{direction}_seconds", time - since)
            if since and direction == "output" and half.output_due and half.node is None:
                half.upload = time, time - half.output_due
            unlearn(half, "transferring_since")
            return
        learn(half, transferring_since=time)
        if stage == "started":  # output that was not queued repeats its input's wait
            waited = ad.integer("queueingdelay") if since or direction == "input" else 0
            _add_up(half, f"{direction}_queue_seconds", waited or 0)
        if direction == "output" and half.ran:
            half.output_began, half.output_due = time, half.output_due if since and stage == "started" else time
        elif direction == "input":
            self.tell(half, time, f"Input transfer {stage}")

    def _executing(self, job: str, ad: Ad, time: float) -> None:
        address, slot, node = ad.text("executehost") or "", name_in(ad, "slotname"), ad.integer("node")
        half, properties = self.halves.get(job), ad.nested("executeprops")
        if address == "MPI_job" or (node is not None and not 0 <= node < MAX_NODES):
            return
        own = read_address(address)
        is_schedd = (own.ip, own.endpoint) == (
            self.stream.own_ip,
            self.stream.own_endpoint,
        ) and not own.endpoint.isdigit()
        if not slot and (is_schedd or own.endpoint.startswith("schedd_")):  # DAGMan, which the schedd runs itself
            self.remember_idle(job, IdleJob(time, needs_no_slot=True))
            return
        pid = sandbox_pid(properties.text("condorscratchdir") or "")
        if node is not None:
            half = self._node(job, node, time)
        elif not half or half.closed or half.faults or (half.ran and not (pid and pid == half.peer_pid)):
            half = self._begin(job, time, start_seen=True)
        half.ran, half.peer_pid = True, pid
        learn(half, job_started=half.facts.get("job_started", time))
        half.peer_ip = half.peer_name = None  # the startd's own word, rather than that of a transfer
        fill_in(half, {"name": slot, "address": address if address.startswith("<") else None})
        learn(half, cpus=properties.integer("cpus"), gpus=properties.integer("gpus"))
        learn(half, memory_mb=properties.integer("memory"), site=name_in(properties, *self.shared.site_attributes))
        self.tell(half, time, f"Job executing on {slot or half.peer_name or half.peer_ip or address}")
        if node is not None:
            self.save(f"{job} {node}" if node else job, half)

    def _node(self, job: str, node: int, time: float) -> Half:
        """The first node's half lists the others, which may begin before it."""
        first = self.halves.get(job)
        known = first and (str(node) in first.nodes if node else first.ran)
        if not first or first.closed or known:
            first = self._begin(job, time, start_seen=True, node=0)
        first.node = 0
        if not node:
            return first
        first.nodes += (str(node),)
        self.save(job, first)
        return self._begin(job, time, start_seen=True, node=node)

    def _node_terminated(self, job: str, ad: Ad, time: float) -> None:
        key = f"{job} {node}" if (node := ad.integer("node")) else job
        if half := self.halves.get(key):
            self._end_by_itself(half, ad, time)
            self.save(key, half)

    def _terminated(self, job: str, ad: Ad, time: float) -> None:
        if not self._needs_no_slot(job):
            self._running(job, time)
            self._finish(job, time, lambda half: self._end_by_itself(half, ad, time))
        self.forget_idle(job)

    def _end_by_itself(self, half: Half, ad: Ad, time: float) -> None:
        half.job_ended = half.ran = True
        half.last, half.disconnected_since = max(half.last, time), None
        half.faults = half.lines = ()
        if half.node and "node" not in ad:  # the job's exit code is its first node's
            return
        if ad.get("terminatednormally"):
            half.exit_code = ad.integer("returnvalue")
        else:
            half.exit_signal = ad.integer("terminatedbysignal")
        learn(half, job_ended=half.output_due or time)
        learn(half, input_bytes=ad.integer("receivedbytes"), output_bytes=ad.integer("sentbytes"))
        learn(half, cpus=ad.integer("cpus"), gpus=ad.integer("gpus"), memory_mb=ad.integer("memory"))

    def _evicted(self, job: str, ad: Ad, time: float) -> None:
        if self._needs_no_slot(job):
            return
        # A shadow that has given up on a lost host may try for minutes to stop the job there, before it says so again.
        lost = (known := self.halves.get(job)) and known.disconnected_since
        ended = self._just_ended(job, time, LINGER if lost else _AFTERMATH)
        half = ended if ended and not ended.told_evicted else self._running(job, time)
        half.told_evicted = True
        if ad.get("terminatedandrequeued"):
            self._finish(job, time, lambda node: self._end_by_itself(node, ad, time))
        elif not (half.held or half.stopped):
            codes = ad.integer("reasoncode"), ad.integer("reasonsubcode")
            self._cut_short(job, time, "Job was evicted", ad.text("reason") or "", codes, is_error=False)

    def _shadow_exception(self, job: str, ad: Ad, time: float) -> None:
        self._running(job, time)
        self._cut_short(job, time, "Shadow exception", ad.text("message") or "", (None, None), is_error=True)

    def _not_executable(self, job: str, ad: Ad, time: float) -> None:
        self._running(job, time)
        self._cut_short(job, time, "Error", "Job file not executable", (None, None), is_error=True)

    def _cut_short(
        self, job: str, time: float, title: str, text: str, codes: tuple[int | None, int | None], is_error: bool
    ) -> None:
        reason = self.read_reason(text, time, codes, is_error, _transfer_phase(self.halves[job], time))

        def apply(half: Half) -> None:
            self.end_for(half, reason, text)
            self._quote(half, time, title, text, reason)

        self._finish(job, time, apply)

    def _quote(self, half: Half, time: float, title: str, text: str, reason: Fault | Eviction) -> None:
        """A failure's line is its fault's text, and is shown once however many events repeat it."""
        if not isinstance(reason, Fault):
            self.tell(half, time, f"{title}: {text}" if text else title)
        elif all(line != reason.text for _, line in half.lines):
            self.tell(half, time, reason.text or title)

    def _remote_error(self, job: str, ad: Ad, time: float) -> None:
        place, text = name_in(ad, "executehost"), ad.text("errormsg") or ""
        critical = ad.get("criticalerror") not in (False, 0)
        if not critical and self._just_ended(job, time, _AFTERMATH):
            return
        half = self._running(job, time)
        if half.node is None:
            fill_in(half, {"address" if place and place.startswith("<") else "name": place})
        if critical:
            text = f"Error from {place}: {text}" if place else text
            codes = ad.integer("holdreasoncode"), ad.integer("holdreasonsubcode")
            reason = self.read_reason(text, time, codes, True, _transfer_phase(half, time))
            self.end_for(half, reason, text)
            self._quote(half, time, "Error", text, reason)
        else:
            self.tell(half, time, f"Message from {place}: {text}")

    def _disconnected(self, job: str, ad: Ad, time: float) -> None:
        half = self._running(job, time)
        if half.node is None:
            fill_in(half, {"name": name_in(ad, "startdname"), "address": ad.text("startdaddr")})
        half.disconnected_since = half.disconnected_since or time
        self.tell(half, time, f"Job disconnected: {ad.text('disconnectreason') or 'no reason is given'}")

    def _reconnected(self, job: str, ad: Ad, time: float) -> None:
        half = self._running(job, time)
        half.disconnected_since = None
        learn(half, reconnected=time)
        self.tell(half, time, "Job reconnected")

    def _reconnect_failed(self, job: str, ad: Ad, time: float) -> None:
        half = self._running(job, time)
        if half.node is None:
            fill_in(half, {"name": name_in(ad, "startdname")})
        self._cut_short(job, time, "Reconnect failed", ad.text("reason") or "", (_RECONNECT_FAILED, 0), is_error=True)

    def _held(self, job: str, ad: Ad, time: float) -> None:
        text, codes = ad.text("holdreason") or "", (ad.integer("holdreasoncode"), ad.integer("holdreasonsubcode"))
        half = self.halves.get(job)
        reason = self.read_reason(text, time, codes, True, _transfer_phase(half, time) if half else None)
        by_failure = isinstance(reason, Fault) and codes[0] not in _POLICY_HOLDS
        if not half or half.closed:
            ended = self._just_ended(job, time, _AFTERMATH if by_failure else _AT_ONCE)
            if ended and not ended.held and not ended.job_ended and (by_failure or not ended.faults):
                ended.stopped = None  # the shadow takes a hold for a removal
            elif not self._needs_no_slot(job) and (by_failure or self._may_have_run(job, reason)):
                self._begin(job, time, start_seen=False)
            else:
                self._waits(job, time)
                return

        def apply(half: Half) -> None:
            self.hold(half, text, codes)
            # on_exit_hold may have words of its own, and then shows only in following the output at once.
            sent = half.output_began and "transferring_since" not in half.facts and time - half.last <= 1
            if isinstance(reason, Eviction) and ("OnExitHold" in text or (sent and codes[0] == _JOB_POLICY)):
                half.job_ended = True
            else:
                self.end_for(half, reason, text)
                self._quote(half, time, "Job was held", text, reason)

        self._finish(job, time, apply)

    def _may_have_run(self, job: str, reason: Fault | Eviction) -> bool:
        """Of a job that was not seen before. A user's log that lacks the submission is an excerpt about this hold."""
        return job not in self.idle_jobs and (isinstance(reason, Fault) or self.source == "job_log")

    def _aborted(self, job: str, ad: Ad, time: float) -> None:
        half, text = self.halves.get(job), ad.text("reason") or ""
        unexplained = (ended := self._just_ended(job, time, _AT_ONCE)) and not (ended.stopped or ended.job_ended)
        if half and (not half.closed or (unexplained and not half.faults and not half.held)):
            self._finish(job, time, lambda node: self.end_for(node, Eviction("removed"), text))
        self.forget_idle(job)

    def _released(self, job: str, ad: Ad, time: float) -> None:
        self._waits(job, time)

    def _job_ad(self, job: str, ad: Ad, time: float) -> None:
        """It repeats the event before it, with attributes of the job."""
        last = self.stream.last_job_event
        if last and last.job == job and (fuller := replace(last, **job_fields(ad))) != last:
            self.notices.append(fuller)
            self.stream.last_job_event = fuller
        for key, half in self._all_nodes(job):
            if not half.closed or time - half.last <= 1:
                learn_about_job(half, ad, self.shared.site_attributes)
                if half.node is None and not half.slot:
                    fill_in(half, {"name": name_in(ad, "remotehost")})
                self.save(key, half)

    def _needs_no_slot(self, job: str) -> bool:
        return job in self.idle_jobs and self.idle_jobs[job].needs_no_slot


def _add_up(half: Half, name: str, seconds: float) -> None:
    """Input may be tried again, and each checkpoint is output too."""
    before: Any = half.facts.get(name, 0.0)
    learn(half, **{name: round(before + max(0.0, seconds), 3)})


def _transfer_phase(half: Half, time: float) -> Phase | None:
    """The transfer that an error at this time may be about."""
    if half.output_began and ("transferring_since" in half.facts or time - half.output_began <= _AT_ONCE):
        return "output"
    return "input" if "transferring_since" in half.facts and not half.ran and not half.disconnected_since else None


_HANDLERS: dict[int, Callable[[EventLog, str, Ad, float], None]] = {
    EventType.SUBMITTED: EventLog._submitted,
    EventType.EXECUTING: EventLog._executing,
    EventType.NOT_EXECUTABLE: EventLog._not_executable,
    EventType.EVICTED: EventLog._evicted,
    EventType.TERMINATED: EventLog._terminated,
    EventType.SHADOW_EXCEPTION: EventLog._shadow_exception,
    EventType.ABORTED: EventLog._aborted,
    EventType.HELD: EventLog._held,
    EventType.RELEASED: EventLog._released,
    EventType.NODE_EXECUTING: EventLog._executing,
    EventType.NODE_TERMINATED: EventLog._node_terminated,
    EventType.REMOTE_ERROR: EventLog._remote_error,
    EventType.DISCONNECTED: EventLog._disconnected,
    EventType.RECONNECTED: EventLog._reconnected,
    EventType.RECONNECT_FAILED: EventLog._reconnect_failed,
    EventType.JOB_AD: EventLog._job_ad,
    EventType.FILE_TRANSFER: EventLog._transfer,
}
