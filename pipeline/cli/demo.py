import argparse
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from pipeline.cli.analyze import add_outputs, analyze
from pipeline.demo import DEMO_LOGS
from pipeline.errors import UserError
from pipeline.read.logs import LogSet
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from pipeline.settings.serve import ServeSettings


def configure(parser: argparse.ArgumentParser) -> None:
    add_outputs(parser)
    parser.add_argument(
        "--serve",
        nargs="?",
        const=ServeSettings().listen,
        metavar="[ADDRESS:]PORT",
        help="show the live pages of a simulated pool with a storm under way (default: on %(const)s)",
    )


def run(args: argparse.Namespace) -> int:
    settings = Settings(logs=LogSettings(timezone="UTC"))
    if args.serve:
        return _serve(args, replace(settings, serve=ServeSettings(listen=args.serve)))
    print(
        "Bundled logs: a real HTCondor 23.9 pool with an injected fault, and a written Windows pool.\n"
        "For your own: condorscope analyze /var/log/condor\n",
        file=sys.stderr,
    )
    return analyze(LogSet([DEMO_LOGS], settings), settings, args)


def _serve(args: argparse.Namespace, settings: Settings) -> int:
    from pipeline.cli.watch import watch
    from pipeline.demo.live import LivePool
    from pipeline.web.guards import Guard

    if args.html or args.store or args.tickets:
        raise UserError("demo --serve keeps nothing, so it takes no --html, --store or --tickets")
    Guard(settings.serve)  # a wrong address is refused before the work
    print(
        "Simulating the last hour of a pool of 200 slots. For your own: condorscope watch DIR --listen", file=sys.stderr
    )
    with tempfile.TemporaryDirectory(prefix="condorscope-demo-") as scratch:
        logs, store = Path(scratch, "logs"), Path(scratch, "store")
        pool = LivePool(logs)
        pool.write()
        notice = "This is a simulated pool. New storms come and go for twelve hours."
        return watch([logs], settings, store, as_json=args.json, serve=True, notice=notice, each_round=pool.write)
