import argparse
import logging
import os
import time
from typing import NoReturn

from pipeline.cli.options import add_config, settings_from


def configure(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add = parser.add_argument
    add("--listen", dest="set.worker.listen", metavar="ADDRESS:PORT", help="serve /metrics and /health here, or `off`")
    add("--tickets", dest="set.tickets.directory", metavar="DIR", help="also write each ticket as Markdown here")
    add("--verbose", action="store_true", help="log what Faust and the Kafka clients do")


def run(args: argparse.Namespace) -> NoReturn:
    settings = settings_from(args)
    handler = logging.StreamHandler()
    handler.formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    handler.formatter.converter = time.gmtime
    # The libraries repeat each failure many times a second; the worker says it once.
    logging.basicConfig(handlers=[handler], level=logging.INFO if args.verbose else logging.CRITICAL)
    logging.getLogger("pipeline").setLevel(logging.DEBUG if args.verbose else logging.INFO)
    # Faust logs under the names of our subclasses.
    logging.getLogger("pipeline.drivers.stream.transport").setLevel(logging.root.level)

    from pipeline.drivers.stream.worker import run_worker
    from pipeline.knowledge.edits import following_edits

    with following_edits(settings.logs.rules):
        run_worker(settings)
    os._exit(0)  # all is closed, and collecting a large pool's state would take longer than restoring it
