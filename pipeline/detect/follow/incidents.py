"""One pool's incidents: their ids and aliases, their members, and their state."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from pipeline.detect.follow.resolution import Followed, recovery, with_state
from pipeline.detect.hosts import Hosts
from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import Failure, Failures
from pipeline.detect.observe.index import Index
from pipeline.detect.observe.successes import Successes
from pipeline.settings.detect import DetectSettings
from pipeline.state import State
from pipeline.text import counted, plain_time
from schemas.records import Incident, Membership

MAX_EARLIER = 5
MAX_ALIASES = 1000
STANDING = ("open", "resolved")


class Incidents:
    def __init__(
        self,
        state: State,
        prefix: str,
        pool: str,
        failures: Failures,
        successes: Successes,
        hosts: Hosts,
        settings: DetectSettings,
    ) -> None:
        self._pool, self._failures, self._successes, self._hosts, self._settings = (
            pool,
            failures,
            successes,
            hosts,
            settings,
        )
        self.table = state.table(f"{prefix}.followed", Followed)
        self.horizon = 0.0
        self.of_family: Index[str, Followed] = Index()
        self._against: Index[Culprit, Followed] = Index()
        self._open: Index[str, Followed] = Index()  # by witness
        for followed in self.table.values():
            self._index(followed)
        # Emptied by `take_output`.
        self._before: dict[str, Incident | None] = {}
        self._merged: dict[str, Incident] = {}
        self._members: dict[str, str | None] = {}

    def take_output(self) -> list[Incident | Membership]:
        """Survivors come before the ids merged into them, so that a reader learns of an alias first."""
        if not (self._before or self._members):
            return []
        now = [self.table[id_].incident for id_ in sorted(self._before) if id_ in self.table]
        output: list[Incident | Membership] = [each for each in now if each != self._before[each.id]]
        output += [self._merged[id_] for id_ in sorted(self._merged) if id_ not in self.table]
        members = sorted(self._members.items())
        output += [Membership(pool=self._pool, attempt_id=attempt, incident_id=id_) for attempt, id_ in members]
        self._before, self._merged, self._members = {}, {}, {}
        return output

    def assign(self, failure: Failure, id_: str | None) -> None:
        if failure.incident != id_:
            self._members[failure.id] = failure.incident = id_
            failure.last_incident = id_ or failure.last_incident
            if self._failures.table.get(failure.id) is failure:
                self._failures.table.put(failure.id, failure)

    def note_reconnect(self, failure: Failure) -> None:
        if followed := self.table.get(failure.incident or ""):
            self.put(replace(followed, reconnected=followed.reconnected + 1))

    def succeed(self, former: set[str], drafts: list[tuple[Followed, list[Failure]]]) -> None:
        """Puts the drafts, each with its failures, in place of the former incidents.

        This is the one rule of identity: an incident that takes over another's failures continues it.
        """
        heirs: dict[str, Counter[str]] = defaultdict(Counter)  # by former id: the failures that each draft took over
        culprits = {_named(draft) for draft, _ in drafts}
        for draft, failures in drafts:
            id_ = draft.incident.id
            for failure in failures:
                if failure.last_incident and failure.last_incident != id_:
                    heirs[failure.last_incident][id_] += 1
                self.assign(failure, id_)
            if old := self.table.get(id_):
                culprits.add(_named(old))
                draft.left_pool, draft.back = old.left_pool, old.back
                draft.reconnected = old.reconnected if old.incident.state in STANDING else 0
                draft.incident.aliases = old.incident.aliases
            else:
                self._reclaim(id_)
            self.review(draft)
        withdrawn = {*heirs, *(id_ for culprit in culprits for id_ in self._against.at(culprit))}
        former = former | {id_ for id_ in withdrawn if id_ in self.table and not self.table[id_].episodes}
        former -= {draft.incident.id for draft, _ in drafts}
        for id_ in sorted(former):
            culprits.add(_named(self.table[id_]))
            self._retire(self.table[id_], heirs[id_], former)
        for culprit in culprits:
            self._note_earlier(culprit)

    def review(self, followed: Followed) -> None:
        """Brings its state up to date with the successes and the hosts."""
        back = recovery(followed, self._successes, self._settings.reopen_within, self.horizon)
        followed = replace(followed, back=back)
        self.put(replace(followed, incident=with_state(followed, self._hosts)))

    def host_changed(self, name: str, went_back: bool) -> None:
        read_until = self._hosts.read_until(name)
        for followed in list((self.table if went_back else self._open.at(name)).values()):
            may_change = went_back or read_until >= followed.incident.last_failure + followed.quiet
            if may_change and followed.episodes and name in followed.witnesses():
                self.review(followed)

    def host_left(self, name: str) -> None:
        for followed in list(self._open.at(name).values()):
            self.review(replace(followed, left_pool=(*followed.left_pool, name)))

    def put(self, followed: Followed) -> None:
        id_ = followed.incident.id
        if (old := self.table.get(id_)) != followed:
            self._before.setdefault(id_, old.incident if old else None)
            if old:
                self.discard(id_)
            self.keep(followed)

    def keep(self, followed: Followed) -> None:
        """Adds it without news of it."""
        self.table.put(followed.incident.id, followed)
        self._index(followed)

    def discard(self, id_: str) -> None:
        followed = self.table[id_]
        self.table.drop(id_)
        self.of_family.remove(followed.family, id_)
        self._against.remove(_named(followed), id_)
        for host in _waits_for(followed):
            self._open.remove(host, id_)

    def _index(self, followed: Followed) -> None:
        id_ = followed.incident.id
        self.of_family.add(followed.family, id_, followed)
        self._against.add(_named(followed), id_, followed)
        for host in _waits_for(followed):
            self._open.add(host, id_, followed)

    def _reclaim(self, id_: str) -> None:
        """An id that was merged away can come back, and is then no one's alias."""
        for holder in [each for each in self.table.values() if id_ in each.incident.aliases]:
            aliases = tuple(alias for alias in holder.incident.aliases if alias != id_)
            self.put(replace(holder, incident=replace(holder.incident, aliases=aliases)))

    def _retire(self, old: Followed, heirs: Counter[str], retiring: set[str]) -> None:
        was = old.incident
        # Failures are taken over also where they came back under new ids, as when a starter finds its shadow.
        renamed = [
            id_
            for id_, other in self._against.at(_named(old)).items()
            if other.episodes and id_ not in retiring
            if other.incident.first_failure <= was.last_failure + old.quiet
            if was.first_failure <= other.incident.last_failure + old.quiet
        ]
        if ids := sorted(heirs, key=lambda id_: (-heirs[id_], id_)) or sorted(renamed):
            heir = self.table[ids[0]]
            aliases = tuple(dict.fromkeys((*was.aliases, was.id, *heir.incident.aliases)))[:MAX_ALIASES]
            self._before.setdefault(was.id, was)
            self.discard(was.id)
            self._merged[was.id] = replace(was, state="merged", aliases=(), resolution=f"Continued as {ids[0]}.")
            incident = replace(heir.incident, aliases=aliases)
            self.put(replace(heir, incident=incident, reconnected=heir.reconnected + old.reconnected))
        elif old.episodes:
            why = "Withdrawn: later logs showed that this was no storm."
            if old.reconnected:
                why = f"Recovered: {counted(old.reconnected, 'attempt')} reconnected in time, and no storm is left."
            incident = replace(
                was, state="withdrawn", resolved=was.last_failure, resolution=why, fault_may_remain=False
            )
            self.put(replace(old, incident=incident, episodes=()))

    def _note_earlier(self, culprit: Culprit) -> None:
        """Also keeps a culprit's incidents from having one title."""
        standing = [each for each in self._against.at(culprit).values() if each.episodes]
        earlier: tuple[str, ...] = ()
        causes = set()
        for followed in sorted(standing, key=lambda each: (each.incident.first_failure, each.incident.id)):
            incident = followed.incident
            again = f" (again from {plain_time(incident.first_failure)})"
            title = incident.title.removesuffix(again) + (again if incident.cause in causes else "")
            causes.add(incident.cause)
            self.put(replace(followed, incident=replace(incident, earlier=earlier, title=title)))
            earlier = (incident.id, *earlier)[:MAX_EARLIER]


def _waits_for(followed: Followed) -> Iterable[str]:
    return set(followed.witnesses()) if followed.incident.state == "open" else ()


def _named(followed: Followed) -> Culprit:
    """Its culprit as a title names it: a group by its first host."""
    culprit = followed.culprit
    return culprit._replace(hosts=(culprit.key,)) if culprit.hosts else culprit
