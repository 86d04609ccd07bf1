"""What `rules test` prints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.text import counted, printable, some
from schemas.records import Incident

_CHANGES_SHOWN = 5
_SAMPLE_LENGTH = 160


class Change(NamedTuple):
    """How one attempt reads with the site's rules."""

    submit_host: str | None
    job: str | None
    fields: tuple[tuple[str, object, object], ...]  # name, without the rules, with them
    wording: tuple[str, ...]  # fields whose words alone differ


class Entry(NamedTuple):
    """A rule or a cause of the site's file."""

    name: str
    matches: int  # lines for a rule, attempts for a cause
    sample: str | None
    changes: list[Change]
    disabled: bool = False


class Trial(NamedTuple):
    entries: list[Entry]
    other_changes: list[Change]
    attempts: int
    changed: int
    incidents_before: list[Incident]
    incidents_after: list[Incident]

    @property
    def unmatched(self) -> list[str]:
        return [entry.name for entry in self.entries if not entry.matches]


def describe_trial(trial: Trial) -> str:
    return "\n".join(map(printable, _lines(trial)))


def trial_json(trial: Trial) -> dict[str, object]:
    def changes(found: Sequence[Change]) -> list[dict[str, object]]:
        return [
            {
                "submit_host": change.submit_host,
                "job": change.job,
                "without": {name: was for name, was, _ in change.fields},
                "with": {name: now for name, _, now in change.fields},
                "reworded": change.wording,
            }
            for change in found
        ]

    return {
        "attempts": trial.attempts,
        "changed": trial.changed,
        "rules": [{**entry._asdict(), "changes": changes(entry.changes)} for entry in trial.entries],
        "other_changes": changes(trial.other_changes),
        "never_matched": trial.unmatched,
        "incidents_without": [incident.title for incident in trial.incidents_before],
        "incidents_with": [incident.title for incident in trial.incidents_after],
    }


def _lines(trial: Trial) -> Iterator[str]:
    for entry in trial.entries:
        if not entry.matches:
            continue
        changed = f"changed {counted(len(entry.changes), 'attempt')}"
        if entry.name.startswith("cause "):
            failed = f"{entry.name}: {counted(entry.matches, 'attempt')} failed with it"
            yield f"{failed}, {changed}" if entry.changes else failed
        else:
            verb = "is disabled, and would have matched" if entry.disabled else "matched"
            yield f"{entry.name}: {verb} {counted(entry.matches, 'line')}, {changed}"
        if entry.sample:
            yield f"  such as  {entry.sample[:_SAMPLE_LENGTH]}"
        yield from _grouped(entry.changes)
    if trial.other_changes:
        yield "Changed by these rules together:"
        yield from _grouped(trial.other_changes)
    if trial.unmatched:
        yield f"Never matched: {', '.join(trial.unmatched)}"
    before, after = ({one.title for one in found} for found in (trial.incidents_before, trial.incidents_after))
    yield from (f"Incident gone: {title}" for title in sorted(before - after))
    yield from (f"Incident new:  {title}" for title in sorted(after - before))
    yield f"The rules change {trial.changed:,} of {counted(trial.attempts, 'attempt')}."


def _grouped(changes: Sequence[Change]) -> Iterator[str]:
    alike: dict[str, list[str]] = defaultdict(list)
    for change in changes:
        parts = [f"{name} {_shown(name, was)} -> {_shown(name, now)}" for name, was, now in change.fields]
        alike[", ".join(parts) or f"other {', '.join(change.wording)}"].append(change.job or "unknown")
    ordered = sorted(alike.items(), key=lambda item: (-len(item[1]), item[0]))
    for what, jobs in ordered[:_CHANGES_SHOWN]:
        yield f"  {len(jobs):>7,}  {what} (job {some(sorted(set(jobs)), shown=3)})"
    if rest := ordered[_CHANGES_SHOWN:]:
        yield f"  {sum(len(jobs) for _, jobs in rest):>7,}  in other ways; --json has all"


def _shown(name: str, value: object) -> str:
    return "none" if value is None else "named" if name == "file" else str(value)
