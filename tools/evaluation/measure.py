"""What one pool gave, in a form that is small enough to pass between processes."""

from typing import NamedTuple

from pipeline.simulate.scenario import Scenario
from pipeline.simulate.truth import Row
from pipeline.text import iso_time
from tools.evaluation.baseline import Alarm, count_per_file
from tools.evaluation.replay import Ticket, replay
from tools.evaluation.scoring import epoch, names_culprit


class Measured(NamedTuple):
    scenario: Scenario
    storms: list[Row]
    attempts: int
    ours: list[Alarm]
    baseline: list[Alarm]
    withdrawn: list[str]
    tickets: int
    wrong_tickets: list[str]


def is_right(ticket: Ticket) -> bool:
    """Whether it names a fault that had begun, or what the failures until then could not tell from one."""
    begun = (fault for fault in ticket.faults if epoch(fault["injected"]) <= ticket.sent)
    return any(names_culprit(ticket.incident.kind, ticket.incident.key, fault) for fault in begun)


def measure(scenario: Scenario, step: int) -> Measured:
    """Hosts ship what they have written every `step` seconds."""
    result = replay(scenario, step)
    ours = [
        Alarm(one.kind, one.key, one.cause, one.first_failure, one.last_failure, result.first_announced(one))
        for one in result.incidents
    ]
    wrong = [ticket for ticket in result.tickets if not is_right(ticket)]
    return Measured(
        scenario,
        result.truth["storms"],
        len(result.truth["attempts"]),
        ours,
        list(count_per_file(result.failures.values())),
        [incident.title for incident in result.withdrawn],
        len(result.tickets),
        [f"{one.incident.kind} {one.incident.key} at {iso_time(one.sent)}: {one.incident.title}" for one in wrong],
    )
