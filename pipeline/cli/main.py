"""Finds the command and loads only its module, which offers `configure(parser)` and `run(args)`."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from contextlib import suppress

from pipeline.cli.output import checked_output, say
from pipeline.errors import UserError
from schemas import __version__
from shippers.umask import add_umask, umask

COMMANDS = {
    "demo": "find the storms in bundled logs, with no servers",
    "analyze": "summarise logs at rest",
    "watch": "follow logs live, in one process",
    "serve": "show live pages from a store or the server",
    "explain": "diagnose a pasted excerpt, or a job in a store",
    "incidents": "list, filter and show incidents",
    "report": "write an HTML report from a store",
    "sql": "run a read-only query on a store or the server",
    "ack": "take an incident on, and keep its ticket quiet",
    "note": "write down what you found, for this incident and later ones",
    "dispute": "say that a blame is wrong, and keep its lines as a test case",
    "silence": "add, list and end timed silences",
    "tickets": "show deliveries, or send a test ticket",
    "rules": "try a site's rules file on saved logs",
    "ship": "send this host's logs to Kafka",
    "worker": "run a Faust worker",
    "migrate": "create or upgrade topics and tables",
    "doctor": "check every connection and setting",
    "simulate": "write a synthetic pool's logs with known faults",
}


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="condorscope", description="Failure monitoring for HTCondor.")
    parser.add_argument("--version", action="version", version=f"condorscope {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name == chosen:
            module = importlib.import_module(f"pipeline.cli.{name}")
            module.configure(command)
            add_umask(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with checked_output():
            args = build_parser(words[0] if words else None).parse_args(words or ["--help"])
            with umask(args.umask):
                status: int = args.run(args)
    except UserError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    return status


def _fail(message: str) -> int:
    with suppress(OSError):  # standard error may be on the same full disk
        say(f"condorscope: {message}")
    return 1
