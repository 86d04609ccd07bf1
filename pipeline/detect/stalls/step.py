"""Keeps one pool's waits, and reports the findings about them that have changed."""

from collections.abc import Iterator

from msgspec.structs import replace

from pipeline.detect.hosts import Hosts
from pipeline.detect.stalls.groups import LONG, episodes, groups_in
from pipeline.detect.stalls.waits import Wait, waits_of
from pipeline.detect.stalls.wording import describe
from pipeline.state import State
from schemas.records import Attempt, Finding

MAX_WAITING = 4000  # attempts per pool
PAUSE = 10  # seconds between two looks, by the broker's clock


class Stalls:
    """Up to `MAX_WAITING`, the findings depend on each attempt's last version, and not on the order of arrival."""

    def __init__(self, state: State, prefix: str, pool: str, hosts: Hosts, stall_after: float) -> None:
        self._pool, self._hosts, self._stall_after = pool, hosts, stall_after
        self._waits = state.table(f"{prefix}.waits", list[Wait])  # by attempt
        self._told = state.table(f"{prefix}.stalls", Finding)
        self._times = state.table(f"{prefix}.stall_times", float)
        self._known: dict[tuple[Wait, ...], list[Finding]] = {}  # by episode, to save describing it again
        self._long: list[Wait] | None = None

    def add(self, attempt: Attempt) -> None:
        waits = waits_of(attempt, self._stall_after)
        if waits and (attempt.id in self._waits or waits[0].began > self._times.get("forgotten", 0.0)):
            self._waits.put(attempt.id, waits)
        elif attempt.id in self._waits:
            self._waits.drop(attempt.id)

    def settle(self, everything: bool) -> list[Finding]:
        is_full = len(self._waits) > MAX_WAITING
        if not (everything or is_full or self._hosts.now >= self._times.get("looked", 0.0) + PAUSE):
            return []
        if self._waits:
            self._times.put("looked", self._hosts.now)
        long = list(self._long_by_now())
        news = self._regroup(long) if long != self._long else []
        self._long = long
        if is_full:
            self._forget()
        return news

    def _long_by_now(self) -> Iterator[Wait]:
        """A hung file system silences the logs too, but heartbeats then move its host's time on."""
        for waits in self._waits.values():
            for wait in waits:
                if wait.ended:
                    yield wait
                elif (waited := self._hosts.read_until(wait.clock) - wait.began) >= wait.counts_after:
                    yield replace(wait, counts_after=max(LONG, wait.counts_after)) if waited >= LONG else wait

    def _regroup(self, waits: list[Wait]) -> list[Finding]:
        self._known = {
            episode: self._known[episode]
            if episode in self._known
            else [describe(group, self._pool) for group in groups_in(episode)]
            for episode in episodes(waits)
        }
        standing = {finding.id: finding for findings in self._known.values() for finding in findings}
        news = [finding for id_, finding in standing.items() if self._told.get(id_) != finding]
        for finding in news:
            self._told.put(finding.id, finding)
        for id_ in sorted(self._told.keys() - standing.keys()):
            was = self._told[id_]
            message = f"The waits at {was.key or 'the submit host'} were no stall, or are part of another finding."
            news.append(replace(was, active=False, message=message))
            self._told.drop(id_)
        return news

    def _forget(self) -> None:
        """Lets the earlier half go. Their findings stay as they are, and what goes on of one becomes another."""
        began = sorted((waits[0].began, id_) for id_, waits in self._waits.items())
        going = began[: -MAX_WAITING // 2]
        for _, id_ in going:
            self._waits.drop(id_)
        self._times.put("forgotten", going[-1][0])
        for id_ in [id_ for id_, finding in self._told.items() if finding.time <= going[-1][0]]:
            self._told.drop(id_)
