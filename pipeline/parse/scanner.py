"""Finds the few lines that a rule may know, in one regular-expression pass over a whole chunk."""

import re
from collections.abc import Callable, Iterable

from pipeline.knowledge.model import Message
from pipeline.knowledge.tables import Knowledge, beginnings_of, lead_of
from pipeline.parse.header import SHADOW_PREFIX, STAMP, STARTD_PREFIX, TAGS
from schemas.sources import SourceName

# Rules see this much of a message, which bounds the time that any pattern can take. The store keeps all of it.
MAX_MESSAGE = 4096

_AFTER_RETURN = re.compile(r"\r.*")
_PREFIXES: dict[SourceName, str] = {
    "shadow": f"(?>{SHADOW_PREFIX}|)",
    "startd": f"(?>{STARTD_PREFIX}|)",
    "starter": r"(?>\((\d{1,10}\.\d{1,10})\) ++|)()",  # the local universe
}

# Stamp (empty for a line without a header), pid tag, the prefix's two parts, the lead that matched, the message.
ScannedLine = tuple[str, str, str, str, str, str]
Candidate = tuple[Callable[[str], re.Match[str] | None], Message]  # a rule, after what matches its pattern


class Scanner:
    def __init__(self, knowledge: Knowledge, daemon: SourceName) -> None:
        rules = [rule for rule in knowledge.rules_of(Message) if daemon in rule.daemons]
        self._rules = [(lead_of(rule.pattern)[0], tuple(beginnings_of(rule.pattern)), rule) for rule in rules]
        leads = _trie(lead for before, own, _ in self._rules if not before for lead in own)
        for skipped in sorted({before for before, _, _ in self._rules if before}):
            inner = _trie(lead for before, own, _ in self._rules if before == skipped for lead in own)
            leads += rf"|(?={skipped}{{0,{MAX_MESSAGE}}}?(?:{inner}))"
        header = rf"(?>({STAMP}){TAGS}{_PREFIXES.get(daemon, '()()')}|)"
        self._find = re.compile(rf"\n{header}(?=({leads})|(?(1)(?!)))(.{{0,{MAX_MESSAGE}}}+)", re.ASCII).findall
        self.candidates = _Candidates(self._rules, knowledge)

    def scan(self, text: str) -> list[ScannedLine]:
        """Every line that begins like a rule, and every line without a header."""
        if "\r" in text:  # a message ends there
            text = _AFTER_RETURN.sub("", text)
        return self._find("\n" + text, 0, len(text) + 1 - text.endswith("\n"))

    def rule(self, rule_id: str) -> Candidate | None:
        rules = (rule for _, _, rule in self._rules if rule.id == rule_id)
        return next(((re.compile(rule.pattern, re.ASCII).match, rule) for rule in rules), None)


class _Candidates(dict[str, list[Candidate]]):
    """The rules to try for each lead. Patterns are compiled on first use, which keeps start-up short."""

    def __init__(self, rules: list[tuple[str, tuple[str, ...], Message]], knowledge: Knowledge) -> None:
        self._rules, self._matcher = rules, knowledge.matcher

    def __missing__(self, found: str) -> list[Candidate]:
        self[found] = [
            (self._matcher(rule), rule)
            for before, leads, rule in self._rules
            if found.startswith(leads) or (before and _may_follow(before, leads, found))
        ]
        return self[found]


def _may_follow(before: str, leads: tuple[str, ...], found: str) -> bool:
    """Whether a message that begins with `found` can have one of the leads after the text that a rule skips."""
    name, space, rest = found.partition(" ")
    if before == "." or not space:
        return True
    tails = (f"{name[at:]} {rest}" for at in range(len(name) + 1))
    return any(tail.startswith(lead) or lead.startswith(tail) for tail in tails for lead in leads)


def _trie(words: Iterable[str]) -> str:
    """A pattern for the longest of the words, that looks at each character once."""
    rests: dict[str, set[str]] = {}
    for word in words:
        rests.setdefault(word[:1], set()).add(word[1:])
    branches = [re.escape(first) + _trie(rests[first]) for first in sorted(rests) if first]
    if "" in rests and branches:
        branches.append("")
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})" if branches else ""
