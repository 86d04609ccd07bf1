"""Things that go wrong, and whom they strike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pipeline.simulate.pool import Host, Job
from pipeline.simulate.run import Run
from pipeline.simulate.scenario import Storm


class Failure(NamedTuple):
    time: float
    job: str
    file: str | None
    execute_host: str


@dataclass(frozen=True)
class Ending:
    """One way for an attempt to go. `write` logs it, from the moment that the fault strikes."""

    write: Callable[[Run], None]
    causes: tuple[str, ...] = ()  # every id that the logs would justify; none where nothing goes wrong
    phase: Literal["start", "run", "end"] = "start"  # of the attempt, in which it strikes
    survived: bool = False  # the job runs on, and may meet another fault


@dataclass(eq=False)
class Fault:
    ending: Ending
    start: float = 0
    end: float = math.inf
    share: float = 1.0
    outage: bool = False  # strikes all at once, and the host starts nothing until `end`
    retry_after: float | None = None  # a held job is released after so many seconds
    storm: Storm | None = None
    culprits: list[tuple[str, str]] = field(default_factory=list)  # kind and key; the first is what was injected
    failures: list[Failure] = field(default_factory=list)
    cut_off: list[str] = field(default_factory=list)  # hosts that could not ship their logs meanwhile
    slow: bool = False  # a retry loop that stays below the storm threshold
    crowd: int = 0  # if set, the chance of failing reaches `share` when so many attempts start within a minute
    starts: list[float] = field(default_factory=list)

    def chance(self, now: float) -> float:
        if not self.crowd:
            return self.share
        self.starts = [time for time in self.starts if time > now - 60] + [now]
        return self.share * min(1.0, (len(self.starts) - 1) / self.crowd)


class Faults:
    """The faults of each host and job. A job meets its own on any host."""

    def __init__(self) -> None:
        self._placed: dict[Host | Job, list[Fault]] = {}

    def place(self, fault: Fault, *victims: Host | Job) -> None:
        for victim in victims:
            self._placed.setdefault(victim, []).append(fault)

    def on(self, victim: Host | Job) -> Sequence[Fault]:
        return self._placed.get(victim, ())

    def down_until(self, host: Host, now: float) -> float:
        """The end of the host's latest outage. It takes no job that could not be running before the next."""
        return max((fault.end for fault in self.on(host) if fault.outage and fault.start - 4 <= now), default=0)
