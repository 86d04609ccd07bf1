"""A period's hours, summed up. Amounts are core-hours where a slot's CPUs are known, and else slot-hours."""

from dataclasses import dataclass, field
from typing import Literal

Class = Literal["useful", "transferring", "failed", "evicted", "reconnecting", "lingering", "running", "unknown"]
Dimension = Literal["site", "execute_host", "owner", "execute_version", "submit_version"]
# Whether these hours were of use is not known, so goodput leaves them out.
UNDECIDED: tuple[Class, ...] = ("running", "unknown")


@dataclass(frozen=True)
class Amounts:
    hours: dict[Class, float] = field(default_factory=dict)  # without the classes that have none

    @property
    def claimed(self) -> float:
        return sum(self.hours.values())

    @property
    def useful(self) -> float:
        return self.hours.get("useful", 0.0)

    @property
    def lost(self) -> float:
        return sum(hours for name, hours in self.hours.items() if name not in ("useful", *UNDECIDED))

    @property
    def goodput(self) -> float | None:
        """The useful share, from 0 to 1."""
        return self.useful / (self.useful + self.lost) if self.useful + self.lost else None


@dataclass(frozen=True)
class Period:
    since: float
    until: float
    total: Amounts
    gpus: Amounts  # in GPU-hours
    slot_hours: float
    slot_hours_without_cpus: float  # no ad gives their CPUs, so each counts once
    job_errors: float  # useful hours of jobs that ended with an exit code other than 0, or a signal


@dataclass(frozen=True)
class Loss:
    """The hours that one incident cost, or one cause outside incidents, or a class where nothing failed."""

    cause: str  # a cause's id, an eviction's, or the class
    title: str
    hours: float
    next_step: str
    incident_id: str | None = None
    pool: str | None = None  # the incident's


@dataclass(frozen=True)
class Share:
    """The hours of one site, host, user or version."""

    name: str | None  # None where no log names it
    amounts: Amounts


@dataclass(frozen=True)
class Blame:
    """The hours that one host or user cost, or that a user lost through no fault of their own."""

    name: str
    hours: float
    claimed: float  # all of its hours
    cause: str  # of the largest part
    summary: str  # that cause in words
    next_step: str | None = None


@dataclass(frozen=True)
class NewError:
    cause: str
    example: str  # log text
    first: float
    failures: int


@dataclass(frozen=True)
class Account:
    """Each list has the largest first, and is cut to a length that fits a mail."""

    period: Period
    before: Period  # as long, and just before it
    losses: list[Loss]
    causes: list[Loss]  # as `losses`, but with each cause's incidents added in
    worst_hosts: list[Blame]
    users_at_fault: list[Blame]
    users_who_suffered: list[Blame]
    new_errors: list[NewError] | None  # None if the store has nothing earlier to compare with
    shares: dict[Dimension, list[Share]]  # by hours lost; without the dimensions that no log names
