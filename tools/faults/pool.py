"""A simulated pool that writes its logs, event logs and histories, and rotates them, while the faults go on."""

import threading
import time
from dataclasses import replace

from pipeline.simulate.files import rotate_events
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.storms import random_storms

STEP = 5


class Pool:
    def __init__(self, directory, seed, hours, storms, slots):
        releases = ("8.6-windows", "25.14")
        calm = Scenario(seed=seed, slots=slots, duration=hours * 3600, mean_runtime=120, releases=releases, files="all")
        simulation = Simulation(replace(calm, storms=random_storms(calm, storms)))
        self.name = calm.pool
        self.steps = [chunks for _, chunks in simulation.steps(STEP)]
        self.attempts = len(simulation.truth()["attempts"])
        self.streams = {(chunk.host, chunk.stream) for chunks in self.steps for chunk in chunks}
        self.folders = {host: directory / host for host in sorted({host for host, _ in self.streams})}
        self.lines = sum(chunk.data.count(b"\n") for chunks in self.steps for chunk in chunks)
        self._lock = threading.Lock()
        self._written = 0
        for folder in self.folders.values():
            folder.mkdir(parents=True)

    def write_until(self, share):
        """Writes the logs up to this share of the simulated time."""
        with self._lock:
            while self._written < round(min(share, 1) * len(self.steps)):
                for chunk in self.steps[self._written]:
                    with (self.folders[chunk.host] / chunk.stream).open("ab") as log:
                        log.write(chunk.data)
                self._written += 1

    def rotate(self, host):
        """To `.old` and then dated names, or an event log's numbers. No file is lost, so every line must arrive."""
        with self._lock:
            stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(1_700_000_000 + self._written))
            for stream in (stream for own, stream in self.streams if own == host):
                log = self.folders[host] / stream
                names = (log.with_name(f"{stream}.{suffix}") for suffix in ("old", stamp))
                if log.exists() and stream == "EventLog":
                    rotate_events(log)
                elif log.exists() and (rotated := next((name for name in names if not name.exists()), None)):
                    log.rename(rotated)
