"""The epoch history, with an ad for each attempt, and the history, with one for each job that left the queue."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from pipeline.assemble.effects import fill_in, learn
from pipeline.assemble.job_ads import learn_about_job, name_in
from pipeline.assemble.job_events import hold_fields, told_by_ad
from pipeline.assemble.records import RecordLog, add_line
from pipeline.assemble.stream import Unfinished
from pipeline.parse.classads import Ad, LongAd, Unreadable
from pipeline.parse.clock import StreamClock
from pipeline.parse.faults import Eviction
from pipeline.parse.names import read_address
from schemas.halves import MAX_NODES, Fault, Half
from schemas.jobs import COMPLETED, HELD, REMOVED, RUNNING
from schemas.raw import Chunk

_BANNER_TYPE = re.compile(r"\*\*\* ([A-Z]+) ")
_BANNER_FIELD = re.compile(r'(\w+) ?= ?("[^"]*"|-?\d+)')
_VERSION = re.compile(r"\$CondorVersion: ([\d.]{1,20})")
_EARLIEST, _LATEST = 10**8, 2**32  # times outside these stand for "not yet"
_WITHOUT_SLOT = (7, 9)  # the scheduler and grid universes
_SAME_MOMENT = 5  # seconds between a shadow's last word and the schedd's
_REPEATS_OF_A_TORN_AD = 3  # no whole ad names an attribute twice
_PLUGIN_RESULTS = [f"{kind}pluginresultlist" for kind in ("input", "output", "checkpoint", "common")]
_TRANSFER_TIMES = {
    "input": ("transferinqueued", "transferinstarted", "transferinfinished", "transferinputstats"),
    "output": ("transferoutqueued", "transferoutstarted", "transferoutfinished", "transferoutputstats"),
}


class AdLog(RecordLog):
    """`Name = value` lines. An ad's banner comes after it."""

    @abstractmethod
    def apply_ad(self, kind: str, ad: Ad, job: str | None, time: float) -> None: ...

    def cut(self, lines: list[str], record: Unfinished) -> Iterator[tuple[int, bool]]:
        for number, line in enumerate(lines, 1):
            line = line.rstrip()
            if record.in_string:  # a reason can quote a user's text, with line breaks and so with false banners
                record.in_string = not _ends_string(line)
                add_line(record, "\n" + line)
            elif not line:
                self.shared.counts.blank += 1
            else:
                add_line(record, line)
                if line.startswith("***"):
                    yield number, True
                elif line[-1] != '"' or line[-2:] in ('\\"', ' "'):
                    name, opened, rest = line.partition(' = "')
                    record.in_string = bool(opened) and name.lower().endswith("reason") and not _ends_string(rest)

    def apply(self, lines: list[str], chunk: Chunk, clock: StreamClock) -> tuple[float | None, str | None]:
        banner = {name.lower(): value for name, value in _BANNER_FIELD.findall(lines[-1][:1024])}
        ad = LongAd(banner | self._attributes(lines[:-1]))
        cluster, proc = ad.integer("clusterid"), ad.integer("procid")
        job = None if cluster is None else f"{cluster}.{proc or 0}"
        if job is None and "holdreason" not in ad and "vacatereason" not in ad:
            raise Unreadable("it names no job")
        written = _time(ad, "currenttime", "epochwritedate", "completiondate", "enteredcurrentstatus")
        time = written or self.stream.clock.last or chunk.clock
        if time >= self.stream.next_sweep:
            self.sweep(time)
        kind = _BANNER_TYPE.match(lines[-1])
        self.apply_ad(kind[1] if kind else "EPOCH", ad, job, time)
        self.stream.clock.last = time
        return time, job

    def _attributes(self, lines: list[str]) -> dict[str, str]:
        pairs: list[tuple[str, str]] = []
        for line in "\0".join(lines).replace("\0\n", "\n").split("\0") if lines else ():
            name, equals, value = line.partition(" = ")
            if equals:
                pairs.append((name.lower(), value))
            else:
                self.shared.counts.without_header += 1
        values = dict(pairs)
        if len(pairs) - len(values) >= _REPEATS_OF_A_TORN_AD:
            self.count_unreadable("it breaks off before its banner")
            values = {}
            for name, value in reversed(pairs):
                if name in values:
                    break
                values[name] = value
        return values

    def begin(self, key: str, job: str | None, time: float, start_seen: bool) -> Half:
        half = super().begin(key, job, time, start_seen)
        half.in_utc = True
        return half

    def describe_run(self, half: Half, ad: Ad, host_attribute: str) -> None:
        """Fills in where and how the job's latest run went. Many attributes may be left over from an earlier one."""
        learn_about_job(half, ad, self.shared.site_attributes)
        place = name_in(ad, host_attribute)
        fill_in(half, {"name": place, "address": ad.text("startdipaddr")})
        if "," in (nodes := ad.text("allremotehosts", "remotehosts") or ""):
            half.node, half.nodes = 0, tuple(nodes.split(",", MAX_NODES)[1:MAX_NODES])
        if version := _VERSION.match(ad.text("shadowversion") or ""):
            half.version = version[1]
        if shadow := ad.text("shadowipaddr"):
            address = read_address(shadow)
            half.shadow_addresses, half.own_ip, half.own_name = (address.endpoint,), address.ip, address.name
        half.own_name = half.own_name or (name_in(ad, "globaljobid") or "").partition("#")[0].rpartition("@")[2] or None
        executing = _since_start(half, ad, "jobcurrentstartexecutingdate")
        half.ran = half.ran or executing is not None
        learn(half, job_started=executing, checkpointed=executing and _since_start(half, ad, "joblastcheckpointtime"))
        if half.start_seen and ad.integer("numshadowstarts") == 1 and (submitted := _time(ad, "qdate")):
            learn(half, queue_seconds=max(0.0, half.started - submitted))
        for direction, (*names, statistics) in _TRANSFER_TIMES.items():
            queued, started, finished = (_since_start(half, ad, name) for name in names)
            if started:
                sizes = ad.get(statistics)
                facts = {
                    "queue_seconds": max(0.0, started - queued) if queued else 0.0,
                    "seconds": max(0.0, finished - started) if finished else None,
                    "bytes": _bytes_of_last_run(sizes) if finished else None,
                }
                learn(half, **{f"{direction}_{name}": value for name, value in facts.items()})
        if half.start_seen and place:
            self.tell(half, half.started, f"Started on {place}")

    def end_by_itself(self, half: Half, ad: Ad, time: float) -> None:
        half.job_ended = half.ran = True
        if ad.get("exitbysignal"):
            half.exit_signal = ad.integer("exitsignal")
        else:
            half.exit_code = ad.integer("exitcode")
        # After a checkpoint, the time in the queue may be that upload's.
        queued = None if "checkpointed" in half.facts else _since_start(half, ad, "transferoutqueued")
        learn(half, job_ended=queued or _since_start(half, ad, "jobcurrentstarttransferoutputdate") or time)
        half.faults = half.lines = ()

    def end_for_reason(self, half: Half, ad: Ad, attribute: str, time: float) -> Fault | Eviction:
        text, is_hold = ad.text(attribute) or "", attribute.endswith("holdreason")
        codes = ad.integer(attribute + "code"), ad.integer(attribute + "subcode")
        reason = self.read_reason(text, time, codes, is_error=is_hold)
        if is_hold:
            self.hold(half, text, codes)
        if isinstance(reason, Eviction) and not is_hold:
            half.faults = ()  # a plugin that was stopped
        elif isinstance(reason, Fault) and reason.cause == "connection_lost":
            half.disconnected_since = _since_start(half, ad, "jobdisconnecteddate")
        self.end_for(half, reason, text)
        self.tell(half, time, " ".join(text.splitlines()) or "Evicted")
        return reason


class EpochHistory(AdLog):
    def apply_ad(self, kind: str, ad: Ad, job: str | None, time: float) -> None:
        key, run = job or "", ad.integer("runinstanceid")
        half = self.halves.get(key)
        results = [result for name in _PLUGIN_RESULTS for result in _list(ad.get(name))]
        if job in self.idle_jobs and (started := _time(ad, "shadowbday", "jobcurrentstartdate")):
            self.note_start(key, started, in_utc=True)
        if kind == "SPAWN":
            if half and not half.closed:
                return  # a reconnect or the next attempt: its last ad tells which
            half = self.begin(key, job, _time(ad, "shadowbday") or time, start_seen=True)
            learn_about_job(half, ad, self.shared.site_attributes)
        elif kind == "EPOCH":
            half = self._end(key, ad, job, time)
        else:
            if half is None or (half.run != run and (half.closed or kind in ("INPUT", "STARTER"))):
                half = self.begin(key, job, time, start_seen=False)
            self._note_transfers(half, ad, kind, results, time)
        half.run, half.last = run, max(half.last, time)
        self.save(key, half)

    def _note_transfers(self, half: Half, ad: Ad, kind: str, results: list[Any], time: float) -> None:
        learn_about_job(half, ad, self.shared.site_attributes)
        fill_in(half, {"name": name_in(ad, "name" if kind == "STARTER" else "remotehost")})
        if kind == "STARTER" and (version := _VERSION.match(ad.text("condorversion") or "")):
            learn(half, execute_version=version[1])
        failed = next((one for one in results if type(one) is dict and one.get("transfersuccess") is False), None)
        # A checkpoint that fails is tried again.
        if failed and kind != "CHECKPOINT" and not half.closed:
            phase: Any = "output" if failed.get("transfertype") == "upload" else "input"
            fault = self.shared.faults.read_reason("", time, is_error=True, phase=phase, failed_transfer=failed)
            if isinstance(fault, Fault) and not half.faults:
                self.blame(half, fault)
                self.tell(half, time, fault.text)

    def _end(self, key: str, ad: Ad, job: str | None, time: float) -> Half:
        started = _time(ad, "jobcurrentstartdate", "shadowbday")
        half = self.halves.get(key)
        same_run = half and job and half.run == ad.integer("runinstanceid")
        # A shadow that reconnects counts as another run, but keeps the first one's start.
        same_start = half and started and started <= half.started + 1
        if not half or not (same_run and same_start if half.closed else same_run or same_start):
            half = self.begin(key, job, started or time, start_seen=bool(started))
        elif started:
            half.started, half.start_seen = started, True
        self.describe_run(half, ad, "remotehost")
        vacated = _since_start(half, ad, "lastvacatetime")
        if "holdreason" in ad:
            reason = self.end_for_reason(half, ad, "holdreason", time)
            if isinstance(reason, Eviction) and "OnExitHold" in (ad.text("holdreason") or ""):
                self.end_by_itself(half, ad, time)
        elif "vacatereason" in ad or (vacated and (vacated > half.started or not half.ran)):
            self.end_for_reason(half, ad, "vacatereason", time)
        elif half.ran and ("exitcode" in ad or "exitsignal" in ad):
            self.end_by_itself(half, ad, time)
        if job and "holdreason" in ad:
            self.note_hold(job, time, in_utc=True, **hold_fields(ad))
        half.closed = True
        return half


class History(AdLog):
    """Also reads the ad of a job that is still in the queue, as `condor_q -long` prints it."""

    def apply_ad(self, kind: str, ad: Ad, job: str | None, time: float) -> None:
        status, started = ad.integer("jobstatus"), _time(ad, "jobcurrentstartdate")
        is_held = status in (None, HELD) and "holdreason" in ad
        changed = _time(ad, "enteredcurrentstatus") or time
        for event, when, fields in told_by_ad(ad, _time(ad, "qdate"), started, changed) if job else ():
            self.note_job(event, job or "", when, in_utc=True, **fields)
        if not is_held and (ad.integer("jobuniverse") in _WITHOUT_SLOT or not (started or ad.text("vacatereason"))):
            return
        key = job or f"ad {self.stream.serial}"
        half = self.begin(key, job, started or changed, start_seen=bool(started))
        self.describe_run(half, ad, "lastremotehost" if status != RUNNING else "remotehost")
        seconds = ad.integer("lastremotewallclocktime")
        stated = _since_start(half, ad, "completiondate" if status == COMPLETED else "lastvacatetime")
        ended = min(started + seconds, changed) if started and seconds is not None else stated or changed
        if status == COMPLETED:
            self.end_by_itself(half, ad, ended)
        elif status != RUNNING:
            self._end_early(half, ad, status, ended, changed)
        half.last, half.closed = max(half.started, ended), status != RUNNING
        self.save(key, half)
        self.forget(key)

    def _end_early(self, half: Half, ad: Ad, status: int | None, ended: float, changed: float) -> None:
        if ad.text("vacatereason"):
            self.end_for_reason(half, ad, "vacatereason", ended)
        if status != REMOVED and "holdreason" in ad:
            self.end_for_reason(half, ad, "holdreason", ended)
        elif status == REMOVED and ad.integer("lastjobstatus") == HELD and "lastholdreason" in ad:
            self.end_for_reason(half, ad, "lastholdreason", ended)
        elif status == REMOVED and changed <= ended + _SAME_MOMENT and ad.integer("lastjobstatus") in (None, RUNNING):
            self.end_for(half, Eviction("removed"), ad.text("removereason") or "")


def _ends_string(line: str) -> bool:
    return line.endswith('"') and not line.endswith('\\"')


def _time(ad: Ad, *names: str) -> float | None:
    times = (ad.integer(name) for name in names)
    return next((float(time) for time in times if time and _EARLIEST < time < _LATEST), None)


def _since_start(half: Half, ad: Ad, name: str) -> float | None:
    time = _time(ad, name)
    return time if time and (time >= half.started or not half.start_seen) else None


def _list(value: Any) -> list[Any]:
    return value if type(value) is list else []


def _bytes_of_last_run(statistics: Any) -> int | None:
    """HTCondor keeps a figure for each protocol."""
    names = [name for name in statistics if name.endswith("sizebyteslastrun")] if type(statistics) is dict else []
    return min(sum(max(0, Ad(statistics).integer(name) or 0) for name in names), 2**62) if names else None
