"""The command line of `condorscope ship` and of the single file."""

from __future__ import annotations

import argparse
import sys

from schemas import __version__
from shippers.errors import ShipError
from shippers.umask import add_umask, umask

_FLAGS = (
    ("--brokers", "kafka.brokers", "HOST:PORT,...", "Kafka brokers (default: 127.0.0.1:9092)"),
    ("--topic-prefix", "kafka.topic_prefix", "NAME", "the topic is NAME.raw (default: condorscope)"),
    ("--pool", "pool", "NAME", "name of the pool (default: default)"),
    ("--host", "ship.host", "NAME", "the host that wrote the logs (default: HTCondor's name for this one)"),
    ("--log-dir", "ship.log_dir", "DIR", "HTCondor's logs (default: `condor_config_val LOG`, or the usual places)"),
    ("--timezone", "ship.timezone", "ZONE", "zone of the logs, such as America/Chicago (default: this machine's)"),
    ("--state-dir", "ship.state_dir", "DIR", "for the checkpoint and the spool (default: in the user's state folder)"),
    ("--log-file", "ship.log_file", "FILE", "for the shipper's own messages (default: standard error)"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="the settings file (default: $CONDORSCOPE_CONFIG)")
    for flag, setting, metavar, summary in _FLAGS:
        parser.add_argument(flag, dest=setting, metavar=metavar, help=summary)
    parser.add_argument("--once", action="store_true", help="send what is there, rotated files included, and exit")


def run(args: argparse.Namespace) -> int:
    from shippers.service import serve  # not needed for --help

    return serve(args.config, {setting: getattr(args, setting) for _, setting, _, _ in _FLAGS}, args.once)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="condorscope-ship", description="Send this host's HTCondor logs to Kafka.")
    parser.add_argument("--version", action="version", version=f"condorscope-ship {__version__}")
    configure(parser)
    add_umask(parser)
    args = parser.parse_args(argv)
    try:
        with umask(args.umask):
            return run(args)
    except (ShipError, OSError) as error:
        print(f"condorscope-ship: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
