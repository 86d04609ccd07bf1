"""A job's attempts, and one attempt's two logs."""

from dataclasses import replace

from werkzeug.exceptions import NotFound

from pipeline.drivers.story import JobId, Stories, stored_records, stories_of
from pipeline.knowledge.tables import load_knowledge
from pipeline.web.pages import Page
from pipeline.web.pages.find import one_submitter
from pipeline.web.queries.attempts import MAX_OF_JOB, whole_attempts
from pipeline.web.queries.incidents import Incidents, of_attempts
from pipeline.web.queries.lines import two_logs
from pipeline.web.scope import Scope, all_time
from pipeline.web.visit import Visit
from schemas.records import Attempt

_AROUND = 1800  # seconds before and after the job that its links show


def job(visit: Visit) -> Page:
    """Opens at the attempt that the address names, or else at the latest that failed."""
    scope = one_submitter(visit)
    if not isinstance(scope, Scope):
        return scope
    if not (attempts := whole_attempts(visit.store, scope)):
        raise NotFound(f"The store has no attempt of job {scope.subject.name}.")
    asked = _by_id(visit, scope, visit.args["attempt"]) if "attempt" in visit.args else []
    chosen = (asked or [one for one in attempts if one.outcome == "failed"] or attempts)[-1]
    values = {"name": scope.subject.name, "attempts": attempts, "is_cut": len(attempts) == MAX_OF_JOB}
    return Page("job.html", values | _attempt(visit, scope, attempts, chosen) | {"stories": stories(visit, scope)})


def stories(visit: Visit, scope: Scope) -> Stories:
    """Of the job or the DAG that `one_submitter` chose."""
    wanted = JobId.parse(scope.subject.name)
    assert wanted
    records = stored_records(visit.store, wanted, scope.pool)
    return stories_of(records, wanted.job, load_knowledge(visit.settings.logs.rules))


def attempt(visit: Visit) -> Page:
    """For an attempt whose job no log names."""
    name, scope = visit.required("id"), all_time(visit.pool)
    if not (found := _by_id(visit, scope, name)):
        raise NotFound(f"There is no attempt {name} in the store. A later log may have joined it to another.")
    scope = scope.narrowed("id = {attempt:String}", attempt=name)
    values = {"name": None, "attempts": found, "is_cut": False, "stories": None}
    return Page("job.html", values | _attempt(visit, scope, found, found[0]))


def _by_id(visit: Visit, scope: Scope, name: str) -> list[Attempt]:
    return whole_attempts(visit.store, scope.narrowed("id = {attempt:String}", attempt=name))


def _attempt(visit: Visit, scope: Scope, attempts: list[Attempt], chosen: Attempt) -> dict[str, object]:
    incidents = Incidents([])
    if times := [one.failed_at for one in attempts if one.failed_at]:
        incidents = of_attempts(
            visit.store, replace(scope, since=int(min(times)), until=int(max(times)) + 2), visit.now
        )
    link = visit.link_at(
        min(attempts[0].started, chosen.started) - _AROUND, max([attempts[-1].started, *times]) + _AROUND
    )
    return {"attempt": chosen, "logs": two_logs(visit.store, chosen), "incidents": incidents, "link": link}
