"""Incidents with what people have done about them."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from pipeline.answers import Answered, AnswerIndex
from pipeline.store.engine import IN_POOL_OR_ANY
from pipeline.store.store import Store
from pipeline.tickets.matching import is_silenced
from pipeline.web.scope import SINCE, UNTIL, Scope, all_time
from schemas.records import Delivery, Incident

_URGENT_FIRST = (
    "state != 'open', if(state = 'open', indexOf(['critical', 'major', 'minor'], severity), 0), "
    "if(state = 'open', -attempts, 0), last_failure DESC, id"
)
STANDING = "state IN ('open', 'resolved')"
IN_RANGE = f"{STANDING} AND last_failure >= {SINCE} AND first_failure < {UNTIL}"
OPEN_OR_IN_RANGE = f"(state = 'open' AND first_failure < {UNTIL} OR {IN_RANGE})"


class Handled(NamedTuple):
    incident: Incident
    said: Answered
    tickets: Sequence[Delivery]
    silenced: bool


class Incidents(NamedTuple):
    shown: Sequence[Handled]  # open ones by severity and size, then the rest from the latest
    total: int = 0
    open: int = 0


def incidents(
    store: Store, scope: Scope, condition: str, now: float, most: int, skip: int = 0, **params: object
) -> Incidents:
    source = f"stored_incidents FINAL WHERE state != 'merged' AND {IN_POOL_OR_ANY} AND {condition}"
    ((total, open_),) = scope.rows(store, f"SELECT count(), countIf(state = 'open') FROM {source}", **params)
    if not total:
        return Incidents([])
    sql = f"SELECT record FROM {source} ORDER BY {_URGENT_FIRST} LIMIT {most} OFFSET {skip}"
    found = [msgspec.json.decode(record, type=Incident) for (record,) in scope.rows(store, sql, **params)]
    sql = "SELECT record FROM stored_tickets FINAL WHERE incident_id IN {ids:Array(String)} ORDER BY target LIMIT 5000"
    rows = scope.rows(store, sql, ids=[name for one in found for name in (one.id, *one.aliases)]) if found else []
    tickets = [msgspec.json.decode(record, type=Delivery) for (record,) in rows]
    answers, silences = AnswerIndex(store.answers(pool=scope.pool)), store.silences()
    handled = [
        Handled(
            one,
            answers.of(one),
            [ticket for ticket in tickets if ticket.pool == one.pool and ticket.incident_id in (one.id, *one.aliases)],
            is_silenced(one, silences, now),
        )
        for one in found
    ]
    return Incidents(handled, total, open_)


def by_id(store: Store, pool: str | None, text: str, now: float) -> Sequence[Handled]:
    """By a present or former id, or the start of one."""
    condition = "arrayExists(name -> startsWith(name, {id:String}), arrayPushBack(aliases, id))"
    found = incidents(store, all_time(pool), condition, now, 20, id=text).shown
    return [one for one in found if one.incident.id == text] or found


def of_attempts(store: Store, scope: Scope, now: float, most: int = 10) -> Incidents:
    """Those that the subject's failures in the range count towards."""
    sql = f"""
        SELECT DISTINCT assumeNotNull(incident_id) FROM stored_memberships FINAL
        WHERE {IN_POOL_OR_ANY} AND incident_id IS NOT NULL AND attempt_id IN (SELECT id FROM {scope.failures})
        LIMIT 1000"""
    if not (ids := [name for (name,) in scope.rows(store, sql)]):
        return Incidents([])
    condition = f"{STANDING} AND hasAny(arrayPushBack(aliases, id), {{found:Array(String)}})"
    return incidents(store, scope, condition, now, most, found=ids)


def same_culprit(store: Store, incident: Incident, now: float) -> Incidents:
    condition = (
        f"{STANDING} AND id != {{id:String}} "
        "AND (kind = {kind:String} AND key = {key:String} OR has({earlier:Array(String)}, id))"
    )
    params = {"id": incident.id, "kind": incident.kind, "key": incident.key, "earlier": list(incident.earlier)}
    return incidents(store, all_time(incident.pool), condition, now, 10, 0, **params)


def pulse(store: Store) -> str:
    """Changes when an incident opens, ends, changes its culprit or severity, or gets an answer."""
    sql = """
        SELECT (SELECT sum(cityHash64(id, state, severity, key)) FROM stored_incidents FINAL),
            (SELECT count() FROM stored_answers), (SELECT count() > 0 FROM stored_attempts)"""
    return "-".join(map(str, store.query(sql).rows[0]))
