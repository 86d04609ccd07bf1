"""`condorscope silence add`, `list` and `end`."""

import argparse
import getpass
import json
import time
from contextlib import suppress
from typing import get_args

import msgspec

from pipeline.cli.actions import add_action, add_actions, print_table
from pipeline.cli.options import settings_from
from pipeline.cli.times import moment, seconds
from pipeline.errors import UserError
from pipeline.settings.load import suggestion
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from pipeline.store.store import Store
from pipeline.text import counted, duration, iso_time, plain_time, printable
from pipeline.tickets.admit import is_silenced
from pipeline.tickets.entries import SILENT_CAUSE
from schemas.records import Kind, derive_id
from schemas.silence import Silence

_LONGEST = 366 * 86400
_MATCHERS = {"pool": "pool", "cause": "cause", "kind": "kind", "key": "culprit", "incident_id": "incident"}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser)
    parser.set_defaults(ended=False, json=False)
    adding = add_action(actions, "add", "hold back tickets for incidents that match every option given")
    end = adding.add_mutually_exclusive_group(required=True)
    end.add_argument("--for", dest="length", metavar="DURATION", type=seconds, help="such as 90m, 2h or 1d")
    end.add_argument(
        "--until", metavar="TIME", type=moment, help="such as 2030-01-31T18:00; UTC unless it has an offset"
    )
    add = adding.add_argument
    add("--from", dest="start", metavar="TIME", type=moment, help="for planned work (default: now)")
    add("--culprit", dest="key", metavar="PATTERN", help="a host, path, server or job; * and ? are wildcards")
    add("--kind", choices=get_args(Kind), help="the kind of culprit")
    add("--cause", metavar="ID", help="such as input_missing")
    add("--pool", metavar="NAME", help="default: every pool")
    add("--incident", dest="incident_id", metavar="ID", help="one incident")
    add("--everything", action="store_true", help="every incident")
    add("--comment", metavar="TEXT", help="why")
    add = add_action(actions, "list", "show current and planned silences (the default)").add_argument
    add("--all", dest="ended", action="store_true", help="ended ones too")
    add("--json", action="store_true", help="print JSON")
    add_action(actions, "end", "end a silence now").add_argument("id", metavar="ID")


def run(args: argparse.Namespace) -> int:
    settings, now = settings_from(args), time.time()
    silence = _from_options(args, settings, now) if args.action == "add" else None
    with open_store(settings, args.store, write=False) as store:
        if silence:
            _add(store, silence)
        elif args.action == "end":
            _end(store, args.id, now)
        else:
            _list([one for one in store.silences() if args.ended or one.ends > now], args.json, now)
    return 0


def _from_options(args: argparse.Namespace, settings: Settings, now: float) -> Silence:
    matchers = {name: printable(value) for name in _MATCHERS if (value := getattr(args, name)) is not None}
    if "" in matchers.values():
        raise UserError("an empty value would silence nothing")
    if bool(matchers) == args.everything:
        raise UserError("say what to silence: some of --culprit, --kind, --cause, --pool, --incident; or --everything")
    if args.cause:
        _check_cause(args.cause, settings)
    starts = now if args.start is None else args.start
    ends = starts + args.length if args.until is None else args.until
    if ends <= max(starts, now):
        raise UserError(f"the silence would end before it has any effect; it is now {plain_time(now)}")
    if ends - now > _LONGEST:
        raise UserError("a silence must end within a year; to drop incidents for good, give the target an `unless`")
    author = None
    with suppress(KeyError, OSError):  # a container's user may have no name
        author = getpass.getuser()
    comment = args.comment and printable(args.comment)
    silence_id = derive_id(time.time_ns(), matchers)[:8]
    return Silence(id=silence_id, starts=starts, ends=ends, updated=now, author=author, comment=comment, **matchers)


def _check_cause(cause: str, settings: Settings) -> None:
    from pipeline.knowledge.tables import load_knowledge

    known = {*load_knowledge(settings.logs.rules).causes, "unknown", SILENT_CAUSE}
    if cause not in known:
        raise UserError(f"there is no cause {cause}{suggestion(cause, known)}")


def _add(store: Store, silence: Silence) -> None:
    if silence.incident_id and not store.incidents(id=silence.incident_id):
        raise UserError(f"there is no incident {silence.incident_id}")
    store.add_silence(silence)
    span = f"from {plain_time(silence.starts)} for {duration(silence.ends - silence.starts)}"
    covered = [one for one in store.incidents() if one.state == "open" and is_silenced(one, [silence], silence.starts)]
    print(f"Silence {silence.id}: {_scope(silence)}, {span}. It matches {counted(len(covered), 'open incident')}.")


def _end(store: Store, silence_id: str, now: float) -> None:
    silences = {one.id: one for one in store.silences()}
    if not (silence := silences.get(silence_id)):
        raise UserError(f"there is no silence {silence_id}{suggestion(silence_id, silences)}")
    if silence.ends <= now:
        print(f"Silence {silence.id} already ended at {plain_time(silence.ends)}.")
        return
    updated = max(now, silence.updated + 1)  # it may have been added by a clock ahead of ours
    store.add_silence(msgspec.structs.replace(silence, starts=min(silence.starts, now), ends=now, updated=updated))
    print(f"Silence {silence.id} has ended.")


def _list(silences: list[Silence], as_json: bool, now: float) -> None:
    rows = [
        {
            **msgspec.structs.asdict(one),
            **{name: iso_time(getattr(one, name)) for name in ("starts", "ends", "updated")},
            "state": "ended" if one.ends <= now else "planned" if one.starts > now else "active",
        }
        for one in silences
    ]
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    columns = ["id", "state", "starts", "ends", "author", "comment"]
    cells = [[*(row[name] for name in columns), _scope(one)] for row, one in zip(rows, silences, strict=True)]
    print_table([*columns, "matches"], cells, "No silences.")


def _scope(silence: Silence) -> str:
    parts = [f"{label} {value}" for name, label in _MATCHERS.items() if (value := getattr(silence, name))]
    return ", ".join(parts) or "everything"
