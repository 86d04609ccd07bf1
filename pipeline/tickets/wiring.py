"""Puts ledger, targets and lanes together from the settings."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from pipeline.errors import UserError
from pipeline.settings.tickets import TicketSettings
from pipeline.tickets.catalog import Configured, read_targets
from pipeline.tickets.compose import Composer
from pipeline.tickets.journal import Journal, MemoryJournal
from pipeline.tickets.lane import Lane
from pipeline.tickets.ledger import Ledger
from pipeline.tickets.targets.base import Target
from pipeline.tickets.targets.dry_run import DRY_RUN_ID, DryRun
from schemas.records import Delivery


def open_target(name: str, configured: Configured, settings: TicketSettings) -> Target:
    target_class, options = configured
    if settings.dry_run:
        return DryRun(name, target_class.preview, options)
    try:
        return target_class(options, settings.timeout)
    except UserError as error:
        raise UserError(f"ticket target {name}: {error}") from None


def open_lanes(
    settings: TicketSettings, journal: Journal, clock: Callable[[], float] = time.time
) -> tuple[Ledger, list[Lane]]:
    if settings.dry_run:  # it works on a copy, or the next real run would take its tickets for sent
        journal = MemoryJournal(journal.load(), durable=True)
    ledger, composer = Ledger(journal, settings.max_age, clock()), Composer(settings)
    return ledger, [
        Lane(name, configured.options, open_target(name, configured, settings), ledger, settings, composer, clock)
        for name, configured in read_targets(settings).items()
    ]


def reportable(rows: list[Delivery], settings: TicketSettings) -> list[Delivery]:
    """A dry run reports only its own make-believe tickets, and leaves the rows of real ones alone."""
    if not settings.dry_run:
        return rows
    return [replace(row, state="dry_run", ticket_id=None) for row in rows if row.ticket_id == DRY_RUN_ID]
