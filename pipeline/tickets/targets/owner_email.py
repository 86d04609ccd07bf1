"""Mail to the user whose own mistake an incident is. Only the settings give addresses: no log text becomes one."""

from typing import Annotated

from msgspec import Meta

from pipeline.tickets.entries import Ref
from pipeline.tickets.targets.base import Message
from pipeline.tickets.targets.email import Address, Email, MailSettings


class OwnerEmailSettings(MailSettings, kw_only=True):
    addresses: Annotated[dict[str, Address], Meta(min_length=1, description="Each user's address, by user name.")]

    def recipients(self, message: Message) -> tuple[str, ...]:
        if message.owner in self.addresses:
            return (self.addresses[message.owner],)
        return (self.reply_to or self.sender,)  # a test, or a user who has since been taken off the list


class OwnerEmail(Email):
    def update(self, ref: Ref, message: Message) -> None:
        """A user hears again only of a relapse, or if the first mail was wrong."""
        if message.event in ("reopened", "withdrawn") or (message.event == "changed" and message.retitle):
            super().update(ref, message)


SETTINGS, TARGET = OwnerEmailSettings, OwnerEmail
