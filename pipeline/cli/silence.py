"""`condorscope silence add`, `list` and `end`."""

import argparse
import json
import re
import sys
import time
from typing import get_args

import msgspec

from pipeline.cli.actions import add_action, add_actions, print_table
from pipeline.cli.answering import check_cause, login_name, typed
from pipeline.cli.options import settings_from
from pipeline.cli.silence_scope import describe_scope
from pipeline.cli.times import moment, seconds
from pipeline.errors import UserError
from pipeline.settings.load import suggestion
from pipeline.settings.root import Settings
from pipeline.store.find import find_incident
from pipeline.store.open import open_store
from pipeline.store.store import Store
from pipeline.text import NAMES_SHOWN, counted, duration, iso_time, plain_time, printable, some
from pipeline.tickets.entries import SILENT_CAUSE
from pipeline.tickets.matching import silence_matches
from schemas.records import Incident, Kind, derive_id
from schemas.silence import Silence

_LONGEST = 366 * 86400
_MATCHERS = {
    "pool": "pool",
    "cause": "cause",
    "kind": "kind",
    "key": "culprit",
    "owner": "owner",
    "site": "site",
    "incident_id": "incident",
}
_PATHS = ("file", "directory")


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
    add(
        "--culprit",
        dest="key",
        metavar="PATTERN",
        help="a host, with or without its domain, or a path, server or job; * and ? are wildcards",
    )
    add("--kind", choices=get_args(Kind), help="the kind of culprit")
    add("--cause", metavar="ID", help="such as input_missing")
    add("--owner", metavar="NAME", help="incidents that hit only this user's jobs")
    add("--site", metavar="NAME", help="incidents that are wholly at this site")
    add("--pool", metavar="NAME", help="default: every pool")
    add("--incident", dest="incident_id", metavar="ID", help="one incident; the first digits will do")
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
            silences = [one for one in store.silences() if args.ended or one.ends > now]
            _list(silences, store.incidents() if silences else [], args.json, now)
    return 0


def _from_options(args: argparse.Namespace, settings: Settings, now: float) -> Silence:
    matchers = {name: printable(value) for name in _MATCHERS if (value := getattr(args, name)) is not None}
    if "" in matchers.values():
        raise UserError("an empty value would silence nothing")
    if args.everything and matchers:
        raise UserError(f"--everything conflicts with --{_MATCHERS[next(iter(matchers))]}: give one or the other")
    if not args.everything and not matchers:
        options = ", ".join(f"--{label}" for label in _MATCHERS.values())
        raise UserError(f"say what to silence: some of {options}; or --everything")
    if args.cause:
        check_cause(args.cause, settings, SILENT_CAUSE)
    if args.kind and (conflict := _conflict_with_kind(args.kind, args.key, args.cause)):
        raise UserError(f"--kind {args.kind} conflicts with {conflict}, so the silence could never match")
    starts = now if args.start is None else args.start
    ends = starts + args.length if args.until is None else args.until
    if ends <= max(starts, now):
        raise UserError(f"the silence would end before it has any effect; it is now {plain_time(now)}")
    if ends - now > _LONGEST:
        raise UserError("a silence must end within a year; to drop incidents for good, give the target an `unless`")
    silence_id, author, comment = derive_id(time.time_ns(), matchers)[:8], login_name(), typed(args.comment)
    return Silence(id=silence_id, starts=starts, ends=ends, updated=now, author=author, comment=comment, **matchers)


def _conflict_with_kind(kind: str, key: str | None, cause: str | None) -> str | None:
    if cause == SILENT_CAUSE and kind != "submit_host":
        return f"--cause {cause}, which is of submit hosts"
    if key and kind not in _PATHS and re.search(r"[^\\/][\\/][^*]|^/[^/]+$", key):
        return f"--culprit {key}, which is a path"
    if key and kind in ("cluster", "job", "workflow") and not re.search(r"[#*?]", key):
        return f"--culprit {key}, which is not like submit1#12"
    return None


def _add(store: Store, silence: Silence) -> None:
    if silence.incident_id:
        incident = find_incident(store, silence.incident_id)
        silence = msgspec.structs.replace(silence, incident_id=incident.id)
        if not silence_matches(silence, incident):
            raise UserError(
                f"--incident conflicts with the other options, which do not match it: in pool {incident.pool}, "
                f"{incident.kind} {incident.culprit_name}, cause {incident.cause}"
            )
    incidents = store.incidents()
    scope = list(describe_scope(store, silence, incidents))
    store.add_silence(silence)
    span = f"from {plain_time(silence.starts)} for {duration(silence.ends - silence.starts)}"
    covered = _open_matches(silence, incidents)
    print(f"Silence {silence.id}: {_scope(silence)}, {span}. It matches {counted(len(covered), 'open incident')}.")
    for incident in covered[:NAMES_SHOWN]:
        print(printable(f"  {incident.id}  {incident.title}"))
    for sentence, matches in scope:
        undo = "" if matches else f" If it is a typo: condorscope silence end {silence.id}"
        print(printable(sentence + undo), file=sys.stdout if matches else sys.stderr)


def _open_matches(silence: Silence, incidents: list[Incident]) -> list[Incident]:
    return [one for one in incidents if one.state == "open" and silence_matches(silence, one)]


def _end(store: Store, start: str, now: float) -> None:
    silences = {one.id: one for one in store.silences()}
    if not (found := [one for name, one in silences.items() if start and name.startswith(start.lower())]):
        raise UserError(f"there is no silence {start}{suggestion(start, silences)}")
    if len(found) > 1:
        raise UserError(f"{len(found)} silences have an id that starts with '{start}': give more of it")
    (silence,) = found
    if silence.ends <= now:
        print(f"Silence {silence.id} already ended at {plain_time(silence.ends)}.")
        return
    updated = max(now, silence.updated + 1)  # it may have been added by a clock ahead of ours
    store.add_silence(msgspec.structs.replace(silence, starts=min(silence.starts, now), ends=now, updated=updated))
    print(f"Silence {silence.id} has ended.")


def _list(silences: list[Silence], incidents: list[Incident], as_json: bool, now: float) -> None:
    rows = [
        {
            **msgspec.structs.asdict(one),
            **{name: iso_time(getattr(one, name)) for name in ("starts", "ends", "updated")},
            "state": "ended" if one.ends <= now else "planned" if one.starts > now else "active",
            "open_incidents": [each.id for each in _open_matches(one, incidents) if one.ends > now],
        }
        for one in silences
    ]
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    columns = ["id", "state", "starts", "ends", "author", "comment"]
    cells = [
        [*(row[name] for name in columns), _scope(one), some(row["open_incidents"], shown=2)]
        for row, one in zip(rows, silences, strict=True)
    ]
    print_table([*columns, "matches", "open incidents"], cells, "No silences.")


def _scope(silence: Silence) -> str:
    parts = [f"{label} {value}" for name, label in _MATCHERS.items() if (value := getattr(silence, name))]
    return ", ".join(parts) or "everything"
