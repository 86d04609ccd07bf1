"""Compares results with an expected.json."""

from collections import defaultdict
from datetime import datetime

from pipeline.drivers.local import analyze_records
from pipeline.read.logs import LogSet
from pipeline.settings.load import load_settings

_START_SLACK = 30


def analyze(logs):
    settings = load_settings(flags={"logs.timezone": "UTC"}, environment={})
    return analyze_records(LogSet([logs], settings).chunks(), settings)


def _differences(wanted, attempt):
    for name in ("execute_host", "slot", "starter_pid"):
        if getattr(attempt, name) != wanted.get(name):
            yield name
    if attempt.outcome != wanted.get("outcome", attempt.outcome):
        yield "outcome"
    if attempt.cause not in wanted.get("cause", [attempt.cause]):
        yield "cause"
    if attempt.file != wanted.get("file", attempt.file):
        yield "file"


def _distance(wanted, attempt, started):
    """A refused job can start again within the second; then the place tells the two apart."""
    seconds = abs(attempt.started - started)
    return (
        max(seconds, 2),
        (attempt.execute_host, attempt.slot) != (wanted["execute_host"], wanted.get("slot")),
        seconds,
    )


def attempt_misses(expected, attempts):
    """One line for each attempt that is missing, wrong or extra."""
    by_job = defaultdict(list)
    for attempt in attempts:
        by_job[attempt.submit_host, attempt.job].append(attempt)
    misses = []
    for wanted in expected["attempts"]:
        started = datetime.fromisoformat(wanted["started"]).timestamp()
        candidates = by_job[wanted["submit_host"], wanted["job"]]
        attempt = min(candidates, key=lambda found: _distance(wanted, found, started), default=None)
        if not attempt or abs(attempt.started - started) > _START_SLACK:
            misses.append(f"missing: {wanted}")
            continue
        candidates.remove(attempt)
        if wrong := {name: getattr(attempt, name) for name in _differences(wanted, attempt)}:
            misses.append(f"got {wrong} for {wanted}")
    return misses + [f"extra: {attempt}" for left in by_job.values() for attempt in left]


def storm_misses(expected, incidents):
    left = [incident for incident in incidents if incident.state in ("open", "resolved")]
    misses = []
    for storm in expected["storms"]:
        fits = [i for i in left if {"kind": i.kind, "key": i.key} in storm["any_of"] and i.cause in storm["cause"]]
        if fits:
            left.remove(fits[0])
        else:
            misses.append(f"missing: {storm}")
    return misses + [f"false incident: {incident.kind} {incident.key} {incident.cause}" for incident in left]
