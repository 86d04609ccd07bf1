"""`condorscope report`."""

import argparse
import sys
from pathlib import Path

from pipeline.cli.options import add_config, settings_from
from pipeline.cli.times import past_moment
from pipeline.errors import UserError
from pipeline.text import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "TIME is a time in UTC, such as 2026-03-02T08:00, or a while ago, such as 12h or 7d."
    add = parser.add_argument
    add("--html", metavar="FILE", type=Path, default=Path("report.html"), help="the page (default: %(default)s)")
    add("--store", metavar="DIR", type=Path, help="a store directory (default: the configured server)")
    add("--since", metavar="TIME", type=past_moment, help="attempts that started or failed at or after this time")
    add("--until", metavar="TIME", type=past_moment, help="attempts that started at or before this time")
    add("--pool", metavar="NAME", help="only this pool (default: all)")
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    from pipeline.store.open import open_store
    from pipeline.web.report import write_report

    if args.since is not None and args.until is not None and args.since > args.until:
        raise UserError("--since is later than --until")
    settings = settings_from(args)
    with open_store(settings, args.store, write=False) as store:
        count = write_report(args.html, store, args.pool, args.since, args.until, settings.serve.url)
    print(printable(f"Wrote {args.html}: {counted(count, 'attempt')}"), file=sys.stderr)
    return 0
