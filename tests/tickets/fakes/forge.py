"""What the fakes of GitHub and GitLab share."""

import re
from datetime import datetime

from markdown_it import MarkdownIt

from tests.tickets.fakes.server import FakeServer, demand

MENTION = re.compile(r"(?<![A-Za-z0-9])@[\w-]+")


def active_markup(text):
    """The mentions, images and HTML that a CommonMark parser finds outside code, but for our own marker."""
    found = []
    for block in MarkdownIt().parse(text):
        if block.type == "html_block" and not re.fullmatch(r"<!-- condorscope [\w-]+ -->\n", block.content):
            found.append(block.content)
        for token in block.children or ():
            if token.type == "text":
                found += MENTION.findall(token.content)
            elif token.type in ("image", "html_inline"):
                found.append(token.content)
    return found


class FakeForge(FakeServer):
    """A subclass gives `shown`, `checked_title` and `checked_text`, and names its listing's parameters."""

    def search(self, request):
        query = request.query
        since = datetime.fromisoformat(query.get(self.since_parameter, "1970-01-01T00:00:00Z")).timestamp()
        newest_first = [self.shown(ticket) for ticket in reversed(self.searchable()) if ticket.created >= since]
        issues = [issue for issue in newest_first if query.get("state", self.listed_state) in ("all", issue["state"])]
        size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        return 200, issues[(page - 1) * size : page * size]

    def read(self, request, number):
        return 200, self.shown(self.ticket(number))

    def edit(self, request, number):
        ticket, change = self.ticket(number), request.json
        if self.state_field in change:
            demand(change[self.state_field] in (self.to_close, self.to_reopen), 400, f"{self.state_field} is invalid")
            ticket.closed = change[self.state_field] == self.to_close
        if "title" in change:
            ticket.title = self.checked_title(change["title"])
        return 200, self.shown(ticket)

    def comment(self, request, number):
        self.ticket(number).comments.append(self.checked_text(request.json["body"]))
        return 201, {"id": 1}

    def comments(self, request, number):
        size, page = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        return 200, [{"body": text} for text in self.ticket(number).comments[(page - 1) * size : page * size]]
