"""GitHub's issues, for an account without push access: labels are dropped without a word."""

from tests.tickets.fakes.forge import MENTION, FakeForge, active_markup
from tests.tickets.fakes.server import SECRET, SECRET_VARIABLE, Refusal, demand

_BASE = "/repos/ops/pool"


class FakeGitHub(FakeForge):
    since_parameter, listed_state = "since", "open"
    state_field, to_close, to_reopen = "state", "closed", "open"
    writes_per_minute = 80
    routes = (
        ("GET", _BASE, "repository"),
        ("POST", _BASE + "/issues", "create"),
        ("GET", _BASE + "/issues", "search"),
        ("GET", _BASE + r"/issues/(\d+)", "read"),
        ("PATCH", _BASE + r"/issues/(\d+)", "edit"),
        ("POST", _BASE + r"/issues/(\d+)/comments", "comment"),
        ("GET", _BASE + r"/issues/(\d+)/comments", "comments"),
    )

    moved_to = None  # where every issue has been transferred: a whole address, up to /issues

    def answer(self, request):
        if self.moved_to and request.path.startswith(f"{_BASE}/issues/"):
            address = self.moved_to + request.path.removeprefix(_BASE)
            raise Refusal(301 if request.method == "GET" else 307, "Moved Permanently", {"Location": address})
        request.path = request.path.replace("/repositories/42", _BASE)
        return super().answer(request)

    def settings(self):
        place = {"type": "github", "url": self.url, "repository": "ops/pool"}
        return {**place, "secret_env": SECRET_VARIABLE, "search_lag": self.search_lag}

    def authorised(self, request):
        return request.headers.get("Authorization") == f"Bearer {SECRET}" and "User-Agent" in request.headers

    def throttling(self, seconds):
        return Refusal(403, "You have exceeded a secondary rate limit", {"retry-after": str(seconds)})

    def repository(self, request):
        return 200, {"has_issues": True}

    def create(self, request):
        issue = request.json
        return 201, self.shown(self.add_ticket(self.checked_title(issue["title"]), self.checked_text(issue["body"])))

    def checked_title(self, title):
        demand(0 < len(title) <= 256, 422, "title is too long")
        self.mentions += MENTION.findall(title)
        return title

    def checked_text(self, text):
        demand(len(text) <= 65_536, 422, "body is too long")
        self.mentions += active_markup(text)
        return text

    def shown(self, ticket):
        return {
            "number": ticket.number,
            "html_url": f"{self.url}/ops/pool/issues/{ticket.number}",
            "state": "closed" if ticket.closed else "open",
            "body": ticket.body,
        }
