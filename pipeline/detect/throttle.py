"""Decides when a family's periods are scored again.

Scoring costs as much as there are failures to look at. So a small storm is scored at once, and a large one when it has
grown enough to pay for the work, or after a pause by the broker's clock. News of mere successes can reach back for
hours, so it is gathered for longer, and a new failure does not wait for that work.
"""

from collections.abc import Iterable, Iterator
from math import sqrt
from typing import NamedTuple

from msgspec import Struct, field

from pipeline.state import State

# Work is counted in failures looked at.
FREE = 200  # so much is done whenever a failure changes
HURRIED = 5000  # and so much when a culprit may just have reached the threshold
PER_FAILURE = 6  # what each changed failure pays for
PER_RECORD = 0.1
STALE_PAUSE = 20  # seconds for which news of mere successes is gathered
STALE_WORK = 1000  # stands in for that pause where logs are at rest


class Scoring(Struct):
    work: int = 0
    time: float = 0.0
    records: int = 0

    @property
    def pause(self) -> float:
        return sqrt(self.work) / 2


class Account(Struct):
    """One family's last scorings, and what has changed since."""

    last: Scoring = field(default_factory=Scoring)
    last_whole: Scoring = field(default_factory=Scoring)  # that took in the stale periods
    changes: int = 0
    hurried: bool = False
    urgent: set[int] = set()  # periods whose failures changed
    jobs: set[str] = set()  # that may have begun or ceased to loop
    stale_from: int | None = None  # the first period for which anything else changed
    review_from: int | None = None  # an earlier one, from which an attempt may no longer prove a recovery


class Due(NamedTuple):
    family: str
    periods: set[int]
    jobs: set[str]
    stale_from: int | None
    review_from: int | None = None


class Throttle:
    def __init__(self, state: State, prefix: str) -> None:
        self._accounts = state.table(f"{prefix}.work", Account)

    def failure_changed(self, family: str, periods: Iterable[int], job: str | None) -> None:
        account = self._account(family)
        account.changes += 1
        account.urgent.update(periods)
        if job:
            account.jobs.add(job)

    def hurry(self, family: str) -> None:
        self._account(family).hurried = True

    def stale(self, family: str, period: int, review_from: int | None = None) -> None:
        account = self._accounts.get(family) or self._account(family)
        if account.stale_from is None or period < account.stale_from:
            self._account(family).stale_from = period
        if review_from is not None and (account.review_from is None or review_from < account.review_from):
            self._account(family).review_from = review_from

    def due(self, records: int, now: float, everything: bool) -> Iterator[Due]:
        """What to score now. The caller reports each one's work to `done`."""
        for family, account in sorted(self._accounts.items()):
            last, whole = account.last, account.last_whole
            paid = PER_FAILURE * account.changes + PER_RECORD * (records - last.records)
            allowed = max(HURRIED if account.hurried else FREE, paid)
            is_urgent = bool(account.urgent) and (last.work <= allowed or now - last.time >= last.pause)
            is_rested = whole.work + STALE_WORK <= PER_RECORD * (records - whole.records) or (
                now - whole.time >= STALE_PAUSE + 4 * whole.pause
            )
            if not account.urgent and account.stale_from is None:
                if is_rested:
                    self._accounts.drop(family)
            elif everything or is_rested or (is_urgent and whole.work <= FREE / 4):
                yield Due(family, account.urgent, account.jobs, account.stale_from, account.review_from)
            elif is_urgent:
                yield Due(family, account.urgent, account.jobs, None)

    def done(self, due: Due, work: int, records: int, now: float) -> None:
        before, scoring = self._accounts[due.family], Scoring(work, now, records)
        if due.stale_from is None:
            account = Account(scoring, before.last_whole, stale_from=before.stale_from, review_from=before.review_from)
        else:
            account = Account(Scoring(min(work, before.last.work or work), now, records), scoring)
        self._accounts.put(due.family, account)

    def _account(self, family: str) -> Account:
        account = self._accounts.get(family) or Account()
        self._accounts.put(family, account)
        return account
