"""An hour of a simulated grid as the raw records that its shippers would send, kept on disk between runs."""

import pickle
import shutil
from dataclasses import dataclass, field

from stringzilla import contains
from tqdm import tqdm

from deploy.stack.cache import cache_directory, cached
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from schemas import wire
from shippers import redact

HOUR = 3600
LOST_SITE, LOST_AT = "Site1", 1500
POOL = "grid"
POLL = 1  # seconds between a shipper's looks at its logs, as by default
HEARTBEAT = 30


@dataclass
class Contents:
    records: int = 0
    lines: int = 0
    size: int = 0
    attempts: int = 0
    lost: int = 0  # attempts that failed with the site
    skews: dict[str, float] = field(default_factory=dict)  # of each host that ships


class Recording:
    """Simulates on first use, or with `anew`."""

    def __init__(self, slots, sites, anew=False):
        lost = Storm("pilots_killed", LOST_AT, site=LOST_SITE)
        grid = {"slots": slots, "sites": sites, "first_site": 0.2, "files": "all", "releases": ("25.14",)}
        self.scenario = Scenario(duration=HOUR, mean_runtime=HOUR, storms=(lost,), pool=POOL, **grid)
        name = f"grid-{slots}-{sites}"
        if anew:
            shutil.rmtree(cache_directory() / name, ignore_errors=True)
        self.folder = cached(name, self._simulate)
        self.contents = pickle.loads((self.folder / "contents").read_bytes())

    def seconds(self):
        """Yields how far into the hour it is, and the keys and values that are sent then."""
        with (self.folder / "records").open("rb") as file:
            for second in range(POLL, HOUR + 1, POLL):
                yield second, pickle.load(file)

    def _simulate(self, folder):
        simulation, contents, redactor = Simulation(self.scenario), Contents(), redact.Redactor(contains=contains)
        with (folder / "records").open("wb") as file:
            for now, chunks in tqdm(simulation.steps(POLL), "simulating", HOUR // POLL, disable=None):
                records = []
                for chunk in chunks:
                    contents.records += 1
                    contents.lines += chunk.data.count(b"\n")
                    contents.size += len(chunk.data)
                    contents.skews[chunk.host] = chunk.clock - now
                    sent = chunk._replace(data=redactor.redact(chunk.stream, chunk.data))
                    records.append((wire.key(sent), wire.encode(sent)))
                pickle.dump(records, file)
        truth = simulation.truth()
        (storm,) = truth["storms"]
        contents.attempts, contents.lost = len(truth["attempts"]), storm["failures"]
        (folder / "contents").write_bytes(pickle.dumps(contents))
