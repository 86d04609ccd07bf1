"""Finds the pages that a typed text may mean."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.store.engine import IN_POOL_OR_ANY
from pipeline.store.store import Store
from pipeline.web.queries.attempts import submitters
from pipeline.web.scope import JOB_ID, all_time, subject

PER_KIND = 25
_HAS = "positionCaseInsensitiveUTF8({}, {{text:String}})".format


class Hit(NamedTuple):
    page: str
    name: str
    exact: bool = False
    pool: str | None = None
    title: str = ""


def search(store: Store, pool: str | None, text: str) -> list[Hit]:
    """Exact hits first."""
    hits = list(numbered(store, pool, text))
    if not hits:
        hits = [*_incidents(store, pool, text), *_names(store, pool, text)]
    if any(hit.page == "path" for hit in hits) and not any(hit.exact for hit in hits) and set(text) & set("/\\"):
        below = [hit for hit in hits if hit.name.lower().startswith(text.lower().rstrip("/\\") + _separator(text))]
        hits += [Hit("path", text, True)] * bool(below)
    return sorted(hits, key=lambda hit: not hit.exact)


def numbered(store: Store, pool: str | None, text: str, only: str | None = None) -> Iterator[Hit]:
    """Jobs, DAGs and clusters. Their numbers are unique only within a submit host."""
    if parts := JOB_ID.fullmatch(text):
        pages = ("job", "dag") if parts["process"] == "0" else ("job",) if parts["process"] else ("dag", "cluster")
        for page in (only,) if only else pages:
            number = parts["cluster"] + (f".{parts['process'] or 0}" if page == "job" else "")
            for its_pool, host in submitters(store, all_time(pool, subject(page, text))):
                yield Hit(page, f"{host}#{number}" if host else number, True, its_pool)


def _separator(path: str) -> str:
    return "\\" if "\\" in path else "/"


def _incidents(store: Store, pool: str | None, text: str) -> Iterator[Hit]:
    sql = f"""
        WITH length({{text:String}}) >= 6
            AND arrayExists(name -> startsWith(name, {{text:String}}), arrayPushBack(aliases, id)) AS by_id
        SELECT id, by_id, title FROM stored_incidents FINAL
        WHERE state != 'merged' AND {IN_POOL_OR_ANY} AND (by_id OR state != 'withdrawn' AND {_HAS("title")})
        ORDER BY by_id DESC, last_failure DESC LIMIT {PER_KIND}"""
    for name, exact, title in all_time(pool).rows(store, sql, text=text):
        yield Hit("incident", name, bool(exact), title=title)


def _names(store: Store, pool: str | None, text: str) -> Iterator[Hit]:
    columns = {"execute_host": "host", "submit_host": "host", "site": "site", "owner": "user", "cause": "cause"}
    attempts = f"stored_attempts WHERE NOT superseded AND {IN_POOL_OR_ANY}"
    sources = [
        *(f"SELECT DISTINCT '{page}', {name} FROM {attempts} AND {_HAS(name)}" for name, page in columns.items()),
        f"SELECT DISTINCT 'path', file FROM {attempts} AND NOT isNull(failed_at) AND {_HAS('file')}",
    ]
    sql = f"""
        SELECT DISTINCT page, name, lowerUTF8(name) = lowerUTF8({{text:String}})
            OR page = 'host' AND startsWith(lowerUTF8(name), concat(lowerUTF8({{text:String}}), '.')) AS exact
        FROM (
            SELECT 'host' AS page, toNullable(host) AS name FROM stored_hosts WHERE {IN_POOL_OR_ANY} AND {_HAS("host")}
            UNION ALL {" UNION ALL ".join(sources)})
        ORDER BY exact DESC, page, length(name), name LIMIT {PER_KIND} BY page"""
    for page, name, exact in all_time(pool).rows(store, sql, text=text):
        yield Hit(page, name, bool(exact))
