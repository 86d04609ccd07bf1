"""Request Tracker 5, through REST 2.0."""

from typing import Annotated
from urllib.parse import quote

from msgspec import Meta, field

from pipeline.settings.tickets import TrackerSettings
from pipeline.tickets.document import cut_title, write_within
from pipeline.tickets.entries import Ref
from pipeline.tickets.markup import plain_text
from pipeline.tickets.targets.access import required_secret
from pipeline.tickets.targets.base import Guard, Message, TargetError, comment_mark
from pipeline.tickets.targets.http import HttpTarget

_SUBJECT_LIMIT = 200
_TEXT_LIMIT = 100_000


class RtSettings(TrackerSettings, kw_only=True):
    url: str
    queue: Annotated[str, Meta(min_length=1)]
    custom_fields: dict[str, str] = field(default_factory=dict)
    close_status: str = "resolved"
    reopen_status: str = "open"
    closed_statuses: tuple[str, ...] = ("resolved", "rejected", "deleted")


class RequestTracker(HttpTarget):
    def __init__(self, options: RtSettings, timeout: float) -> None:
        token = required_secret(options, "the auth token")
        self._site = options.url.rstrip("/").removesuffix("/REST/2.0")
        super().__init__(options, timeout, f"{self._site}/REST/2.0", token, {"Authorization": f"token {token}"})
        self._options, self.search_lag = options, options.search_lag

    @staticmethod
    def preview(options: object, message: Message) -> str:
        return f"{_subject(message)}\n\n{_content(message)['Content']}"

    def check(self) -> str:
        self.get(f"/queue/{quote(self._options.queue, safe='')}")
        return f"the token can see the queue {self._options.queue}"

    def create(self, message: Message, guard: Guard) -> Ref:
        ticket = {"Queue": self._options.queue, "Subject": _subject(message), **_content(message)}
        return self._ref(self.post("/ticket", {**ticket, "CustomFields": self._options.custom_fields}, guard)["id"])

    def find(self, key: str, not_before: float) -> Ref | None:
        # In any queue, since someone may have moved it already.
        found = self.get("/tickets", query=f"Subject LIKE '{key}'", fields="Subject", orderby="id", per_page=100)
        return next((self._ref(one["id"]) for one in found["items"] if one["Subject"].endswith(f"[{key}]")), None)

    def has_comment(self, ref: Ref, message_id: str) -> bool:
        search = [{"field": "Content", "operator": "LIKE", "value": message_id}]
        return bool(self.call("POST", f"/ticket/{ref.id}/attachments", search)["items"])

    def is_closed(self, ref: Ref) -> bool:
        status = self.get(f"/ticket/{ref.id}")["Status"]
        return status in (self._options.close_status, *self._options.closed_statuses)

    def update(self, ref: Ref, message: Message) -> None:
        if message.retitle:
            self.call("PUT", f"/ticket/{ref.id}", {"Subject": _subject(message)})
        self.post(f"/ticket/{ref.id}/comment", _content(message))

    def set_closed(self, ref: Ref, closed: bool) -> None:
        if self.is_closed(ref) == closed:
            return
        status = self._options.close_status if closed else self._options.reopen_status
        said = self.call("PUT", f"/ticket/{ref.id}", {"Status": status})
        if self.is_closed(ref) != closed:  # RT reports a refusal under status 200
            raise TargetError(f"ticket {ref.id} did not become {status}: {' '.join(said)}", permanent=True)

    def _ref(self, number: str) -> Ref:
        return Ref(str(int(number)), f"{self._site}/Ticket/Display.html?id={int(number)}")


def _subject(message: Message) -> str:
    mark = f" [{message.key}]"
    # RT decodes encoded words in a subject, and puts it into the header of its own mail.
    return cut_title(message.title.replace("=?", r"=\x3f"), _SUBJECT_LIMIT - len(mark)) + mark


def _content(message: Message) -> dict[str, str]:
    text = write_within(message.comment, lambda part: plain_text([*part, *comment_mark(message)]), _TEXT_LIMIT)
    return {"Content": text, "ContentType": "text/plain"}


SETTINGS, TARGET = RtSettings, RequestTracker
