"""Alarms against the simulator's truth."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from pipeline.simulate.truth import Row
from tools.evaluation.baseline import Alarm

SLACK = 1800  # seconds by which an alarm may lie outside its storm: a lost job is dated before its lease ends


def epoch(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def names_culprit(kind: str, key: str, storm: Row) -> bool:
    return {"kind": kind, "key": key} in storm["any_of"]


def fits(alarm: Alarm, storm: Row, *, any_cause: bool) -> bool:
    return (
        names_culprit(alarm.kind, alarm.key, storm)
        and (any_cause or alarm.cause in storm["cause"])
        and alarm.first_failure <= epoch(storm["last_failure"]) + SLACK
        and alarm.last_failure >= epoch(storm["first_failure"]) - SLACK
    )


@dataclass
class Score:
    """Each storm is matched by at most one alarm. Every other alarm is false, even with the right culprit."""

    storms: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    alarms: int = 0
    delays: list[float] = field(default_factory=list)  # from the failure that reached the threshold
    since_injected: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: list[str] = field(default_factory=list)

    def add(self, label: str, storms: list[Row], alarms: list[Alarm], *, any_cause: bool = False) -> None:
        """`any_cause` is for a pool without its execute hosts' logs, where a starter that dies says nothing."""
        left = sorted(alarms, key=lambda alarm: alarm.announced)
        self.alarms += len(left)
        for storm in storms:
            self.storms[storm["name"]] += 1
            if alarm := next((alarm for alarm in left if fits(alarm, storm, any_cause=any_cause)), None):
                left.remove(alarm)
                self.found[storm["name"]] += 1
                self.delays.append(alarm.announced - epoch(storm["threshold_reached"]))
                self.since_injected[storm["name"]].append(alarm.announced - epoch(storm["injected"]))
            else:
                culprit = storm["any_of"][0]["key"]
                details = f"{storm['failures']} failures, share {storm['share']}, from {storm['first_failure']}"
                self.errors.append(f"{label}: missed {storm['name']} of {culprit} ({details})")
        self.errors += [f"{label}: false {alarm.kind} {alarm.key} ({alarm.cause})" for alarm in left]

    @property
    def precision(self) -> float:
        return self.found.total() / max(self.alarms, 1)

    @property
    def recall(self) -> float:
        return self.found.total() / max(self.storms.total(), 1)

    @property
    def f1(self) -> float:
        return 2 * self.found.total() / max(self.alarms + self.storms.total(), 1)
