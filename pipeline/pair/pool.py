"""Keeps one pool's halves joined, and reports the attempts that changed."""

from collections import OrderedDict
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from pipeline.diagnose.attempt import Diagnoser
from pipeline.diagnose.sides import Sides
from pipeline.packing import Packer
from pipeline.pair.evident import by_host_and_job, evident
from pipeline.pair.findings import NOTABLE_OFFSET, clock_finding, late_finding
from pipeline.pair.jobs import Jobs
from pipeline.pair.joined import JoinedHalf
from pipeline.pair.let_go import LetGo, Page
from pipeline.pair.matcher import UNPAIRED, Choice, Matcher
from pipeline.pair.mates import Mates, same_keys
from pipeline.pair.offsets import HostClock, Offsets, Sample
from pipeline.pair.outline import Outline, outline_of
from pipeline.pair.packed import Packed, PackedAttempts
from pipeline.pair.party import party_of
from pipeline.pair.repeated_hour import settled
from pipeline.pair.submit_hosts import SubmitHost
from pipeline.pair.waiting import WaitingQueue
from pipeline.settings.core import PairSettings
from pipeline.state import State
from schemas.halves import Half
from schemas.records import Attempt, Finding
from schemas.sources import EXECUTE_SOURCES, PRECEDENCE, PROCESS_LOGS, SOURCES, SUBMIT_SOURCES

MAX_BRIEFLY_WAITING = 10_000  # attempts that lack no source which their host is known to have
MAX_UNPACKED = 5000  # attempts, besides those that cannot be packed


class Tables:
    """The pairing step's memory, of all pools."""

    def __init__(self, state: State) -> None:
        self.joined = state.table("entries", JoinedHalf)
        self.packed = state.table("packed", Packed)
        self.packer = Packer(state.table("samples", bytes), list[JoinedHalf])
        self.let_go = state.table("let go", Page)
        self.clocks = state.table("clocks", HostClock)
        self.submit_hosts = state.table("submit hosts", SubmitHost)


class PoolPairer:
    def __init__(
        self, pool: str, settings: PairSettings, tables: Tables, diagnoser: Diagnoser, saved: Collection[JoinedHalf]
    ) -> None:
        self._pool = pool
        self._joined = joined = tables.joined
        self._diagnoser = diagnoser
        self._mates = Mates(joined)
        self._matcher = Matcher(settings, Offsets(pool, tables.clocks, settings.window))
        self.jobs = Jobs(pool, joined, tables.submit_hosts, self._touch, self._unpack_host)
        self._packed = PackedAttempts(pool, tables.packed, tables.packer)
        self._let_go = LetGo(pool, tables.let_go)
        places = [(one.briefly, one.waiting, one.half.id) for one in saved if one.waiting]
        places += [(one.briefly, one.waiting, item) for item, one in self._packed if one.waiting]
        limits = {False: settings.max_waiting, True: min(settings.max_waiting, MAX_BRIEFLY_WAITING)}
        self._queues = {
            briefly: WaitingQueue(limit, (place[1:] for place in places if place[0] == briefly))
            for briefly, limit in limits.items()
        }
        # The leading halves of the attempts that are not packed, the longest unchanged first.
        leads = sorted((one.half.last, one.half.id) for one in saved if one.leads and self._group(one)[0] is one)
        self._recent = OrderedDict.fromkeys(item for _, item in leads)
        self._changed: set[str] = set()
        self._late_hosts: set[str] = set()
        self._matching = False  # until an execute host's log comes, the matcher would have nothing to do
        self.new_offsets: list[str] = []  # the hosts whose clock offset the last `apply` has changed
        self.horizon = 0.0  # the latest end among the attempts that it has let go since it was made

        self.jobs.restore(saved)
        for one in saved:
            if one.half.daemon in PROCESS_LOGS and not one.final:
                self._mates.add(one.half)
        if any(one.half.daemon in EXECUTE_SOURCES for one in saved) or self._packed:
            self._start_matching()

    def clock_offset(self, host: str) -> float | None:
        clock = self._matcher.offsets.of(host)
        return clock.overall() if clock else None

    def apply(self, halves: Collection[Half]) -> list[Attempt | Finding]:
        joined, self.new_offsets = self._joined, []
        if not self._matching and any(half.daemon in EXECUTE_SOURCES for half in halves):
            self._start_matching()
        for item in self._packed.concerned(halves, self.clock_offset) if self._packed else ():
            self._unpack(item)
        taken = self._join_evident(halves) if self._matching else ()
        self._join_mates([item for half in halves if half.id not in taken for item in self._store(half)])
        results: list[Attempt | Finding] = list(self.jobs.settle())
        self._changed.update([lead for item in self._changed if (lead := joined[item].lead)])
        if self._matching:
            for item in sorted(self._changed):
                self._offer(joined[item])
            self._pair(self._matcher.settle())
            results += self._clock_findings(halves)
        done: set[str] = set()
        for item in sorted(self._changed):
            if item not in done:
                group = self._group(joined[item])
                done.update([one.half.id for one in group])
                results += self._report(group)
        self._changed.clear()
        self._let_go_of_excess()
        # In a backlog the next batch would push these out anyway, so saving them half by half first is wasted.
        is_backlog = joined.changed is not None and self._packed and len(halves) > MAX_UNPACKED
        while len(self._recent) > (0 if is_backlog else MAX_UNPACKED):
            self._pack(self._group(joined[self._recent.popitem(last=False)[0]]))
        return results

    def _start_matching(self) -> None:
        self._matching = True
        self._offer_all(one for one in self._joined.values() if one.half.pool == self._pool)
        self._matcher.forget_changes()

    def _offer_all(self, halves: Iterable[JoinedHalf]) -> None:
        """Execute sides go first, so that each submit side finds its place at once."""
        for one in sorted(halves, key=lambda one: one.half.daemon in SUBMIT_SOURCES):
            self._offer(one)

    def _join_evident(self, halves: Iterable[Half]) -> set[str]:
        """Returns the ids of the halves that it has dealt with."""
        matcher, taken = self._matcher, set()
        samples: dict[tuple[str, str], list[Sample]] = {}
        for (place, job), group in by_host_and_job(half for half in halves if half.daemon in PROCESS_LOGS).items():
            if len(group) < 4 or matcher.index.knows(place, job) or any(half.id in self._joined for half in group):
                continue
            if found := evident(group, matcher.offsets):
                shadow, schedd, starter, startd = found.halves
                for lead, mate, partner in ((shadow, schedd, starter), (starter, startd, shadow)):
                    self._touch(JoinedHalf(lead, mate.id, partner.id, "certain", found.reason, final=True))
                    self._touch(JoinedHalf(mate, lead.id, final=True))
                    taken |= {lead.id, mate.id}
                self.jobs.add(shadow)
                self.jobs.add(schedd)
                samples.setdefault((place, shadow.host), []).append(found.sample)
        for (place, host), own in samples.items():
            matcher.note_samples(place, host, set(), own)
        return taken

    def _store(self, half: Half) -> list[str]:
        """Returns the halves whose mate must be chosen again."""
        known = self._joined.get(half.id)
        one, unsure = known or JoinedHalf(half), []
        if half.daemon not in PROCESS_LOGS:
            half = self.jobs.admit(one, half, is_new=not known)
        elif not known:
            self._mates.add(half)
            unsure = [half.id]
        elif not one.final:
            unsure = self._replace_mate(one.half, half)
        if half.host in self.jobs.indexed:
            if known:
                self.jobs.remove(one.half)
                self.jobs.unsettle(one.half)
            self.jobs.add(half)
        one.half = half
        self._touch(one)
        if one.mate:
            self._changed.add(one.mate)
        return unsure

    def _replace_mate(self, old: Half, half: Half) -> list[str]:
        if same_keys(old, half):
            return [] if half.start_seen and old.closed == half.closed else [half.id]
        unsure = [half.id, *self._mates.nearby(old)]
        self._mates.remove(old)
        self._mates.add(half)
        return unsure

    def _join_mates(self, unsure: list[str]) -> None:
        for item, mate in self._mates.choose(unsure).items():
            one = self._joined[item]
            if one.mate != mate:
                one.mate = mate
                self._touch(one)
                self.jobs.unsettle(one.half)

    def _offer(self, one: JoinedHalf) -> None:
        """Keeps the matcher's view of one half current."""
        joined = self._joined
        if one.leads and not one.final and SOURCES[one.half.daemon].makes_attempts:
            records = [other.half for other in self._records(one)] if one.records else ()
            self._matcher.put(party_of(one.half, joined[one.mate].half if one.mate else None, records))
        elif one.half.id in self._matcher.parties:
            self._matcher.remove(one.half.id)

    def _pair(self, choices: dict[str, Choice]) -> None:
        joined = self._joined
        queue = list(choices.items())
        queue += [(item, UNPAIRED) for item in self._changed if not joined[item].leads]
        while queue:
            item, choice = queue.pop()
            one = joined[item]
            if (one.partner, one.confidence, one.reason) == choice:
                continue
            # Both ends of the old pair and of the new one must agree, also where the search did not reach them.
            for other in (one.partner, choice.partner):
                if other and other not in choices and joined[other].leads:
                    choices[other] = self._matcher.reconsider(other)
                    queue.append((other, choices[other]))
            one.partner, one.confidence, one.reason = choice
            self._touch(one)

    def _clock_findings(self, halves: Iterable[Half]) -> Iterable[Finding]:
        matcher = self._matcher
        names = {host.lower(): host for host in {half.host for half in halves}} if matcher.changed_clocks else {}
        for place in sorted(matcher.changed_clocks):
            executes = matcher.index.at(place, submits=False)
            host = min((matcher.parties[item].host for item in executes), default=names.get(place, place))
            self.new_offsets.append(host)
            self._changed.update(item for item in executes if not self._joined[item].partner)
            clock = matcher.offsets.of(host)
            assert clock
            offset = clock.overall() or 0.0
            notable = offset if abs(offset) >= NOTABLE_OFFSET else 0.0
            if notable != clock.announced:
                clock.announced = notable
                matcher.offsets.save(host, clock)
                yield clock_finding(self._pool, host, offset, clock)
        matcher.changed_clocks.clear()

    def _records(self, lead: JoinedHalf) -> list[JoinedHalf]:
        records = (self._joined[item] for item in lead.records)
        return sorted(records, key=lambda one: (PRECEDENCE[one.half.daemon], one.half.stream, -one.half.started))

    def _group(self, one: JoinedHalf) -> list[JoinedHalf]:
        """All halves of its attempt, the submit side's first. The first gives the attempt its id."""
        joined = self._joined
        while not one.leads:
            one = joined[one.lead or one.mate or ""]
        leads = [one, joined[one.partner]] if one.partner else [one]
        if one.half.daemon in EXECUTE_SOURCES:
            leads.reverse()
        group: list[JoinedHalf] = []
        for lead in leads:
            group += (lead, joined[lead.mate]) if lead.mate else (lead,)
            if lead.records:
                group += self._records(lead)
        return group

    def _report(self, group: list[JoinedHalf]) -> list[Attempt | Finding]:
        lead, halves = group[0], [one.half for one in group]
        offset = None
        if (last := halves[-1]).daemon in EXECUTE_SOURCES:
            offset = self._matcher.offsets.between(lead.half.host if lead.partner else "", last.host)
        if any(half.doubtful_hour for half in halves):
            halves = _in_one_hour(halves, offset or 0.0)
        results: list[Attempt | Finding] = []
        attempt = None
        if not self._is_late(group):
            attempt = self._diagnoser.attempt(lead.half.id, Sides(halves), offset, lead.confidence, lead.reason)
        elif _is_missed(lead.half) and lead.half.host not in self._late_hosts:
            self._late_hosts.add(lead.half.host)
            results.append(late_finding(lead.half))
        for one in group:
            self._recent.pop(one.half.id, None)
            reported = one is lead and attempt is not None
            if one.reported != reported:
                if one.reported:
                    results.append(Attempt(pool=self._pool, id=one.half.id, started=one.half.started, superseded=True))
                one.reported = reported
                self._joined.put(one.half.id, one)
        self._recent[lead.half.id] = None
        if attempt:
            results.append(attempt)
        self._queue(group, completed=attempt is not None and attempt.outcome == "completed")
        if lead.waiting and lead.briefly:  # nothing more is expected of it, so it is packed before any that runs
            self._recent.move_to_end(lead.half.id, last=False)
        return results

    def _is_late(self, group: list[JoinedHalf]) -> bool:
        """Whether its attempt was reported from other logs, and has been let go."""
        lead = group[0]
        if lead.late and all(one.late for one in group):
            return True
        latest = self._let_go.latest
        if not latest or (lead.half.daemon in SUBMIT_SOURCES and (lead.reported or lead.half.started > latest)):
            return False
        return not lead.final and self._let_go.has(self._on_submit_clock(outline_of([one.half for one in group])))

    def _on_submit_clock(self, outline: Outline) -> Outline:
        offset = self.clock_offset(outline.execute_host) if outline.submit_host is None else None
        return replace(outline, started=outline.started - offset, ended=outline.ended - offset) if offset else outline

    def _queue(self, group: list[JoinedHalf], completed: bool) -> None:
        """An ended attempt waits for more sources; only briefly if none that is known to exist is missing."""
        lead = group[0]
        if lead.confidence == "certain" and not lead.final:
            daemons = [one for one in group if one.half.closed and one.half.daemon in PROCESS_LOGS]
            for one in daemons if len(daemons) == len(PROCESS_LOGS) else ():
                self._withdraw(one)
                one.final = True
                self._joined.put(one.half.id, one)
        has_ended = lead.half.closed or lead.half.daemon_exit is not None
        briefly = lead.final and not self.jobs.awaits_more(lead, completed)
        for one in group:
            if completed and one.final and one.half.lines:  # only a failure shows its lines
                one.half = replace(one.half, lines=())
                self._joined.put(one.half.id, one)
            waits = one is lead and has_ended
            if one.waiting and not (waits and one.briefly == briefly):
                self._queues[one.briefly].remove(one.half.id)
                one.waiting = 0
                self._joined.put(one.half.id, one)
            if waits and not one.waiting:
                one.briefly, one.waiting = briefly, self._queues[briefly].add(one.half.id)
                self._joined.put(one.half.id, one)

    def _withdraw(self, one: JoinedHalf) -> None:
        if one.half.daemon in PROCESS_LOGS:
            self._mates.remove(one.half)
        if one.half.id in self._matcher.parties:
            self._matcher.remove(one.half.id, unsettle=False)

    def _drop(self, group: list[JoinedHalf]) -> None:
        for one in group:
            if not one.final:
                self._withdraw(one)
            self.jobs.remove(one.half)
            self._joined.drop(one.half.id)
            self._recent.pop(one.half.id, None)

    def _pack(self, group: list[JoinedHalf]) -> None:
        """One that has no job id could not be found again, and one that has rivals must stay in their view."""
        if group[0].confidence in ("certain", "unpaired") and any(one.half.job for one in group):
            self._packed.add(group)
            self._drop(group)

    def _unpack(self, item: str) -> None:
        group = self._packed.unpack(item)
        for one in group:
            self._joined.put(one.half.id, one)
            self.jobs.add(one.half, unsettle=False)
            if one.half.daemon in PROCESS_LOGS and not one.final:
                self._mates.add(one.half)
        self._recent[item] = None
        if self._matching:
            self._offer_all(group)

    def _unpack_host(self, submit_host: str) -> None:
        for item in sorted(item for item, one in self._packed if one.outline.submit_host == submit_host):
            self._unpack(item)

    def _let_go_of_excess(self) -> None:
        for queue in self._queues.values():
            while item := queue.take_excess():
                if lead := self._joined.get(item):
                    group = self._group(lead)
                    outline, reported = outline_of([one.half for one in group]), lead.reported
                    self._drop(group)
                else:
                    packed = self._packed.remove(item)
                    outline, reported = packed.outline, packed.reported
                self.horizon = max(self.horizon, outline.ended)
                if reported and outline.job:
                    self._let_go.note(self._on_submit_clock(outline))
        for page in self._let_go.excess():
            for host, ends in page.ends.items():
                for end in ends:
                    self.jobs.host(host).note_let_go(end)

    def _touch(self, one: JoinedHalf) -> None:
        self._joined.put(one.half.id, one)
        self._changed.add(one.half.id)


def _is_missed(half: Half) -> bool:
    """A history's ad and a half's expiry come late by nature, and add little."""
    return SOURCES[half.daemon].makes_attempts and half.daemon != "history" and not half.expired


def _in_one_hour(halves: list[Half], offset: float) -> list[Half]:
    """One attempt's halves, each with its doubtful times settled by the others."""
    clocks = [(half, offset if half.daemon in EXECUTE_SOURCES else 0.0) for half in halves]
    whole = [(half, own) for half, own in clocks if SOURCES[half.daemon].makes_attempts]
    return [settled(half, [(other, its - own) for other, its in whole if other is not half]) for half, own in clocks]
