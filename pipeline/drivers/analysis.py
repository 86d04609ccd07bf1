"""Logs at rest through the in-process driver, and into a store if there is one."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pipeline.assemble.counts import LineCounts
from pipeline.drivers.local import LocalDriver, Outlook
from pipeline.drivers.parallel import assembled
from pipeline.drivers.spool import AttemptSpool
from pipeline.read.logs import LogSet
from pipeline.reports.summary import Reading
from pipeline.settings.root import Settings
from schemas.records import Attempt, Finding, Incident, Record

Span = tuple[float | None, float | None]


@dataclass
class Analysis:
    attempts: AttemptSpool
    incidents: list[Incident]
    findings: list[Finding]
    reading: Reading
    span: Span  # the logs' time, where a store also holds earlier ones


def analyze_logs(
    logs: LogSet,
    settings: Settings,
    attempts: AttemptSpool,
    directory: Path | None = None,
    progress: Callable[[int], object] = lambda _: None,
    say: Callable[[str], object] = lambda _: None,
    news: Callable[[list[Record]], object] = lambda _: None,
) -> Analysis:
    """With a store that held earlier logs, the result is all that it knows of the time that these logs cover.

    `news` is given each batch of records, of which later ones replace earlier ones.
    """
    outlook = Outlook()
    span: Span = (None, None)

    def note(records: list[Record]) -> None:
        news(records)
        attempts.add(record for record in records if isinstance(record, Attempt))
        for record in records:
            outlook.note(record)

    if directory:
        counts, span = _into_store(logs, settings, directory, note, progress, say)
    else:
        counts, driver, done = LineCounts(), LocalDriver(settings), 0
        with closing(assembled(logs, settings)) as parts:
            for part in parts:
                counts += part.counts
                progress(done := done + part.bytes_read)
                note(driver.take(part.records, part.time))
        note(driver.finish())
    reading = Reading(logs.files, counts.read - counts.blank, counts.without_header, counts.not_utf8, logs.problems)
    return Analysis(attempts, outlook.incidents(), outlook.findings(), reading, span)


def _into_store(
    logs: LogSet,
    settings: Settings,
    directory: Path,
    note: Callable[[list[Record]], object],
    progress: Callable[[int], object],
    say: Callable[[str], object],
) -> tuple[LineCounts, Span]:
    from pipeline.drivers.resume.run import Run

    def goes_on() -> bool:
        progress(logs.bytes_read)
        return True

    with Run(settings, directory, lambda records: run.resumed or note(records), say=say) as run:
        run.read(logs, goes_on)
        run.commit(finish=True)
        since, until = run.files.span() if run.resumed else (None, None)
        if run.store and run.resumed:
            store, pool = run.store, settings.pool
            known = chain(
                store.attempts(pool=pool, ended_since=since, until=until),
                store.incidents(pool=pool, since=since, until=until),
                store.findings(pool=pool),
            )
            while records := list[Record](islice(known, 1000)):
                note(records)
    return run.counts + LineCounts(read=run.files.lines_skipped), (since, until)
