"""The shape of a `[[command]]` entry: a command that incidents of some causes and culprits come with."""

import re
from collections.abc import Collection
from typing import Annotated, Literal

from msgspec import Meta, Struct

from pipeline.settings.load import suggestion
from schemas.records import Kind, Shell, Stage

PLACEHOLDER = re.compile(r"\{([a-z_]+)(:classad)?\}")
OWN_VALUES = {  # numbers and constraints of our own making
    *("incident", "tag", "job", "dag_job", "count", "more_memory", "more_disk"),
    *("held_jobs", "waiting_jobs", "clusters", "pilots", "at_address"),
}
NAMES = {  # from the logs, and so untrusted
    *("submit_host", "execute_host", "culprit_host", "culprit_hosts", "server", "path", "url", "web_url"),
    *("owner", "dag_file", "dag_directory", "dag_owner"),
}
_FREE_TEXT = ("path", "url", "web_url", "dag_file", "dag_directory", "pilots")  # the other names are plain words
_SCRIPT_FOLLOWS = ("-c", "/c", "/C", "-Command", "-command")
OF_A_QUEUE = frozenset(("job", "dag_job", "held_jobs", "waiting_jobs", "clusters", "dag_file"))
_NEEDS = {
    "count": "held_jobs",
    "more_memory": "held_jobs",
    "more_disk": "held_jobs",
    "dag_directory": "dag_file",
    "dag_owner": "dag_file",
}


class CommandRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: str
    stage: Stage
    purpose: str
    run: Annotated[tuple[str, ...], Meta(min_length=1)]  # the program and its arguments, unquoted
    on: Literal["any", "submit_host", "execute_host", "file_host"] = "any"
    causes: tuple[str, ...] = ()  # empty for all, here and in `kinds` and `shells`
    except_causes: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    shells: tuple[Shell, ...] = ()
    disabled: bool = False

    @property
    def placeholders(self) -> set[str]:
        return {found[1] for text in (self.purpose, *self.run) for found in PLACEHOLDER.finditer(text)}

    def fits(self, cause: str, kind: Kind) -> bool:
        wanted = (not self.causes or cause in self.causes) and (not self.kinds or kind in self.kinds)
        return wanted and cause not in self.except_causes and not self.disabled


def problem_with_command(rule: CommandRule, causes: Collection[str]) -> str | None:
    for cause in (*rule.causes, *rule.except_causes):
        if cause not in causes:
            return f"cause {cause} is not defined{suggestion(cause, causes)}"
    used = rule.placeholders
    if unknown := used - OWN_VALUES - NAMES:
        return f"there is no {{{min(unknown)}}}; there are {', '.join(sorted(OWN_VALUES | NAMES))}"
    if not re.fullmatch(r"[\w/][\w./-]*", rule.run[0], re.ASCII):
        return "`run` is a list: a program's plain name or path, and then each argument, unquoted"
    if rule.on != "submit_host" and (names := used & OF_A_QUEUE):
        return f'{{{min(names)}}} is of one queue, and needs on = "submit_host"'
    for name in sorted(used & _NEEDS.keys()):
        if _NEEDS[name] not in used:
            return f"{{{name}}} needs {{{_NEEDS[name]}}}"
    for before, word in zip(rule.run, rule.run[1:], strict=False):
        for name, is_quoted in PLACEHOLDER.findall(word):
            if name == "culprit_hosts" and word != "{culprit_hosts}":
                return "{culprit_hosts} is several arguments, and must stand alone"
            if name in _FREE_TEXT and (before in _SCRIPT_FOLLOWS or rule.run[0].endswith("ssh")):
                return f"{{{name}}} must not be part of a script, which a second shell would read"
            if name in NAMES and not is_quoted and (before.startswith("-con") or '"' in word):
                return f"within a ClassAd, write {{{name}:classad}}, with no quotes around it"
    return None
