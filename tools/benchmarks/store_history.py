"""An endless history of a 20,000-slot pool: six simulated hours, analysed once, and then repeated."""

import dataclasses
import gc
import itertools

from msgspec.structs import replace

from pipeline.drivers.local import LocalDriver
from pipeline.settings.root import Settings
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.storms import random_storms
from schemas.records import Attempt, Incident, LineBatch, Membership, derive_id
from shippers.mask import mask

PERIOD = 6 * 3600
STEP = 900  # simulated seconds per write
TIMES = (
    *("started", "ended", "failed_at", "disconnected_since", "lost_contact", "transferring_since", "job_started"),
    *("job_ended", "checkpointed", "reconnected", "slot_freed", "claim_ended"),
    *("first_failure", "last_failure", "opened", "resolved"),
)


def history():
    """One list of lines and records for each write."""
    gc.disable()  # nothing here is cyclic, and walking millions of kept lines would double the time
    quiet = Scenario(seed=1, slots=20_000, duration=PERIOD, mean_runtime=9600)
    simulation = Simulation(dataclasses.replace(quiet, storms=random_storms(quiet, 6)))
    driver = LocalDriver(Settings(), keep_lines=True)
    writes = []
    for _, chunks in simulation.steps(STEP):
        items = [item for chunk in chunks for item in driver.feed(chunk._replace(data=mask(chunk.data)))]
        writes.append(items + driver.flush())
        yield writes[-1]
    batches = (item for items in writes for item in items if isinstance(item, LineBatch))
    hosts = sorted({batch.host for batch in batches if batch.daemon == "starter"})
    for number in itertools.count(1):
        copy = _Copy(number, hosts)
        yield from (list(map(copy.of, items)) for items in writes)


class _Copy:
    """Later times, other ids and jobs, and the same text.

    Each execute host takes another's logs, or its copies would lie side by side and compress to nothing.
    """

    def __init__(self, number, hosts):
        self.number = number
        self.seconds = number * PERIOD
        self.hosts = {host: hosts[(index + 37 * number) % len(hosts)] for index, host in enumerate(hosts)}

    def of(self, item):
        if isinstance(item, LineBatch):
            return replace(
                item,
                host=self.hosts.get(item.host, item.host),
                file_id=self.id(item.file_id),
                times_ms=[time + self.seconds * 1000 for time in item.times_ms],
                jobs=[job and f"{self.number}00{job}" for job in item.jobs] if item.daemon == "shadow" else item.jobs,
            )
        if isinstance(item, Membership):
            return replace(item, attempt_id=self.id(item.attempt_id), incident_id=self.id(item.incident_id))
        if not isinstance(item, Attempt | Incident):
            return item
        changes = {name: time + self.seconds for name in TIMES if (time := getattr(item, name, None))}
        if isinstance(item, Attempt):
            changes["job"] = item.job and f"{self.number}00{item.job}"
            changes["execute_host"] = self.hosts.get(item.execute_host, item.execute_host)
        else:
            changes["aliases"] = tuple(map(self.id, item.aliases))
        return replace(item, id=self.id(item.id), **changes)

    def id(self, old):
        return old and derive_id(old, self.number)
