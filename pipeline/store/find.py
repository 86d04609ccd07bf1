"""Finds an incident by as much of its id as a person typed."""

from pipeline.errors import UserError
from pipeline.store.store import Store
from pipeline.text import counted, some
from schemas.records import Incident

_BY_PREFIX = """
SELECT pool, id FROM incidents WHERE arrayExists(name -> startsWith(name, {start:String}), arrayPushBack(aliases, id))
ORDER BY first_failure, id
"""
_TICKETS_WITHOUT_INCIDENT = {
    "silent-": "silent hosts; `condorscope silence add --cause silent_host --for 2h` keeps it quiet",
    "overflow-": "several incidents; give the id of one that it lists",
}


def find_incident(store: Store, start: str, pool: str | None = None) -> Incident:
    """`start` is an id, a former id, or the first digits of either. Raises UserError unless it means one incident."""
    if not (start := start.strip().lower().encode(errors="replace").decode()):
        raise UserError("the incident's id is empty; `condorscope incidents` lists them")
    found = store.incidents(pool=pool, id=start)
    names = [(one.pool, one.id) for one in found] or [
        (its_pool, name)
        for its_pool, name in store.query(_BY_PREFIX, {"start": start}).rows
        if pool in (None, its_pool)
    ]
    if len(names) > 1:
        advice = "give --pool" if len({name for _, name in names}) == 1 else "give more of it"
        listed = some([name for _, name in names], shown=4)
        raise UserError(f"{counted(len(names), 'incident')} have an id that starts with '{start}' ({listed}): {advice}")
    if names and (found := found or store.incidents(pool=names[0][0], id=names[0][1])):
        return found[0]
    for prefix, what in _TICKETS_WITHOUT_INCIDENT.items():
        if start.startswith(prefix):
            raise UserError(f"{start} is no incident, but the ticket for {what}")
    raise UserError(f"no incident has the id {start}; `condorscope incidents` lists them")
