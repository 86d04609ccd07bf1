"""Which attempts a page is about: a pool, a time range and a subject."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pipeline.detect.observe.paths import locate
from pipeline.store.engine import IN_POOL_OR_ANY, Row
from pipeline.store.store import Store
from pipeline.web.axis import Axis
from schemas.records import Incident

SINCE, UNTIL = "toDateTime({since:Int64}, 'UTC')", "toDateTime({until:Int64}, 'UTC')"
LAST_SECOND = 2**32 - 1
# A global job id ends in the time of submission.
JOB_ID = re.compile(r"(?:(?P<host>[^#\s]+)#)?(?P<cluster>[0-9]{1,18})(?:\.(?P<process>[0-9]{1,18}))?(?:#[0-9]+)?")

_NAME = "{name:String}"
_CONDITIONS = {
    "host": f"(execute_host = {_NAME} OR submit_host = {_NAME})",
    "site": f"site = {_NAME}",
    "user": f"owner = {_NAME}",
    "cause": f"cause = {_NAME}",
}
ON_SUBMIT_HOST = (
    "({host:String} = '' OR lower(submit_host) = lower({host:String}) "
    "OR startsWith(lower(submit_host), concat(lower({host:String}), '.')))"
)


@dataclass(frozen=True)
class Subject:
    """A condition on stored attempts. Names reach SQL only as parameters."""

    kind: str = ""
    name: str = ""
    condition: str = "true"
    params: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Scope:
    """An attempt is in the range if it failed in it or, if it has not failed, started in it. `until` is outside."""

    pool: str | None
    since: int
    until: int
    subject: Subject = field(default_factory=Subject)

    @property
    def axis(self) -> Axis:
        return Axis.covering(self.since, self.until)

    @property
    def stored(self) -> str:
        """The subject's rows at any time. Without FINAL that is quick, and includes outdated versions."""
        return f"NOT superseded AND {IN_POOL_OR_ANY} AND {self.subject.condition}"

    @property
    def failures(self) -> str:
        return f"stored_attempts FINAL WHERE {self.stored} AND failed_at >= {SINCE} AND failed_at < {UNTIL}"

    def attempts(self, columns: str) -> str:
        """A subquery with `columns` and `moment`. Its two halves each have an index of their own."""
        others = f"{self.stored} AND isNull(failed_at) AND started >= {SINCE} AND started < {UNTIL}"
        return (
            f"(SELECT toUnixTimestamp(assumeNotNull(failed_at)) AS moment, {columns} FROM {self.failures} UNION ALL "
            f"SELECT toUnixTimestamp(started) AS moment, {columns} FROM stored_attempts FINAL WHERE {others})"
        )

    def narrowed(self, condition: str, **params: object) -> "Scope":
        both = f"{self.subject.condition} AND {condition}"
        return replace(self, subject=replace(self.subject, condition=both, params={**self.subject.params, **params}))

    def rows(self, store: Store, sql: str, **more: object) -> list[Row]:
        axis = self.axis
        own = {
            "pool": self.pool or "",
            "since": self.since,
            "until": self.until,
            "start": axis.start,
            "step": axis.step,
        }
        given = {**own, **self.subject.params, **more}
        return store.query(sql, {name: value for name, value in given.items() if f"{{{name}:" in sql}).rows


def all_time(pool: str | None, subject: Subject | None = None) -> Scope:
    return Scope(pool, 0, LAST_SECOND, subject or Subject())


def subject(kind: str, name: str) -> Subject:
    """`kind` is a page's name. Raises ValueError for a name that nothing of that kind can have."""
    if kind == "path":
        return _path(name)
    if kind in _CONDITIONS:
        return Subject(kind, name, _CONDITIONS[kind], {"name": name})
    if not (parts := JOB_ID.fullmatch(name)):
        raise ValueError(f"{name!r} is no job id, such as 12.0 or submit1.example.org#12.0")
    condition, value = {
        "job": (f"job = {_NAME}", f"{parts['cluster']}.{parts['process'] or 0}"),
        "cluster": (f"startsWith(job, {_NAME})", f"{parts['cluster']}."),
        "dag": (f"dag_job = {_NAME}", f"{parts['cluster']}.0"),
    }[kind]
    return Subject(kind, name, f"{condition} AND {ON_SUBMIT_HOST}", {"name": value, "host": parts["host"] or ""})


def culprit_page(incident: Incident) -> tuple[str, str]:
    """The page that shows an incident's culprit, and the parameter that names it there."""
    pages = {"execute_host": "host", "submit_host": "host", "workflow": "dag", "owner": "user"}
    page = "path" if incident.kind in ("file", "directory", "file_server") else pages.get(incident.kind, incident.kind)
    return page, "id" if page in ("job", "cluster", "dag") else "name"


def members(incident: Incident) -> Subject:
    ids = (
        "SELECT attempt_id FROM stored_memberships FINAL "
        "WHERE pool = {incident_pool:String} AND has({ids:Array(String)}, incident_id)"
    )
    params = {"incident_pool": incident.pool, "ids": [incident.id, *incident.aliases]}
    return Subject("incident", incident.id, f"id IN ({ids})", params)


def _path(name: str) -> Subject:
    """A file, or all that is below a directory or on a server, in any of Windows' spellings.

    An attempt that merely reads the path counts unless it failed: that failure was about something else.
    """
    place = locate(name)
    if place.separator == "\\":
        spelled = r"[\\/]".join(map(re.escape, place.spelled().split("\\")))
        pattern = rf"(?i)^{spelled}(?:[\\/]|$)"
    elif "/" in name:
        pattern = f"^{re.escape(place.spelled())}(?:[/?#]|$)"
    else:  # a URL's host, or a file of which only the sandbox copy is known
        pattern = f"^{re.escape(name)}$|(?i)^[a-z][a-z0-9+.-]*://(?:[^/@]*@)?{re.escape(name)}(?:[:/]|$)"
    is_it = "({0} = {{name:String}} OR match({0}, {{pattern:String}}))".format
    read = f"arrayExists(input -> {is_it('input')}, input_files) OR {is_it('container_image')}"
    condition = f"if(isNull(failed_at), {read}, {is_it('file')})"
    return Subject("path", name, condition, {"name": name, "pattern": pattern})
