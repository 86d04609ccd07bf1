"""`condorscope explain FILE` and `condorscope explain --job ID`."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.cli.options import add_config, add_log_options, settings_from
from pipeline.cli.output import say
from pipeline.drivers.explain import explain_files, explain_stored
from pipeline.drivers.story import JobId
from pipeline.errors import UserError
from pipeline.knowledge.tables import Knowledge, load_knowledge
from pipeline.paste.files import MAX_PIPED
from pipeline.reports.explain import summary_blocks, write_blocks, write_json
from pipeline.reports.explanation import Explanation, summary_of
from pipeline.reports.story import dag_blocks, dag_json, job_blocks, job_json


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="hold reasons, job ads, logs, a DAG's files, a mail, a folder or an archive; - is standard input",
    )
    add("--job", metavar="ID", help="tell the story of a job or a DAG, such as 12.0 or submit1.example.org#12.0")
    add("--store", metavar="DIR", type=Path, help="the store for --job without a FILE (default: the configured server)")
    add("--json", action="store_true", help="print one JSON object")
    add_log_options(parser)
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    if args.files and args.store:
        raise UserError("explain reads a FILE or a --store, but not both")
    if not args.files and not args.job and (args.store or sys.stdin.isatty()):
        raise UserError("explain needs a FILE, - for standard input, or --job ID")
    job = JobId.parse(args.job) if args.job else None
    if args.job and not job:
        raise UserError(f"{args.job!r} is no job id, such as 12.0 or submit1.example.org#12.0")
    settings = settings_from(args)
    with ExitStack() as stack:
        if job and not args.files:
            from pipeline.store.open import open_store

            store = stack.enter_context(open_store(settings, args.store, write=False))
            explanation = explain_stored(store, job, settings, getattr(args, "set.pool"))
        else:
            paths = [_path(name, stack) for name in args.files or ["-"]]
            explanation = explain_files(paths, settings, args.host, stack, job)
        if args.json:
            stories = {"jobs": list(map(job_json, explanation.jobs)), "dags": list(map(dag_json, explanation.dags))}
            write_json(sys.stdout, explanation, stories)
        else:
            write_blocks(sys.stdout, _blocks(explanation, load_knowledge(settings.logs.rules)))
    return 0


def _blocks(explanation: Explanation, knowledge: Knowledge) -> Iterator[list[str]]:
    for dag in explanation.dags:
        yield from dag_blocks(dag)
    for job in explanation.jobs:
        yield from job_blocks(job)
    yield from summary_blocks(summary_of(explanation, knowledge), () if explanation.dags else explanation.incidents)


def _path(name: str, stack: ExitStack) -> str:
    """Standard input and other pipes can be read only once, so they are kept in a private folder."""
    if os.path.isfile(name) or os.path.isdir(name):
        return name
    if name == "-" and sys.stdin.isatty():
        say("Paste the text, then press Ctrl-D.")
    try:
        pipe = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
        path = os.path.join(stack.enter_context(TemporaryDirectory(prefix="condorscope-")), "-")
        with open(path, "wb") as copy:
            while block := pipe.read(1 << 20):
                copy.write(block)
                if copy.tell() > MAX_PIPED:
                    raise UserError(f"a pipe may bring {MAX_PIPED >> 20} MiB at most; name the file instead")
    except OSError as error:
        hint = f"; for a stored job, use --job {name}" if JobId.parse(name) else ""
        raise UserError(f"cannot read {name}: {error.strerror}{hint}") from None
    return path
