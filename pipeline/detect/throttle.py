"""Decides when a family's periods are scored again.

Scoring costs as much as there are failures to look at. So a small storm is scored at once, and a large one when it has
grown enough to pay for the work, or after a pause by the broker's clock.
"""

from collections.abc import Iterable, Iterator
from math import sqrt

from msgspec import Struct

from pipeline.state import State

# Work is counted in failures looked at.
FREE = 200  # so much is done whenever a failure changes
PER_FAILURE = 6  # what each changed failure pays for
PER_RECORD = 0.1
STALE_PAUSE = 20  # seconds for which news of mere successes is gathered
STALE_WORK = 1000  # stands in for that pause where logs are at rest


class Account(Struct):
    """One family's last scoring, and what has changed since."""

    work: int = 0
    time: float = 0.0
    records: int = 0
    changes: int = 0
    urgent: set[int] = set()  # periods whose failures changed
    jobs: set[str] = set()  # that may have begun or ceased to loop
    stale_from: int | None = None  # the first period for which anything else changed


class Throttle:
    def __init__(self, state: State, prefix: str) -> None:
        self._accounts = state.table(f"{prefix}.work", Account)

    def failure_changed(self, family: str, periods: Iterable[int], job: str | None) -> None:
        account = self._account(family)
        account.changes += 1
        account.urgent.update(periods)
        if job:
            account.jobs.add(job)

    def stale(self, family: str, period: int) -> None:
        account = self._accounts.get(family)
        if not account or account.stale_from is None or period < account.stale_from:
            self._account(family).stale_from = period

    def due(self, records: int, now: float, everything: bool) -> Iterator[tuple[str, Account]]:
        """The families to score now. The caller reports each one's work to `done`."""
        for family, account in sorted(self._accounts.items()):
            paid = PER_FAILURE * account.changes + PER_RECORD * (records - account.records)
            waited, pause = now - account.time, sqrt(account.work) / 2
            if account.urgent:
                is_due = account.work <= max(FREE, paid) or waited >= pause
            else:
                is_due = account.work + STALE_WORK <= paid or waited >= STALE_PAUSE + 2 * pause
            if account.urgent or account.stale_from is not None:
                if is_due or everything:
                    yield family, account
            elif is_due:
                self._accounts.drop(family)

    def done(self, family: str, work: int, records: int, now: float) -> None:
        self._accounts.put(family, Account(work, now, records))

    def _account(self, family: str) -> Account:
        account = self._accounts.get(family) or Account()
        self._accounts.put(family, account)
        return account
