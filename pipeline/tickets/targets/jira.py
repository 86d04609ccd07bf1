"""Jira Cloud, whose text is Atlassian Document Format, and Jira Data Center, whose text is wiki markup."""

import json
import re
from typing import Annotated, Any, Literal
from urllib.parse import quote

import httpx
from msgspec import Meta, field

from pipeline.settings.tickets import TrackerSettings
from pipeline.tickets.document import LEFT_OUT, Block, Document, cut_title, write_within
from pipeline.tickets.entries import Ref
from pipeline.tickets.markup import runs
from pipeline.tickets.targets.access import required_secret
from pipeline.tickets.targets.base import Guard, Message, TargetError, comment_mark
from pipeline.tickets.targets.http import HttpTarget, basic_auth

_SUMMARY_LIMIT = 255
_TEXT_LIMIT = 32_767
_LOGIN_FAILURES = ("AUTHENTICATED_FAILED", "AUTHENTICATION_DENIED")
_GATEWAY = re.compile(r"/ex/jira/[^/]+\Z")  # how `url` ends for scoped and service-account tokens


class JiraSettings(TrackerSettings, kw_only=True):
    url: str
    project: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]*\Z", description="The project's key.")]
    edition: Literal["cloud", "data_center"] = "cloud"
    user: Annotated[str | None, Meta(description="The account's mail address; Cloud needs it.")] = None
    issue_type: str = "Task"
    labels: tuple[Annotated[str, Meta(pattern=r"^\S+\Z")], ...] = ("condorscope",)
    fields: Annotated[dict[str, Any], Meta(description="Further fields of a new issue.")] = field(default_factory=dict)
    close_transition: Annotated[str | None, Meta(description="Default: the first that leads to Done.")] = None
    reopen_transition: Annotated[str | None, Meta(description="Default: the first that leaves Done.")] = None
    search_lag: Annotated[float, Meta(ge=0)] = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.edition == "cloud" and not self.user:
            raise ValueError('Jira Cloud needs user, the account\'s mail address; or set edition = "data_center"')


class Jira(HttpTarget):
    def __init__(self, options: JiraSettings, timeout: float) -> None:
        token = required_secret(options, "the API token")
        self._cloud, self._site = options.edition == "cloud", options.url.rstrip("/")
        authorization = basic_auth(options.user, token) if options.user else f"Bearer {token}"
        url = f"{self._site}/rest/api/{3 if self._cloud else 2}"
        super().__init__(options, timeout, url, token, {"Authorization": authorization})
        self._options, self.search_lag = options, options.search_lag

    def check_answer(self, response: httpx.Response) -> None:
        """Raises for a failed login. Jira serves such a request as anonymous, so a search would just find nothing."""
        if (reason := response.headers.get("x-seraph-loginreason", "")) in _LOGIN_FAILURES:
            raise TargetError(
                f"Jira refused the login ({reason}): check the secret, which may have expired", permanent=True
            )

    @staticmethod
    def preview(options: JiraSettings, message: Message) -> str:
        return f"{cut_title(message.title, _SUMMARY_LIMIT)}\n\n{_written(options, message)}"

    def check(self) -> str:
        options = self._options
        types = [one["name"] for one in self.get(f"/project/{options.project}")["issueTypes"]]
        if options.issue_type not in types:
            raise TargetError(f"set issue_type to one of {', '.join(types)}", permanent=True)
        return f"the token can read {options.project}, which has the issue type {options.issue_type}"

    def create(self, message: Message, guard: Guard) -> Ref:
        fields = {
            **self._options.fields,
            "project": {"key": self._options.project},
            "issuetype": {"name": self._options.issue_type},
            "summary": cut_title(message.title, _SUMMARY_LIMIT),
            "description": self._text(message),
            "labels": [*self._options.labels, message.key],
        }
        return self._ref(self.post("/issue", {"fields": fields}, guard))

    def find(self, key: str, not_before: float) -> Ref | None:
        jql = f'project = "{self._options.project}" AND labels = "{key}" ORDER BY created ASC'
        search = {"jql": jql, "fields": ["labels"], "maxResults": 10}
        issues = self.call("POST", "/search/jql" if self._cloud else "/search", search)["issues"]
        return next((self._ref(issue) for issue in issues if key in issue["fields"]["labels"]), None)

    def has_comment(self, ref: Ref, message_id: str) -> bool:
        latest = self.get(f"/issue/{ref.id}/comment", orderBy="-created", maxResults=100)["comments"]
        return any(message_id in json.dumps(comment["body"]) for comment in latest)

    def is_closed(self, ref: Ref) -> bool:
        return _is_done(self.get(f"/issue/{ref.id}", fields="status")["fields"]["status"])

    def update(self, ref: Ref, message: Message) -> None:
        if message.retitle:
            try:
                self.call("PUT", f"/issue/{ref.id}", {"fields": {"summary": cut_title(message.title, _SUMMARY_LIMIT)}})
            except TargetError as error:
                if not error.permanent:  # many workflows forbid edits and still take the comment
                    raise
        self.post(f"/issue/{ref.id}/comment", {"body": self._text(message)})

    def set_closed(self, ref: Ref, closed: bool) -> None:
        if self.is_closed(ref) == closed:
            return
        setting = "close_transition" if closed else "reopen_transition"
        wanted: str | None = getattr(self._options, setting)
        offered = self.get(f"/issue/{ref.id}/transitions")["transitions"]
        for transition in offered:
            if transition["name"].casefold() == wanted.casefold() if wanted else _is_done(transition["to"]) == closed:
                self.post(f"/issue/{ref.id}/transitions", {"transition": {"id": transition["id"]}})
                return
        names = ", ".join(transition["name"] for transition in offered) or "none"
        raise TargetError(f"set {setting} to a transition that {ref.id} offers: {names}", permanent=True)

    def _text(self, message: Message) -> Any:
        text = _written(self._options, message)
        return json.loads(text) if self._cloud else text

    def _ref(self, issue: dict[str, Any]) -> Ref:
        key = quote(issue["key"], safe="")
        if _GATEWAY.search(self._site):  # it serves no pages, so it is asked for the address that people use
            try:
                self._site = str(self.get("/serverInfo")["baseUrl"]).rstrip("/")
            except TargetError:
                return Ref(key)
        return Ref(key, f"{self._site}/browse/{key}")


def _is_done(status: dict[str, Any]) -> bool:
    return bool(status["statusCategory"]["key"] == "done")


def _written(options: JiraSettings, message: Message) -> str:
    write = _adf if options.edition == "cloud" else _wiki
    return write_within(message.comment, lambda part: write([*part, *comment_mark(message)]), _TEXT_LIMIT)


def _adf(document: Document) -> str:
    return json.dumps({"type": "doc", "version": 1, "content": [_adf_block(block) for block in document]})


def _adf_block(block: Block) -> dict[str, Any]:
    if block.kind == "code":
        return {"type": "codeBlock", "content": [{"type": "text", "text": "\n".join(block.lines)}]}
    if block.kind == "link":
        label, address = block.lines
        link = {"type": "text", "text": label, "marks": [{"type": "link", "attrs": {"href": address}}]}
        return {"type": "paragraph", "content": [link]}
    paragraphs = [{"type": "paragraph", "content": [{"type": "text", "text": line}]} for line in block.lines]
    if block.kind == "list":
        return {"type": "bulletList", "content": [{"type": "listItem", "content": [one]} for one in paragraphs]}
    return {**paragraphs[0], "type": "heading", "attrs": {"level": 2}} if block.kind == "heading" else paragraphs[0]


def _wiki(document: Document) -> str:
    return "\n\n".join(map(_wiki_block, document))


def _wiki_block(block: Block) -> str:
    if block.kind == "code":
        # Nothing can be escaped inside the macro, so its end tag and mentions are spelled as a terminal would.
        text = re.sub(r"(?i)\{(?=noformat)|\[(?=~)", lambda found: f"\\x{ord(found[0]):x}", "\n".join(block.lines))
        return LEFT_OUT if block.is_spoiled_as(text) else f"{{noformat}}\n{text}\n{{noformat}}"
    if block.kind == "link":
        return "[{}|{}]".format(*block.lines)
    prefix = {"heading": "h2. ", "list": "* ", "paragraph": ""}[block.kind]
    return "\n".join(prefix + _wiki_line(line) for line in block.lines)


def _wiki_line(line: str) -> str:
    """Writes literal text as entities, because a backslash cannot be escaped: two are a line break."""

    def entities(text: str) -> str:
        return re.sub(r"[^\w ,./]|_", lambda found: f"&#{ord(found[0])};", text)

    return "".join(f"{{{{{entities(run)}}}}}" if literal else run for run, literal in runs(line))


SETTINGS, TARGET = JiraSettings, Jira
