"""`condorscope incidents [ID]`."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from pipeline.answers import Answered, AnswerIndex, answered_json, describe_answer, describe_earlier
from pipeline.cli.options import add_config, settings_from
from pipeline.cli.output import say
from pipeline.cli.times import past_moment
from pipeline.errors import UserError
from pipeline.reports.incident import describe_incident, list_incidents
from pipeline.reports.json import JSON_VERSION, dumps, incident_json
from pipeline.store.find import find_incident
from pipeline.store.open import open_store
from pipeline.text import NAMES_SHOWN, printable
from pipeline.tickets.deliveries import delivery_json
from pipeline.tickets.matching import is_of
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
    add("--owner", metavar="NAME", action="append", help="those that hit this user's jobs; may be repeated")
    add("--site", metavar="NAME", action="append", help="those with failures at this site; may be repeated")
    add("--unacknowledged", action="store_true", help="those that nobody has taken on")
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
        said = AnswerIndex(store.answers(pool=args.pool)).of
        if args.id is not None:
            incidents = [find_incident(store, args.id, args.pool)]
        else:
            stored = store.incidents(pool=args.pool, since=args.since, until=args.until)
            incidents = [incident for incident in stored if _is_wanted(incident, said(incident), args)][
                -(args.limit or 0) :
            ]
        deliveries: dict[tuple[str, str], list[Delivery]] = defaultdict(list)
        for row in store.deliveries(pool=args.pool):
            deliveries[row.pool, row.incident_id].append(row)
    if args.json:
        shown = [
            {
                **incident_json(one),
                **answered_json(said(one)),
                "tickets": [*map(delivery_json, deliveries[one.pool, one.id])],
            }
            for one in incidents
        ]
        print(dumps({"version": JSON_VERSION, "incidents": shown}))
    elif not incidents:
        say("No incident matches.")
    elif args.id or args.full:
        print("\n\n".join(_in_full(one, said(one), deliveries[one.pool, one.id]) for one in incidents))
    else:
        print(_listed(incidents, [said(one) for one in incidents]))
        _say_why_held_back(
            [row for one in incidents for row in deliveries[one.pool, one.id] if row.reason or row.error]
        )
    return 0


def _listed(incidents: list[Incident], said: list[Answered]) -> str:
    """The title comes last on each line, so who has the incident follows it."""
    marks = [
        (f" [{one.acknowledgement.author} has it]" if one.acknowledgement and incident.state == "open" else "")
        + (" [disputed]" if any(answer.action == "dispute" for answer in one.answers) else "")
        for incident, one in zip(incidents, said, strict=True)
    ]
    return list_incidents([replace(one, title=one.title + mark) for one, mark in zip(incidents, marks, strict=True)])


def _in_full(incident: Incident, said: Answered, deliveries: list[Delivery]) -> str:
    lapsed = [f"The acknowledgement no longer holds: {said.lapsed}"] if said.lapsed else []
    rows = {
        "Last time": [describe_earlier(answer) for answer in said.earlier],
        "Answers": [*map(describe_answer, said.answers), *lapsed],
    }
    lines = [f"  {'' if index else label:<10} {text}" for label in rows for index, text in enumerate(rows[label])]
    lines += [f"  {'Ticket':<10} {_standing(row)}" for row in deliveries]
    return "\n".join([describe_incident(incident), *map(printable, lines)])


def _standing(row: Delivery) -> str:
    return printable(
        ": ".join(filter(None, (row.target, row.state, row.error or row.reason or row.url or row.ticket_id)))
    )


def _say_why_held_back(held: list[Delivery]) -> None:
    """On standard error, so that the list stays one line per incident."""
    for row in held[-NAMES_SHOWN:]:
        say(f"Ticket of {row.incident_id} held back at {_standing(row)}")
    if len(held) > NAMES_SHOWN:
        say(f"{len(held) - NAMES_SHOWN:,} more are held back: see `condorscope tickets`.")


def _is_wanted(incident: Incident, said: Answered, args: argparse.Namespace) -> bool:
    return (
        incident.state in (args.state or STATES[:2])
        and incident.kind in (args.kind or [incident.kind])
        and incident.cause in (args.cause or [incident.cause])
        and args.pattern in (None, incident.pattern)
        and SEVERITIES.index(incident.severity) >= SEVERITIES.index(args.severity)
        and (args.culprit or "").lower() in incident.key.lower()
        and is_of(incident, args.owner or (), args.site or (), whole=False)
        and not (args.unacknowledged and said.acknowledgement)
    )
