"""Explains whatever a user brings: a paste, a tool's output, or whole logs."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing

from pipeline.drivers.paste import analyze_paste
from pipeline.errors import UserError
from pipeline.paste.files import MAX_PASTE, MAX_PASTED_FILES, MAX_TOOL_OUTPUT, read_texts
from pipeline.paste.paste import read_paste
from pipeline.read.logs import LogSet
from pipeline.reports.explanation import Explanation, failed_first
from pipeline.settings.root import Settings

_NOTED = 10  # unreadable files that are named
_TOO_LARGE = (
    f"this is no whole log, and other text may have {MAX_TOOL_OUTPUT >> 20} MiB in {MAX_PASTED_FILES} files at most; "
    "bring a part of it, such as `condor_q -hold -limit 10000`"
)


def explain_texts(texts: Sequence[tuple[str, bytes]], settings: Settings, host: str | None = None) -> Explanation:
    """`texts` are each a name, `-` for none, and its content. It opens no file, and the caller limits their size."""
    paste = read_paste(texts, settings, host)
    results, assumed = analyze_paste(paste, settings)
    attempts = failed_first(results.attempts)
    return Explanation(attempts, results.incidents, results.findings, paste.ads, paste.notes + assumed)


def explain_files(paths: Sequence[str], settings: Settings, host: str | None, stack: ExitStack) -> Explanation:
    """A few small files are read as a paste. The rest is read as whole logs, and as a paste if it holds none.

    The result can be read until `stack` is closed.
    """
    texts = None if any(map(os.path.isdir, paths)) else read_texts(paths, MAX_PASTE, most=len(paths))
    if texts is None:
        try:
            return _of_logs(LogSet(paths, settings, host), settings, stack)
        except UserError as refusal:
            texts = read_texts(paths, MAX_TOOL_OUTPUT, most=MAX_PASTED_FILES)
            if texts is None and "condorscope explain" in str(refusal):
                raise UserError(_TOO_LARGE) from None
            if not texts or "--date-order" in str(refusal):
                raise
    return explain_texts(texts, settings, host)


def _of_logs(logs: LogSet, settings: Settings, stack: ExitStack) -> Explanation:
    from pipeline.drivers.analysis import analyze_logs
    from pipeline.drivers.spool import AttemptSpool

    analysis = analyze_logs(logs, settings, stack.enter_context(closing(AttemptSpool(keep_whole=True))))
    problems = [problem.partition("; `condorscope explain`")[0] for problem in analysis.reading.problems]
    if len(problems) > _NOTED:
        problems[_NOTED:] = [f"{len(problems) - _NOTED:,} more files could not be read either."]
    return Explanation(analysis.attempts, analysis.incidents, analysis.findings, notes=problems)
