"""Jira Cloud or Data Center. Tickets hold the text as a reader would see it."""

import base64
import html
import json
import re

from tests.tickets.fakes.server import SECRET, SECRET_VARIABLE, FakeServer, Refusal, demand

_USER = "ops@example.org"
_CHILDREN = {
    "doc": {"paragraph", "heading", "bulletList", "codeBlock"},
    "bulletList": {"listItem"},
    "listItem": {"paragraph"},
    "paragraph": {"text"},
    "heading": {"text"},
    "codeBlock": {"text"},
}


class FakeJira(FakeServer):
    writes_per_minute = 200

    def __init__(self, edition="cloud", gateway=False, **options):
        super().__init__(**options)
        self.edition, self._cloud = edition, edition == "cloud"
        self.token_expired = False
        self._prefix = "/ex/jira/0a1b-2c3d" if gateway else ""
        base = f"{self._prefix}/rest/api/{3 if self._cloud else 2}"
        issue = base + r"/issue/OPS-(\d+)"
        self.routes = (
            ("GET", base + "/project/OPS", "project"),
            ("GET", base + "/serverInfo", "server_info"),
            ("POST", base + "/issue", "create"),
            ("POST", base + ("/search/jql" if self._cloud else "/search"), "search"),
            ("GET", issue, "read"),
            ("PUT", issue, "edit"),
            ("POST", issue + "/comment", "comment"),
            ("GET", issue + "/comment", "comments"),
            ("GET", issue + "/transitions", "transitions"),
            ("POST", issue + "/transitions", "transit"),
        )

    def settings(self):
        place = {"type": "jira", "edition": self.edition, "url": self.url + self._prefix, "project": "OPS"}
        account = {"user": _USER} if self._cloud else {}
        return {**place, **account, "secret_env": SECRET_VARIABLE, "search_lag": self.search_lag}

    def authorised(self, request):
        basic = "Basic " + base64.b64encode(f"{_USER}:{SECRET}".encode()).decode()
        return request.headers.get("Authorization") == (basic if self._cloud else f"Bearer {SECRET}")

    def answer(self, request):
        if self.token_expired:  # the request is then anonymous, and anyone may search
            status = 200 if "/search" in request.path else 404
            raise Refusal(status, {"issues": []}, {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"})
        return super().answer(request)

    def server_info(self, request):
        return 200, {"baseUrl": "https://example.atlassian.invalid"}

    def project(self, request):
        return 200, {"issueTypes": [{"name": "Task"}, {"name": "Bug"}]}

    def create(self, request):
        fields = request.json["fields"]
        demand(fields["project"] == {"key": "OPS"}, 400, "valid project is required")
        demand(fields["issuetype"]["name"] in ("Task", "Bug"), 400, "valid issue type is required")
        demand(not any(" " in label for label in fields["labels"]), 400, "a label contains spaces")
        ticket = self.add_ticket(_summary(fields), self._text(fields["description"]), fields["labels"])
        return 201, {"id": str(10_000 + ticket.number), "key": f"OPS-{ticket.number}"}

    def search(self, request):
        search = request.json
        found = re.fullmatch(r'project = "OPS" AND labels = "(\w+)"( ORDER BY created ASC)?', search["jql"])
        demand(found, 400, "error in the JQL query")
        tickets = [ticket for ticket in self.searchable() if found[1] in ticket.labels]
        return 200, {"issues": [_shown(ticket, search.get("fields", ())) for ticket in tickets]}

    def read(self, request, number):
        return 200, _shown(self.ticket(number), request.query["fields"].split(","))

    def edit(self, request, number):
        self.ticket(number).title = _summary(request.json["fields"])
        return 204, b""

    def comment(self, request, number):
        self.ticket(number).comments.append(self._text(request.json["body"]))
        return 201, {"id": "1"}

    def comments(self, request, number):
        texts = self.ticket(number).comments[:: -1 if request.query.get("orderBy") == "-created" else 1]
        bodies = [
            {"type": "doc", "content": [{"type": "text", "text": text}]} if self._cloud else text for text in texts
        ]
        return 200, {"comments": [{"body": body} for body in bodies[: int(request.query.get("maxResults", 50))]]}

    def transitions(self, request, number):
        closed = self.ticket(number).closed
        offered = [("41", "Reopen", False)] if closed else [("21", "Start", False), ("31", "Finish", True)]
        return 200, {"transitions": [{"id": id_, "name": name, "to": _status(done)} for id_, name, done in offered]}

    def transit(self, request, number):
        offered = {one["id"]: one["to"] for one in self.transitions(request, number)[1]["transitions"]}
        demand(request.json["transition"]["id"] in offered, 400, "the transition is not valid")
        self.ticket(number).closed = offered[request.json["transition"]["id"]] == _status(True)
        return 204, b""

    def _text(self, text):
        if not isinstance(text, dict if self._cloud else str):
            raise Refusal(400, "the text has the other edition's format")
        demand(len(json.dumps(text) if self._cloud else text) <= 32_767, 400, "the entered text is too long")
        if self._cloud:
            demand((text["type"], text["version"]) == ("doc", 1), 400, "INVALID_INPUT")
            return _read_adf(text)
        self.mentions += re.findall(r"\[~[^]]*]", text)
        parts = re.split(r"(?i)\{noformat[^}]*}", text)
        if len(parts) % 2 == 0:
            self.mentions.append("an unbalanced noformat")
        parts[::2] = [self._read_wiki(part) for part in parts[::2]]
        return "".join(parts)

    def _read_wiki(self, text):
        text = re.sub(r"\{\{([^{}]*)}}", r"\1", text)
        self.mentions += re.findall(r"\{\w+[^}]*}|![^!\s]+!", text)
        return html.unescape(text.replace("\\\\", "\n").replace("\\", ""))


def _read_adf(node, parent=None):
    if node["type"] == "text":
        demand(node["text"] and (parent == "codeBlock" or "\n" not in node["text"]), 400, "INVALID_INPUT")
        return node["text"]
    children = node["content"]
    demand(children and all(child["type"] in _CHILDREN[node["type"]] for child in children), 400, "INVALID_INPUT")
    return "\n".join(_read_adf(child, node["type"]) for child in children)


def _summary(fields):
    demand(0 < len(fields["summary"]) <= 255 and "\n" not in fields["summary"], 400, "the summary is invalid")
    return fields["summary"]


def _status(done):
    return {"statusCategory": {"key": "done" if done else "indeterminate"}}


def _shown(ticket, wanted):
    known = {"status": _status(ticket.closed), "labels": ticket.labels}
    shown = {"key": f"OPS-{ticket.number}", "fields": {name: known[name] for name in wanted}}
    return {"id": str(10_000 + ticket.number), **(shown if wanted else {})}
