"""Logs at rest through the in-process driver, and into a store if there is one."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pipeline.drivers.local import Outlook
from pipeline.drivers.resume.run import Run
from pipeline.drivers.spool import AttemptSpool
from pipeline.read.logs import LogSet
from pipeline.reports.summary import Reading
from pipeline.settings.root import Settings
from schemas.records import Attempt, Finding, Incident, Record


@dataclass
class Analysis:
    attempts: AttemptSpool
    incidents: list[Incident]
    findings: list[Finding]
    reading: Reading


def analyze_logs(
    logs: LogSet,
    settings: Settings,
    attempts: AttemptSpool,
    directory: Path | None = None,
    progress: Callable[[int], object] = lambda _: None,
    say: Callable[[str], object] = lambda _: None,
) -> Analysis:
    """With a store that held earlier logs, the result is all that it knows of the time that these logs cover."""
    outlook = Outlook()

    def note(records: list[Record]) -> None:
        if not run.resumed:
            attempts.add(record for record in records if isinstance(record, Attempt))
            for record in records:
                outlook.note(record)

    def goes_on() -> bool:
        progress(logs.bytes_read)
        return True

    with Run(settings, directory, note, say=say) as run:
        run.read(logs, goes_on)
        run.commit(finish=True)
        if run.store and run.resumed:
            pool, (since, until) = settings.pool, run.files.span()
            attempts.add(run.store.attempts(pool=pool, ended_since=since, until=until))
            for record in chain(
                run.store.incidents(pool=pool, since=since, until=until), run.store.findings(pool=pool)
            ):
                outlook.note(record)
    counts = run.counts
    lines = counts.read - counts.blank + run.files.lines_skipped
    reading = Reading(logs.files, lines, counts.without_header, counts.not_utf8, logs.problems)
    return Analysis(attempts, outlook.incidents(), outlook.findings(), reading)
