"""A host, site, user, path, cause, cluster or DAG."""

from dataclasses import replace

from werkzeug.exceptions import NotFound

from pipeline.knowledge.tables import load_knowledge
from pipeline.times import DAY
from pipeline.web.overview import overview
from pipeline.web.pages import Page, Redirect
from pipeline.web.pages.find import one_submitter
from pipeline.web.pages.job import stories
from pipeline.web.queries import attempts, health
from pipeline.web.queries.activity import Activity, activity, extent
from pipeline.web.queries.incidents import of_attempts
from pipeline.web.scope import Scope, all_time, subject
from pipeline.web.visit import Visit

NAMED = ("host", "site", "user", "path", "cause")
NUMBERED = ("cluster", "dag")
MAX_IN_STORY = 5000  # attempts of a DAG; `explain --job` tells a larger one
_OF_A_PATH = "Attempts that failed on this path or on one below it, and others that name one as an input."


def named(visit: Visit) -> Page:
    store, kind, name = visit.store, visit.page, visit.required("name")
    scope = visit.scope(subject(kind, name))
    status = health.host_status(store, visit.pool, name) if kind == "host" else None
    counted, ever = activity(store, scope), None
    if not counted.attempts:
        ever = extent(store, all_time(visit.pool, scope.subject))
        if not ever and not status:
            raise NotFound(f"No attempt in the store names the {kind} {name}.")
        if ever and not visit.has_range:
            scope = replace(scope, since=max(min(ever[0], ever[1] - 600), ever[1] - DAY, 0), until=ever[1])
            counted = activity(store, scope)
    page = _page(visit, scope, counted)
    page.values.update(ever=ever, status=status)
    if kind == "host":
        page.values.update(
            findings=health.findings(store, scope, 20, name), changes=health.daemon_changes(store, scope, name)
        )
    if kind in ("user", "host", "cause"):
        page.values["held"] = attempts.held(store, scope)
    if kind == "cause" and (cause := load_knowledge(visit.settings.logs.rules).causes.get(name)):
        page.values["about"] = [("Meaning", cause.summary)]
    if kind == "path":
        page.values["about"] = [("Counted", _OF_A_PATH)]
    return page


def numbered(visit: Visit) -> Page | Redirect:
    """Its whole life, unless the address has a range."""
    chosen = one_submitter(visit)
    if not isinstance(chosen, Scope):
        return chosen
    ever = extent(visit.store, chosen) or (0, 1)
    scope = visit.scope(chosen.subject) if visit.has_range else replace(chosen, since=ever[0], until=ever[1])
    counted = activity(visit.store, scope)
    page, number = _page(visit, scope, counted), visit.page_number("jobs")
    if visit.page == "dag" and not visit.has_range and counted.attempts <= MAX_IN_STORY:
        page.values["stories"] = stories(visit, chosen)
    page.values.update(ever=ever, jobs=attempts.jobs(visit.store, scope, number), jobs_page=number)
    return page


def _page(visit: Visit, scope: Scope, counted: Activity) -> Page:
    found, page = of_attempts(visit.store, scope, visit.now), visit.page_number()
    values = {
        "scope": scope,
        "incidents": found,
        "overview": overview(visit.store, scope, counted, found, hosts=8),
        "failures": attempts.failures(visit.store, scope, page),
        "page": page,
    }
    optional = dict.fromkeys(("status", "findings", "changes", "jobs", "held", "stories"))
    return Page("subject.html", values | {"about": []} | optional)
