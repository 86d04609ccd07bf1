"""Puts the state, targets and senders together from the settings."""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from pipeline.errors import UserError
from pipeline.settings.tickets import TicketSettings
from pipeline.tickets.catalog import Configured, read_targets
from pipeline.tickets.compose import Composer
from pipeline.tickets.journal import Journal, MemoryJournal
from pipeline.tickets.sender import Sender
from pipeline.tickets.state import TicketState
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


def open_senders(
    settings: TicketSettings,
    journal: Journal,
    clock: Callable[[], float] = time.time,
    pages_url: str | None = None,
    store: Path | None = None,
) -> tuple[TicketState, list[Sender]]:
    if settings.dry_run:  # it works on a copy, or the next real run would take its tickets for sent
        journal = MemoryJournal(journal.load(), complete=True)
    state, composer = TicketState(journal, settings.max_age, clock()), Composer(settings, pages_url, store)
    configured = read_targets(settings)
    options = {name: one.options for name, one in configured.items()}
    return state, [
        Sender(name, options, open_target(name, one, settings), state, settings, composer, clock)
        for name, one in configured.items()
    ]


def reportable(rows: list[Delivery], settings: TicketSettings) -> list[Delivery]:
    """The rows to store: in a dry run only its own, so that those of real tickets stay as they are."""
    if not settings.dry_run:
        return rows
    return [replace(row, state="dry_run", ticket_id=None) for row in rows if row.ticket_id == DRY_RUN_ID]
