"""`condorscope sql QUERY`."""

import argparse
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from pipeline.cli.options import add_config, settings_from
from pipeline.errors import UserError
from pipeline.parse.decode import decode_text
from pipeline.store.formats import FORMATS
from pipeline.store.open import open_store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Views: log_lines, attempts, incidents, findings, gaps, hosts, tickets, silences. Try: DESCRIBE attempts"
    )
    add = parser.add_argument
    add("query", metavar="QUERY", help="one ClickHouse query; - reads it from standard input")
    add("--store", metavar="DIR", type=Path, help="a store directory (default: the configured server)")
    add("--format", choices=list(FORMATS), help="default: table on a terminal, bare tsv rows when piped")
    add("--csv", dest="format", action="store_const", const="csv", help="the same as --format csv")
    add("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    add(
        "--param",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a value for {NAME:String} in the query, taken as it is: backslashes and quotes need no escaping",
    )
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    sql = decode_text(sys.stdin.buffer.read()) if args.query == "-" else args.query
    params = {}
    for param in args.param:
        name, equals, params[name] = param.partition("=")
        if not equals:
            raise UserError(f"--param takes NAME=VALUE, not {param}")
    write = FORMATS[args.format or ("table" if sys.stdout.isatty() else "tsv")]
    with ExitStack() as held:
        # Python would notice Ctrl-C only once the embedded engine had finished the query.
        held.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
        store = held.enter_context(open_store(settings_from(args), args.store, write=False))
        rows = held.enter_context(closing(store.stream(sql, params)))
        write(next(rows), rows, sys.stdout)
    return 0
