"""Alarms against the simulator's truth."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

SLACK = 1800  # seconds by which an alarm may lie outside its storm: a lost job is dated before its lease ends


def epoch(text):
    return datetime.fromisoformat(text).timestamp()


def fits(alarm, storm):
    return (
        {"kind": alarm.kind, "key": alarm.key} in storm["any_of"]
        and alarm.cause in storm["cause"]
        and storm["first_failure"] is not None
        and alarm.first_failure <= epoch(storm["last_failure"]) + SLACK
        and alarm.last_failure >= epoch(storm["first_failure"]) - SLACK
    )


@dataclass
class Score:
    """Each storm is matched by at most one alarm. Every other alarm is false, even with the right culprit."""

    storms: Counter = field(default_factory=Counter)
    found: Counter = field(default_factory=Counter)
    alarms: int = 0
    delays: list = field(default_factory=list)
    errors: list = field(default_factory=list)

    def add(self, label, storms, alarms):
        left = sorted(alarms, key=lambda alarm: alarm.announced)
        self.alarms += len(left)
        for storm in storms:
            self.storms[storm["name"]] += 1
            if alarm := next((alarm for alarm in left if fits(alarm, storm)), None):
                left.remove(alarm)
                self.found[storm["name"]] += 1
                self.delays.append(alarm.announced - epoch(storm["threshold_reached"]))
            else:
                culprit = storm["any_of"][0]["key"]
                details = f"{storm['failures']} failures, share {storm['share']}, from {storm['first_failure']}"
                self.errors.append(f"{label}: missed {storm['name']} of {culprit} ({details})")
        self.errors += [f"{label}: false {alarm.kind} {alarm.key} ({alarm.cause})" for alarm in left]

    @property
    def precision(self):
        return self.found.total() / max(self.alarms, 1)

    @property
    def recall(self):
        return self.found.total() / max(self.storms.total(), 1)

    @property
    def f1(self):
        return 2 * self.found.total() / max(self.alarms + self.storms.total(), 1)

    @property
    def alarms_per_storm(self):
        return self.alarms / max(self.storms.total(), 1)
