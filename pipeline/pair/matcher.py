"""Decides which submit side goes with which execute side, for one pool.

A pair is made where each side is the other's best fit. The answer depends on the parties present and not on
the order in which they came, because a change makes everything near it be decided again.
"""

from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.pair.fit import SAME_SLOT_MARGIN, Fit, fit
from pipeline.pair.index import BY_ADDRESS, Index, names_of
from pipeline.pair.offsets import MAX_SAMPLES, Offsets, Sample, samples_from
from pipeline.pair.party import Party
from pipeline.settings.core import PairSettings
from pipeline.text import counted
from schemas.records import Confidence

_MAX_TIE = 64


class Choice(NamedTuple):
    partner: str | None
    confidence: Confidence
    reason: str | None


UNPAIRED = Choice(None, "unpaired", None)


class Matcher:
    def __init__(self, settings: PairSettings, offsets: Offsets) -> None:
        self.index = Index()
        self.parties = self.index.parties
        self.offsets = offsets
        self.changed_clocks: set[str] = set()
        self._window, self._max_offset = settings.window, settings.max_clock_offset
        self._unsettled: set[str] = set()
        self._unsampled: set[tuple[str, str]] = set()
        self._tops: dict[str, dict[str, Fit]] = {}

    def put(self, party: Party) -> None:
        known = self.parties.get(party.id)
        if known and _same_but_for_its_end(known, party):
            if known != party:
                self.parties[party.id] = party
                self._unsettled.add(party.id)
            return
        moved = [] if party.submits else self.index.places.count_execute(party, 1)  # first, or its host flickers
        self._move(moved)
        if known:
            self.remove(party.id)
        self.index.insert(party)
        self._note(party)

    def remove(self, item: str, unsettle: bool = True) -> None:
        """Without `unsettle`, a settled pair leaves and its neighbours keep their answers."""
        party = self.parties[item]
        if unsettle:
            self._unsettled |= self._nearby(party)
            self._note(party)
        self.index.withdraw(party)
        if not party.submits:
            self._move(self.index.places.count_execute(party, -1), unsettle)

    def forget_changes(self) -> None:
        """After a restore, the saved answers stand."""
        self._unsettled.clear()
        self._unsampled.clear()

    def settle(self) -> dict[str, Choice]:
        """The answer for every party whose answer may have changed."""
        for place, name in sorted(self._unsampled):
            self._sample(place, name)
        self._unsampled.clear()
        parties = self.parties
        near = {item: self._nearby(parties[item]) for item in self._unsettled if item in parties}
        self._unsettled.clear()
        self._tops = {item: self._best_fits(parties[item], others) for item, others in near.items()}
        choices: dict[str, Choice] = {}
        for item in sorted(set(near).union(*near.values())):
            if item not in choices:
                choices |= self._decide(item)
        self._tops = {}
        return choices

    def reconsider(self, item: str) -> Choice:
        choice = self._decide(item)[item]
        self._tops = {}
        return choice

    def _note(self, party: Party) -> None:
        self._unsettled.add(party.id)
        for name in names_of(party):
            self._unsampled.add((self.index.place[party.id], name))

    def _move(self, submits: list[str], unsettle: bool = True) -> None:
        for item in submits:
            party = self.parties[item]
            self.remove(item, unsettle)
            self.index.insert(party)
            if unsettle:
                self._note(party)

    def _nearby(self, party: Party) -> set[str]:
        clock = self.offsets.of(self.index.place[party.id])
        return self.index.nearby(party, {0.0, *clock.offsets.values()} if clock else (0.0,))

    def _sample(self, place: str, name: str) -> None:
        submits = self.index.latest(place, name, True, 4 * MAX_SAMPLES)
        executes = self.index.latest(place, name, False, 4 * MAX_SAMPLES) if submits else []
        if not executes and (name.startswith(BY_ADDRESS) or not self.offsets.of(place)):
            return  # nothing to add, and what is there may have come from a job id
        for host in sorted({party.host for party in submits}):
            own = [party for party in submits if party.host == host]
            samples = [sample for sample in samples_from(own, executes) if abs(sample.seconds) <= self._max_offset]
            self.note_samples(place, host, {party.id for party in own}, samples)

    def note_samples(self, place: str, submit_host: str, parties: set[str], samples: list[Sample]) -> None:
        if self.offsets.replace(place, submit_host, parties, samples):
            self.changed_clocks.add(place)
            self._unsettled.update(self.index.at(place, True), self.index.at(place, False))

    def _best_fits(self, party: Party, others: set[str]) -> dict[str, Fit]:
        fits = {}
        for item in others:
            submit, execute = (party, self.parties[item]) if party.submits else (self.parties[item], party)
            offset = self.offsets.between(submit.host, execute.host)
            if found := fit(submit, execute, offset, self._window, self._max_offset):
                fits[item] = found
        if len(fits) > 1:
            least = min(found.cost for found in fits.values())
            fits = {item: found for item, found in fits.items() if found.cost <= least + found.margin}
            most = max(found.weight for found in fits.values())
            fits = {item: found for item, found in fits.items() if found.weight == most}
        return fits

    def _top(self, item: str) -> dict[str, Fit]:
        if item not in self._tops:
            party = self.parties[item]
            self._tops[item] = self._best_fits(party, self._nearby(party))
        return self._tops[item]

    def _mutual(self, item: str) -> list[str]:
        return [other for other in self._top(item) if item in self._top(other)]

    def _decide(self, item: str) -> dict[str, Choice]:
        tied, queue = {item}, [item]
        while queue and len(tied) <= _MAX_TIE:
            fresh = sorted(other for other in self._mutual(queue.pop()) if other not in tied)
            tied.update(fresh)
            queue += fresh
        if len(tied) == 1:
            return {item: UNPAIRED}
        ordered = sorted((self.parties[item] for item in tied), key=_in_order)
        submits, executes = [party for party in ordered if party.submits], [p for p in ordered if not p.submits]
        in_turn = len(submits) == len(executes) and len({party.slot for party in ordered}) == 1 and submits[0].slot
        if in_nodes := len(submits) == len(executes) and _are_nodes_of_one_job(submits):
            # They differ in nothing but their number, and their starters were forked in that order.
            submits.sort(key=lambda party: party.node or 0)
            executes.sort(key=lambda party: (party.time, party.starter_pid or 0))
        pairs = list(zip(submits, executes, strict=False))
        if len(tied) == 2 or ((in_turn or in_nodes) and not queue and all(b.id in self._top(a.id) for a, b in pairs)):
            choices = {}
            for submit, execute in pairs:
                confidence, reason = grounds(self._top(submit.id)[execute.id], by_order=len(tied) > 2)
                choices[submit.id] = Choice(execute.id, confidence, reason)
                choices[execute.id] = Choice(submit.id, confidence, reason)
            return choices
        if queue:
            return {item: self._decide_in_long_tie(item, one_job=len({party.job for party in submits}) == 1)}
        rivals = f"{counted(len(submits), 'shadow')} and {counted(len(executes), 'starter')}"
        reason = f"{rivals} fit equally well, so none was paired"
        return dict.fromkeys(tied, Choice(None, "ambiguous", reason))

    def _decide_in_long_tie(self, item: str, one_job: bool) -> Choice:
        """A retry loop on a host whose clock offset is unknown. Its rounds are alike, so equal times are trusted."""

        def at_same_time(party: str) -> list[str]:
            return [other for other, found in self._top(party).items() if found.cost <= SAME_SLOT_MARGIN]

        others = at_same_time(item)
        if one_job and len(others) == 1 and at_same_time(others[0]) == [item]:
            return Choice(others[0], *grounds(self._top(item)[others[0]], by_order=True))
        return Choice(None, "ambiguous", "several shadows and starters fit equally well, so none was paired")


def _in_order(party: Party) -> tuple[float, int, str]:
    return party.time, party.serial, party.id


def _are_nodes_of_one_job(submits: list[Party]) -> bool:
    nodes = {party.node for party in submits}
    return None not in nodes and len(nodes) == len(submits) and len({(one.host, one.job) for one in submits}) == 1


def _same_but_for_its_end(one: Party, other: Party) -> bool:
    """Most updates only end a party, which leaves it where it is in the index."""
    return one == other or replace(one, last=other.last) == other


def grounds(found: Fit, by_order: bool) -> tuple[Confidence, str]:
    return _grounds(found.agreed, found.identified, by_order)


@cache
def _grounds(agreed: tuple[str, ...], identified: bool, by_order: bool) -> tuple[Confidence, str]:
    reason = f"{', '.join(('execute host', *agreed))} and {'order' if by_order else 'time'} agree"
    sure = identified or ("slot" in agreed and ("job id" in agreed or "shadow address" in agreed))
    return "certain" if sure and not by_order else "likely", reason
