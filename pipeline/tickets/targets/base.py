"""What every target offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from pipeline.answers import Answered
from pipeline.tickets.decide import Event
from pipeline.tickets.document import Block, Document
from pipeline.tickets.entries import Ref
from schemas.answer import Answer
from schemas.records import Incident, Severity

Guard = Callable[[], None]


class TargetError(Exception):
    """A call to a target failed. `effect` says whether the request may have been carried out all the same."""

    def __init__(
        self,
        message: str,
        *,
        effect: Literal["none", "unknown", "reply_lost"] = "none",
        permanent: bool = False,
        retry_after: float = 0,
        status: int | None = None,
        moved_to: str | None = None,
    ) -> None:
        super().__init__(message)
        self.effect, self.permanent, self.retry_after, self.status = effect, permanent, retry_after, status
        self.moved_to = moved_to


def as_target_error(error: Exception) -> TargetError:
    """Wraps any other error: it comes from an answer of the wrong shape, such as a proxy's."""
    if isinstance(error, TargetError):
        return error
    return TargetError(f"unexpected answer ({type(error).__name__}: {error})", effect="unknown")


@dataclass(frozen=True, kw_only=True)
class Message:
    key: str  # the same for all of one ticket's messages
    number: int  # 0 for the first
    event: Event
    open: bool
    pool: str
    incident_id: str  # of the incident that the ticket was opened for
    severity: Severity
    title: str
    retitle: bool  # the culprit has changed, so the former title misleads
    body: Document  # the whole ticket as of now
    comment: Document  # what is new; the whole ticket in the first message
    link: str | None
    incident: Incident | None  # None for an overflow ticket
    folded: tuple[Incident, ...]
    said: Answered = Answered()  # noqa: RUF009 (it is frozen)
    answer: Answer | None = None  # the one that an `answered` message passes on
    owner: str | None = None  # the user whom it is for, at a target that tells owners

    @property
    def id(self) -> str:
        """The same when a crash repeats this message."""
        return f"{self.key}-{self.answer.id if self.answer else self.number}-{self.event}"


def comment_mark(message: Message) -> Document:
    """A last line by which a comment is found again, for trackers that can hide none."""
    return [] if message.event == "opened" else [Block("paragraph", (f"condorscope {message.id}",))]


class Target(ABC):
    """A service that takes tickets. Calls come from one thread, may block, and fail with TargetError."""

    search_lag: float | None = None  # None where `find` is not possible
    refresh_every: float | None = None  # set where `update` must be repeated to keep a ticket alive
    pause_between: float = 0
    secrets: tuple[str, ...] = ()

    @abstractmethod
    def __init__(self, options: Any, timeout: float) -> None:
        """Reads its secret, and contacts nothing. Fails with UserError."""

    @staticmethod
    @abstractmethod
    def preview(options: Any, message: Message) -> str:
        """The message's text as this target would get it. Needs no secret and no connection."""

    @abstractmethod
    def check(self) -> str:
        """Proves what can be proved without sending anything, and says what that was."""

    @abstractmethod
    def create(self, message: Message, guard: Guard) -> Ref:
        """Opens the ticket with one request, never repeated, and calls `guard` just before that leaves."""

    @abstractmethod
    def update(self, ref: Ref, message: Message) -> None: ...

    def find(self, key: str, not_before: float) -> Ref | None:
        """The ticket with this key, open or closed."""
        return None

    def has_comment(self, ref: Ref, message_id: str) -> bool:
        """Whether the ticket has the comment with this `Message.id`. Asked when a crash or a lost reply left doubt."""
        return False

    def is_closed(self, ref: Ref) -> bool:
        return False

    def set_closed(self, ref: Ref, closed: bool) -> None:  # noqa: B027 (only trackers have a state)
        """Closes or reopens the ticket. Harmless to repeat."""

    def close(self) -> None:  # noqa: B027
        """Releases connections."""

    def redact(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        return text
