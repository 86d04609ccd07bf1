"""What a ticket needs next: a pure function of the incident, the ticket and the time."""

import math
from dataclasses import dataclass
from typing import Literal

from pipeline.tickets.entries import Facts, Ticket, severity_rank
from schemas.answer import Answer

Event = Literal["opened", "changed", "answered", "reopened", "resolved", "withdrawn", "merged"]
Change = Literal["culprit", "severity", "attempts", "hosts", "incidents"]

_SEARCH_EVERY = 10
_REPEAT_ENDING_FOR = 300
_LEAST_GROWTH = 10


@dataclass(frozen=True)
class Timing:
    settle: float
    comment_interval: float
    recovery_wait: float | None  # how long a create may stay invisible; None where the target cannot be searched
    refresh_every: float | None = None
    comment_wait: float = 0  # how long a comment without a reply may take to show; 0 where none can be looked up


@dataclass(frozen=True)
class Situation:
    """An incident as it bears on its ticket now."""

    facts: Facts
    since: float  # when `facts.state` began
    silenced: bool = False
    live: bool = True
    culprit_since: float = 0
    acknowledged: bool = False
    answers: tuple[Answer, ...] = ()  # oldest first


@dataclass(frozen=True)
class Step:
    action: Literal["wait", "drop", "search", "create", "tell", "set_state", "refresh"]
    due: float = math.inf
    event: Event = "opened"


_IDLE = Step("wait")


def next_step(situation: Situation, ticket: Ticket, timing: Timing, now: float) -> Step:
    """A step to take now, or `wait` with the time at which one falls due."""
    steps = [_towards_creation(situation, ticket, timing)] if ticket.ref is None else _upkeep(situation, ticket, timing)
    dues = [max(step.due, _held_until(step, ticket, timing)) for step in steps]
    return next((step for step, due in zip(steps, dues, strict=True) if due <= now), Step("wait", min(dues)))


def next_answer(situation: Situation, ticket: Ticket) -> Answer | None:
    return next((answer for answer in situation.answers if answer.id not in ticket.answers_told), None)


def material_changes(facts: Facts, told: Facts) -> list[Change]:
    blames_another = (facts.culprit, facts.cause) != (told.culprit, told.cause)
    if facts.last_failure < told.last_failure:  # a replay of older values, or the failures were shared out anew
        return ["culprit"] if blames_another else []
    tests: dict[Change, bool] = {
        "culprit": blames_another,
        "severity": severity_rank(facts.severity) > severity_rank(told.severity),
        "attempts": facts.attempts >= told.attempts + max(told.attempts, _LEAST_GROWTH),
        "hosts": facts.hosts >= told.hosts + max(told.hosts, _LEAST_GROWTH),
        "incidents": facts.incidents > told.incidents,
    }
    return [change for change, happened in tests.items() if happened]


def _held_until(step: Step, ticket: Ticket, timing: Timing) -> float:
    if step.action == "tell" and ticket.posting:
        return max(ticket.retry_at, ticket.posting.began + timing.comment_wait)
    # A tracker that refuses to close a ticket must still hear of a relapse.
    unrelated = step.action == "drop" or (step.action == "tell" and ticket.refused == "set_state")
    return 0 if unrelated else ticket.retry_at


def _towards_creation(situation: Situation, ticket: Ticket, timing: Timing) -> Step:
    if ticket.intent is not None and timing.recovery_wait is not None:
        conclusive = ticket.intent + timing.recovery_wait
        if ticket.searched is None:
            return Step("search", 0)
        if ticket.searched < conclusive:
            return Step("search", min(conclusive, ticket.searched + _SEARCH_EVERY))
    state = situation.facts.state
    if state in ("withdrawn", "merged") or (situation.silenced and state == "resolved"):
        return Step("drop", 0)
    return _IDLE if situation.silenced else Step("create", 0)


def _upkeep(situation: Situation, ticket: Ticket, timing: Timing) -> list[Step]:
    assert ticket.told
    steps = [_news(situation, ticket, ticket.told, timing)]
    if next_answer(situation, ticket):
        # A comment that is in doubt goes first, as the ticket remembers only one.
        news_in_doubt = ticket.posting and not ticket.posting.id.endswith("answered")
        steps.insert(1 if news_in_doubt else 0, Step("tell", 0, "answered"))
    if ticket.set_state:
        steps.append(Step("set_state", 0))
    if timing.refresh_every:
        due = max(ticket.told_at, ticket.refreshed_at) + timing.refresh_every
        if ticket.told.state == "open" or due <= ticket.told_at + _REPEAT_ENDING_FOR:
            steps.append(Step("refresh", due))
    return steps


def _news(situation: Situation, ticket: Ticket, told: Facts, timing: Timing) -> Step:
    facts = situation.facts
    settled = situation.since + timing.settle
    if facts.state != "open":
        if told.state != "open":
            return _IDLE
        # An ending from before the last relapse is most likely a replay, which will soon move on.
        replayed = facts.relapses < told.relapses and facts.state != "merged"
        return Step("tell", settled + (timing.comment_interval if replayed else 0), facts.state)
    muted = situation.silenced or not situation.live
    if told.state != "open":
        failed_again = facts.last_failure > told.last_failure or facts.attempts > told.attempts
        relapsed = told.state != "resolved" or facts.relapses > told.relapses or failed_again
        return Step("tell", settled, "reopened") if relapsed and not muted else _IDLE
    changes = material_changes(facts, told)
    lapsed = ticket.acknowledged and not situation.acknowledged and not muted
    # However quiet a ticket is kept, it must not go on blaming the wrong thing.
    has_news = "culprit" in changes or lapsed or (changes and not muted and not situation.acknowledged)
    if ticket.closed_by_person or not has_news:
        return _IDLE
    if facts.last_failure < told.last_failure:  # most likely a replay, which will soon move on
        if "culprit" not in changes:
            return _IDLE
        return Step("tell", max(situation.culprit_since, ticket.told_at) + timing.comment_interval, "changed")
    # The first comment need not wait if the ticket blames the wrong thing, nor need any if things get worse.
    urgent = (ticket.messages == 1 and "culprit" in changes) or "severity" in changes or lapsed
    return Step("tell", ticket.told_at + (timing.settle if urgent else timing.comment_interval), "changed")
