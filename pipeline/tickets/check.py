"""Tries targets out: harmlessly for `doctor`, or with a test ticket."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from pipeline.errors import UserError
from pipeline.settings.load import suggestion
from pipeline.settings.root import Settings
from pipeline.settings.tickets import TicketSettings
from pipeline.text import printable
from pipeline.tickets.catalog import read_target
from pipeline.tickets.compose import Composer
from pipeline.tickets.decide import Situation
from pipeline.tickets.entries import Facts, Ref, Ticket
from pipeline.tickets.example import example_incident
from pipeline.tickets.overview import TicketView
from pipeline.tickets.owners import OwnerTarget
from pipeline.tickets.targets.base import Target, as_target_error
from pipeline.tickets.wiring import open_target


@dataclass(frozen=True)
class TargetCheck:
    name: str
    ok: bool
    message: str


def check_targets(settings: Settings) -> list[TargetCheck]:
    """Checks each target without sending anything. A faulty template is listed under the name `template`."""
    tickets = replace(settings.tickets, dry_run=False)

    def check(name: str) -> TargetCheck:
        try:
            with _target(name, tickets) as target:
                return TargetCheck(name, True, printable(target.check()))
        except UserError as error:
            return TargetCheck(name, False, printable(str(error)).removeprefix(f"ticket target {name}: "))

    with ThreadPoolExecutor(8) as threads:
        checks = list(threads.map(check, tickets.all_targets()))
    try:
        Composer(tickets)
    except UserError as error:
        checks.append(TargetCheck("template", False, printable(str(error))))
    return checks


def send_test_ticket(name: str, settings: Settings, keep_open: bool = False) -> Iterator[tuple[str, Ref]]:
    """Opens a ticket and resolves it, which needs every right that real ones do. Yields each step once it is done."""
    composer, now = Composer(settings.tickets, settings.serve.url), time.time()
    incident = example_incident(now, settings.pool)
    ticket = Ticket(target=name, pool=incident.pool, incident_id=incident.id, admitted=now)
    with _target(name, settings.tickets) as target:
        if isinstance(read_target(name, settings.tickets).options, OwnerTarget):
            ticket = replace(ticket, owner="")  # worded for a user, and sent to none
        view = TicketView(ticket, Situation(Facts.of(incident), now), incident)
        ref = target.create(composer.compose("opened", view, None, now), guard=lambda: None)
        yield "opened", ref
        if keep_open:
            return
        time.sleep(target.pause_between)
        ticket = replace(ticket, ref=ref, told=Facts.of(incident), messages=1)
        incident = replace(incident, state="resolved", resolved=now, resolution="the test is over")
        view = TicketView(ticket, Situation(Facts.of(incident), now), incident)
        target.update(ref, composer.compose("resolved", view, None, now))
        target.set_closed(ref, True)
        yield "resolved", ref


@contextmanager
def _target(name: str, settings: TicketSettings) -> Iterator[Target]:
    targets = settings.all_targets()
    if name not in targets:
        known = (
            f"; the settings have {', '.join(targets)}" if targets else "; add [tickets.targets.NAME] to the settings"
        )
        raise UserError(f"no ticket target is named {name}{suggestion(name, targets) or known}")
    with closing(open_target(name, read_target(name, settings), settings)) as target:
        try:
            yield target
        except Exception as error:
            raise UserError(f"ticket target {name}: {target.redact(str(as_target_error(error)))}") from None
