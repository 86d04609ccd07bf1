"""Tells overload from outage, by comparing a storm's busy minutes with its calm ones."""

from collections import Counter
from math import sqrt
from typing import NamedTuple

from pipeline.detect.observe.failures import Failure
from pipeline.detect.observe.timeline import Tally

MIN_ATTEMPTS = 10  # in the busy minutes, and in the calm ones
MAX_MINUTES = 240
MIN_DEVIATIONS = 3.5
LIGHT_LOAD = 8  # attempts a minute that overload nothing


class Split(NamedTuple):
    limit: int  # the most attempts in a calm minute
    calm: int
    calm_failed: int
    busy: int
    busy_failed: int

    def deviations(self) -> float:
        """By how many standard errors the busy minutes fail more often."""
        rate = (self.calm_failed + self.busy_failed) / (self.calm + self.busy)
        error = sqrt(rate * (1 - rate) * (1 / self.calm + 1 / self.busy))
        return (self.busy_failed / self.busy - self.calm_failed / self.calm) / error if error else 0.0

    def figures(self, verb: str) -> str:
        return (
            f"{self.busy_failed:,} of {self.busy:,} failed in minutes when more than {self.limit:,} attempts {verb}, "
            f"{self.calm_failed:,} of {self.calm:,} in calmer minutes"
        )


def _splits(load: list[tuple[int, int]]) -> list[Split]:
    """`load` has each minute's attempts and failures."""
    minutes = sorted(load)
    busy, busy_failed = sum(attempts for attempts, _ in minutes), sum(failed for _, failed in minutes)
    by_limit, calm, calm_failed = {}, 0, 0
    for attempts, failed in minutes:
        calm, calm_failed = calm + attempts, calm_failed + failed
        by_limit[attempts] = Split(attempts, calm, calm_failed, busy - calm, busy_failed - calm_failed)
    return [split for split in by_limit.values() if min(split.calm, split.busy) >= MIN_ATTEMPTS]


def load_sentence(failures: list[Failure], successes: Tally, verb: str) -> str | None:
    first, last = failures[0].time, failures[-1].time
    failed = Counter([int(failure.time // 60) for failure in failures])
    minutes = range(max(min(failed), max(failed) - MAX_MINUTES), max(failed) + 1)
    passed = {at: successes.exactly(max(60 * at, first), min(60 * at + 59.999, last)) for at in minutes}
    if not (splits := _splits([(failed[minute] + passed[minute], failed[minute]) for minute in minutes])):
        return None
    best = max(splits, key=Split.deviations)
    if best.deviations() >= MIN_DEVIATIONS and best.busy_failed / best.busy >= 1.5 * best.calm_failed / best.calm:
        return f"Failures rise with load, which points to overload: {best.figures(verb)}."
    lightest = splits[0]
    if lightest.limit <= LIGHT_LOAD and lightest.calm_failed >= 0.9 * lightest.calm:
        return f"It fails under light load too, which points to an outage: {lightest.figures(verb)}."
    return None
