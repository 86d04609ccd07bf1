"""`condorscope tickets [list]` and `condorscope tickets test TARGET`."""

import argparse
import json
import logging
import sys

from pipeline.cli.actions import add_action, add_actions, print_table
from pipeline.cli.options import settings_from
from pipeline.store.find import find_incident
from pipeline.store.open import open_store
from pipeline.text import iso_time, printable
from pipeline.tickets.deliveries import STATES, delivery_json


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser)
    listing = add_action(actions, "list", "show where each incident's tickets stand (the default)")
    for place, default in ((parser, None), (listing, argparse.SUPPRESS)):
        add = place.add_argument
        add("--incident", metavar="ID", default=default, help="only this incident; the first digits will do")
        add("--target", metavar="NAME", default=default, help="only this target")
        add("--pool", metavar="NAME", default=default, help="only this pool")
        add("--state", action="append", choices=STATES, metavar="STATE", default=default, help="such as failed")
        add("--json", action="store_true", default=default, help="print JSON")
    add = add_action(actions, "test", "open a test ticket at a target, then resolve it").add_argument
    add("name", metavar="TARGET", help="a target's name in the settings")
    add("--keep-open", action="store_true", help="do not resolve the ticket")
    add("--dry-run", dest="set.tickets.dry_run", action="store_const", const=True, help="only show what would be sent")


def run(args: argparse.Namespace) -> int:
    return _test(args) if args.action == "test" else _list(args)


def _list(args: argparse.Namespace) -> int:
    with open_store(settings_from(args), args.store, write=False) as store:
        rows = store.deliveries(pool=args.pool, incident=args.incident)
        if args.incident and not rows:
            rows = store.deliveries(pool=args.pool, incident=find_incident(store, args.incident, args.pool).id)
    rows = [row for row in rows if args.target in (None, row.target) and row.state in (args.state or [row.state])]
    if args.json:
        print(json.dumps([delivery_json(row) for row in rows], indent=2))
        return 0
    cells = [
        [
            row.incident_id,
            row.pool,
            row.target,
            row.state,
            iso_time(row.updated),
            row.url or row.ticket_id,
            row.error or row.reason,
        ]
        for row in rows
    ]
    print_table(
        ["incident", "pool", "target", "state", "updated", "ticket", "error or reason"], cells, "No deliveries."
    )
    return 0


def _test(args: argparse.Namespace) -> int:
    from pipeline.tickets.check import send_test_ticket

    settings = settings_from(args)
    if settings.tickets.dry_run:
        logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
    for step, ref in send_test_ticket(args.name, settings, args.keep_open):
        if not settings.tickets.dry_run:
            print(printable(f"{args.name}: {step} {ref.url or ref.id}"), flush=True)
    return 0
