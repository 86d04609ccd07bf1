"""Opens, updates and closes one target's tickets. Each target has a sender, so a slow one holds up no other."""

import logging
import math
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import replace as copy_with

from msgspec.structs import replace

from pipeline.settings.tickets import TargetSettings, TicketSettings
from pipeline.text import duration, printable
from pipeline.tickets.admit import settled_at
from pipeline.tickets.compose import Composer
from pipeline.tickets.decide import Event, Step, Timing, next_step
from pipeline.tickets.deliveries import list_deliveries
from pipeline.tickets.entries import Facts, Posting, Ref, Ticket, severity_rank
from pipeline.tickets.journal import JournalLost
from pipeline.tickets.overview import Overview, TicketView
from pipeline.tickets.owners import OwnerTarget
from pipeline.tickets.state import TicketState
from pipeline.tickets.targets.base import Message, Target, TargetError, as_target_error
from schemas.records import Delivery

log = logging.getLogger("pipeline.tickets")

_RETRY_REFUSED = 3600
_ROUND_SECONDS = 1  # how stale the sender's view of the incidents may get
_COMMENT_REPEATS = 2


class Sender:
    def __init__(
        self,
        name: str,
        options: Mapping[str, TargetSettings],  # of every target
        target: Target,
        state: TicketState,
        settings: TicketSettings,
        composer: Composer,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.name, self.target = name, target
        self._options, self._state, self._settings = options, state, settings
        self._composer, self._clock = composer, clock
        self._owner_targets = [other for other in options if isinstance(options[other], OwnerTarget)]
        self.tells_owners = name in self._owner_targets
        # A create starts within one timeout of its intent, and is given another to be answered.
        recovery_wait = None if target.search_lag is None else 2 * settings.timeout + target.search_lag
        comment_wait = 0 if target.search_lag is None or target.refresh_every else settings.timeout
        self._timing = Timing(
            settings.settle, settings.comment_interval, recovery_wait, target.refresh_every, comment_wait
        )
        self._paused_until = 0.0

    def deliveries(self) -> list[Delivery]:
        return list_deliveries(self._overview(), self.name)

    def work(self) -> float:
        """Takes steps that are due, and returns when to call again. Raises JournalLost, and nothing of a target's."""
        overview = self._overview()
        if admitted := overview.new_tickets():
            if not self._state.complete:  # an earlier run may have created any of them
                admitted = [replace(ticket, intent=0) if self._timing.recovery_wait else ticket for ticket in admitted]
            self._state.save(put=admitted)
            overview = self._overview()
        incidents, now = overview.snapshot.incidents, self._clock()
        settled = [
            settled_at(incidents[place], self._settings.settle)
            for place, admission in overview.admissions.items()
            if admission.state == "waiting"
        ]
        settled += [ticket.open_until for ticket in overview.ticket_of.values() if ticket.open_until > now]
        wake = min((due if due > now else now + _ROUND_SECONDS for due in settled), default=math.inf)
        began = time.monotonic()
        for view in sorted(overview.views, key=_urgency):
            now = self._clock()
            step = next_step(view.situation, view.ticket, self._timing, now)
            if step.action == "wait" or now < self._paused_until:
                wake = min(wake, max(step.due, self._paused_until))
                continue
            wake = min(wake, now)
            if self._state.stopping.is_set():
                break
            self._take(step, view, overview)
            if time.monotonic() - began > _ROUND_SECONDS:
                break
        return wake

    def _overview(self) -> Overview:
        snapshot = self._state.snapshot(self.name, self._owner_targets)
        return Overview(snapshot, self.name, self._options, self._settings, self._clock())

    def _take(self, step: Step, view: TicketView, overview: Overview) -> None:
        ticket = view.ticket
        if step.action == "drop":
            self._state.save(drop=[ticket])
            return
        try:
            if step.action == "search":
                ticket = self._search(view)
            elif step.action == "create":
                ticket = self._create(view, overview)
            elif step.action == "tell":
                ticket = self._tell(step.event, view, overview)
            else:
                self._state.save(put=[ticket])  # fails if another process has taken over
                ticket = self._follow_up(step, view, overview)
        except JournalLost:
            raise
        except Exception as error:
            ticket = self._failed(ticket, step.action, as_target_error(error))
        else:
            # Until the ticket exists, the last create's error and backoff stand.
            if ticket.ref and ticket.tries == view.ticket.tries:
                ticket = replace(ticket, tries=0, replies_lost=0, retry_at=0, error=None, refused=None)
        self._state.save(put=[ticket])
        if step.action in ("create", "tell"):
            self._paused_until = max(self._paused_until, self._clock() + self.target.pause_between)

    def _search(self, view: TicketView) -> Ticket:
        ticket, began = view.ticket, self._clock()
        earliest = min(ticket.admitted, view.incident.first_failure) if view.incident else ticket.admitted
        ref = self.target.find(ticket.key, ticket.admitted if self._state.complete else earliest)
        if ref is None:
            return replace(ticket, searched=began)
        self._log(ticket, "found again", ref)
        return self._created(replace(ticket, told=ticket.told or view.situation.facts), ref)

    def _create(self, view: TicketView, overview: Overview) -> Ticket:
        message = self._message("opened", view, overview)
        began = self._clock()
        situation = view.situation
        ticket = replace(view.ticket, intent=began, searched=None, told=situation.facts)
        if view.incident:  # its body has the answers so far
            answers = tuple(answer.id for answer in situation.answers)
            ticket = replace(ticket, answers_told=answers, acknowledged=situation.acknowledged)
        self._state.save(put=[ticket])

        def guard() -> None:
            # After this deadline a successor may conclude that the create never happened, and make its own.
            if self._clock() > began + self._settings.timeout or self._state.lost:
                raise TargetError("the create could not start in time")

        try:
            ref = self.target.create(message, guard)
        except Exception as error:
            failure = as_target_error(error)
            # The intent outlives the failure, unless the request surely had no effect.
            ticket = replace(view.ticket, searched=None) if failure.effect == "none" else ticket
            return self._failed(ticket, "create", failure)
        self._log(ticket, "opened", ref)
        return self._created(ticket, ref)

    def _created(self, ticket: Ticket, ref: Ref) -> Ticket:
        now = self._clock()
        ticket = replace(ticket, ref=ref, intent=None, searched=None, created=now, told_at=now, messages=1)
        return replace(ticket, set_state="closed") if ticket.told and ticket.told.state != "open" else ticket

    def _follow_up(self, step: Step, view: TicketView, overview: Overview) -> Ticket:
        ticket = view.ticket
        assert ticket.ref and ticket.told
        if step.action == "set_state":
            self.target.set_closed(ticket.ref, ticket.set_state == "closed")
            return replace(ticket, set_state=None)
        told = ticket.told.state
        message = self._message("changed" if told == "open" else told, view, overview)
        self.target.update(ticket.ref, copy_with(message, open=told == "open"))
        return replace(ticket, refreshed_at=self._clock())

    def _tell(self, event: Event, view: TicketView, overview: Overview) -> Ticket:
        """Posts one comment. The journal learns of it first, so that after a crash the tracker can be asked for it."""
        ticket, ref, facts = view.ticket, view.ticket.ref, view.situation.facts
        assert ref
        message = self._message(event, view, overview)
        believed_open = event not in ("reopened", "answered") and not ticket.set_state and not ticket.closed_by_person
        if believed_open and self.target.is_closed(ref):
            self._log(ticket, "was closed by a person and stays closed", ref)
            ticket = replace(ticket, closed_by_person=True)
        # A ticket that a person closed hears only of a relapse or an answer, and is not reopened by it.
        if ticket.closed_by_person and event not in ("reopened", "answered"):
            return self._told(ticket, message, view, facts)
        in_doubt = ticket.posting if ticket.posting and ticket.posting.id == message.id else None
        if (in_doubt or (message.answer and not self._state.complete)) and self._has_comment(ref, message):
            return self._told(ticket, message, view, in_doubt.facts if in_doubt else facts)
        # A tracker that takes a comment without answering, and will not show it, must not collect copies of it.
        if ticket.replies_lost <= _COMMENT_REPEATS or self.target.search_lag is None:
            posting = replace(ticket, posting=Posting(message.id, self._clock(), facts))
            self._state.save(put=[posting])  # fails if another process has taken over
            try:
                self.target.update(ref, message)
            except Exception as error:
                failure = as_target_error(error)
                return self._failed(ticket if failure.effect == "none" else posting, "tell", failure)
        self._log(ticket, event, ref)
        return self._told(ticket, message, view, facts)

    def _has_comment(self, ref: Ref, message: Message) -> bool:
        try:
            return self.target.has_comment(ref, message.id)
        except TargetError as error:
            if error.permanent:  # the account may not read comments: better twice than never
                return False
            raise

    def _told(self, ticket: Ticket, message: Message, view: TicketView, facts: Facts) -> Ticket:
        ticket = replace(ticket, posting=None)
        if answer := message.answer:
            takes_or_leaves = view.incident and answer.action in ("ack", "unack")
            acknowledged = answer.action == "ack" if takes_or_leaves else ticket.acknowledged
            return replace(ticket, answers_told=(*ticket.answers_told, answer.id), acknowledged=acknowledged)
        if message.event != "changed" and not ticket.closed_by_person:
            ticket = replace(ticket, set_state="open" if message.event == "reopened" else "closed")
        acknowledged = view.situation.acknowledged
        return replace(
            ticket, told=facts, told_at=self._clock(), messages=ticket.messages + 1, acknowledged=acknowledged
        )

    def _message(self, event: Event, view: TicketView, overview: Overview) -> Message:
        return self._composer.compose(event, view, overview, self._clock())

    def _failed(self, ticket: Ticket, action: str, error: TargetError) -> Ticket:
        text = printable(self.target.redact(str(error)))[:500]
        backoff = min(2 ** min(ticket.tries, 20), self._settings.max_backoff) * random.uniform(0.5, 1)
        pause = _RETRY_REFUSED if error.permanent else max(backoff, error.retry_after)
        now = self._clock()
        self._paused_until = now + error.retry_after
        log.warning("%s: incident %s: %s; next try in %s", self.name, ticket.incident_id, text, duration(pause))
        return replace(
            ticket,
            tries=ticket.tries + 1,
            replies_lost=ticket.replies_lost + (action == "tell" and error.effect == "reply_lost"),
            retry_at=now + pause,
            error=text,
            refused=action if error.permanent else None,
        )

    def _log(self, ticket: Ticket, what: str, ref: Ref) -> None:
        log.info("%s: incident %s: %s: %s", self.name, ticket.incident_id, what, printable(ref.url or ref.id))


def _urgency(view: TicketView) -> tuple[float, int, float]:
    return view.ticket.retry_at, -severity_rank(view.situation.facts.severity), view.ticket.admitted
