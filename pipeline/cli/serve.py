"""`condorscope serve`."""

import argparse
import logging
import time
from pathlib import Path

from pipeline.cli.options import add_config, settings_from
from pipeline.cli.output import say
from pipeline.cli.signals import stop_signals


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--store", metavar="DIR", type=Path, help="a store directory (default: the configured server)")
    add("--listen", dest="set.serve.listen", metavar="[ADDRESS:]PORT", help="where (default: 127.0.0.1:8642)")
    add(
        "--password-file",
        dest="set.serve.password_file",
        metavar="FILE",
        help="ask for a login as admin, with the password in this file",
    )
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    from pipeline.store.open import open_store
    from pipeline.web.guards import Guard
    from pipeline.web.server import serving

    settings = settings_from(args)
    guard = Guard(settings.serve)
    logging.basicConfig(format="%(message)s")
    with (
        stop_signals() as stopped,
        open_store(settings, args.store, write=False) as store,
        serving(store, settings, guard, args.store) as address,
    ):
        say(f"The pages are at {address} and Ctrl-C stops.")
        while not stopped():
            time.sleep(0.2)
    return 0
