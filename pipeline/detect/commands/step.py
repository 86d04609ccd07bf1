"""Completes one pool's incidents on their way out, and sends one again when its held jobs or commands change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from pipeline.detect.commands.holds import Hold, Holds
from pipeline.detect.commands.values import Values
from pipeline.detect.commands.write import commands_for
from pipeline.detect.follow.resolution import Followed
from pipeline.knowledge.commands import CommandRule
from pipeline.state import State
from schemas.jobs import HeldJob
from schemas.records import HostStatus, Incident, Membership, OwnerJobs

MAX_OWNERS = 50


class Sent(Struct, array_like=True, frozen=True):
    digest: int  # of the held jobs and the commands
    avoids_others: bool  # its commands depend on the queue's other held jobs


class Remedies:
    def __init__(
        self,
        state: State,
        prefix: str,
        holds: Holds,
        incidents: Mapping[str, Followed],
        rules: Iterable[CommandRule],
        site_attribute: str,
    ) -> None:
        self.holds = holds
        self._incidents, self._rules, self._site_attribute = incidents, list(rules), site_attribute
        self._sent = state.table(f"{prefix}.commands", Sent)
        self._windows = state.table(f"{prefix}.windows", bool)  # of the hosts whose own logs were read
        self._other_systems: set[str] = set()

    def add_status(self, status: HostStatus) -> None:
        if self._windows.get(status.host) != status.windows:
            self._windows.put(status.host, status.windows)
            self._other_systems.add(status.host)

    def host_left(self, host: str) -> None:
        self._windows.drop(host)

    def complete(self, news: Sequence[Incident | Membership]) -> list[Incident | Membership | HeldJob]:
        for record in news:
            if isinstance(record, Membership):
                self.holds.assign(record)
        held = self.holds.settle()
        output = [self._completed(one) if isinstance(one, Incident) else one for one in news]
        for id_ in sorted(self._affected() - {one.id for one in news if isinstance(one, Incident)}):
            before, incident = self._sent.get(id_), self._completed(self._incidents[id_].incident)
            if not before or before.digest != self._sent[id_].digest:
                output.append(incident)
        if len(self._sent) > 2 * len(self._incidents):
            for id_ in self._sent.keys() - self._incidents.keys():
                self._sent.drop(id_)
        return [*output, *held]

    def _affected(self) -> set[str]:
        holds, hosts = self.holds, self._other_systems
        ids, queues, dags = holds.changed_incidents, holds.changed_queues, holds.changed_dags
        holds.changed_incidents, holds.changed_queues, holds.changed_dags = set(), set(), set()
        self._other_systems = set()
        affected = {id_ for id_ in ids if id_ in self._incidents}
        former, affected = ids - affected, affected | {id_ for id_ in self._avoiding(queues) if id_ in self._incidents}
        for id_, followed in self._incidents.items() if former or hosts or dags else ():
            incident = followed.incident
            on_hosts = hosts and not hosts.isdisjoint((*incident.submit_hosts, *incident.execute_hosts))
            in_dags = followed.workflows and not dags.isdisjoint(incident.submit_hosts)
            if on_hosts or in_dags or not former.isdisjoint(incident.aliases):
                affected.add(id_)
        return affected

    def _avoiding(self, queues: set[str]) -> list[str]:
        return [id_ for id_, sent in self._sent.items() if sent.avoids_others] if queues else []

    def _completed(self, incident: Incident) -> Incident:
        if incident.state == "merged":
            return incident
        held: dict[str, list[Hold]] = defaultdict(list)
        for id_ in (incident.id, *incident.aliases) if incident.state != "withdrawn" else ():
            for key, hold in self.holds.of_incident.at(id_).items():
                held[key.rpartition("#")[0]].append(hold)
        owners = Counter(hold.owner for holds in held.values() for hold in holds)
        most = sorted(owners.items(), key=lambda item: (-item[1], item[0] or ""))[:MAX_OWNERS]
        values = Values(self._incidents[incident.id], held, self.holds, self._site_attribute)
        usual = any(self._windows.get(host) for host in incident.submit_hosts[:1])  # for hosts whose logs are not read
        incident = replace(
            incident,
            held_jobs=owners.total(),
            held_owners=tuple(OwnerJobs(*item) for item in most),
            commands=commands_for(incident, values, self._rules, lambda host: self._windows.get(host, usual)),
        )
        digest = crc32(repr((incident.held_jobs, incident.held_owners, incident.commands)).encode())
        if self._sent.get(incident.id) != (sent := Sent(digest, values.avoids_others)):
            self._sent.put(incident.id, sent)
        return incident
