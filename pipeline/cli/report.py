"""`condorscope report`."""

import argparse
import sys
from pathlib import Path

from pipeline.cli.options import add_config, settings_from
from pipeline.cli.output import say
from pipeline.cli.times import past_moment
from pipeline.errors import UserError
from pipeline.text import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "TIME is a time in UTC, such as 2026-03-02T08:00, or a while ago, such as 12h or 7d."
    add = parser.add_argument
    add("--html", metavar="FILE", type=Path, help="the page (default: report.html, unless --markdown is given)")
    add("--markdown", metavar="FILE", type=Path, help="where the hours went, for a mail; - is standard output")
    add("--store", metavar="DIR", type=Path, help="a store directory (default: the configured server)")
    add("--since", metavar="TIME", type=past_moment, help="attempts that started or failed at or after this time")
    add("--until", metavar="TIME", type=past_moment, help="attempts that started at or before this time")
    add("--pool", metavar="NAME", help="only this pool (default: all)")
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    from pipeline.hours.markdown import markdown
    from pipeline.store.open import open_store
    from pipeline.web.queries.hours import report_account
    from pipeline.web.report import check_target, replace_file, write_report

    if args.since is not None and args.until is not None and args.since > args.until:
        raise UserError("--since is later than --until")
    settings, printed = settings_from(args), args.markdown == Path("-")
    html = args.html or (None if args.markdown else Path("report.html"))
    for path in filter(None, (html, None if printed else args.markdown)):
        check_target(path)
    with open_store(settings, args.store, write=False) as store:
        if args.markdown:
            text = markdown(report_account(store, args.pool, args.since, args.until))
            if printed:
                sys.stdout.write(text)
            else:
                replace_file(args.markdown, [text])
                say(f"Wrote {args.markdown}")
        if html:
            count = write_report(html, store, args.pool, args.since, args.until, settings.serve.url)
            say(f"Wrote {html}: {counted(count, 'attempt')}")
    return 0
