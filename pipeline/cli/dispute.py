"""`condorscope dispute ID [TEXT]`."""

import argparse
from pathlib import Path
from typing import get_args

from pipeline.answers import NO_INCIDENT
from pipeline.cli.answering import add_answer_options, check_cause, confirm, new_answer, said_about, typed
from pipeline.cli.options import settings_from
from pipeline.errors import UserError
from pipeline.settings.root import Settings
from pipeline.store.find import find_incident
from pipeline.store.open import open_store
from pipeline.store.store import Store
from pipeline.text import counted
from schemas.answer import Answer
from schemas.records import Incident, Kind


def configure(parser: argparse.ArgumentParser) -> None:
    add_answer_options(parser, "what is wrong with the blame, and how you know")
    add = parser.add_argument
    add("--culprit", metavar="NAME", help="the right host, path, server, site, user or job")
    add("--kind", choices=get_args(Kind), help="the right kind of culprit")
    add("--cause", metavar="ID", help="the right cause, such as disk_full")
    add("--no-incident", action="store_true", help="nothing was wrong, or the failures had nothing in common")
    add("--bundle", metavar="FILE.tar.gz", type=Path, help="write its masked lines and your answer, for `analyze`")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    corrections = _corrections(args, settings)
    with open_store(settings, args.store, write=False) as store:
        incident = find_incident(store, args.id, args.pool)
        before = said_about(store, incident)
        answer = new_answer(args, incident, before, "dispute", **corrections)
        disputes = [one for one in before.answers if one.action == "dispute"]
        if answer.text or any(corrections.values()):
            _refuse_agreement(answer, incident)
        elif args.bundle and disputes:
            answer = disputes[-1]
        else:
            raise UserError("say what is wrong: some text, --culprit, --kind, --cause or --no-incident")
        remarks = _write_bundle(args.bundle, store, incident, answer, settings) if args.bundle else []
        store.add_answer(answer)
        confirm(args, store, incident, answer, *remarks)
    return 0


def _corrections(args: argparse.Namespace, settings: Settings) -> dict[str, str | None]:
    if args.no_incident and (args.culprit or args.kind or args.cause):
        raise UserError("--no-incident conflicts with --culprit, --kind and --cause")
    if args.cause:
        check_cause(args.cause, settings)
    kind = NO_INCIDENT if args.no_incident else args.kind
    return {"right_kind": kind, "right_key": typed(args.culprit), "right_cause": args.cause}


def _refuse_agreement(answer: Answer, incident: Incident) -> None:
    from pipeline.drivers.bundle.verdict import is_as_answered

    if (answer.right_kind or answer.right_key or answer.right_cause) and is_as_answered(incident, answer):
        raise UserError(f"that is what the incident says already: {incident.title}")


def _write_bundle(path: Path, store: Store, incident: Incident, answer: Answer, settings: Settings) -> list[str]:
    from pipeline.drivers.bundle.write import write_bundle

    written = write_bundle(path, store, incident, answer, settings)
    replay = "gives the same blame" if written.reproduces else "does NOT give the same blame: it took more than these"
    return [
        f"Wrote {path}: {counted(written.lines, 'line')} of {counted(written.hosts, 'host')}. "
        f"`condorscope analyze` on it {replay}.",
        "Secrets are masked. Host names, user names and paths are not: read it before you pass it on.",
    ]
