"""`condorscope explain FILE` and `condorscope explain --job ID`."""

import argparse
import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.cli.options import add_config, add_log_options, settings_from
from pipeline.drivers.explain import explain_files
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.paste.files import MAX_PIPED
from pipeline.reports.explain import summary_blocks, write_blocks, write_json
from pipeline.reports.explanation import Explanation, failed_first, summary_of
from pipeline.settings.root import Settings

_JOB = re.compile(r"(?:([^#\s]+)#)?(\d+\.\d+)(?:#\d+)?")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="hold reasons, job ads, logs, a mail, a folder or an archive; - is standard input",
    )
    add("--job", metavar="ID", help="every stored attempt of a job, such as 12.0 or submit1.example.org#12.0")
    add("--store", metavar="DIR", type=Path, help="the store for --job (default: the configured server)")
    add("--json", action="store_true", help="print one JSON object")
    add_log_options(parser)
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    if args.files and (args.job or args.store):
        raise UserError("explain takes a FILE, or --job ID with its --store, but not both")
    if not args.files and not args.job and (args.store or sys.stdin.isatty()):
        raise UserError("explain needs a FILE, - for standard input, or --job ID")
    settings = settings_from(args)
    with ExitStack() as stack:
        if args.job:
            explanation = _stored_job(args.job, settings, args.store, getattr(args, "set.pool"))
        else:
            explanation = explain_files(
                [_path(name, stack) for name in args.files or ["-"]], settings, args.host, stack
            )
        if args.json:
            write_json(sys.stdout, explanation, {})
        else:
            summary = summary_of(explanation, load_knowledge(settings.logs.rules))
            write_blocks(sys.stdout, summary_blocks(summary, explanation.incidents))
    return 0


def _path(name: str, stack: ExitStack) -> str:
    """Standard input and other pipes can be read only once, so they are kept in a private folder."""
    if os.path.isfile(name) or os.path.isdir(name):
        return name
    if name == "-" and sys.stdin.isatty():
        print("Paste the text, then press Ctrl-D.", file=sys.stderr)
    try:
        pipe = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
        path = os.path.join(stack.enter_context(TemporaryDirectory(prefix="condorscope-")), "-")
        with open(path, "wb") as copy:
            while block := pipe.read(1 << 20):
                copy.write(block)
                if copy.tell() > MAX_PIPED:
                    raise UserError(f"a pipe may bring {MAX_PIPED >> 20} MiB at most; name the file instead")
    except OSError as error:
        hint = f"; for a stored job, use --job {name}" if _JOB.fullmatch(name) else ""
        raise UserError(f"cannot read {name}: {error.strerror}{hint}") from None
    return path


def _stored_job(job_id: str, settings: Settings, directory: Path | None, pool: str | None) -> Explanation:
    from pipeline.parse.names import same_name
    from pipeline.store.open import open_store

    if not (parts := _JOB.fullmatch(job_id)):
        raise UserError(f"{job_id!r} is no job id, such as 12.0 or submit1.example.org#12.0")
    host, job = parts.groups()
    with open_store(settings, directory, write=False) as store:
        attempts = list(store.attempts(pool=pool, job=job))
        attempts = [one for one in attempts if not host or same_name(host, one.submit_host or "")]
        if not attempts:
            raise UserError(f"{store.name} has no attempt of job {job_id}")
        ids = store.query(
            "SELECT id, incident_id FROM attempts WHERE job = {job:String} AND incident_id != ''", {"job": job}
        )
        wanted = {one.id for one in attempts}
        names = sorted({name for attempt_id, name in ids.rows if attempt_id in wanted})
        found = {one.id: one for name in names for one in store.incidents(pool=pool, id=name)}
    incidents = [incident for incident in found.values() if incident.state != "withdrawn"]
    hosts = sorted({one.submit_host for one in attempts if one.submit_host})
    several = f"Job {job} exists on {', '.join(hosts)}; --job {hosts[0]}#{job} picks one." if len(hosts) > 1 else None
    return Explanation(failed_first(attempts), incidents, [], notes=[several] if several else [])
