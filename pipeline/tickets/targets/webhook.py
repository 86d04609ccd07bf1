"""A JSON webhook, signed with HMAC-SHA256 over the message's id, the time and the body."""

import base64
import hmac
import json
import time

import msgspec

from pipeline.answers import answered_json
from pipeline.settings.tickets import RemoteSettings
from pipeline.tickets.entries import Ref
from pipeline.tickets.markup import markdown
from pipeline.tickets.targets.access import required_secret
from pipeline.tickets.targets.base import Guard, Message
from pipeline.tickets.targets.http import HttpTarget
from schemas.records import Incident

PAYLOAD_VERSION = 1


class WebhookSettings(RemoteSettings, kw_only=True):
    url: str


class Webhook(HttpTarget):
    def __init__(self, options: WebhookSettings, timeout: float) -> None:
        super().__init__(options, timeout, options.url)
        self._secret = required_secret(options, "the signing key")
        self.secrets = (self._secret,)

    @staticmethod
    def preview(options: object, message: Message) -> str:
        payload = {
            "version": PAYLOAD_VERSION,
            "id": message.id,
            "ticket": message.key,
            "event": message.event,
            "open": message.open,
            "pool": message.pool,
            "title": message.title,
            "text": markdown(message.comment),
            "link": message.link,
            "incident": _fields(message.incident) if message.incident else None,
            "folded": [_fields(incident) for incident in message.folded],
            **answered_json(message.said),
        }
        return json.dumps(msgspec.to_builtins(payload), indent=2)

    def check(self) -> str:
        return self.reach()

    def create(self, message: Message, guard: Guard) -> Ref:
        self._deliver(message, guard)
        return Ref(message.key)

    def update(self, ref: Ref, message: Message) -> None:
        self._deliver(message, None)

    def _deliver(self, message: Message, guard: Guard | None) -> None:
        body, stamp = self.preview(None, message).encode(), str(int(time.time()))
        signature = hmac.digest(self._secret.encode(), f"{message.id}.{stamp}.".encode() + body, "sha256")
        headers = {
            "webhook-id": message.id,
            "webhook-timestamp": stamp,
            "webhook-signature": "v1," + base64.b64encode(signature).decode(),
        }
        self.send("", body, guard, headers)


def _fields(incident: Incident) -> dict[str, object]:
    """Every field, also those at their default. The sample's lines are in the text."""
    return {name: value for name, value in msgspec.structs.asdict(incident).items() if name != "sample"}


SETTINGS, TARGET = WebhookSettings, Webhook
