"""Keeps one pool's halves joined, and reports the attempts that changed."""

from collections import OrderedDict
from collections.abc import Collection, Iterable

from pipeline.diagnose.attempt import Diagnoser
from pipeline.diagnose.sides import Sides
from pipeline.pair.entries import Entry
from pipeline.pair.findings import NOTABLE_OFFSET, clock_finding, overflow_finding
from pipeline.pair.matcher import UNPAIRED, Choice, Matcher
from pipeline.pair.mates import Mates, same_keys
from pipeline.pair.offsets import HostClock, Offsets
from pipeline.pair.party import party_of
from pipeline.pair.repeated_hour import settled
from pipeline.settings.core import PairSettings
from pipeline.state import Table
from schemas.halves import Half
from schemas.records import EXECUTE_DAEMONS, SUBMIT_DAEMONS, Attempt, Finding


class PoolPairer:
    def __init__(
        self, pool: str, settings: PairSettings, entries: Table[Entry], clocks: Table[HostClock], diagnoser: Diagnoser
    ) -> None:
        self._pool = pool
        self._max_waiting = settings.max_waiting
        self._entries = entries
        self._diagnoser = diagnoser
        self._mates = Mates(entries)
        self._matcher = Matcher(settings, Offsets(pool, clocks, settings.window))
        self._waiting: OrderedDict[str, None] = OrderedDict()
        self._changed: set[str] = set()
        self._overflowed = False
        self.horizon = 0.0  # the latest end among the attempts that it has let go unfinished since it was made

    def restore(self, entries: Collection[Entry]) -> None:
        for entry in entries:
            self._mates.add(entry.half)
        # Execute sides first, so that each submit side finds its place at once.
        for entry in sorted(entries, key=lambda entry: entry.half.daemon in SUBMIT_DAEMONS):
            self._offer(entry)
        self._matcher.forget_changes()
        waiting = sorted((entry.waiting, entry.half.id) for entry in entries if entry.waiting)
        self._waiting = OrderedDict.fromkeys(item for _, item in waiting)

    def clock_offset(self, host: str) -> float | None:
        clock = self._matcher.offsets.of(host)
        return clock.overall() if clock else None

    def apply(self, halves: Iterable[Half]) -> list[Attempt | Finding]:
        entries = self._entries
        self._join_mates([item for half in halves for item in self._store(half)])
        for item in sorted(self._changed):
            self._offer(entries[item])
        self._pair(self._matcher.settle())
        results: list[Attempt | Finding] = list(self._clock_findings())
        done: set[str] = set()
        for item in sorted(self._changed):
            if item not in done:
                group = self._group(entries[item])
                done.update(entry.half.id for entry in group)
                results += self._report(group)
        self._changed.clear()
        while len(self._waiting) > self._max_waiting:
            oldest = entries[next(iter(self._waiting))]
            if not oldest.partner and not self._overflowed:
                self._overflowed = True
                results.append(overflow_finding(oldest.half, self._max_waiting))
            self.horizon = max(self.horizon, oldest.half.last)
            self._release(self._group(oldest))
        return results

    def _store(self, half: Half) -> list[str]:
        """Returns the halves whose mate must be chosen again."""
        entry = self._entries.get(half.id)
        unsure = [half.id]
        if entry is None:
            entry = Entry(half)
            self._mates.add(half)
        elif same_keys(entry.half, half):
            if half.start_seen and entry.half.closed == half.closed:
                unsure = []
        else:
            unsure += self._mates.nearby(entry.half)
            self._mates.remove(entry.half)
            self._mates.add(half)
        entry.half = half
        self._touch(entry)
        if entry.mate:
            self._changed.add(entry.mate)
        return unsure

    def _join_mates(self, unsure: list[str]) -> None:
        for item, mate in self._mates.choose(unsure).items():
            entry = self._entries[item]
            if entry.mate != mate:
                entry.mate = mate
                self._touch(entry)

    def _offer(self, entry: Entry) -> None:
        """Keeps the matcher's view of one half current."""
        if entry.leads:
            self._matcher.put(party_of(entry.half, self._entries[entry.mate].half if entry.mate else None))
        elif entry.half.id in self._matcher.parties:
            self._matcher.remove(entry.half.id)

    def _pair(self, choices: dict[str, Choice]) -> None:
        entries = self._entries
        queue = list(choices.items())
        queue += [(item, UNPAIRED) for item in self._changed if not entries[item].leads]
        while queue:
            item, choice = queue.pop()
            entry = entries[item]
            if (entry.partner, entry.confidence, entry.reason) == choice:
                continue
            # Both ends of the old pair and of the new one must agree, also where the search did not reach them.
            for other in (entry.partner, choice.partner):
                if other and other not in choices and entries[other].leads:
                    choices[other] = self._matcher.reconsider(other)
                    queue.append((other, choices[other]))
            entry.partner, entry.confidence, entry.reason = choice
            self._touch(entry)

    def _clock_findings(self) -> Iterable[Finding]:
        matcher = self._matcher
        for place in sorted(matcher.changed_clocks):
            executes = matcher.index.at(place, submits=False)
            host = min((matcher.parties[item].host for item in executes), default=place)
            self._changed.update(item for item in executes if not self._entries[item].partner)
            clock = matcher.offsets.of(host)
            assert clock
            offset = clock.overall() or 0.0
            notable = offset if abs(offset) >= NOTABLE_OFFSET else 0.0
            if notable != clock.announced:
                clock.announced = notable
                matcher.offsets.save(host, clock)
                yield clock_finding(self._pool, host, offset, clock)
        matcher.changed_clocks.clear()

    def _group(self, entry: Entry) -> list[Entry]:
        """All halves of the entry's attempt. The first gives the attempt its id."""
        entries = self._entries
        if not entry.leads and entry.mate:
            entry = entries[entry.mate]
        leads = [entry, entries[entry.partner]] if entry.partner else [entry]
        if entry.half.daemon in EXECUTE_DAEMONS:
            leads.reverse()
        return [member for lead in leads for member in ((lead, entries[lead.mate]) if lead.mate else (lead,))]

    def _report(self, group: list[Entry]) -> list[Attempt]:
        lead = group[0]
        sides = Sides(**{entry.half.daemon: entry.half for entry in group})
        execute = sides.starter or sides.startd
        offset = None
        if execute:
            offset = self._matcher.offsets.between(lead.half.host if lead.partner else "", execute.host)
        if any(entry.half.doubtful_hour for entry in group):
            sides = _in_one_hour([entry.half for entry in group], offset or 0.0)
        attempt = self._diagnoser.attempt(lead.half.id, sides, offset, lead.confidence, lead.reason)
        results = []
        for entry in group:
            reported = entry is lead and attempt is not None
            if entry.reported and not reported:
                results.append(Attempt(pool=self._pool, id=entry.half.id, started=entry.half.started, superseded=True))
            if entry.reported != reported:
                entry.reported = reported
                self._entries.put(entry.half.id, entry)
        if attempt:
            results.append(attempt)
        self._queue(group)
        return results

    def _queue(self, group: list[Entry]) -> None:
        """An attempt that all four logs have closed is final. Any other ended one waits for more."""
        lead = group[0]
        ended = [entry.half.closed for entry in group]
        if len(group) == 4 and all(ended) and lead.confidence == "certain":
            self._release(group)
            return
        for entry in group:
            waits = entry is lead and any(ended)
            if waits and not entry.waiting:
                entry.waiting = self._entries[next(reversed(self._waiting))].waiting + 1 if self._waiting else 1
                self._waiting[entry.half.id] = None
                self._entries.put(entry.half.id, entry)
            elif entry.waiting and not waits:
                entry.waiting = 0
                del self._waiting[entry.half.id]
                self._entries.put(entry.half.id, entry)

    def _release(self, group: list[Entry]) -> None:
        for entry in group:
            item = entry.half.id
            self._mates.remove(entry.half)
            if item in self._matcher.parties:
                self._matcher.remove(item, unsettle=False)
            self._waiting.pop(item, None)
            self._entries.drop(item)

    def _touch(self, entry: Entry) -> None:
        self._entries.put(entry.half.id, entry)
        self._changed.add(entry.half.id)


def _in_one_hour(halves: list[Half], offset: float) -> Sides:
    """One attempt's halves, each with its doubtful times settled by the others."""
    ahead = [offset if half.daemon in EXECUTE_DAEMONS else 0.0 for half in halves]
    clocks = list(zip(halves, ahead, strict=True))
    return Sides(**{half.daemon: settled(half, [(other, its - own) for other, its in clocks]) for half, own in clocks})
