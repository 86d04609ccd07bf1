"""GitLab's issues. Stricter than GitLab: any line that begins with a slash is a quick action, fenced or not."""

import html
import re

from tests.tickets.fakes.forge import MENTION, FakeForge, active_markup
from tests.tickets.fakes.server import SECRET, SECRET_VARIABLE, demand

_BASE = "/api/v4/projects/ops%2Fpool"


class FakeGitLab(FakeForge):
    since_parameter, listed_state = "created_after", "all"
    state_field, to_close, to_reopen = "state_event", "close", "reopen"
    writes_per_minute = 300
    routes = (
        ("GET", _BASE, "project"),
        ("POST", _BASE + "/issues", "create"),
        ("GET", _BASE + "/issues", "search"),
        ("GET", _BASE + r"/issues/(\d+)", "read"),
        ("PUT", _BASE + r"/issues/(\d+)", "edit"),
        ("POST", _BASE + r"/issues/(\d+)/notes", "comment"),
        ("GET", _BASE + r"/issues/(\d+)/notes", "comments"),
    )

    def settings(self):
        place = {"type": "gitlab", "url": self.url, "project": "ops/pool"}
        return {**place, "secret_env": SECRET_VARIABLE, "search_lag": self.search_lag}

    def authorised(self, request):
        return request.headers.get("PRIVATE-TOKEN") == SECRET

    def project(self, request):
        return 200, {"issues_access_level": "enabled"}

    def create(self, request):
        issue = request.json
        demand(isinstance(issue.get("labels", ""), str), 400, "labels is invalid")
        ticket = self.add_ticket(self.checked_title(issue["title"]), self.checked_text(issue["description"]))
        return 201, self.shown(ticket)

    def checked_title(self, title):
        demand(0 < len(title) <= 255, 400, "title is too long")
        self.mentions += MENTION.findall(html.unescape(title))
        return title

    def checked_text(self, text):
        demand(len(text.encode()) <= 1_048_576, 400, "description is too long")
        self.mentions += active_markup(text) + re.findall(r"(?m)^/\w+", text)
        return text

    def shown(self, ticket):
        return {
            "iid": ticket.number,
            "web_url": f"{self.url}/ops/pool/-/issues/{ticket.number}",
            "state": "closed" if ticket.closed else "opened",
            "description": ticket.body,
        }
