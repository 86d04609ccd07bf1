"""GitLab issues."""

from typing import Annotated, Any, Literal
from urllib.parse import quote

from msgspec import Meta

from pipeline.settings.tickets import TrackerSettings
from pipeline.tickets.entries import Ref
from pipeline.tickets.targets.access import required_secret
from pipeline.tickets.targets.base import Guard, Message, TargetError
from pipeline.tickets.targets.forge import find_marked, has_marked, issue_text, issue_title
from pipeline.tickets.targets.http import HttpTarget

# GitLab counts a description in bytes (1 MiB) and a note in characters (a million): this is within both.
_TEXT_LIMIT = 330_000


class GitLabSettings(TrackerSettings, kw_only=True):
    project: Annotated[str, Meta(min_length=1, description="Its path, such as ops/pool.")]
    url: str = "https://gitlab.com"
    issue_type: Literal["issue", "incident"] = "issue"
    labels: tuple[str, ...] = ("condorscope",)


class GitLab(HttpTarget):
    def __init__(self, options: GitLabSettings, timeout: float) -> None:
        token = required_secret(options, "the access token")
        url = f"{options.url.rstrip('/')}/api/v4/projects/{quote(options.project, safe='')}"
        super().__init__(options, timeout, url, token, {"PRIVATE-TOKEN": token})
        self._options, self.search_lag = options, options.search_lag

    @staticmethod
    def preview(options: object, message: Message) -> str:
        return f"{issue_title(message)}\n\n{issue_text(message, _TEXT_LIMIT)}"

    def check(self) -> str:
        if self.get("").get("issues_access_level") == "disabled":
            raise TargetError(f"{self._options.project} has issues switched off", permanent=True)
        return f"the token can read {self._options.project}"

    def create(self, message: Message, guard: Guard) -> Ref:
        issue = {
            "title": issue_title(message),
            "description": issue_text(message, _TEXT_LIMIT),
            "labels": ",".join(self._options.labels),
            "issue_type": self._options.issue_type,
        }
        return _ref(self.post("/issues", issue, guard))

    def find(self, key: str, not_before: float) -> Ref | None:
        def list_page(since: str, page: int, size: int) -> Any:
            return self.get("/issues", state="all", created_after=since, page=page, per_page=size)

        issue = find_marked(key, not_before, "description", list_page)
        return _ref(issue) if issue else None

    def has_comment(self, ref: Ref, message_id: str) -> bool:
        return has_marked(message_id, lambda page, size: self.get(f"/issues/{ref.id}/notes", page=page, per_page=size))

    def is_closed(self, ref: Ref) -> bool:
        return bool(self.get(f"/issues/{ref.id}")["state"] == "closed")

    def update(self, ref: Ref, message: Message) -> None:
        if message.retitle:
            self.call("PUT", f"/issues/{ref.id}", {"title": issue_title(message)})
        self.post(f"/issues/{ref.id}/notes", {"body": issue_text(message, _TEXT_LIMIT)})

    def set_closed(self, ref: Ref, closed: bool) -> None:
        self.call("PUT", f"/issues/{ref.id}", {"state_event": "close" if closed else "reopen"})


def _ref(issue: dict[str, Any]) -> Ref:
    return Ref(str(int(issue["iid"])), str(issue["web_url"]))


SETTINGS, TARGET = GitLabSettings, GitLab
