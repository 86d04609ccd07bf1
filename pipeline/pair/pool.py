"""Keeps one pool's halves joined, and reports the attempts that changed."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from pipeline.diagnose.attempt import Diagnoser
from pipeline.diagnose.sides import Sides
from pipeline.pair.findings import NOTABLE_OFFSET, clock_finding, overflow_finding
from pipeline.pair.jobs import Jobs
from pipeline.pair.joined import JoinedHalf
from pipeline.pair.matcher import UNPAIRED, Choice, Matcher
from pipeline.pair.mates import Mates, same_keys
from pipeline.pair.offsets import HostClock, Offsets
from pipeline.pair.party import party_of
from pipeline.pair.repeated_hour import settled
from pipeline.pair.submit_hosts import SubmitHost
from pipeline.pair.waiting import WaitingQueue
from pipeline.settings.core import PairSettings
from pipeline.state import State
from schemas.halves import Half
from schemas.records import Attempt, Finding
from schemas.sources import EXECUTE_SOURCES, PRECEDENCE, PROCESS_LOGS, SOURCES, SUBMIT_SOURCES

MAX_BRIEFLY_WAITING = 2000  # attempts that lack no source which their host is known to have


class Tables:
    """The pairing step's memory, of all pools."""

    def __init__(self, state: State) -> None:
        self.joined = state.table("entries", JoinedHalf)
        self.clocks = state.table("clocks", HostClock)
        self.submit_hosts = state.table("submit hosts", SubmitHost)


class PoolPairer:
    def __init__(
        self, pool: str, settings: PairSettings, tables: Tables, diagnoser: Diagnoser, saved: Collection[JoinedHalf]
    ) -> None:
        self._pool = pool
        self._max_waiting = settings.max_waiting
        self._joined = joined = tables.joined
        self._diagnoser = diagnoser
        self._mates = Mates(joined)
        self._matcher = Matcher(settings, Offsets(pool, tables.clocks, settings.window))
        self.jobs = Jobs(pool, joined, tables.submit_hosts, self._touch)
        limits = {False: settings.max_waiting, True: min(settings.max_waiting, MAX_BRIEFLY_WAITING)}
        self._queues = {
            briefly: WaitingQueue(joined, limit, (one for one in saved if one.waiting and one.briefly == briefly))
            for briefly, limit in limits.items()
        }
        self._changed: set[str] = set()
        self._overflowed = False
        self.horizon = 0.0  # the latest end among the attempts that it has let go since it was made

        self.jobs.restore(saved)
        for one in saved:
            if one.half.daemon in PROCESS_LOGS and not one.final:
                self._mates.add(one.half)
        # Execute sides first, so that each submit side finds its place at once.
        for one in sorted(saved, key=lambda one: one.half.daemon in SUBMIT_SOURCES):
            self._offer(one)
        self._matcher.forget_changes()

    def clock_offset(self, host: str) -> float | None:
        clock = self._matcher.offsets.of(host)
        return clock.overall() if clock else None

    def apply(self, halves: Iterable[Half]) -> list[Attempt | Finding]:
        joined = self._joined
        self._join_mates([item for half in halves for item in self._store(half)])
        results: list[Attempt | Finding] = list(self.jobs.settle())
        self._changed.update([lead for item in self._changed if (lead := joined[item].lead)])
        for item in sorted(self._changed):
            self._offer(joined[item])
        self._pair(self._matcher.settle())
        results += self._clock_findings()
        done: set[str] = set()
        for item in sorted(self._changed):
            if item not in done:
                group = self._group(joined[item])
                done.update(one.half.id for one in group)
                results += self._report(group)
        self._changed.clear()
        for queue in self._queues.values():
            while oldest := queue.excess():
                if not oldest.partner and not self._overflowed:
                    self._overflowed = True
                    results.append(overflow_finding(oldest.half, self._max_waiting))
                queue.remove(oldest)
                self._let_go(self._group(oldest))
        return results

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

    def _clock_findings(self) -> Iterable[Finding]:
        matcher = self._matcher
        for place in sorted(matcher.changed_clocks):
            executes = matcher.index.at(place, submits=False)
            host = min((matcher.parties[item].host for item in executes), default=place)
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

    def _report(self, group: list[JoinedHalf]) -> list[Attempt]:
        lead, halves = group[0], [one.half for one in group]
        offset = None
        if (last := halves[-1]).daemon in EXECUTE_SOURCES:
            offset = self._matcher.offsets.between(lead.half.host if lead.partner else "", last.host)
        if any(half.doubtful_hour for half in halves):
            halves = _in_one_hour(halves, offset or 0.0)
        attempt = None
        if not (lead.late and all(one.late for one in group)):  # or else it was reported before it was let go
            attempt = self._diagnoser.attempt(lead.half.id, Sides(halves), offset, lead.confidence, lead.reason)
        results = []
        for one in group:
            reported = one is lead and attempt is not None
            if one.reported and not reported:
                results.append(Attempt(pool=self._pool, id=one.half.id, started=one.half.started, superseded=True))
            if one.reported != reported:
                one.reported = reported
                self._joined.put(one.half.id, one)
        if attempt:
            results.append(attempt)
        self._queue(group, completed=attempt is not None and attempt.outcome == "completed")
        return results

    def _queue(self, group: list[JoinedHalf], completed: bool) -> None:
        """An ended attempt waits for more sources; only briefly if none that is known to exist is missing."""
        lead = group[0]
        closed = [one for one in group if one.half.closed]
        if not lead.final and lead.confidence == "certain" and {one.half.daemon for one in closed} >= PROCESS_LOGS:
            self._finish([one for one in group if one.half.daemon in PROCESS_LOGS], completed)
        has_ended = any(SOURCES[one.half.daemon].makes_attempts or one is lead for one in closed)
        briefly = lead.final and not self.jobs.awaits_more(lead)
        for one in group:
            waits = one is lead and has_ended
            if one.waiting and not (waits and one.briefly == briefly):
                self._queues[one.briefly].remove(one)
            if waits and not one.waiting:
                one.briefly = briefly
                self._queues[briefly].add(one)

    def _finish(self, daemons: list[JoinedHalf], completed: bool) -> None:
        for one in daemons:
            self._withdraw(one)
            one.final = True
            if completed:  # only a failure shows its lines
                one.half = replace(one.half, lines=())
            self._joined.put(one.half.id, one)

    def _withdraw(self, one: JoinedHalf) -> None:
        if one.half.daemon in PROCESS_LOGS:
            self._mates.remove(one.half)
        if one.half.id in self._matcher.parties:
            self._matcher.remove(one.half.id, unsettle=False)

    def _let_go(self, group: list[JoinedHalf]) -> None:
        lead = group[0]
        self.horizon = max(self.horizon, lead.half.last)
        if lead.reported and lead.half.daemon in SUBMIT_SOURCES and lead.half.daemon != "job_log":
            self.jobs.host(lead.half.host).note_let_go(lead.half.last)
        for one in group:
            if not one.final:
                self._withdraw(one)
            self.jobs.remove(one.half)
            self._joined.drop(one.half.id)

    def _touch(self, one: JoinedHalf) -> None:
        self._joined.put(one.half.id, one)
        self._changed.add(one.half.id)


def _in_one_hour(halves: list[Half], offset: float) -> list[Half]:
    """One attempt's halves, each with its doubtful times settled by the others."""
    clocks = [(half, offset if half.daemon in EXECUTE_SOURCES else 0.0) for half in halves]
    whole = [(half, own) for half, own in clocks if SOURCES[half.daemon].makes_attempts]
    return [settled(half, [(other, its - own) for other, its in whole]) for half, own in clocks]
