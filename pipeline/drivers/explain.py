"""Explains whatever a user brings: a paste, a tool's output, whole logs, a DAG's files, or a job's id."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from pipeline.drivers.paste import analyze_paste
from pipeline.drivers.story import JobId, Records, dag_story, records_in, stored_records, stories_of
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.paste.files import MAX_PASTE, MAX_PASTED_FILES, MAX_TOOL_OUTPUT, read_texts
from pipeline.paste.paste import Paste, read_paste
from pipeline.read.logs import LogSet
from pipeline.reports.explanation import Explanation, failed_first
from pipeline.settings.root import Settings
from pipeline.story.dag import job_stories
from pipeline.story.dag_files import DagFiles, find_dag
from pipeline.story.model import DagStory, JobStory
from pipeline.text import some
from schemas.raw import RawRecord

if TYPE_CHECKING:
    from pipeline.store.store import Store

_NOTED = 10  # unreadable files that are named, and removed jobs that are told
_TOO_LARGE = (
    f"this is no whole log, and other text may have {MAX_TOOL_OUTPUT >> 20} MiB in {MAX_PASTED_FILES} files at most; "
    "bring a part of it, such as `condor_q -hold -limit 10000`"
)


def explain_texts(texts: Sequence[tuple[str, bytes]], settings: Settings, host: str | None = None) -> Explanation:
    """`texts` are each a name, `-` for none, and its content. It opens no file, and the caller limits their size."""
    return _of_paste(read_paste(texts, settings, host), settings)


def explain_files(
    paths: Sequence[str], settings: Settings, host: str | None, stack: ExitStack, job: JobId | None = None
) -> Explanation:
    """The result can be read until `stack` is closed."""
    dag = find_dag(paths)
    if dag and (not job or job.job == dag.run.job):
        return _of_dag(dag, settings, host)
    brought = _read(dag.logs if dag else paths, settings, host)
    if not job:
        return _of_paste(brought, settings) if isinstance(brought, Paste) else _of_logs(brought, settings, stack)
    raw: Iterable[RawRecord] = brought.chunks if isinstance(brought, Paste) else brought.chunks()
    records = records_in(raw, settings, job)
    notes = brought.notes if isinstance(brought, Paste) else _problems(brought.problems)
    return _of_job(records, job, settings, notes, some([os.path.basename(path) or path for path in paths], shown=3))


def explain_stored(store: "Store", job: JobId, settings: Settings, pool: str | None) -> Explanation:
    """Its `jobs` and `dags` have a story for each submit host that has the job."""
    return _of_job(stored_records(store, job, pool), job, settings, [], store.name)


def _read(paths: Sequence[str], settings: Settings, host: str | None) -> Paste | LogSet:
    """A few small files are read as a paste. The rest is read as whole logs, and as a paste if it holds none."""
    texts = None if any(map(os.path.isdir, paths)) else read_texts(paths, MAX_PASTE, most=len(paths))
    if texts is None:
        try:
            return LogSet(paths, settings, host)
        except UserError as refusal:
            texts = read_texts(paths, MAX_TOOL_OUTPUT, most=MAX_PASTED_FILES)
            if texts is None and "condorscope explain" in str(refusal):
                raise UserError(_TOO_LARGE) from None
            if not texts or "--date-order" in str(refusal):
                raise
    return read_paste(texts, settings, host)


def _of_paste(paste: Paste, settings: Settings) -> Explanation:
    """The log of one job that ran more than once, or has not run, is brought for its story."""
    results, assumed = analyze_paste(paste, settings)
    attempts = failed_first(results.attempts)
    explanation = Explanation(attempts, results.incidents, results.findings, paste.ads, paste.notes + assumed)
    jobs = {one.job for one in attempts} | {one.job for one in results.job_events}
    submitted = any(one.kind == "submitted" and one.source != "history" for one in results.job_events)
    only_removed = not attempts and any(one.kind == "removed" for one in results.job_events)
    has_story = submitted and len(jobs) == 1 and (len(attempts) != 1 or attempts[0].outcome != "failed")
    if has_story or (only_removed and len(jobs) <= _NOTED):
        narrator = Records().narrator(load_knowledge(settings.logs.rules))
        explanation.jobs = list(job_stories(narrator, attempts, results.job_events))
    return explanation


def _of_logs(logs: LogSet, settings: Settings, stack: ExitStack) -> Explanation:
    from pipeline.drivers.analysis import analyze_logs
    from pipeline.drivers.spool import AttemptSpool

    analysis = analyze_logs(logs, settings, stack.enter_context(closing(AttemptSpool(keep_whole=True))))
    notes = _problems(analysis.reading.problems)
    return Explanation(analysis.attempts, analysis.incidents, analysis.findings, notes=notes)


def _problems(problems: Sequence[str]) -> list[str]:
    notes = [problem.partition("; `condorscope explain`")[0] for problem in problems[:_NOTED]]
    return notes + [f"{len(problems) - _NOTED:,} more files could not be read either."] * (len(problems) > _NOTED)


def _of_job(records: Records, job: JobId, settings: Settings, notes: list[str], place: str) -> Explanation:
    jobs, dags = stories_of(records, job.job, load_knowledge(settings.logs.rules))
    stories: list[JobStory | DagStory] = [*jobs, *dags]
    if not stories:
        raise UserError(f"{place} has no attempt of job {f'{job.host}#' * bool(job.host)}{job.job}, nor any event")
    if len(hosts := sorted({story.submit_host for story in stories if story.submit_host})) > 1:
        notes = [f"Job {job.job} exists on {', '.join(hosts)}; --job {hosts[0]}#{job.job} picks one.", *notes]
    return _of_stories(records, jobs, dags, notes)


def _of_dag(dag: DagFiles, settings: Settings, host: str | None) -> Explanation:
    try:
        logs = LogSet(dag.logs, settings, host)
    except UserError:
        if not dag.run.has_log:
            raise
        records, notes = Records(), dag.notes  # DAGMan has submitted nothing
    else:
        records, notes = records_in(logs.chunks(), settings, None), dag.notes + _problems(logs.problems)
    return _of_stories(records, [], [dag_story(records, dag.run, dag.plan, load_knowledge(settings.logs.rules))], notes)


def _of_stories(records: Records, jobs: list[JobStory], dags: list[DagStory], notes: list[str]) -> Explanation:
    incidents = list({incident.id: incident for incident in records.incidents.values()}.values())
    return Explanation(failed_first(records.attempts), incidents, [], notes=notes, jobs=jobs, dags=dags)
