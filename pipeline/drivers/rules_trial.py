"""Saved logs analysed without and with a site's rules, to see what each rule does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from pipeline.drivers.local import LocalDriver, Outlook
from pipeline.knowledge.model import Rule
from pipeline.knowledge.tables import Knowledge, in_use, load_knowledge, read_rules
from pipeline.read.logs import LogSet
from pipeline.reports.rules import Change, Entry, Trial
from pipeline.settings.root import Settings
from schemas.records import Attempt, Incident

# What a rule can say of an attempt. Advice is compared only as same or other, since it names each job.
_SHOWN = ("outcome", "cause", "side", "phase", "held", "eviction_reason", "file")
_WORDING = ("summary", "next_step", "suspects", "codes")
_COMPARED_LENGTH = 400


class _Run(NamedTuple):
    attempts: dict[str, Attempt]
    incidents: list[Incident]
    matches: Counter[str]  # by rule
    samples: dict[str, str]
    rules_by_text: dict[str, set[str]]


def try_rules(logs: LogSet, settings: Settings) -> Trial:
    """Reads the logs twice, however many rules `settings.logs.rules` has."""
    path = settings.logs.rules
    assert path
    built_in, own = load_knowledge(), read_rules(path)
    before, after = (_run(logs, settings, path, knowledge, own.site_rules) for knowledge in (built_in, own))
    causes = [name for name, cause in own.causes.items() if cause != built_in.causes.get(name)]
    changes: dict[str, list[Change]] = defaultdict(list)
    changed = list(_changes(before.attempts, after.attempts))
    for change, attempts in changed:
        rules = {rule for run in (before, after) for one in attempts for rule in _rules_behind(one, run)}
        for name in rules or {f"cause {one.cause}" for one in attempts if one.cause in causes} or {""}:
            changes[name].append(change)
    entries = []
    for name in own.site_rules:
        disabled = own.rules[name].disabled
        run = before if disabled else after
        entries.append(Entry(name, run.matches[name], run.samples.get(name), changes[name], disabled))
    failures = Counter(attempt.cause for attempt in after.attempts.values())
    entries += [Entry(f"cause {name}", failures[name], None, changes[f"cause {name}"]) for name in causes]
    return Trial(entries, changes[""], len(after.attempts), len(changed), before.incidents, after.incidents)


def _run(logs: LogSet, settings: Settings, path: str, knowledge: Knowledge, watched: Iterable[str]) -> _Run:
    run, names = _Run({}, [], Counter(), {}, defaultdict(set)), set(watched)

    def note(rule: Rule, text: str) -> None:
        if rule.id in names:
            run.matches[rule.id] += 1
            run.samples.setdefault(rule.id, text)
            run.rules_by_text[_comparable(text)].add(rule.id)

    in_use[path] = replace(knowledge, on_match=note)
    try:
        driver, outlook = LocalDriver(settings), Outlook()
    finally:
        del in_use[path]

    def results() -> Iterator[object]:
        yield from chain.from_iterable(map(driver.feed, logs.chunks()))
        yield from driver.finish()

    for item in results():
        outlook.note(item)
        if isinstance(item, Attempt):
            run.attempts[item.id] = item
            if item.superseded:
                del run.attempts[item.id]
    run.incidents.extend(outlook.incidents())
    return run


def _comparable(text: str) -> str:
    """An attempt's lines are cut short, and lack the details of addresses."""
    return " ".join(part.partition("?")[0] for part in text.split(">"))[:_COMPARED_LENGTH]


def _rules_behind(attempt: Attempt, run: _Run) -> set[str]:
    texts = [attempt.error, attempt.hold_reason, *(line.text for line in attempt.lines)]
    return {rule for text in texts if text for rule in run.rules_by_text.get(_comparable(text), ())}


def _changes(before: dict[str, Attempt], after: dict[str, Attempt]) -> Iterator[tuple[Change, list[Attempt]]]:
    for id_ in sorted(before.keys() | after.keys()):
        old, new = before.get(id_), after.get(id_)
        attempts = [one for one in (old, new) if one]
        if old and new:
            pairs = [(name, getattr(old, name), getattr(new, name)) for name in _SHOWN]
            fields = tuple((name, was, now) for name, was, now in pairs if was != now)
            wording = tuple(name for name in _WORDING if not fields and getattr(old, name) != getattr(new, name))
        else:
            fields, wording = (("outcome", old and old.outcome, new and new.outcome),), ()
        if fields or wording:
            yield Change(attempts[-1].submit_host, attempts[-1].job, fields, wording), attempts
