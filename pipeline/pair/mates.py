"""Joins a shadow to its schedd's half and a starter to its startd's. Both logs share a host, and so a clock."""

from pipeline.pair.joined import JoinedHalf
from pipeline.pair.repeated_hour import later_reading
from pipeline.pair.timeline import Timelines
from pipeline.state import Table
from schemas.halves import Half
from schemas.sources import PARENTS, SUBMIT_SOURCES, SourceName

SPAWN_SECONDS = 60  # the longest that a child takes to write its first line
_OTHER = PARENTS | {parent: child for child, parent in PARENTS.items()}
_NEAREST = 3

Key = tuple[object, ...]


class Mates:
    def __init__(self, joined: Table[JoinedHalf]) -> None:
        self._joined = joined
        self._index: dict[SourceName, Timelines[Key]] = {daemon: Timelines() for daemon in _OTHER}

    def add(self, half: Half) -> None:
        for key, time in _places(half):
            self._index[half.daemon].add(key, time, half.id)

    def remove(self, half: Half) -> None:
        for key, time in _places(half):
            self._index[half.daemon].remove(key, time, half.id)

    def nearby(self, half: Half) -> list[str]:
        near = self._index[_OTHER[half.daemon]].near
        return [item for key, time in _places(half) for _, item in near(key, time, _NEAREST)]

    def choose(self, changed: list[str]) -> dict[str, str | None]:
        """The mate of every half that the change may affect. Two halves are mates if each is the other's best."""
        joined = self._joined
        bests: dict[str, str | None] = {}
        queue = list(changed)
        for item in changed:
            bests[item], rivals = self._best(joined[item].half)
            queue += rivals
        mates: dict[str, str | None] = {}
        while queue:
            if (item := queue.pop()) in mates:
                continue
            if item not in bests:
                bests[item] = self._best(joined[item].half)[0]
            if (best := bests[item]) and best not in bests:
                bests[best] = self._best(joined[best].half)[0]
            mate = mates[item] = best if best and bests[best] == item else None
            queue += filter(None, (mate, joined[item].mate))
        return mates

    def _best(self, half: Half) -> tuple[str | None, list[str]]:
        """The best mate, and all that fit."""
        joined, is_child = self._joined, half.daemon in PARENTS
        costs = []
        for item in self.nearby(half):
            other = joined[item].half
            if (cost := cost_as_mates(half, other) if is_child else cost_as_mates(other, half)) is not None:
                costs.append((cost, item))
        return min(costs)[1] if costs else None, [item for _, item in costs]


def same_keys(one: Half, other: Half) -> bool:
    """Whether a new version of a half is found and told apart as before."""
    return (
        one.pid == other.pid
        and one.job == other.job
        and one.slot == other.slot
        and one.started == other.started
        and one.doubtful_hour == other.doubtful_hour
        and one.start_seen == other.start_seen
        and one.refused == other.refused
    )


def _places(half: Half) -> list[tuple[Key, float]]:
    places = [(key, half.started) for key in _keys(half)]
    return places + _places(later) if half.doubtful_hour and (later := later_reading(half)) else places


def _keys(half: Half) -> list[Key]:
    if half.node:  # the schedd's half goes with a parallel job's first node
        return []
    if half.daemon in SUBMIT_SOURCES:
        if half.earlier_pids:
            return [(half.host, half.job, pid) for pid in {half.pid, *half.earlier_pids}]
        return [(half.host, half.job, half.pid)]
    if half.refused:
        return []
    by_slot = half.host, half.slot and half.slot.lower()
    return [by_slot, (half.host, half.pid)] if half.pid else [by_slot]


def cost_as_mates(child: Half, parent: Half) -> float | None:
    cost = _cost_as_read(child, parent)
    if not child.doubtful_hour and not parent.doubtful_hour:
        return cost
    costs = [] if cost is None else [cost]
    for one, other in ((later_reading(child), parent), (child, later_reading(parent))):
        if one and other and (moved := _cost_as_read(one, other)) is not None:
            costs.append(moved + 2 * SPAWN_SECONDS)  # a rival that fits as it was read comes first
    return min(costs, default=None)


def _cost_as_read(child: Half, parent: Half) -> float | None:
    if child.job and parent.job and child.job != parent.job:
        return None
    if child.daemon == "starter":
        if child.pid and parent.pid and child.pid != parent.pid:
            return None
        if not (child.pid and parent.pid):
            lag = child.started - parent.started
            same_start = child.start_seen and parent.start_seen and -1 <= lag <= SPAWN_SECONDS
            inside = not child.start_seen and parent.start_seen and lag >= 0
            if not (same_start or inside) or (parent.closed and child.started > parent.last):
                return None
            return SPAWN_SECONDS * 10 + abs(lag)
    if child.start_seen and parent.start_seen:
        lag = child.started - parent.started
        # An activation may be delayed for many minutes. Pids are reused, but never by a process that is still alive.
        return abs(lag) if lag >= -SPAWN_SECONDS and not (parent.closed and child.started > parent.last + 1) else None
    earlier, later = sorted((child, parent), key=lambda half: half.started)
    gap = later.started - earlier.last
    return SPAWN_SECONDS if gap <= SPAWN_SECONDS or not earlier.closed else None
