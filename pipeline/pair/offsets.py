"""Each execute host's clock offset, from attempts that identify each other without the help of time."""

from statistics import median_low

from msgspec import Struct

from pipeline.pair.fit import agreement
from pipeline.pair.party import Party
from pipeline.state import Table
from schemas.halves import AGREEMENT

MAX_SAMPLES = 15  # the latest ones, so that the estimate follows a clock that is set
USUAL_ZONES, ZONE_SLACK = 1800, 60  # nearly all zones differ by half hours


class Sample(Struct, array_like=True, frozen=True, order=True, gc=False):
    time: float
    party: str
    seconds: float
    proven: bool  # job id and shadow address agree


class HostClock(Struct):
    samples: dict[str, list[Sample]] = {}  # by submit host, oldest first
    offsets: dict[str, float] = {}
    announced: float = 0.0

    def overall(self) -> float | None:
        """As seen from the submit host with the most samples."""
        if not self.offsets:
            return None
        return self.offsets[max(self.offsets, key=lambda host: (len(self.samples[host]), host))]


class Offsets:
    def __init__(self, pool: str, table: Table[HostClock], window: float) -> None:
        self._prefix = pool + "\x1f"
        self._table = table
        self._window = window

    def of(self, execute_host: str) -> HostClock | None:
        return self._table.get(self._prefix + execute_host.lower())

    def between(self, submit_host: str, execute_host: str) -> float | None:
        """Without samples of its own, a submit host is taken to share the others' offset."""
        clock = self.of(execute_host)
        if clock is None:
            return None
        return clock.offsets[submit_host] if submit_host in clock.offsets else clock.overall() or None

    def save(self, execute_host: str, clock: HostClock) -> None:
        self._table.put(self._prefix + execute_host.lower(), clock)

    def replace(self, execute_host: str, submit_host: str, parties: set[str], samples: list[Sample]) -> bool:
        """Puts `samples` in the place of those from `parties`. Returns whether the estimate changed."""
        clock = self.of(execute_host) or HostClock()
        before = clock.samples.get(submit_host, [])
        after = sorted([sample for sample in before if sample.party not in parties] + samples)[-MAX_SAMPLES:]
        if after == before:
            return False
        known, offset = clock.offsets.pop(submit_host, None), self._estimate(after)
        clock.samples[submit_host] = after
        if offset is not None:
            clock.offsets[submit_host] = offset
        self.save(execute_host, clock)
        return offset != known

    def _estimate(self, samples: list[Sample]) -> float | None:
        if not samples:
            return None
        middle = median_low([sample.seconds for sample in samples])
        agreeing = [sample for sample in samples if abs(sample.seconds - middle) <= AGREEMENT]
        if abs(middle) <= AGREEMENT:
            return 0.0
        # One job id alone could be two different attempts of that job, unless the offset is small or a zone's.
        plausible = abs(middle) <= self._window or (middle + ZONE_SLACK) % USUAL_ZONES <= 2 * ZONE_SLACK
        believed = len(agreeing) > 1 or (len(samples) == 1 and (plausible or samples[0].proven))
        return float(round(middle)) if believed else None


def samples_from(submits: list[Party], executes: list[Party]) -> list[Sample]:
    """Attempts that share a job id or a shadow address, and a slot, go together in their order."""
    groups: dict[tuple[str, ...], list[tuple[Party, list[Party]]]] = {}
    for submit in submits:
        if submit.start_seen and not submit.refused:
            fitting = [party for party in executes if party.start_seen and agreement(submit, party) is not None]
            groups.setdefault(tuple(party.id for party in fitting), []).append((submit, fitting))
    samples = []
    for group in groups.values():
        fitting = group[0][1]
        if len(fitting) == len(group):
            found = [
                Sample(submit.time, submit.id, _lag(submit, party), bool(submit.addresses and party.addresses))
                for (submit, _), party in zip(group, fitting, strict=True)
            ]
            if max(sample.seconds for sample in found) - min(sample.seconds for sample in found) <= AGREEMENT:
                samples += found
    return samples


def _lag(submit: Party, execute: Party) -> float:
    """An hour that came twice is no clock offset."""
    return min((there - here for there in execute.times for here in submit.times), key=abs)
