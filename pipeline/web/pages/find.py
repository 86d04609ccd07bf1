"""The search box, and the choice among things with one number."""

from werkzeug.exceptions import BadRequest, NotFound

from pipeline.web.pages import Page, Redirect
from pipeline.web.queries.search import Hit, numbered, search
from pipeline.web.scope import JOB_ID, Scope, all_time, subject
from pipeline.web.visit import Visit


def search_page(visit: Visit) -> Page | Redirect:
    text = visit.args.get("q", "").strip()
    hits = search(visit.store, visit.pool, text) if text else []
    exact = [hit for hit in hits if hit.exact]
    if len(exact or hits) == 1:
        return Redirect(hit_link(visit, (exact or hits)[0]))
    return Page("search.html", {"text": text, "hits": hits})


def hit_link(visit: Visit, hit: Hit) -> str:
    pool = hit.pool if hit.pool and len(visit.fresh.pools) > 1 else visit.pool
    if hit.page in ("incident", "job", "cluster", "dag"):
        return visit.link(hit.page, id=hit.name, pool=pool, since=None, until=None)
    return visit.link(hit.page, name=hit.name)


def one_submitter(visit: Visit) -> Scope | Page:
    """All of the job, cluster or DAG that the address names, or a page to choose among several."""
    name, noun = visit.required("id").strip(), "DAG" if visit.page == "dag" else visit.page
    if not JOB_ID.fullmatch(name):
        raise BadRequest(f"{name} is no {noun} id, such as 12.0 or submit1.example.org#12.0.")
    hits = list(numbered(visit.store, visit.pool, name, visit.page))
    if not hits:
        raise NotFound(f"The store has no attempt of {noun} {name}. It may not have started yet, or have expired.")
    hits = [hit for hit in hits if hit.name == name] or hits
    if len(hits) > 1:
        return Page("search.html", {"text": name, "hits": hits})
    return all_time(hits[0].pool, subject(visit.page, hits[0].name))
