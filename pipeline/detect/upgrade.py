"""Carries on from the state that release 0.1 saved. Its incidents keep their ids, and so their tickets.

Each becomes an incident whose failures are forgotten, which later failures continue as they would any other.
"""

import zlib
from collections import Counter
from typing import Any

import msgspec

from pipeline.detect.describe.incident import checked
from pipeline.detect.follow.episodes import Episode
from pipeline.detect.follow.follower import Follower
from pipeline.detect.follow.incidents import Incidents
from pipeline.detect.follow.resolution import Followed
from pipeline.detect.follow.summary import Summary
from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import Origin, Trial
from pipeline.detect.observe.successes import Successes
from pipeline.detect.observe.timeline import Success
from pipeline.detect.rules import period_of
from pipeline.state import State, Table
from schemas.records import Attempt, Incident

_TICK = 60  # successes were kept to the minute
# Places in a saved failure.
_TIME, _INCIDENT = 2, 22
_NAMES = {"job": 8, "cluster": 9, "owner": 10, "execute_host": 11, "submit_host": 12, "file": 13}


def upgrade(
    state: State, prefix: str, follower: Follower, incidents: Incidents, successes: Successes, counted: Table[int]
) -> list[Attempt]:
    """Empties the old tables. Returns the failed attempts that were in no incident, to be added again."""
    old: dict[str, dict[str, Any]] = {}
    for name in ("incidents", "verdicts", "failures", "samples", "successes", "accounts", "watches"):
        old[name] = dict(table := state.table(f"{prefix}.{name}", object))
        for key in old[name]:
            table.drop(key)
    for id_, (started, ended, keys) in old["successes"].items():
        names = {key.partition("\0")[0]: key.rpartition("\0")[2] for key in keys}
        origin = Origin(names.get("submit_host"), names.get("cluster"), None, None, None)
        first, last = (started or ended) * _TICK, (ended or started) * _TICK
        successes.set(
            id_, Success(first, last, "completed" if ended else "stopped", True, names.get("execute_host"), origin)
        )
    for id_, entry in sorted(old["incidents"].items()):
        if verdicts := [verdict for verdict in old["verdicts"].values() if verdict["incident"] == id_]:
            _carry_over(
                entry, verdicts, [row for row in old["failures"].values() if row[_INCIDENT] == id_], follower, incidents
            )
    for id_, row in old["failures"].items():
        if row[_INCIDENT]:
            counted.put(id_, period_of(row[_TIME]))
    left = [whole for id_, (_, whole) in sorted(old["samples"].items()) if id_ not in counted]
    return [
        msgspec.msgpack.decode(zlib.decompress(whole) if whole[0] == 0x78 else whole, type=Attempt) for whole in left
    ]


def _carry_over(entry: Any, verdicts: list[Any], failures: list[Any], follower: Follower, incidents: Incidents) -> None:
    incident = msgspec.convert(entry["incident"], Incident)
    kind, depth, scope, key = entry["culprit"].split("\0", 3)
    culprit = Culprit(kind, key, int(depth), scope.rpartition("#")[2] if kind == "file" and depth == "0" else "")
    if scope == "group":
        culprit = culprit._replace(hosts=tuple(sorted(host.rpartition("\0")[2] for host in entry["stand_in"])))
    names = {field: {row[place] for row in failures} - {None} for field, place in _NAMES.items()}
    causes: Counter[str] = Counter()
    for verdict in verdicts:
        causes.update(verdict["causes"])
        for field in _NAMES if verdict["names"] else ():
            names[field].update(verdict["names"]["known"][field])
    names |= {"submit_log": set(entry["submit_logs"]), "execute_log": set(entry["execute_logs"])}
    trial: Trial = "start" if entry["early"] else "end"
    summary = Summary(
        first_id=min(verdicts, key=lambda verdict: (verdict["first"], verdict["first_id"]))["first_id"],
        first=incident.first_failure,
        last=incident.last_failure,
        ended=entry["ended"],
        causes=dict(causes),
        sides={incident.side: incident.attempts},
        trials={trial: incident.attempts},
        seconds_lost=incident.slot_hours_lost * 3600,
        names=names,
        more={"job": max(incident.jobs - len(names["job"]), 0)},
    ).capped()
    episode = Episode(
        key=f"past {incident.id}",
        family=entry["family"],
        period=period_of(summary.last),
        culprit=culprit,
        cause=incident.cause,
        first=summary.first,
        last=summary.last,
        reached=incident.opened,
        loop=any(verdict["loop"] for verdict in verdicts),
        ties=tuple(Culprit("job", job) for job in incident.job_ids if incident.pattern == "retry_loop"),
        past=summary,
        relapses=incident.reopened,
        sample=incident.sample,
    )
    follower.add(episode)
    incident.last_ended = summary.ended
    keys = checked(culprit, summary.some("cluster", 50))
    incidents.keep(
        Followed(
            incident=incident,
            family=episode.family,
            culprit=culprit,
            episodes=(episode.key,),
            quiet=entry["quiet"],
            trial=trial,
            checked=keys,
            submit_logs=tuple(entry["submit_logs"]),
            execute_logs=tuple(entry["execute_logs"]),
            left_pool=tuple(entry["left_pool"]),
        )
    )
