"""Says what a silence would cover, among all that the store knows, so that a typo shows before it pages anyone."""

from collections.abc import Iterator

from pipeline.parse.names import short_name
from pipeline.patterns import culprit_matches, name_matches
from pipeline.settings.load import suggestion
from pipeline.store.store import Store
from pipeline.text import some
from pipeline.tickets.hosts import is_submit_host
from schemas.records import Incident
from schemas.silence import Silence

_MOST = 200_000  # names of one kind
_NAMES = {
    "execute_host": "execute_host",
    "submit_host": "submit_host",
    "file_server": "file_server",
    "directory": "directory",
    "file": "file",
    "cluster": "concat(submit_host, '#', splitByChar('.', ifNull(job, ''))[1])",
    "job": "concat(submit_host, '#', job)",
    "workflow": "concat(submit_host, '#', splitByChar('.', ifNull(dag_job, ''))[1])",
    "site": "site",
    "owner": "owner",
}
_JOBS = ("cluster", "job", "workflow")


def describe_scope(store: Store, silence: Silence, incidents: list[Incident]) -> Iterator[tuple[str, bool]]:
    """A sentence for each name in the silence, and whether that name matches anything."""
    pools = {host.pool for host in store.hosts()} | {incident.pool for incident in incidents}
    if silence.pool and silence.pool not in pools:
        yield f"No pool that is known matches {silence.pool}{suggestion(silence.pool, pools) or '.'}", False
        return
    if not (silence.key or silence.owner or silence.site):
        return
    known = _known_names(store, silence, incidents)
    for kind, pattern in (("owner", silence.owner), ("site", silence.site)):
        if pattern and (found := sorted(name for name in known[kind] if name_matches(name, pattern))):
            yield f"It covers {kind} {some(found)}.", True
        elif pattern:
            yield f"No {kind} that is known matches {pattern}{suggestion(pattern, known[kind]) or '.'}", False
    if silence.key:
        yield _describe_culprit(silence.key, silence.kind, known)


def _describe_culprit(pattern: str, wanted: str | None, known: dict[str, set[str]]) -> tuple[str, bool]:
    found = {
        kind: f"{kind.replace('_', ' ')} {some(names, shown=5)}"
        for kind in known
        if (names := sorted(name for name in known[kind] if culprit_matches(kind, name, pattern)))
    }
    if covered := [text for kind, text in found.items() if wanted in (None, kind)]:
        return f"It covers {'; '.join(covered)}.", True
    nothing = f"No {(wanted or 'culprit').replace('_', ' ')} that is known matches {pattern}"
    if found:
        return f"{nothing}, but --kind leaves out {'; '.join(found.values())}.", False
    every = {name for kind in known if kind not in _JOBS for name in known[kind]}
    hosts = known["execute_host"] | known["submit_host"]
    return nothing + (suggestion(pattern, every | set(map(short_name, hosts))) or "."), False


def _known_names(store: Store, silence: Silence, incidents: list[Incident]) -> dict[str, set[str]]:
    kinds = [kind for kind in _NAMES if kind not in _JOBS or "#" in (silence.key or "")]
    lists = ", ".join(f"groupUniqArray({_MOST})({_NAMES[kind]})" for kind in kinds)
    query = f"SELECT {lists} FROM attempts WHERE {{pool:String}} IN ('', pool)"
    (row,) = store.query(query, {"pool": silence.pool or ""}).rows
    known = {kind: set[str]() for kind in _NAMES} | dict(zip(kinds, map(set, row), strict=True))
    for host in store.hosts(pool=silence.pool):
        known["submit_host" if is_submit_host(host) else "execute_host"].add(host.host)
    for incident in incidents:
        if silence.pool in (None, incident.pool):
            known.setdefault(incident.kind, set()).add(incident.key)
            known["owner"].update(incident.owners)
            known["site"].update(incident.sites)
    return known
