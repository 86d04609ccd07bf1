import argparse
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.cli.options import add_config, add_log_options, settings_from
from pipeline.text import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a log directory, or a tree of HOST/ folders")
    add("--store", type=Path, metavar="DIR", help="keep lines, results and the ticket journal here")
    add("--tickets", dest="set.tickets.directory", metavar="DIR", help="write one Markdown ticket per incident")
    for flag, setting, meaning in (
        ("--dry-run", "dry_run", "show tickets instead of sending them"),
        ("--backfill-tickets", "backfill", "send tickets for old incidents too"),
    ):
        add(flag, dest=f"set.tickets.{setting}", action="store_const", const=True, help=meaning)
    add("--json", action="store_true", help="print each change as one line of JSON")
    add_log_options(parser)
    add_config(parser)


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C or SIGTERM asks for an orderly end; a second does not wait."""
    caught: list[int] = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def stop(number: int, _: object) -> None:
        caught.append(number)
        restore()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: bool(caught)
    finally:
        restore()


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def run(args: argparse.Namespace) -> int:
    from pipeline.drivers.follow import Follower
    from pipeline.drivers.resume.home import default_store
    from pipeline.drivers.watch import Watcher
    from pipeline.reports.live import LiveReport

    settings = settings_from(args)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pipeline").setLevel(logging.INFO)
    store, settings = (args.store, settings) if args.store else default_store(args.paths, settings)
    follower, report = Follower(args.paths, settings, args.host), LiveReport(as_json=args.json)
    with _stop_signals() as stopped, Watcher(follower, settings, store, stopped) as watcher:
        if store and not args.store:
            _say(f"Results and tickets are remembered in {store}; --store names another place.")
        _say("Reading the logs so far. Ctrl-C stops.")
        for number, news in enumerate(watcher.changes()):
            for text in report.lines(news, time.time()):
                print(text, flush=True)
            if number == 0 and follower.tailers:
                hosts, incidents = len(follower.tailers), report.open_incidents
                _say(f"Up to date with {counted(hosts, 'host')}, {counted(incidents, 'incident')} open. Watching.")
            elif number == 0:
                _say("No ShadowLog, StarterLog, StartLog or SchedLog there yet (analyze reads saved logs). Watching.")
        pending = watcher.tickets.pending()
    _say(f"Stopped with {counted(report.open_incidents, 'incident')} open.")
    if pending and store:
        _say(f"{counted(pending, 'ticket update')} not yet sent: the next run sends them.")
    return 0
