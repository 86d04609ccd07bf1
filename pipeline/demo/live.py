"""The simulated pool of `demo --serve`: it has a past, a storm under way, and more to come."""

import time
from dataclasses import replace
from pathlib import Path

from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.storms import random_storms

_PAST = 3600
_FUTURE = 12 * 3600
_STEP = 2
_FIRST_STORMS = (
    Storm("missing_file", 600, 420),
    Storm("full_disk", _PAST - 780, 1800),
    Storm("smb_server", _PAST - 240, 900, share=0.6),
    Storm("bad_wrapper", _PAST + 30, 600),
)


class LivePool:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._written = start = int(time.time()) - _PAST
        scenario = Scenario(
            seed=4,
            slots=200,
            duration=_PAST + _FUTURE,
            start=start,
            mean_runtime=420,
            skewed=0.05,
            files="all",
            sites=2,
        )
        later = random_storms(replace(scenario, duration=_FUTURE), 24)
        storms = (*_FIRST_STORMS, *(replace(storm, start=storm.start + _PAST) for storm in later))
        self._steps = Simulation(replace(scenario, storms=storms)).steps(_STEP)

    def write(self) -> None:
        """Appends what the pool has logged until now."""
        while self._written + _STEP <= time.time() and (step := next(self._steps, None)):
            self._written, chunks = step
            for chunk in chunks:
                path = self._logs / chunk.host / chunk.stream
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as log:
                    log.write(chunk.data)
