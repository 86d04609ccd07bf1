"""One simulated pool's logs through the real pipeline, as if live."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from pipeline.drivers.local import LocalDriver
from pipeline.settings.root import Settings
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from schemas.records import Attempt, Incident
from shippers.mask import mask


@dataclass
class Replay:
    truth: dict = field(default_factory=dict)
    versions: dict[str, Incident] = field(default_factory=dict)  # the last of every id ever announced
    announced: dict[str, float] = field(default_factory=dict)  # true time
    withdrawn: dict[str, float] = field(default_factory=dict)
    failures: dict[str, Attempt] = field(default_factory=dict)

    @property
    def incidents(self):
        return [incident for incident in self.versions.values() if incident.state in ("open", "resolved")]

    @property
    def retracted(self):
        """Announced, and then found to be no storm."""
        return [incident for incident in self.versions.values() if incident.state == "withdrawn"]

    def first_announced(self, incident):
        return min(self.announced[id_] for id_ in (incident.id, *incident.aliases) if id_ in self.announced)

    def note(self, items, now):
        for item in items:
            if isinstance(item, Incident):
                self.versions[item.id] = item
                self.announced.setdefault(item.id, now)
                if item.state == "withdrawn":
                    self.withdrawn[item.id] = now
            elif isinstance(item, Attempt):
                if item.outcome == "failed" and not item.superseded:
                    self.failures[item.id] = replace(item, lines=())
                else:
                    self.failures.pop(item.id, None)


def replay(scenario: Scenario, step: int) -> Replay:
    """Hosts ship what they have written every `step` seconds."""
    simulation, driver, result = Simulation(scenario), LocalDriver(Settings()), Replay()
    for now, chunks in simulation.steps(step):
        for chunk in chunks:
            result.note(driver.feed(chunk._replace(data=mask(chunk.data)), received=now), now)
        result.note(driver.flush(), now)
    result.note(driver.finish(), simulation.end)
    result.truth = simulation.truth()
    return result
