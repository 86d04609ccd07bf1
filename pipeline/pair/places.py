"""Which execute host a shadow means. It may know a full name, a short name, an alias or only an address."""

from collections import Counter
from functools import lru_cache

from pipeline.pair.party import Party
from pipeline.parse.names import is_ip, short_name
from schemas.halves import Half
from schemas.sources import SUBMIT_SOURCES

NOWHERE = "?"  # for a shadow whose lines name no execute host
UNNAMED = ""  # the host of a paste
_MAX_HOSTS = 1 << 15

Destination = tuple[str | None, str | None]  # the name and the address that a shadow gives
Identity = tuple[str, str | None, str | None]  # an execute host's label, own name and own address


def destination_of(submit: Party) -> Destination:
    # Private addresses repeat from site to site.
    return submit.peer_name, None if submit.peer_behind_nat else submit.peer_ip


class Places:
    """A place is an execute host's label in lower case. Changes return the submit parties that now mean another."""

    def __init__(self) -> None:
        self._identities: Counter[Identity] = Counter()
        self._hosts: dict[str, set[Identity]] = {}  # by each thing that a shadow may call them
        self._bound: dict[Destination, set[str]] = {}
        self._destinations: dict[str, set[Destination]] = {}
        self._places: dict[Destination, str] = {}

    def add_submit(self, submit: Party) -> str:
        destination = destination_of(submit)
        if destination not in self._bound:
            self._bound[destination] = set()
            self._places[destination] = self._find(destination)
            for label in _labels_sought(destination):
                self._destinations.setdefault(label, set()).add(destination)
        self._bound[destination].add(submit.id)
        return self._places[destination]

    def remove_submit(self, submit: Party) -> None:
        destination = destination_of(submit)
        self._bound[destination].remove(submit.id)
        if not self._bound[destination]:
            del self._bound[destination], self._places[destination]
            for label in _labels_sought(destination):
                self._destinations[label].remove(destination)
                if not self._destinations[label]:
                    del self._destinations[label]

    def count_execute(self, execute: Party, change: int) -> list[str]:
        identity = execute.host, execute.own_name, execute.own_ip
        self._identities[identity] = count = self._identities[identity] + change
        if count and count != change:
            return []
        if not count:
            del self._identities[identity]
        affected: set[Destination] = set()
        for label in _labels_of(identity):
            hosts = self._hosts.setdefault(label, set())
            hosts ^= {identity}
            if not hosts:
                del self._hosts[label]
            affected |= self._destinations.get(label, set())
        moved: list[str] = []
        for destination in affected:
            if (place := self._find(destination)) != self._places[destination]:
                self._places[destination] = place
                moved += self._bound[destination]
        return moved

    def _find(self, destination: Destination) -> str:
        for label in _labels_sought(destination):
            hosts = {identity[0].lower() for identity in self._hosts.get(label, ())}
            if len(hosts) == 1:
                return hosts.pop()
        name, ip = destination
        # Most hosts turn out to have the very name that the shadow gives, so that nothing needs to move.
        return name.lower() if name else f"{NOWHERE}{ip or ''}"


def labels_of_place(half: Half) -> tuple[str, ...]:
    """A submit side's half and an execute side's can only be of one attempt if they have one of these in common."""
    if half.daemon in SUBMIT_SOURCES:
        return _labels_given((half.peer_name, None if half.peer_behind_nat else half.peer_ip))
    return _labels_of((half.host, half.own_name, half.own_ip))


def _labels_sought(destination: Destination) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*_labels_given(destination), "name " + UNNAMED)))


@lru_cache(maxsize=_MAX_HOSTS)
def _labels_given(destination: Destination) -> tuple[str, ...]:
    """Most telling first."""
    name, ip = destination
    labels = []
    if name:
        labels += ["name " + name.lower(), "name " + short_name(name) if "." in name else "short " + name.lower()]
    if ip:
        labels.append("ip " + ip)
    return tuple(labels)


@lru_cache(maxsize=_MAX_HOSTS)
def _labels_of(identity: Identity) -> tuple[str, ...]:
    host, own_name, own_ip = identity
    labels = {"name " + host.lower(), "short " + short_name(host)}
    if own_name:
        labels.add("name " + own_name.lower())
    if ip := host if is_ip(host) else own_ip:
        labels.add("ip " + ip)
    return tuple(sorted(labels))
