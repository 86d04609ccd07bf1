"""`condorscope note ID TEXT`."""

import argparse

from pipeline.cli.answering import add_answer_options, confirm, new_answer, said_about
from pipeline.cli.options import settings_from
from pipeline.errors import UserError
from pipeline.store.find import find_incident
from pipeline.store.open import open_store


def configure(parser: argparse.ArgumentParser) -> None:
    add_answer_options(parser, "what you found, or what fixed it", text_is_needed=True)


def run(args: argparse.Namespace) -> int:
    with open_store(settings_from(args), args.store, write=False) as store:
        incident = find_incident(store, args.id, args.pool)
        answer = new_answer(args, incident, said_about(store, incident), "note")
        if not answer.text:
            raise UserError("the note is empty")
        store.add_answer(answer)
        confirm(args, store, incident, answer, f"Later incidents of {incident.key} will show it.")
    return 0
