"""Tickets for logs at rest."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from pipeline.answers import AnswerIndex
from pipeline.errors import UserError
from pipeline.settings.root import Settings
from pipeline.tickets.compose import Composer
from pipeline.tickets.decide import Situation
from pipeline.tickets.entries import OVERFLOW_PREFIX, Facts, KnownIncident, Ticket
from pipeline.tickets.journal import open_journal
from pipeline.tickets.overview import Overview, TicketView
from pipeline.tickets.sender import Sender
from pipeline.tickets.state import Snapshot, TicketState
from pipeline.tickets.targets.base import TargetError
from pipeline.tickets.targets.files import Files, FilesSettings
from pipeline.tickets.wiring import open_senders, reportable
from schemas.answer import Answer
from schemas.records import Delivery, Incident
from schemas.silence import Silence


def write_ticket_files(
    incidents: Iterable[Incident],
    directory: Path,
    settings: Settings,
    answers: Iterable[Answer] = (),
    store: Path | None = None,
) -> list[Path]:
    """Writes one file per incident, whatever the routing, and removes those of incidents that have since merged."""
    options = FilesSettings(directory=str(directory))
    files, now = Files(options, settings.tickets.timeout), time.time()
    composer = Composer(settings.tickets, settings.serve.url, store)
    latest = {(one.pool, one.id): KnownIncident(incident=one, since=now, updated=now) for one in incidents}
    index = AnswerIndex(answers)
    overview = Overview(Snapshot(latest, {}, (), {}, index), "files", {"files": options}, settings.tickets, now)
    written = []
    try:
        files.make_directory()
        for incident in (seen.incident for seen in latest.values()):
            for alias in (*incident.aliases, incident.id) if incident.state == "merged" else incident.aliases:
                files.remove(alias)
            if incident.state == "merged" or (incident.state == "withdrawn" and not files.path(incident.id).exists()):
                continue
            ticket = Ticket(target="files", pool=incident.pool, incident_id=incident.id, admitted=now)
            view = TicketView(ticket, Situation(Facts.of(incident), now), incident, said=index.of(incident))
            written.append(files.write(composer.compose("opened", view, overview, now)))
    except TargetError as error:
        raise UserError(str(error)) from None
    return written


def send_history(
    incidents: Sequence[Incident],
    settings: Settings,
    directory: Path | None,
    silences: Iterable[Silence] | None = None,
    answers: Iterable[Answer] = (),
) -> list[Delivery]:
    """Sends to the configured targets, whatever the incidents' age. The journal in `directory` keeps what is left."""
    tickets = replace(settings.tickets, backfill=False, settle=0)
    if not tickets.all_targets():
        raise UserError("there is nowhere to send tickets: add a [tickets.targets.NAME] table to the settings")
    with closing(open_journal(directory)) as journal:
        state, senders = open_senders(tickets, journal, pages_url=settings.serve.url, store=directory)
        if silences is not None:
            state.note_silences(silences, time.time())
        state.note_incidents(incidents, time.time(), asked_for=True)
        state.note_answers(answers)
        with ThreadPoolExecutor(len(senders)) as threads:
            try:
                # Owners first: what cannot be mailed to them is for the admins.
                for turn in (True, False):
                    due = [sender for sender in senders if sender.tells_owners == turn]
                    list(threads.map(lambda sender: _drain(sender, state, 3 * tickets.timeout), due))
            finally:
                state.stopping.set()
        rows = reportable([row for sender in senders for row in sender.deliveries()], tickets)
    # The journal may know more incidents, from earlier runs.
    ours = {(one.pool, name) for one in incidents for name in (one.id, OVERFLOW_PREFIX + one.id, *one.aliases)}
    return [replace(row, updated=time.time()) for row in rows if (row.pool, row.incident_id) in ours]


def _drain(sender: Sender, state: TicketState, patience: float) -> None:
    """Works until nothing is unsent, or nothing has got through for `patience` seconds."""
    fewest, deadline = None, 0.0
    with closing(sender.target):
        while not state.stopping.is_set():
            wake, now = sender.work(), time.time()
            unsent = sum(row.state in ("pending", "retrying") for row in sender.deliveries())
            if fewest is None or unsent < fewest:
                fewest, deadline = unsent, now + patience
            if (unsent and max(wake, now) > deadline) or (not unsent and wake > now + sender.target.pause_between):
                return
            state.stopping.wait(wake - now)
