"""The detector's units of time, and the thresholds that hold for each cause."""

from dataclasses import dataclass
from math import ceil

from pipeline.settings.detect import CauseSettings, DetectSettings

PERIOD = 600  # failures are scored, and forgotten, by the period
LONGEST_LEASE = 3600  # seconds after a disconnect for which its storm may be under way
HISTORY = 6 * 3600  # seconds from which a usual rate is taken


def period_of(time: float) -> int:
    return int(time // PERIOD)


def periods_between(first: float, last: float) -> range:
    return range(period_of(first), period_of(last) + 1)


@dataclass(frozen=True)
class Rule:
    enabled: bool
    threshold: int
    window: float
    min_share: float


class Rules:
    def __init__(self, settings: DetectSettings) -> None:
        self.settings = settings
        self._default = self._rule(CauseSettings())
        self._by_cause = {cause: self._rule(own) for cause, own in settings.causes.items()}
        every = [self._default, *self._by_cause.values()]
        self.least_threshold = min(rule.threshold for rule in every)
        self.longest_window = max(rule.window for rule in every)
        self.reach = ceil(self.longest_window / PERIOD)  # periods of context on either side

    def of(self, cause: str) -> Rule:
        return self._by_cause.get(cause, self._default)

    def quiet(self, loop: bool) -> float:
        """Seconds without a failure that resolve an incident."""
        return self.settings.loop_gap if loop else self.settings.resolve_after

    def _rule(self, own: CauseSettings) -> Rule:
        common = self.settings
        return Rule(
            own.enabled,
            own.threshold or common.threshold,
            own.window or common.window,
            own.min_share or common.min_share,
        )
