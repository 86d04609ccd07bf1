"""Sorts long waits into groups, each of which is one trouble: close in time, and with one place in common."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from math import inf
from typing import Literal, NamedTuple

from pipeline.detect.stalls.waits import Wait

Kind = Literal["stalled_transfers", "transfer_queue", "held_slots"]
Place = tuple[Literal["directory", "execute_host", "site", "submit_host"], str]

AT_ONCE = 3  # waits at one time that make a finding
LONG = 1800  # seconds for which one wait is enough
PAUSE = 300  # seconds without a wait that part two troubles
MAX_PLACES = 3  # of one time; waits that need more have only their submit host in common
_MOST = 0.8


class Group(NamedTuple):
    kind: Kind
    place: Place
    waits: tuple[Wait, ...]  # by their beginning


def episodes(waits: Iterable[Wait]) -> Iterator[tuple[Wait, ...]]:
    """The runs of waits at one stage with no pause between them."""
    run: list[Wait] = []
    reach = -inf
    for wait in sorted(waits, key=lambda wait: (wait.stage, wait.began, wait.attempt)):
        if run and (wait.stage != run[0].stage or wait.began > reach + PAUSE):
            yield tuple(run)
            run, reach = [], -inf
        run.append(wait)
        reach = max(reach, wait.ended or wait.began + 2 * LONG)  # its end may never be logged
    if run:
        yield tuple(run)


def groups_in(episode: Sequence[Wait]) -> list[Group]:
    """A transfer in the queue is held up by others, so its own files and host are never named for it."""
    queued = _by_submit_host("transfer_queue", [wait for wait in episode if wait.queued])
    kind: Kind = "held_slots" if episode[0].stage == "leaving" else "stalled_transfers"
    active = [wait for wait in episode if not wait.queued]
    left, named = active, list[Group]()
    while left and len(named) < MAX_PLACES and (place := _most_shared(left)):
        named.append(Group(kind, place, tuple(wait for wait in left if _is_at(wait, place))))
        left = [wait for wait in left if not _is_at(wait, place)]
    if len(named) == MAX_PLACES and len(left) > (1 - _MOST) * len(active):
        left, named = active, []
    stalled = [group for group in (*named, *_by_submit_host(kind, left)) if _is_trouble(group, episode)]
    return stalled + [group for group in queued if _is_trouble(group, ())]


def _is_at(wait: Wait, place: Place) -> bool:
    kind, name = place
    return name in wait.directories if kind == "directory" else name == getattr(wait, kind)


def _most_shared(waits: list[Wait]) -> Place | None:
    """Of places with equally many waits: a directory before a host, and that of the file which is named first."""
    members: dict[Place, list[Wait]] = defaultdict(list)
    per_cluster: dict[tuple[str | None, str], int] = defaultdict(int)
    for wait in waits:
        per_cluster[_cluster(wait)] += 1
        for directory in wait.directories:
            members["directory", directory].append(wait)
        if wait.execute_host:
            members["execute_host", wait.execute_host].append(wait)
        if wait.site:
            members["site", wait.site].append(wait)

    def stands_out(own: list[Wait]) -> bool:
        """Claims are reused, so one cluster's slow transfers can all land on a healthy host."""
        clusters = set(map(_cluster, own))
        several = len(clusters) > 1 or own[0].stage == "leaving"
        return several and len(own) >= _MOST * sum(per_cluster[cluster] for cluster in clusters)

    places = [place for place, own in members.items() if place[0] == "directory" or stands_out(own)]
    return max(places, key=lambda place: (len(members[place]), place[0] == "directory"), default=None)


def _cluster(wait: Wait) -> tuple[str | None, str]:
    return wait.submit_host, (wait.job or "").partition(".")[0]


def _by_submit_host(kind: Kind, waits: list[Wait]) -> list[Group]:
    by_host: dict[str, list[Wait]] = defaultdict(list)
    for wait in waits:
        by_host[wait.submit_host or ""].append(wait)
    return [Group(kind, ("submit_host", host), tuple(own)) for host, own in by_host.items()]


def _is_trouble(group: Group, episode: Sequence[Wait]) -> bool:
    """A few stalled transfers can fill the queue, so those that wait there for the same place count too."""
    if any(wait.counts_after >= LONG or (wait.ended or 0.0) - wait.began >= LONG for wait in group.waits):
        return True
    waits = [*group.waits, *(wait for wait in episode if wait.queued and _is_at(wait, group.place))]
    changes = sorted(change for wait in waits for change in ((wait.began, 1), (wait.ended or inf, -1)))
    return max(accumulate(step for _, step in changes)) >= AT_ONCE
