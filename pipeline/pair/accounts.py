"""Decides which of one job's halves tell of the same attempt, on the submit side.

Event logs and histories name no process. They are lined up with the shadows' halves, and with each other, by time and
place: a job has one attempt at a time, so every stream tells of them in the same order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from pipeline.pair.repeated_hour import later_reading
from pipeline.parse.names import is_part_of, same_name
from schemas.halves import Half
from schemas.sources import PRECEDENCE, SOURCES

SLACK = 3.0  # seconds between two sources' stamps of one moment
_LONGEST_ACTIVATION = 3600.0  # from a shadow's start until the slot accepts
_ELSEWHERE = 8.0  # a host has several names and addresses, so that a difference only counts against a fit
_FAR = 60.0
_WORTH = 1000.0  # of a fit; more than any cost
_OPEN = float("inf")


@dataclass(slots=True)
class Account:
    """One attempt, as far as the streams so far tell it."""

    lead: Half
    start: float
    end: float  # infinite while it may go on
    slot: str | None
    members: list[Half]


def account_of(half: Half, mate: Half | None = None) -> Account:
    halves = [half, mate] if mate else [half]
    over = any(one.closed or one.daemon_exit is not None for one in halves)
    end = max(one.last for one in halves) if over else _OPEN
    return Account(half, min(one.started for one in halves), end, half.slot or (mate.slot if mate else None), [])


def line_up(accounts: list[Account], records: Sequence[Half]) -> list[Account]:
    """Adds each record to the account that it fits, or else begins one with it."""
    for _, in_stream in groupby(sorted(records, key=_by_stream), key=lambda half: (half.daemon, half.stream)):
        halves = list(in_stream)
        accounts.sort(key=lambda account: (account.start, account.lead.serial, account.lead.id))
        exclusive = SOURCES[halves[0].daemon].makes_attempts
        fits = _in_order(accounts, halves) if exclusive else {}
        _fit_the_rest(accounts, halves, fits, exclusive)
        for half in halves:
            if account := fits.get(half.id):
                account.members.append(half)
                account.slot = half.slot if is_part_of(half.slot, account.slot) else account.slot or half.slot
                if half.closed and exclusive and account.end == _OPEN:
                    account.end = half.last
            elif exclusive:
                accounts.append(account_of(half))
    return accounts


def _by_stream(half: Half) -> tuple[int, str, float, int]:
    return PRECEDENCE[half.daemon], half.stream, half.started, half.serial


def _in_order(accounts: list[Account], halves: list[Half]) -> dict[str, Account]:
    """The best set of fits that keeps the order of both. Only a parallel job's first node has an order."""
    accounts, halves = [one for one in accounts if not one.lead.node], [one for one in halves if not one.node]
    if len(accounts) == len(halves) == 1:
        return {} if cost(accounts[0], halves[0]) is None else {halves[0].id: accounts[0]}
    # Each cell has the worth of the best fits among the first so many, and those fits as a linked list.
    row: list[tuple[float, Any]] = [(0.0, None)] * (len(halves) + 1)
    for account in accounts:
        above, row = row, [(0.0, None)]
        for number, half in enumerate(halves):
            best = row[-1] if row[-1][0] >= above[number + 1][0] else above[number + 1]
            if (paid := cost(account, half)) is not None and above[number][0] + _WORTH - paid > best[0]:
                best = above[number][0] + _WORTH - paid, (half.id, account, above[number][1])
            row.append(best)
    found, link = {}, row[-1][1]
    while link:
        found[link[0]], link = link[1], link[2]
    return found


def _fit_the_rest(accounts: list[Account], halves: list[Half], fits: dict[str, Account], exclusive: bool) -> None:
    rest = [half for half in halves if half.id not in fits]
    if not rest:
        return
    taken = {account.lead.id for account in fits.values()}
    by_node: dict[int | None, list[Account]] = {}
    for account in accounts:
        by_node.setdefault(account.lead.node, []).append(account)
    for half in rest:
        rivals = accounts if half.node is None else by_node.get(half.node, []) + by_node.get(None, [])
        costs = [(cost(one, half), turn) for turn, one in enumerate(rivals) if one.lead.id not in taken]
        if best := min(((paid, turn) for paid, turn in costs if paid is not None), default=None):
            fits[half.id] = rivals[best[1]]
            if exclusive:
                taken.add(rivals[best[1]].lead.id)


def cost(account: Account, half: Half) -> float | None:
    """How badly the half fits; None if it cannot."""
    paid = _cost_as_read(account, half, 0.0)
    if paid is None and (half.doubtful_hour or account.lead.doubtful_hour):
        for later, sign in ((later_reading(half), 1), (later_reading(account.lead), -1)):
            read = half if sign > 0 else account.lead
            if later and (paid := _cost_as_read(account, half, sign * (later.started - read.started))) is not None:
                return paid + _ELSEWHERE
    return paid


def _cost_as_read(account: Account, half: Half, shift: float) -> float | None:
    lead, start = account.lead, half.started + shift
    end = half.last + shift if half.closed else _OPEN
    if start > account.end + SLACK or end < account.start - SLACK or _contradicts(account, half):
        return None
    paid = SLACK
    if half.start_seen and lead.start_seen:
        # An ad states the shadow's start, which comes before the slot accepts. Events come after that.
        if SOURCES[half.daemon].form == "ads" and SOURCES[lead.daemon].form != "events":
            if not -_LONGEST_ACTIVATION <= start - lead.started <= SLACK:
                return None
        elif SOURCES[half.daemon].form == "events" and start < account.start - SLACK:
            return None
        paid = min(abs(start - account.start), _FAR)
    paid += min(abs(end - account.end), _FAR) if end < _OPEN > account.end else SLACK
    elsewhere = half.peer_name and lead.peer_name and not same_name(half.peer_name, lead.peer_name)
    return paid + _ELSEWHERE if elsewhere else paid


def _contradicts(account: Account, half: Half) -> bool:
    lead, slot = account.lead, account.slot
    if half.pid and lead.pid and half.pid != lead.pid and half.pid not in lead.earlier_pids:
        return True
    if half.node is not None and lead.node is not None and half.node != lead.node:
        return True
    if lead.refused and not lead.accepted and (half.ran or SOURCES[half.daemon].form == "events"):
        return True  # a refusal leaves no event
    return bool(slot and half.slot and slot != half.slot) and not (
        is_part_of(slot, half.slot) or is_part_of(half.slot, slot)
    )
