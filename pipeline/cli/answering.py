"""What `ack`, `note` and `dispute` share."""

import argparse
import getpass
import os
import time
from pathlib import Path
from typing import Any

from pipeline.answers import Answered, AnswerIndex, answer_to, answered_json, describe_answer
from pipeline.cli.options import add_config
from pipeline.errors import UserError
from pipeline.reports.json import JSON_VERSION, dumps
from pipeline.settings.load import suggestion
from pipeline.settings.root import Settings
from pipeline.store.store import Store
from pipeline.text import printable
from schemas.answer import Action, Answer
from schemas.records import Incident
from shippers.mask import mask

MAX_TEXT = 2000


def add_answer_options(parser: argparse.ArgumentParser, text_help: str, text_is_needed: bool = False) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help="the incident; a former id or the first digits will do")
    add("text", metavar="TEXT", nargs="+" if text_is_needed else "*", help=text_help)
    add("--by", metavar="NAME", help="who answers (default: your login name, also under sudo)")
    add("--store", metavar="DIR", type=Path, help="a store directory (default: the configured server)")
    add("--pool", metavar="NAME", help="the incident's pool (default: any)")
    add("--json", action="store_true", help="print the incident's answers as one object")
    add_config(parser)
    parse = parser.parse_known_args

    def parse_with_late_text(*given: Any) -> tuple[argparse.Namespace, list[str]]:
        """argparse would refuse optional text that follows an option, as in `ack ID --by ana on it`."""
        args, rest = parse(*given)
        args.text += [word for word in rest if not word.startswith("-")]
        return args, [word for word in rest if word.startswith("-")]

    parser.parse_known_args = parse_with_late_text  # type: ignore[assignment]


def login_name() -> str | None:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def typed(text: str | None) -> str | None:
    """What a person typed, as one line. A pasted URL or command line loses its secrets, as it would in a log."""
    line = printable(" ".join((text or "").split()))
    if len(line) > MAX_TEXT:
        raise UserError(f"the text has {len(line):,} characters, and {MAX_TEXT:,} is the most: link to the rest")
    return mask(line.encode()).decode(errors="replace") or None


def said_about(store: Store, incident: Incident) -> Answered:
    return AnswerIndex(store.answers(pool=incident.pool)).of(incident)


def new_answer(
    args: argparse.Namespace, incident: Incident, before: Answered, action: Action, **corrections: str | None
) -> Answer:
    if not (author := typed(args.by or login_name())):
        raise UserError("this user has no login name: say who you are with --by NAME")
    # It comes after the last answer, even if that one's machine has a clock that is ahead of ours.
    now = max([time.time(), *(answer.time + 0.002 for answer in before.answers)])
    return answer_to(incident, action, author, now, text=typed(" ".join(args.text)), **corrections)


def confirm(args: argparse.Namespace, store: Store, incident: Incident, answer: Answer, *remarks: str) -> None:
    if args.json:
        said = answered_json(said_about(store, incident))
        print(dumps({"version": JSON_VERSION, "pool": incident.pool, "id": incident.id, **said}))
        return
    for line in (f"{incident.id}  {incident.title}", describe_answer(answer), *remarks):
        print(printable(line))


def check_cause(cause: str, settings: Settings, *others: str) -> None:
    from pipeline.knowledge.tables import load_knowledge

    known = {*load_knowledge(settings.logs.rules).causes, "unknown", *others}
    if cause not in known:
        raise UserError(f"there is no cause {cause}{suggestion(cause, known)}")
