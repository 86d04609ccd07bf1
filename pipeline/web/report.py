"""The report: one self-contained file, with what the first page shows of a time range and every failure in it."""

import base64
import hashlib
import math
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

from pipeline.errors import UserError
from pipeline.links import page_url
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from pipeline.store.store import Store
from pipeline.text import iso_time, printable
from pipeline.web.listing import Listing
from pipeline.web.overview import overview
from pipeline.web.queries.activity import busy_range
from pipeline.web.queries.health import findings
from pipeline.web.queries.hours import report_account
from pipeline.web.queries.incidents import IN_RANGE, incidents
from pipeline.web.render import templates
from pipeline.web.scope import LAST_SECOND, Scope
from schemas.records import Incident, Record

MAX_INCIDENTS = 200
MAX_FINDINGS = 200
MAX_HOSTS = 30


def write_report(
    path: Path,
    store: Store,
    pool: str | None = None,
    since: float | None = None,
    until: float | None = None,
    live_url: str | None = None,
) -> int:
    """Takes the attempts that started or failed in the range, and returns how many those are.

    An earlier report stays until the new one is whole.
    """
    check_target(path)
    asked = Scope(pool, _second(since or 0), LAST_SECOND if until is None else _second(until + 1))
    taken = replace(asked, until=LAST_SECOND).narrowed("toUnixTimestamp(started) < {cut:Int64}", cut=asked.until)
    times = busy_range(store, taken)
    whole = replace(taken, since=times.first, until=times.end) if times else replace(taken, until=asked.since + 1)
    found = incidents(store, asked, IN_RANGE, time.time(), MAX_INCIDENTS)
    everything = drawn = overview(store, whole, None, found, MAX_HOSTS)
    if times and times.stragglers:
        drawn = overview(store, replace(taken, since=times.busy[0], until=times.busy[1]), None, found, MAX_HOSTS)
    details = templates().get_template("attempt.html").module.details  # type: ignore[attr-defined]
    listing = Listing(lambda attempt: str(details(attempt)))
    for attempt in store.attempts(pool=pool, outcome="failed", since=since, until=until):
        listing.add(attempt)
    style, script = _static("pages.css"), _static("copy.js") + _static("report.js")
    range_ = {"since": iso_time(whole.since), "until": iso_time(whole.until)}
    values = {
        "snapshot": True,
        "visit": None,
        "link": _link,
        "zoom": lambda start, end: _link("", since=iso_time(start), until=iso_time(end)),
        "failures_link": _failures_link,
        "live": live_url and page_url(live_url, "", pool=pool, **range_),
        "account": report_account(store, pool, since, until),
        "scope": whole,
        "pools": sorted({host.pool for host in everything.activity.hosts}),
        "incidents": found,
        "overview": everything,
        "drawn": drawn,
        "stragglers": times and times.stragglers,
        "findings": findings(store, asked, MAX_FINDINGS),
        "pages": listing.finish(),
        "listed": listing.rows,
        "style": style,
        "script": script,
        "policy": f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
    }
    replace_file(path, templates().get_template("report.html").generate(values))
    return everything.activity.attempts


@contextmanager
def temporary_store(records: Iterable[Record] = ()) -> Iterator[Store]:
    """So that results which are in no store can be asked the same questions."""
    with (
        tempfile.TemporaryDirectory(prefix="condorscope-") as directory,
        open_store(Settings(), Path(directory), write=True) as store,
    ):
        store.write(records, version=1)
        yield store


def check_target(path: Path) -> None:
    """So that a wrong path is refused before the work, not after it."""
    if path.is_dir():
        raise UserError(f"cannot write the report to {path}: it is a folder; name a file, such as report.html")
    if not path.parent.is_dir():
        raise UserError(f"cannot write the report to {path}: the folder {path.parent} does not exist")


def _second(time: float) -> int:
    return min(max(math.floor(time), 0), LAST_SECOND)


def _link(page: str, /, **query: str | None) -> str:
    """The file has no other pages. Its script narrows the list of failures to what the link names."""
    if page == "incident":
        return f"#incident-{query['id']}"
    as_listed = {name: value and printable(value) for name, value in query.items()}
    return "#" + page_url("", page, **as_listed).removeprefix("./")


def _failures_link(incident: Incident) -> str:
    of_host = incident.kind == "execute_host" and not incident.is_of_several_hosts
    page, name = ("host", incident.key) if of_host else ("cause", incident.cause)
    return _link(page, name=name, since=iso_time(incident.first_failure), until=iso_time(incident.last_failure + 1))


def replace_file(path: Path, parts: Iterable[str]) -> None:
    in_place = path.exists() and not path.is_file()  # such as /dev/stdout
    final = path if in_place else path.resolve()
    draft = final if in_place else final.with_name(f".{final.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            if final.is_file():  # whoever could read the last report can read this one
                draft.chmod(final.stat().st_mode & 0o777)
            file.writelines(parts)
        if not in_place:
            draft.replace(final)
    except OSError as error:
        raise UserError(f"cannot write the report to {path}: {error.strerror}") from None
    finally:
        if not in_place and draft.exists():
            draft.unlink()


def _static(name: str) -> Markup:
    return Markup(files(__package__).joinpath("static", name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
