"""One incident."""

from contextlib import suppress
from dataclasses import replace

from werkzeug.exceptions import NotFound

from pipeline.answers import describe_answer
from pipeline.text import plain_time
from pipeline.web.pages import Page
from pipeline.web.queries import attempts, incidents
from pipeline.web.queries.activity import activity, shares
from pipeline.web.queries.search import Hit
from pipeline.web.scope import LAST_SECOND, Scope, Subject, culprit_page, members, subject
from pipeline.web.visit import Visit
from schemas.records import Incident

_LEAST_MARGIN = 300


def incident(visit: Visit) -> Page:
    store, name, page = visit.store, visit.required("id"), visit.page_number()
    if not (found := incidents.by_id(store, visit.pool, name, visit.now)):
        raise NotFound(f"There is no incident {name} in the store. It may have expired, or belong to another pool.")
    if len(found) > 1:
        hits = [Hit("incident", one.incident.id, True, one.incident.pool, one.incident.title) for one in found]
        return Page("search.html", {"text": name, "hits": hits})
    one = found[0].incident
    scope = Scope(one.pool, *_span(one, visit.fresh.end), members(one))
    culprit = _culprit(one)
    values = {
        "handled": found[0],
        "course": activity(store, scope),
        "around": culprit and activity(store, replace(scope, subject=culprit)),
        "shares": shares(store, scope, 8),
        "jobs": attempts.jobs(store, scope, page),
        "page": page,
        "others": incidents.same_culprit(store, one, visit.now),
        "timeline": _timeline(found[0]),
        "link": visit.link_at(scope.since, scope.until),
        "zoom": lambda since, until: visit.link_at(since, until)("cause", name=one.cause),
    }
    return Page("incident.html", values)


def _culprit(incident: Incident) -> Subject | None:
    if incident.is_of_several_hosts:
        return Subject(condition="execute_host IN {hosts:Array(String)}", params={"hosts": [*incident.execute_hosts]})
    with suppress(ValueError):  # a job's key that holds no number
        return subject(culprit_page(incident)[0], incident.key)
    return None


def _timeline(handled: incidents.Handled) -> list[tuple[float, str]]:
    one = handled.incident
    events = [(one.first_failure, "First failure"), (one.opened, "Enough failures for an incident")]
    events.append((one.last_failure, "Latest failure" if one.state == "open" else "Last failure"))
    if one.resolved and one.state != "open":
        events.append((one.resolved, one.state.capitalize()))
    for answer in handled.said.answers:
        events.append((answer.time, describe_answer(answer).replace(f" at {plain_time(answer.time)}", "", 1)))
    return sorted(events, key=lambda event: event[0])


def _span(incident: Incident, end_of_data: int) -> tuple[int, int]:
    """With some time before it, and after it to show the recovery."""
    first, last = incident.first_failure, incident.last_failure
    margin = max((last - first) / 4, _LEAST_MARGIN)
    until = max(min(last + 2 * margin, end_of_data), last + 1)
    return int(min(max(first - margin, 0), LAST_SECOND - 1)), int(min(max(until, 0) + 1, LAST_SECOND))
