import argparse
import gc
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from pipeline.cli.options import add_config, add_log_options, settings_from
from pipeline.cli.output import say
from pipeline.drivers.analysis import Analysis, analyze_logs
from pipeline.drivers.bundle.read import BundleLogs, bundle_settings, read_manifest
from pipeline.drivers.resume.home import default_store
from pipeline.drivers.spool import AttemptSpool
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.read.logs import LogSet
from pipeline.reports.json import write_results
from pipeline.reports.summary import summarise
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from pipeline.store.store import Store
from pipeline.text import counted, printable
from schemas.records import Record


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="log files, folders or archives, or the bundle of a dispute"
    )
    add_outputs(parser)
    parser.add_argument("--send-tickets", action="store_true", help="send the incidents to the configured targets")
    parser.add_argument(
        "--dry-run", dest="set.tickets.dry_run", action="store_const", const=True, help="only show what it would send"
    )
    add_log_options(parser)
    add_config(parser)


def add_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the summary")
    parser.add_argument("--store", metavar="DIR", type=Path, help="keep lines, attempts and incidents there for SQL")
    parser.add_argument("--html", metavar="FILE", type=Path, help="write a self-contained report")
    parser.add_argument("--tickets", metavar="DIR", type=Path, help="write one Markdown ticket per incident")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if len(args.paths) == 1 and (manifest := read_manifest(args.paths[0])):
        if args.send_tickets:
            raise UserError("a bundle is a test case, so its incidents get no tickets: leave out --send-tickets")
        settings = bundle_settings(manifest, settings)
        return analyze(BundleLogs(args.paths[0], manifest, settings), settings, args)
    if args.send_tickets:
        from pipeline.tickets.catalog import read_targets

        read_targets(settings.tickets)  # a typo is refused before the logs are read
        if not args.store:
            args.store, settings = default_store(args.paths, settings)
    return analyze(LogSet(args.paths, settings, args.host), settings, args, args.send_tickets)


def analyze(logs: LogSet, settings: Settings, outputs: argparse.Namespace, send_tickets: bool = False) -> int:
    causes = load_knowledge(settings.logs.rules).causes
    gc.set_threshold(100_000, 50)  # the steps make few cycles, and many objects to search for them
    with closing(AttemptSpool(keep_whole=outputs.json)) as spool, _store_for_report(outputs) as scratch:

        def keep(records: list[Record]) -> None:
            if scratch:
                scratch.write(records, time.monotonic_ns())

        with _progress(logs.total_bytes) as progress:
            analysis = analyze_logs(logs, settings, spool, outputs.store, progress, say, keep)
        written = _write_files(analysis, settings, outputs, scratch)
        verdict = logs.judge(analysis.incidents) if isinstance(logs, BundleLogs) else None
        if outputs.json:
            extra = {"input": analysis.reading._asdict(), **({"dispute": verdict.as_json()} if verdict else {})}
            write_results(sys.stdout, spool, analysis.incidents, analysis.findings, extra)
            written = [*analysis.reading.problems, *written]
        else:
            print(summarise(analysis.incidents, spool.tallies(), analysis.findings, analysis.reading, causes))
            if verdict:
                print("", *map(printable, verdict.lines()), sep="\n")
        sys.stdout.flush()
        for line in written:
            say(line)
        return _send_tickets(analysis, settings, outputs.store) if send_tickets else 0


def _store_for_report(outputs: argparse.Namespace) -> AbstractContextManager[Store | None]:
    """The report is made of queries, so results that are not kept go to a temporary store."""
    if not outputs.html:
        return nullcontext()
    from pipeline.web.report import check_target, temporary_store

    check_target(outputs.html)
    return nullcontext() if outputs.store else temporary_store()


def _write_files(
    analysis: Analysis, settings: Settings, outputs: argparse.Namespace, scratch: Store | None
) -> list[str]:
    written = [f"Stored in {outputs.store}: try condorscope incidents --store {outputs.store}"] * bool(outputs.store)
    if outputs.html:
        from pipeline.web.report import write_report

        with nullcontext(scratch) if scratch else open_store(settings, outputs.store, write=False) as store:
            write_report(outputs.html, store, settings.pool, *analysis.span)
        written.append(f"Wrote {outputs.html}")
    if outputs.tickets:
        from pipeline.tickets.batch import write_ticket_files

        with open_store(settings, outputs.store, write=False) if outputs.store else nullcontext() as store:
            tickets = write_ticket_files(
                analysis.incidents, outputs.tickets, settings, store.answers() if store else (), outputs.store
            )
        written.append(f"Wrote {counted(len(tickets), 'ticket')} in {outputs.tickets}")
    return written


def _send_tickets(analysis: Analysis, settings: Settings, directory: Path | None) -> int:
    from pipeline.tickets.batch import send_history

    logging.basicConfig(format="%(message)s")
    logging.getLogger("pipeline.tickets").setLevel(logging.INFO)
    with open_store(settings, directory, write=True) if directory else nullcontext() as store:
        silences, answers = (store.silences(), store.answers()) if store else (None, [])
        deliveries = send_history(analysis.incidents, settings, directory, silences, answers)
        if store:
            store.write(deliveries, version=time.time_ns())
    for delivery in deliveries:
        detail = delivery.error or delivery.reason or delivery.url or ""
        say(f"{delivery.incident_id} to {delivery.target}: {delivery.state} {detail}")
    return int(any(delivery.state in ("failed", "retrying") for delivery in deliveries))


@contextmanager
def _progress(total_bytes: int) -> Iterator[Callable[[int], object]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total_bytes, unit="B", unit_scale=True, desc="Reading", leave=False, delay=0.5) as bar:
        yield lambda done: bar.update(done - bar.n)
