"""`condorscope incidents [ID]`."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import get_args

from pipeline.cli.options import add_config, settings_from
from pipeline.cli.times import past_moment
from pipeline.errors import UserError
from pipeline.reports.incident import describe_incident, list_incidents
from pipeline.reports.json import JSON_VERSION, dumps, incident_json
from pipeline.store.open import open_store
from pipeline.store.store import Store
from pipeline.text import NAMES_SHOWN, counted, printable
from pipeline.tickets.deliveries import delivery_json
from schemas.records import Delivery, Incident, Kind, Severity

SEVERITIES = get_args(Severity)
STATES = ("open", "resolved", "withdrawn")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A TIME is 2026-03-02T08:00 (UTC unless it has an offset), or a length such as 90m or 2d ago."
    add = parser.add_argument
    add("id", metavar="ID", nargs="?", help="show this incident in full; a former id or the first digits will do")
    add("--store", metavar="DIR", type=Path, help="a store directory (default: the configured server)")
    add("--pool", metavar="NAME", help="only this pool (default: all)")
    add("--state", choices=STATES, action="append", help="default: open and resolved; may be repeated")
    add("--open", dest="state", action="append_const", const="open", help="the same as --state open")
    add("--kind", choices=get_args(Kind), action="append", help="the culprit's kind; may be repeated")
    add("--culprit", metavar="TEXT", help="text within the culprit's name, in any letter case")
    add("--cause", metavar="ID", action="append", help="such as input_missing; may be repeated")
    add("--pattern", choices=["storm", "retry_loop"])
    add("--severity", choices=SEVERITIES, default=SEVERITIES[0], help="this severity or worse")
    add("--since", metavar="TIME", type=past_moment, help="those with failures at or after this time")
    add("--until", metavar="TIME", type=past_moment, help="those with failures at or before this time")
    add("--limit", metavar="N", type=int, help="only the latest N")
    add("--full", action="store_true", help="show each in full, not on one line")
    add("--json", action="store_true", help='print one object, {"incidents": [...]}')
    add_config(parser)


def run(args: argparse.Namespace) -> int:
    if args.limit is not None and args.limit < 1:
        raise UserError(f"--limit must be 1 or more, not {args.limit}")
    with open_store(settings_from(args), args.store, write=False) as store:
        if args.id is not None:
            incidents = [_find(store, args.pool, args.id)]
        else:
            stored = store.incidents(pool=args.pool, since=args.since, until=args.until)
            incidents = [incident for incident in stored if _is_wanted(incident, args)][-(args.limit or 0) :]
        deliveries: dict[tuple[str, str], list[Delivery]] = defaultdict(list)
        for row in store.deliveries(pool=args.pool):
            deliveries[row.pool, row.incident_id].append(row)
    if args.json:
        shown = [
            {**incident_json(one), "tickets": [*map(delivery_json, deliveries[one.pool, one.id])]} for one in incidents
        ]
        print(dumps({"version": JSON_VERSION, "incidents": shown}))
    elif not incidents:
        print("No incident matches.", file=sys.stderr)
    elif args.id or args.full:
        print("\n\n".join(_in_full(incident, deliveries[incident.pool, incident.id]) for incident in incidents))
    else:
        print(list_incidents(incidents))
        _say_why_held_back(
            [row for one in incidents for row in deliveries[one.pool, one.id] if row.reason or row.error]
        )
    return 0


def _in_full(incident: Incident, deliveries: list[Delivery]) -> str:
    return "\n".join([describe_incident(incident), *(f"  {'Ticket':<10} {_standing(row)}" for row in deliveries)])


def _standing(row: Delivery) -> str:
    return printable(
        ": ".join(filter(None, (row.target, row.state, row.error or row.reason or row.url or row.ticket_id)))
    )


def _say_why_held_back(held: list[Delivery]) -> None:
    """On standard error, so that the list stays one line per incident."""
    for row in held[-NAMES_SHOWN:]:
        print(f"Ticket of {row.incident_id} held back at {_standing(row)}", file=sys.stderr)
    if len(held) > NAMES_SHOWN:
        print(f"{len(held) - NAMES_SHOWN:,} more are held back: see `condorscope tickets`.", file=sys.stderr)


def _find(store: Store, pool: str | None, start: str) -> Incident:
    start = start.lower()
    found = store.incidents(pool=pool, id=start) or [
        incident
        for incident in store.incidents(pool=pool)
        if any(name.startswith(start) for name in (incident.id, *incident.aliases))
    ]
    if not found:
        raise UserError(f"no incident has the id {start}; `condorscope incidents` lists them")
    if len(found) > 1:
        raise UserError(f"{counted(len(found), 'incident')} have an id that starts with '{start}': give more of it")
    return found[0]


def _is_wanted(incident: Incident, args: argparse.Namespace) -> bool:
    return (
        incident.state in (args.state or STATES[:2])
        and incident.kind in (args.kind or [incident.kind])
        and incident.cause in (args.cause or [incident.cause])
        and args.pattern in (None, incident.pattern)
        and SEVERITIES.index(incident.severity) >= SEVERITIES.index(args.severity)
        and (args.culprit or "").lower() in incident.key.lower()
    )
