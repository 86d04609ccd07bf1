"""GitHub issues."""

from typing import Annotated, Any

from msgspec import Meta

from pipeline.settings.tickets import TrackerSettings
from pipeline.tickets.entries import Ref
from pipeline.tickets.targets.access import required_secret
from pipeline.tickets.targets.base import Guard, Message, TargetError
from pipeline.tickets.targets.forge import find_marked, has_marked, issue_text, issue_title
from pipeline.tickets.targets.http import HttpTarget

_TEXT_LIMIT = 65_536
_MAX_TRANSFERS = 5


class GitHubSettings(TrackerSettings, kw_only=True):
    repository: Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+\Z", description="OWNER/NAME.")]
    url: str = "https://api.github.com"
    labels: tuple[str, ...] = ("condorscope",)


class GitHub(HttpTarget):
    def __init__(self, options: GitHubSettings, timeout: float) -> None:
        token = required_secret(options, "the access token")
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        super().__init__(options, timeout, f"{options.url.rstrip('/')}/repos/{options.repository}", token, headers)
        self._options, self.search_lag = options, options.search_lag

    @staticmethod
    def preview(options: object, message: Message) -> str:
        return f"{issue_title(message)}\n\n{issue_text(message, _TEXT_LIMIT)}"

    def check(self) -> str:
        if not self.get("")["has_issues"]:
            raise TargetError(f"{self._options.repository} has issues switched off", permanent=True)
        return f"the token can read {self._options.repository}"

    def create(self, message: Message, guard: Guard) -> Ref:
        issue = {"title": issue_title(message), "body": issue_text(message, _TEXT_LIMIT)}
        return _ref(self.post("/issues", {**issue, "labels": self._options.labels}, guard))

    def find(self, key: str, not_before: float) -> Ref | None:
        def list_page(since: str, page: int, size: int) -> Any:
            return self.get("/issues", state="all", since=since, sort="created", page=page, per_page=size)

        issue = find_marked(key, not_before, "body", list_page)
        return _ref(issue) if issue else None

    def has_comment(self, ref: Ref, message_id: str) -> bool:
        path, _ = self._locate(ref)
        return has_marked(message_id, lambda page, size: self.get(f"{path}/comments", page=page, per_page=size))

    def is_closed(self, ref: Ref) -> bool:
        try:
            return bool(self._locate(ref)[1]["state"] == "closed")
        except TargetError as error:
            if error.status == 410:  # deleted
                return True
            raise

    def update(self, ref: Ref, message: Message) -> None:
        path, _ = self._locate(ref)
        if message.retitle:
            self.call("PATCH", path, {"title": issue_title(message)})
        self.post(f"{path}/comments", {"body": issue_text(message, _TEXT_LIMIT)})

    def set_closed(self, ref: Ref, closed: bool) -> None:
        self.call("PATCH", self._locate(ref)[0], {"state": "closed" if closed else "open"})

    def _locate(self, ref: Ref) -> tuple[str, Any]:
        """The issue's path, and the issue. One that was transferred to another repository answers 301."""
        path = f"/issues/{ref.id}"
        for _ in range(_MAX_TRANSFERS):
            try:
                return path, self.get(path)
            except TargetError as error:
                if not (error.moved_to and self.is_same_server(error.moved_to)):
                    raise
                path = error.moved_to
        return path, self.get(path)


def _ref(issue: dict[str, Any]) -> Ref:
    return Ref(str(int(issue["number"])), str(issue["html_url"]))


SETTINGS, TARGET = GitHubSettings, GitHub
