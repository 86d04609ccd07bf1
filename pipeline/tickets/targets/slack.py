"""A Slack incoming webhook."""

import html
import json
from typing import Any
from urllib.parse import urlsplit

from pipeline.errors import UserError
from pipeline.settings.tickets import RemoteSettings
from pipeline.tickets.document import LEFT_OUT, Block, Document, cut_title, fit, length
from pipeline.tickets.entries import Ref
from pipeline.tickets.markup import without_mentions
from pipeline.tickets.targets.access import required_secret
from pipeline.tickets.targets.base import Guard, Message
from pipeline.tickets.targets.http import HttpTarget

_TITLE_LIMIT = 300
_SECTION_LIMIT = 3000
_MAX_BLOCKS = 48  # of 50: the title and the key take one each
_MESSAGE_LIMIT = 9000  # Slack is reported to refuse about 13,000 characters in all


class SlackSettings(RemoteSettings, kw_only=True):
    """The secret is the incoming webhook's address."""


class Slack(HttpTarget):
    pause_between = 1

    def __init__(self, options: SlackSettings, timeout: float) -> None:
        url = required_secret(options, "the webhook's address")
        if not url.startswith(("https://", "http://")):
            raise UserError("the secret must be the webhook's whole address, beginning with https://")
        super().__init__(options, timeout, url, url)
        path = urlsplit(url).path
        self.secrets += tuple(part for part in (path, path.rpartition("/")[2]) if len(part) > 4)

    @staticmethod
    def preview(options: object, message: Message) -> str:
        return json.dumps(_payload(message), indent=2)

    def check(self) -> str:
        return f"{self.reach()}; only `condorscope tickets test` can tell whether the webhook is valid"

    def create(self, message: Message, guard: Guard) -> Ref:
        self.send("", _payload(message), guard)
        return Ref(message.key)

    def update(self, ref: Ref, message: Message) -> None:
        self.send("", _payload(message))


def _payload(message: Message) -> dict[str, Any]:
    title = cut_title(without_mentions(message.title), _TITLE_LIMIT)
    title = title if message.event == "opened" else f"{message.event.capitalize()}: {title}"
    texts = [_plain(title), *map(_text, fit(message.comment, _fits))]
    blocks: list[dict[str, Any]] = [{"type": "section", "text": text} for text in texts]
    blocks.append({"type": "context", "elements": [_plain(f"condorscope {message.id}")]})
    return {"text": _escaped(title), "mrkdwn": False, "blocks": blocks}


def _fits(document: Document) -> bool:
    sizes = [length(_text(block)["text"]) for block in document]
    return len(sizes) <= _MAX_BLOCKS and max(sizes, default=0) <= _SECTION_LIMIT and sum(sizes) <= _MESSAGE_LIMIT


def _text(block: Block) -> dict[str, Any]:
    if block.kind == "code":
        # Slack has no escape for a backtick.
        text = "\n".join(block.lines).replace("`", r"\x60")
        return _plain(LEFT_OUT) if block.is_spoiled_as(text) else _marked_up(f"```\n{_escaped(text)}\n```")
    if block.kind == "link":
        return _marked_up("<{1}|{0}>".format(*map(_escaped, block.lines)))
    if block.kind == "heading" and block.lines[0].replace(" ", "").isalnum():
        return _marked_up(f"*{block.lines[0]}*")
    return _plain("\n".join(f"\N{BULLET} {line}" if block.kind == "list" else line for line in block.lines))


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text), "emoji": False}


def _marked_up(text: str) -> dict[str, Any]:
    return {"type": "mrkdwn", "text": text, "verbatim": True}  # verbatim: @channel stays a word


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


SETTINGS, TARGET = SlackSettings, Slack
