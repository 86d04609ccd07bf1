"""`condorscope ack ID [TEXT]`."""

import argparse

from pipeline.cli.answering import add_answer_options, confirm, new_answer, said_about
from pipeline.cli.options import settings_from
from pipeline.errors import UserError
from pipeline.store.find import find_incident
from pipeline.store.open import open_store


def configure(parser: argparse.ArgumentParser) -> None:
    add_answer_options(parser, "what you are doing about it")
    parser.add_argument("--undo", action="store_true", help="hand the incident back, so that nobody has it")


def run(args: argparse.Namespace) -> int:
    with open_store(settings_from(args), args.store, write=False) as store:
        incident = find_incident(store, args.id, args.pool)
        before = said_about(store, incident)
        held = before.acknowledgement
        if args.undo and not (held or before.lapsed):
            raise UserError(f"nobody has acknowledged incident {incident.id}")
        answer = new_answer(args, incident, before, "unack" if args.undo else "ack")
        if held and not args.undo and held.author == answer.author and answer.text in (None, held.text):
            confirm(args, store, incident, held, "You have it already.")  # so a repeat posts no second comment
            return 0
        store.add_answer(answer)
        remarks = [f"{held.author} had it until now."] if held and held.author != answer.author else []
        if incident.state != "open":
            remarks.append(f"It is {incident.state} already.")
        elif not args.undo:
            remarks.append("Its ticket stays quiet until it ends, gets another culprit or becomes more severe.")
        confirm(args, store, incident, answer, *remarks)
    return 0
