"""Loads the built-in knowledge files and an admin's own, and checks the admin's."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pipeline.errors import UserError
from pipeline.knowledge.commands import CommandRule, problem_with_command
from pipeline.knowledge.model import EVENT_GROUPS, Cause, FileError, HoldCode, Message, Reason, Rule
from pipeline.settings.load import read_toml, suggestion

_DATA = Path(__file__).with_name("data")
# Earlier files are tried first.
_FILES = (
    *("evictions", "checkpoints", "plugins", "transfer", "containers", "credentials", "execution", "limits"),
    *("activation", "connection", "daemons", "lifecycle", "changes", "fallback", "codes", "commands"),
)
# An override of the first field leaves the second behind, which was written to go with the built-in value.
_GOES_WITH = {"next_step": "next_step_windows", "pattern": "of_plugin"}
_OVERRIDES = ("summary", "next_step", "suspects", "side", "phase")
_RULE_TYPES: dict[str, type[Rule]] = {
    "message": Message,
    "reason": Reason,
    "file_error": FileError,
    "hold_code": HoldCode,
}
_LITERAL_START = re.compile(r"(\.\*\??|\(\?P<name>\\S\*\))?((?:(?:[^\\.^$*+?{}\[\]|()]|\\[^A-Za-z0-9])(?![*+?{]))*)")
_CHOICE = re.compile(r"(?:\[([A-Za-z]+)\]|\((?:\?:|\?P<\w+>)((?:[^\\()\[|]|\\[^|]|\|)*)\))(?![*?{])")
_NUMBER_GROUPS = ("pid", "status", "signal", "errno", "code", "subcode")
MIN_LEAD = 2

R = TypeVar("R", bound=Rule)


@dataclass
class Knowledge:
    causes: dict[str, Cause] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)  # in the order in which they are tried
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    commands: dict[str, CommandRule] = field(default_factory=dict)  # in the order in which they are shown
    site_rules: tuple[str, ...] = ()  # ids that the admin's file adds or changes
    on_match: Callable[[Rule, str], object] | None = field(default=None, repr=False)  # hears of each rule that is used

    def rules_of(self, rule_type: type[R]) -> list[R]:
        return [rule for rule in self.rules.values() if isinstance(rule, rule_type) and not rule.disabled]

    def matcher(self, rule: Message) -> Callable[[str], re.Match[str] | None]:
        match, on_match = re.compile(rule.pattern, re.ASCII).match, self.on_match
        if not on_match:
            return match

        def match_and_tell(text: str) -> re.Match[str] | None:
            if found := match(text):
                on_match(rule, text)
            return found

        return match_and_tell


# By path: the version of a rules file that this process has settled on, whatever the file holds by now.
in_use: dict[str, Knowledge] = {}


def lead_of(pattern: str) -> tuple[str, str]:
    """What may come before a pattern's first plain text (`.` for anything, `\\S` for a name), and that text."""
    found = _LITERAL_START.match(pattern)
    assert found
    before = "" if not found[1] else "." if found[1].startswith(".") else r"\S"
    return before, re.sub(r"\\(.)", r"\1", found[2])


def beginnings_of(pattern: str) -> list[str]:
    """The lead, with each text that a choice such as `[Cc]` or `(?:TERM|QUIT)` right after it allows."""
    found = _LITERAL_START.match(pattern)
    assert found
    lead, rest = lead_of(pattern)[1], pattern[found.end() :]
    if not (choice := _CHOICE.match(rest)):
        return [lead]
    ways = list(choice[1]) if choice[1] else choice[2].split("|")
    return [lead + (text if not before else "") for before, text in map(lead_of, ways)]


def load_knowledge(rules_path: str | None = None) -> Knowledge:
    return _built_in() if rules_path is None else in_use.get(rules_path) or read_rules(rules_path)


def read_rules(rules_path: str) -> Knowledge:
    """The built-in knowledge as a site's file changes it. Raises UserError for a fault in that file."""
    built_in = _built_in()
    own = _read(Path(rules_path), built_in)
    knowledge = Knowledge(
        causes=built_in.causes | own.causes,
        # New rules go first; an override keeps the place of the rule that it replaces.
        rules={name: rule for name, rule in own.rules.items() if name not in built_in.rules}
        | {name: _yielding(rule, built_in, own) for name, rule in built_in.rules.items()}
        | own.rules,
        codes={name: table | own.codes.get(name, {}) for name, table in built_in.codes.items()},
        commands={name: one for name, one in own.commands.items() if name not in built_in.commands}
        | built_in.commands
        | own.commands,
        site_rules=tuple(own.rules),
    )
    for rule in own.rules.values():
        if problem := problem_with(rule, knowledge):
            raise UserError(f"{rules_path}: rule {rule.id}: {problem}")
    for command in own.commands.values():
        if problem := problem_with_command(command, knowledge.causes):
            raise UserError(f"{rules_path}: command {command.id}: {problem}")
    if unknown := own.codes.keys() - built_in.codes.keys():
        raise UserError(f"{rules_path}: no code table {min(unknown)}; there are {', '.join(built_in.codes)}")
    return knowledge


def _yielding(rule: Rule, built_in: Knowledge, own: Knowledge) -> Rule:
    """A built-in rule without what it says in place of its cause, where the site has changed that cause."""
    if rule.cause not in own.causes:
        return rule
    before, after = built_in.causes[rule.cause], own.causes[rule.cause]
    changed = [name for name in _OVERRIDES if getattr(before, name) != getattr(after, name)]
    return msgspec.structs.replace(rule, **dict.fromkeys(changed + ["next_step_windows"] * ("next_step" in changed)))


def problem_with(rule: Rule, knowledge: Knowledge) -> str | None:
    for cause in (rule.cause, rule.in_transfer):
        if cause and cause not in knowledge.causes:
            return f"cause {cause} is not defined{suggestion(cause, knowledge.causes) or f': add [cause.{cause}]'}"
    if rule.eviction and rule.eviction not in knowledge.codes["eviction"]:
        return f"the eviction {rule.eviction} is not in [codes.eviction]"
    if not isinstance(rule, Message | Reason | FileError):
        return None
    try:
        groups = re.compile(rule.file_pattern if isinstance(rule, FileError) else rule.pattern, re.ASCII).groupindex
    except (re.error, ValueError) as error:
        return f"the pattern is no regular expression: {error}"
    if isinstance(rule, FileError):
        return None
    for name in _NUMBER_GROUPS:
        if name in groups and not re.search(rf"\(\?P<{name}>(-\??)?(\\d|\[0-9\]|\d)", rule.pattern):
            return f"the group {name} must match digits"
    if isinstance(rule, Message):
        if len(lead_of(rule.pattern)[1]) < MIN_LEAD:
            return f"the pattern must begin with {MIN_LEAD} or more plain characters, or with .* and then those"
        if "|" in _without_groups(rule.pattern):
            return "put each | inside parentheses, after the plain characters"
        if rule.event and rule.event not in EVENT_GROUPS:
            return f"there is no event {rule.event}{suggestion(rule.event, EVENT_GROUPS)}"
        if missing := [name for name in EVENT_GROUPS.get(rule.event or "", ()) if name not in groups]:
            return f"the event {rule.event} needs the group (?P<{missing[0]}>...)"
    return None


def _without_groups(pattern: str) -> str:
    text, found = re.sub(r"\\.|\[(?:\\.|[^\]\\])+\]", "", pattern), 1
    while found:
        text, found = re.subn(r"\([^()]*\)", "", text)
    return text


@cache
def _built_in() -> Knowledge:
    knowledge = Knowledge()
    for name in _FILES:
        part = _read(_DATA / f"{name}.toml", knowledge)
        knowledge.causes |= part.causes
        knowledge.rules |= part.rules
        knowledge.codes |= part.codes
        knowledge.commands |= part.commands
    return knowledge


def _read(path: Path, base: Knowledge) -> Knowledge:
    """An entry whose id is in `base` needs only the fields that it changes."""
    knowledge = Knowledge()
    for section, entries in read_toml(path).items():
        if section == "cause":
            for name, values in _convert(entries, dict[str, dict[str, Any]], f"{path}: [cause]").items():
                knowledge.causes[name] = _convert(
                    _changed(base.causes.get(name), values), Cause, f"{path}: cause {name}"
                )
        elif section == "codes":
            knowledge.codes = _convert(entries, dict[str, dict[str, str]], f"{path}: [codes]")
        elif section == "command":
            for number, values in enumerate(_convert(entries, list[dict[str, Any]], f"{path}: [[command]]"), 1):
                name = str(values.get("id", f"number {number}"))
                if name in knowledge.commands:
                    raise UserError(f"{path}: command {name} is defined twice")
                fields = _changed(base.commands.get(name), values)
                knowledge.commands[name] = _convert(fields, CommandRule, f"{path}: command {name}")
        elif section in _RULE_TYPES:
            for number, values in enumerate(_convert(entries, list[dict[str, Any]], f"{path}: [[{section}]]"), 1):
                name = str(values.get("id", f"number {number}"))
                if name in knowledge.rules:
                    raise UserError(f"{path}: rule {name} is defined twice")
                fields = _changed(base.rules.get(name), values)
                knowledge.rules[name] = _convert(fields, _RULE_TYPES[section], f"{path}: rule {name}")
        else:
            known = [*_RULE_TYPES, "cause", "codes", "command"]
            raise UserError(f"{path}: unknown section {section}{suggestion(section, known)}")
    return knowledge


def _changed(entry: Cause | Rule | CommandRule | None, values: dict[str, Any]) -> dict[str, Any]:
    outdated = {_GOES_WITH.get(name) for name in values}
    return {name: value for name, value in msgspec.to_builtins(entry or {}).items() if name not in outdated} | values


T = TypeVar("T")


def _convert(values: object, shape: type[T], where: str) -> T:
    try:
        return msgspec.convert(values, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{where}: {error}".replace("`$.", "`")) from None
