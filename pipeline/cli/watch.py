import argparse
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from pipeline.cli.options import add_config, add_log_options, settings_from
from pipeline.cli.output import say
from pipeline.cli.signals import stop_signals
from pipeline.settings.root import Settings
from pipeline.text import counted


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
    add(
        "--listen",
        nargs="?",
        const="",
        metavar="[ADDRESS:]PORT",
        help="also serve the live pages (default: on 127.0.0.1:8642)",
    )
    add_log_options(parser)
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    from pipeline.drivers.resume.home import default_store

    vars(args)["set.serve.listen"] = args.listen or None
    settings, serve = settings_from(args), args.listen is not None
    store, settings = (args.store, settings) if args.store else default_store(args.paths, settings, needed=serve)
    if store and not args.store:
        say(f"Results and tickets are remembered in {store}; --store names another place.")
    return watch(args.paths, settings, store, host=args.host, as_json=args.json, serve=serve)


def watch(
    paths: list[Path],
    settings: Settings,
    store: Path | None,
    *,
    host: str | None = None,
    as_json: bool = False,
    serve: bool = False,
    notice: str | None = None,
    each_round: Callable[[], object] = lambda: None,
) -> int:
    """With `serve`, which needs a store, the pages are up from the start and show `notice`."""
    from pipeline.drivers.follow import Follower
    from pipeline.drivers.watch import Watcher
    from pipeline.reports.live import LiveReport

    logging.basicConfig(format="%(message)s")
    logging.getLogger("pipeline").setLevel(logging.INFO)
    if serve:
        from pipeline.store.open import open_store
        from pipeline.web.guards import Guard
        from pipeline.web.server import serving

        guard = Guard(settings.serve)
    follower, report = Follower(paths, settings, host), LiveReport(as_json=as_json)
    with stop_signals() as stopped, Watcher(follower, settings, store, stopped) as watcher, ExitStack() as pages:
        if serve:
            reader = pages.enter_context(open_store(settings, store, write=False))
            say(f"The pages are at {pages.enter_context(serving(reader, settings, guard, store, notice))}")
        say("Reading the logs so far. Ctrl-C stops.")
        for number, news in enumerate(watcher.changes()):
            for text in report.lines(news, time.time()):
                print(text, flush=True)
            if number == 0 and follower.tailers:
                hosts, incidents = len(follower.tailers), report.open_incidents
                say(f"Up to date with {counted(hosts, 'host')}, {counted(incidents, 'incident')} open. Watching.")
            elif number == 0:
                say("No daemon log, EventLog or history there yet (analyze reads saved logs). Watching.")
            each_round()
        pending = watcher.tickets.pending()
    say(f"Stopped with {counted(report.open_incidents, 'incident')} open.")
    if pending and store:
        say(f"{counted(pending, 'ticket update')} not yet sent: the next run sends them.")
    return 0
