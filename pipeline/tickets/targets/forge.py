"""What GitHub and GitLab have in common: Markdown issues, marked by their first line and found by listing.

Listing needs no search index, and no label, which GitHub silently drops for an account without push access.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

from pipeline.text import iso_time
from pipeline.tickets.document import cut_title, write_within
from pipeline.tickets.markup import markdown, without_mentions
from pipeline.tickets.targets.base import Message

_TITLE_LIMIT = 255
_PAGE_SIZE = 100
_CLOCK_MARGIN = 86400  # the tracker's clock may differ from ours


def issue_title(message: Message) -> str:
    return cut_title(without_mentions(message.title), _TITLE_LIMIT)


def issue_text(message: Message, limit: int) -> str:
    marker = _marker(message.key if message.event == "opened" else message.id) + "\n\n"
    return marker + write_within(message.comment, markdown, limit - len(marker))


def find_marked(
    key: str, not_before: float, text_field: str, list_page: Callable[[str, int, int], list[dict[str, Any]]]
) -> dict[str, Any] | None:
    """The issue with this key. `list_page` takes the earliest time, the page's number and its size."""
    for page in count(1):
        issues = list_page(iso_time(max(0, not_before - _CLOCK_MARGIN)), page, _PAGE_SIZE)
        for issue in issues:
            if (issue.get(text_field) or "").startswith(_marker(key)) and "pull_request" not in issue:
                return issue
        if len(issues) < _PAGE_SIZE:
            break
    return None


def has_marked(message_id: str, list_page: Callable[[int, int], list[dict[str, Any]]]) -> bool:
    """Whether an issue has this comment. `list_page` takes the page's number and its size."""
    for page in count(1):
        comments = list_page(page, _PAGE_SIZE)
        if any((comment.get("body") or "").startswith(_marker(message_id)) for comment in comments):
            return True
        if len(comments) < _PAGE_SIZE:
            break
    return False


def _marker(key: str) -> str:
    return f"<!-- condorscope {key} -->"
