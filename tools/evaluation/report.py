"""The figures of an evaluation, beside their targets."""

from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from tabulate import tabulate

from tools.evaluation.measure import Measured
from tools.evaluation.scoring import Score

MIN_F1 = 0.99
MAX_WRONG_TICKETS = 0.02
MAX_RACK_DELAY = 300


class Figure(NamedTuple):
    name: str
    ours: str
    baseline: str = ""
    target: str = ""
    met: bool = True


@dataclass
class Report:
    ours: Score = field(default_factory=Score)
    baseline: Score = field(default_factory=Score)
    attempts: int = 0
    tickets: int = 0
    wrong_tickets: int = 0
    withdrawn: int = 0
    quiet: Measured | None = None

    def add(self, label: str, pool: Measured) -> list[str]:
        """Counts a pool with storms, and returns a line for each thing that went wrong in it."""
        label, known = f"{label} ({pool.scenario.files})", len(self.ours.errors)
        for score, alarms in ((self.ours, pool.ours), (self.baseline, pool.baseline)):
            score.add(label, pool.storms, alarms, any_cause=pool.scenario.files == "submit")
        self.attempts += pool.attempts
        self.tickets += pool.tickets
        self.wrong_tickets += len(pool.wrong_tickets)
        self.withdrawn += len(pool.withdrawn)
        return [
            *self.ours.errors[known:],
            *(f"{label}: wrong first culprit: {ticket}" for ticket in pool.wrong_tickets),
            *(f"{label}: withdrawn: {title}" for title in pool.withdrawn),
        ]

    def add_quiet(self, pool: Measured) -> list[str]:
        self.quiet = pool
        standing = [f"quiet day: false {alarm.kind} {alarm.key} ({alarm.cause})" for alarm in pool.ours]
        return standing + [f"quiet day: withdrawn: {title}" for title in pool.withdrawn]

    def figures(self) -> list[Figure]:
        """Only those that the pools given can tell."""
        ours, baseline, figures = self.ours, self.baseline, []
        if ours.storms or ours.alarms:
            share = self.wrong_tickets / max(self.tickets, 1)
            wrong = f"{self.wrong_tickets} of {self.tickets} ({share:.1%})"
            figures += [
                Figure("precision", f"{ours.precision:.3f}", f"{baseline.precision:.3f}"),
                Figure("recall", f"{ours.recall:.3f}", f"{baseline.recall:.3f}"),
                Figure("F1", f"{ours.f1:.3f}", f"{baseline.f1:.3f}", f">= {MIN_F1}", ours.f1 >= MIN_F1),
                Figure("wrong first culprit", wrong, "", f"<= {MAX_WRONG_TICKETS:.0%}", share <= MAX_WRONG_TICKETS),
                Figure("announced, then withdrawn", str(self.withdrawn)),
            ]
        if ours.delays:
            figures.append(Figure("delay from the threshold, median", f"{median(ours.delays):.0f} s"))
        if racks := ours.storms["rack_cut"]:
            delays = ours.since_injected["rack_cut"]
            timely = sum(delay <= MAX_RACK_DELAY for delay in delays)
            found = f"{timely} of {racks}" + (f" (slowest {max(delays):.0f} s)" if delays else "")
            figures.append(Figure(f"lost racks within {MAX_RACK_DELAY} s", found, "", "all", timely == racks))
        if quiet := self.quiet:
            count = len(quiet.ours) + len(quiet.withdrawn)
            name = f"incidents in {quiet.attempts:,} quiet attempts"
            figures.append(Figure(name, str(count), str(len(quiet.baseline)), "0", not count))
        return figures

    def __str__(self) -> str:
        ours, heads = self.ours, ["condorscope", "count per file"]
        storms = [(name, n, ours.found[name], self.baseline.found[name]) for name, n in sorted(ours.storms.items())]
        figures = [(*figure[:-1], "" if figure.met else "MISSED") for figure in self.figures()]
        return "\n\n".join(
            (
                tabulate(storms, ["storm", "injected", *heads]),
                f"Simulated: {ours.storms.total()} storms among {self.attempts:,} attempts",
                tabulate(figures, ["", *heads, "target", ""], disable_numparse=True),
            )
        )
