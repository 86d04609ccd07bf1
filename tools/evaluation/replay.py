"""One simulated pool's logs through the real pipeline, as if live."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.drivers.local import LocalDriver
from pipeline.settings.root import Settings
from pipeline.settings.tickets import TargetSettings, TicketSettings
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.truth import Row
from pipeline.tickets.admit import admission
from pipeline.tickets.aliases import IncidentKey, current_id, put_incident
from pipeline.tickets.entries import KnownIncident
from pipeline.tickets.hosts import Heard, Host
from schemas.raw import Chunk, Heartbeat
from schemas.records import Attempt, HostStatus, Incident
from shippers.redact import Redactor
from tools.evaluation.scoring import epoch

HEARTBEAT = 30


class Ticket(NamedTuple):
    """An incident as it stood when its ticket was due, and the truth as it stood then."""

    incident: Incident
    sent: float
    faults: list[Row]


@dataclass
class Replay:
    truth: Row = field(default_factory=dict)
    versions: dict[str, Incident] = field(default_factory=dict)  # the last of every id ever announced
    announced: dict[str, float] = field(default_factory=dict)  # true time
    tickets: list[Ticket] = field(default_factory=list)
    known: dict[IncidentKey, KnownIncident] = field(default_factory=dict)
    heard: dict[Host, Heard] = field(default_factory=dict)
    failures: dict[str, Attempt] = field(default_factory=dict)

    @property
    def incidents(self) -> list[Incident]:
        return [incident for incident in self.versions.values() if incident.state in ("open", "resolved")]

    @property
    def withdrawn(self) -> list[Incident]:
        """Announced, and then found to be no storm."""
        return [incident for incident in self.versions.values() if incident.state == "withdrawn"]

    def first_announced(self, incident: Incident) -> float:
        return min(self.announced[id_] for id_ in (incident.id, *incident.aliases) if id_ in self.announced)

    def note(self, items: Iterable[object], now: float) -> None:
        for item in items:
            if isinstance(item, Incident):
                self.versions[item.id] = item
                self.announced.setdefault(item.id, now)
                put_incident(self.known, item, now)
            elif isinstance(item, HostStatus):
                self.heard[item.pool, item.host] = Heard.after(self.heard.get((item.pool, item.host)), item, now)
            elif isinstance(item, Attempt):
                if item.outcome == "failed" and not item.superseded:
                    self.failures[item.id] = replace(item, lines=())
                else:
                    self.failures.pop(item.id, None)

    def owed(self, settings: TicketSettings, now: float) -> list[Incident]:
        """The incidents that the ticket service would now send for the first time, were there no cap."""
        sent = {current_id(self.known, ticket.incident.pool, ticket.incident.id) for ticket in self.tickets}
        admit = partial(admission, silenced=False, acknowledgement=None, mailed_by=None, now=now)
        return [
            known.incident
            for known in self.known.values()
            if not known.merged_into and known.incident.id not in sent
            if admit(known, TargetSettings(), settings, self.heard).state == "owed"
        ]


def shipments(simulation: Simulation, step: int) -> Iterator[tuple[int, list[Chunk | Heartbeat]]]:
    """What reaches the broker every `step` seconds. An execute host that is cut off catches up when it is back."""
    cuts = [
        (epoch(storm["injected"]), epoch(storm["repaired"]), storm["cut_off"])
        for storm in simulation.storms(simulation.scenario.start)
    ]
    interval, pool = max(HEARTBEAT, 4 * step), simulation.scenario.pool
    redactor = Redactor()
    skews: dict[str, float] = {}
    waiting: list[Chunk] = []
    for now, chunks in simulation.steps(step):
        away = {host for start, end, hosts in cuts if start <= now < end for host in hosts}
        skews |= {chunk.host: chunk.clock - now for chunk in chunks}
        waiting += [chunk._replace(data=redactor.redact(chunk.stream, chunk.data)) for chunk in chunks]
        sent: list[Chunk | Heartbeat] = [chunk for chunk in waiting if chunk.host not in away]
        waiting = [chunk for chunk in waiting if chunk.host in away]
        if now % interval < step:
            sent += [Heartbeat(pool, host, "", now + skews[host], 0, 0, interval) for host in skews if host not in away]
        yield now, sent


def replay(scenario: Scenario, step: int) -> Replay:
    settings = Settings()
    simulation, driver, result = Simulation(scenario), LocalDriver(settings), Replay()
    for now, records in shipments(simulation, step):
        for record in records:
            result.note(driver.feed(record, received=now), now)
        result.note(driver.flush(), now)
        for incident in result.owed(settings.tickets, now):
            # The logs of the last failures may not have arrived, so the truth of a step ago is as good.
            result.tickets.append(Ticket(incident, now, simulation.storms(now) + simulation.storms(now - step)))
    result.note(driver.finish(), simulation.end)
    result.truth = simulation.truth()
    return result
