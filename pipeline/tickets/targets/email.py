"""Mail: one thread per ticket."""

import base64
import logging
import smtplib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import formatdate
from typing import Annotated, Literal

from msgspec import Meta

from pipeline.settings.tickets import RemoteSettings
from pipeline.tickets.document import cut_title, write_within
from pipeline.tickets.entries import Ref
from pipeline.tickets.markup import plain_text
from pipeline.tickets.targets.access import refuse_plaintext, required_secret
from pipeline.tickets.targets.base import Guard, Message, Target, TargetError
from shippers.credentials import tls_context

log = logging.getLogger("pipeline.tickets")

_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_SUBJECT_LIMIT = 250
_TEXT_LIMIT = 100_000

Address = Annotated[str, Meta(pattern=r"^[!-~]+@[A-Za-z0-9.-]+\Z")]


class MailSettings(RemoteSettings, kw_only=True):
    host: str
    sender: Address
    reply_to: Address | None = None
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    port: Annotated[
        Annotated[int, Meta(ge=1, le=65535)] | None, Meta(description="Default: 587, 465 or 25, by tls.")
    ] = None
    user: str | None = None

    def recipients(self, message: Message) -> tuple[str, ...]:
        raise NotImplementedError


class EmailSettings(MailSettings, kw_only=True):
    to: Annotated[tuple[Address, ...], Meta(min_length=1)]

    def recipients(self, message: Message) -> tuple[str, ...]:
        return self.to


class Email(Target):
    def __init__(self, options: MailSettings, timeout: float) -> None:
        self._options, self._timeout, self._tls = options, timeout, tls_context("", options.ca_file)
        self._password = required_secret(options, "the password") if options.user else ""
        if options.user:
            on_the_wire = (self._password, f"\0{options.user}\0{self._password}")
            self.secrets = (self._password, *(base64.b64encode(text.encode()).decode() for text in on_the_wire))
            if options.tls == "none":
                refuse_plaintext(options, options.host)

    @staticmethod
    def preview(options: MailSettings, message: Message) -> str:
        return f"To: {', '.join(options.recipients(message))}\nSubject: {_subject(message)}\n\n{_text(message)}"

    def check(self) -> str:
        with self._connection():
            return f"{self._options.host} answers{' and takes the password' if self._options.user else ''}"

    def create(self, message: Message, guard: Guard) -> Ref:
        mail = self._mail(message, _subject(message))
        self._send(mail, message, guard)
        return Ref(self._message_id(message), extra={"subject": _subject(message)})

    def update(self, ref: Ref, message: Message) -> None:
        # The subject stays even for a new culprit, since some mail programs thread by it.
        mail = self._mail(message, f"Re: {ref.extra['subject']}")
        mail["In-Reply-To"] = mail["References"] = ref.id
        self._send(mail, message, lambda: None)

    def _message_id(self, message: Message) -> str:
        # One incident may have a thread for admins and one for its owner.
        return f"<{message.id}{'' if message.owner is None else '-owner'}@{self._options.sender.rpartition('@')[2]}>"

    def _mail(self, message: Message, subject: str) -> EmailMessage:
        # Long lines, or an id with a long domain would be folded into encoded words.
        mail = EmailMessage(EmailMessage().policy.clone(max_line_length=998, cte_type="7bit"))
        mail["From"] = self._options.sender
        mail["To"] = ", ".join(self._options.recipients(message))
        if self._options.reply_to:
            mail["Reply-To"] = self._options.reply_to
        mail["Subject"] = subject
        mail["Date"] = formatdate(usegmt=True)
        mail["Message-ID"] = self._message_id(message)
        mail["Auto-Submitted"] = "auto-generated"
        mail.set_content(_text(message))
        return mail

    def _send(self, mail: EmailMessage, message: Message, guard: Guard) -> None:
        with self._connection() as server:
            guard()
            refused = server.send_message(mail, self._options.sender, self._options.recipients(message))
        if refused:
            log.warning("%s refused mail to %s", self._options.host, ", ".join(refused))

    @contextmanager
    def _connection(self) -> Iterator[smtplib.SMTP]:
        options = self._options
        host, port = options.host, options.port or _PORTS[options.tls]
        try:
            if options.tls == "implicit":
                server: smtplib.SMTP = smtplib.SMTP_SSL(host, port, timeout=self._timeout, context=self._tls)
            else:
                server = smtplib.SMTP(host, port, timeout=self._timeout)
            with closing(server):
                if options.tls == "starttls":
                    server.starttls(context=self._tls)
                if options.user:
                    server.login(options.user, self._password)
                yield server
                with suppress(OSError):  # the mail has been taken
                    server.quit()
        except smtplib.SMTPRecipientsRefused as error:
            permanent = all(code >= 500 for code, _ in error.recipients.values())
            raise TargetError(f"{host} refused mail to {', '.join(error.recipients)}", permanent=permanent) from None
        except smtplib.SMTPResponseException as error:
            said = error.smtp_error if isinstance(error.smtp_error, str) else error.smtp_error.decode(errors="replace")
            raise TargetError(f"{host} answered {error.smtp_code}: {said}", permanent=error.smtp_code >= 500) from None
        except smtplib.SMTPNotSupportedError as error:
            raise TargetError(f"{host}: {error} Check tls and user.", permanent=True) from None
        except OSError as error:
            raise TargetError(f"cannot send mail through {host}:{port}: {error}", effect="unknown") from None


def _subject(message: Message) -> str:
    # An encoded word could spell a line break.
    return cut_title(message.title.replace("=?", r"=\x3f"), _SUBJECT_LIMIT)


def _text(message: Message) -> str:
    return write_within(message.comment, plain_text, _TEXT_LIMIT)


SETTINGS, TARGET = EmailSettings, Email
