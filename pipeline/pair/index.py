"""The parties of one pool, findable by place, slot, job and time."""

from collections.abc import Collection, Iterable

from pipeline.pair.party import Party
from pipeline.pair.places import NOWHERE, Places
from pipeline.pair.timeline import Timelines
from pipeline.parse.names import is_part_of

_NEAREST = 3
_NEAREST_WITHOUT_SLOT = 32
_ANYWHERE = "*"
BY_ADDRESS = "@"


class Index:
    def __init__(self) -> None:
        self.parties: dict[str, Party] = {}
        self.place: dict[str, str] = {}
        self.places = Places()
        # By side, place and whether they have a job id: two that both have one are found by it alone.
        self._slots: dict[tuple[bool, str, bool], Timelines[str | None]] = {}
        self._named: Timelines[tuple[bool, str, str]] = Timelines()

    def insert(self, party: Party) -> None:
        item, submits = party.id, party.submits
        self.parties[item] = party
        place = self.place[item] = self.places.add_submit(party) if submits else party.host.lower()
        shelf = submits, place, bool(party.job)
        if (slots := self._slots.get(shelf)) is None:
            slots = self._slots[shelf] = Timelines()
        for time in party.times:
            slots.add(party.slot, time, item)
            for key in _keys(party, place):
                self._named.add(key, time, item)

    def withdraw(self, party: Party) -> None:
        item, submits = party.id, party.submits
        del self.parties[item]
        place = self.place.pop(item)
        if submits:
            self.places.remove_submit(party)
        shelf = submits, place, bool(party.job)
        slots = self._slots[shelf]
        for time in party.times:
            slots.remove(party.slot, time, item)
            for key in _keys(party, place):
                self._named.remove(key, time, item)
        if not slots:
            del self._slots[shelf]

    def at(self, place: str, submits: bool) -> list[str]:
        shelves = (self._slots.get((submits, place, has_job)) for has_job in (False, True))
        return [item for slots in shelves if slots for line in slots.values() for _, item in line]

    def knows(self, place: str, job: str) -> bool:
        return (True, place, job) in self._named or (False, place, job) in self._named

    def latest(self, place: str, name: str, submits: bool, count: int) -> list[Party]:
        """Those that have this job id or shadow address, in order of time."""
        line = self._named.get((submits, place, name), [])[-count:]
        return [party for time, item in line if (party := self.parties[item]).time == time]

    def nearby(self, party: Party, offsets: Collection[float]) -> set[str]:
        """A superset of the parties that could fit."""
        place, other_side, job = self.place[party.id], not party.submits, party.job
        near: list[tuple[float, str]] = []
        if job and (other_side or place == NOWHERE):
            near += self._named.near((other_side, _ANYWHERE, job), party.time, _NEAREST_WITHOUT_SLOT)
        for offset in offsets:
            time = party.time - offset if other_side else party.time + offset
            if job:
                near += self._named.near((other_side, place, job), time, _NEAREST)
            for has_job in (False,) if job else (False, True):
                if slots := self._slots.get((other_side, place, has_job)):
                    for slot in _slots_to_search(party, slots):
                        one_at_a_time = slot and not is_part_of(party.slot, slot)
                        near += slots.near(slot, time, _NEAREST if one_at_a_time else _NEAREST_WITHOUT_SLOT)
        found = {item for _, item in near}
        return found | self.nearby(party.later, offsets) if party.later else found


def _slots_to_search(party: Party, present: Iterable[str | None]) -> Iterable[str | None]:
    if not party.slot:
        return present
    whole, carved, _ = party.slot.rpartition("_")
    if carved:
        return party.slot, whole, None
    return party.slot, None, *(slot for slot in present if party.submits and is_part_of(slot, party.slot))


def names_of(party: Party) -> list[str]:
    """What can tie a party to its partner whatever the clocks say."""
    names = [party.job] if party.job else []
    # An address is needed only for a starter without a job id, and only a failed attempt has one of those.
    if len(party.addresses) == 1 and (party.failed_at is not None if party.submits else not party.job):
        names.append(BY_ADDRESS + party.addresses[0])
    return names


def _keys(party: Party, place: str) -> list[tuple[bool, str, str]]:
    keys = [(party.submits, place, name) for name in names_of(party)]
    if party.job and (not party.submits or place == NOWHERE):
        keys.append((party.submits, _ANYWHERE, party.job))
    return keys
