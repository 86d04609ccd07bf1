"""Pages about a whole pool."""

from pipeline.hours.query import read_account
from pipeline.times import DAY
from pipeline.web import hostmap
from pipeline.web.overview import overview
from pipeline.web.pages import Page
from pipeline.web.queries import attempts, health
from pipeline.web.queries.activity import activity
from pipeline.web.queries.incidents import OPEN_OR_IN_RANGE, incidents
from pipeline.web.visit import Visit

LIST_LENGTH = 100


def now(visit: Visit) -> Page:
    store, scope, page = visit.store, visit.scope(), visit.page_number()
    found = incidents(store, scope, OPEN_OR_IN_RANGE, visit.now, 30)
    values = {
        "scope": scope,
        "incidents": found,
        "overview": overview(store, scope, None, found, hosts=8),
        "shippers": health.shippers(store, visit.pool, visit.fresh, visit.settings.detect),
        "findings": health.findings(store, scope, 50, of_shippers=not visit.fresh.is_live),
        "held": attempts.held(store, scope),
        "failures": attempts.failures(store, scope, page),
        "page": page,
    }
    return Page("now.html", values)


def incident_list(visit: Visit) -> Page:
    scope, page = visit.scope(span=30 * DAY, trim=False), visit.page_number()
    found = incidents(visit.store, scope, OPEN_OR_IN_RANGE, visit.now, LIST_LENGTH, (page - 1) * LIST_LENGTH)
    return Page("incidents.html", {"scope": scope, "incidents": found, "page": page, "length": LIST_LENGTH})


def hours(visit: Visit) -> Page:
    scope = visit.scope(trim=False)
    return Page(
        "hours.html", {"scope": scope, "account": read_account(visit.store, scope.since, scope.until, visit.pool)}
    )


def hosts(visit: Visit) -> Page:
    scope, page, group = visit.scope(), visit.page_number(), visit.args.get("group")
    counted = [one for one in activity(visit.store, scope).named_hosts if group in (None, hostmap.group_name(one))]
    values = {
        "scope": scope,
        "group": group,
        "hosts": counted,
        "shippers": health.shippers(visit.store, visit.pool, visit.fresh, visit.settings.detect),
        "page": page,
        "length": LIST_LENGTH,
    }
    return Page("hosts.html", values)
