import argparse
import time
from dataclasses import replace
from pathlib import Path

from pipeline.cli.times import moment, seconds
from pipeline.errors import UserError
from pipeline.simulate.files import write_tree
from pipeline.simulate.scenario import FILES, RELEASES, Scenario, Storm
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.storms import STORMS, random_storms
from pipeline.simulate.truth import Row
from pipeline.text import counted, printable

MAX_STORMS = 1000
MAX_ATTEMPTS = 5_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "storms:\n" + "\n".join(f"  {name:22}{recipe.about}" for name, recipe in STORMS.items())
    add, usual = parser.add_argument, Scenario()
    add("directory", type=Path, metavar="DIR", help="a new directory for logs/ and expected.json")
    add("--seed", type=int, default=usual.seed, help="the same seed gives the same logs (default: %(default)s)")
    add("--slots", type=int, default=usual.slots, help="8 to 100,000 (default: %(default)s)")
    add("--duration", type=seconds, default=usual.duration, metavar="TIME", help="such as 90s or 1d (default: 2h)")
    add("--runtime", type=seconds, default=usual.mean_runtime, metavar="TIME", help="of a mean job (default: 10m)")
    add("--start", type=moment, metavar="WHEN", help="UTC (default: 2026-03-02T08:00, or now with --live)")
    add(
        "--background", type=float, default=usual.background, metavar="SHARE", help="unrelated failures (default: 0.03)"
    )
    add("--skewed", type=float, default=usual.skewed, metavar="SHARE", help="hosts with a wrong clock (default: 0.1)")
    add("--release", action="append", choices=RELEASES, help="may repeat (default: all but 8.8)")
    add("--sites", type=int, default=usual.sites, metavar="N", help="add a grid of pilots at so many sites")
    add("--maintenance", action="store_true", help="drain, restart and upgrade some hosts")
    kinds = "; ".join(f"{name}: {about}" for name, about in FILES.items())
    add("--files", choices=FILES, default="all", help=f"{kinds} (default: %(default)s)")
    add("--storm", action="append", default=[], metavar="NAME[:START[:LENGTH[:SHARE]]]", help="may repeat; see below")
    add("--storms", type=int, metavar="N", help="random storms (default: 3, or 0 with --storm)")
    add("--rotate", type=int, default=0, metavar="BYTES", help="rotate logs at this size, keeping all")
    add("--live", action="store_true", help="write in real time, for watch or a shipper")
    add("--speed", type=float, metavar="FACTOR", help="as --live, but so many times faster")


def _storm(text: str, duration: float) -> Storm:
    name, *parts = text.split(":")
    try:
        start, length, share = (*parts, *("", "", "")[len(parts) :])
        usual_length = (STORMS[name].needs if name in STORMS else 0) or min(600, duration / 2)
        return Storm(
            name,
            seconds(start) if start else duration / 4,
            seconds(length) if length else usual_length,
            float(share or 1),
        )
    except (ValueError, argparse.ArgumentTypeError):
        raise UserError(f"--storm {text}: write NAME[:START[:LENGTH[:SHARE]]], such as full_disk:30m:10m:0.5") from None


def _scenario(args: argparse.Namespace, live: bool) -> Scenario:
    usual = Scenario()
    scenario = Scenario(
        seed=args.seed,
        slots=args.slots,
        duration=args.duration,
        start=args.start if args.start is not None else int(time.time()) if live else usual.start,
        mean_runtime=args.runtime,
        background=args.background,
        skewed=args.skewed,
        releases=tuple(args.release or usual.releases),
        storms=tuple(_storm(text, args.duration) for text in args.storm),
        files=args.files,
        sites=args.sites,
        maintenance=args.maintenance,
    )
    attempts = scenario.slots * scenario.duration / scenario.mean_runtime
    if attempts > MAX_ATTEMPTS:
        raise UserError(f"that is about {attempts:,.0f} attempts, and the limit is {MAX_ATTEMPTS:,}; raise --runtime")
    count = args.storms if args.storms is not None else 0 if args.storm else 3
    if not 0 <= count <= MAX_STORMS:
        raise UserError(f"--storms must be from 0 to {MAX_STORMS:,}")
    return replace(scenario, storms=scenario.storms + random_storms(scenario, count))


def _describe(storm: Row) -> str:
    culprit = storm["any_of"][0]
    note = "" if storm["threshold_reached"] else ", too few for an incident"
    failures = counted(storm["failures"], "failure")
    return f"  {storm['injected']}  {storm['name']}: {culprit['kind']} {culprit['key']}, {failures}{note}"


def run(args: argparse.Namespace) -> int:
    speed = args.speed if args.speed is not None else 1.0 if args.live else None
    if speed is not None and not speed > 0:
        raise UserError("--speed must be above 0")
    if args.rotate < 0:
        raise UserError("--rotate must be 0 or more")
    simulation = Simulation(_scenario(args, live=speed is not None))
    logs = printable(str(args.directory / "logs"))
    if speed:
        print(f"Writing live. Follow it with: condorscope watch --timezone UTC {logs}", flush=True)
    write_tree(simulation, args.directory, speed=speed, rotate=args.rotate)
    truth = simulation.truth()
    failed = sum(attempt.get("outcome") == "failed" for attempt in truth["attempts"])
    print(f"{counted(len(truth['attempts']), 'attempt')}, {failed:,} failed, {counted(len(truth['storms']), 'storm')}")
    for storm in truth["storms"] + truth["below_threshold"]:
        print(_describe(storm))
    print(f"The ground truth is in expected.json. Next: condorscope analyze --timezone UTC {logs}")
    return 0
