"""Fills the template. Everything that reaches the page goes through `printable` and Jinja's escaping."""

import base64
import hashlib
import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup

from pipeline.errors import UserError
from pipeline.reports.diagnosis import diagnosis, job_and_place, time_of_day
from pipeline.reports.html.listing import Listing
from pipeline.reports.html.tally import Tally
from pipeline.text import counted, duration, plain_time, printable
from schemas import __version__
from schemas.records import SUBMIT_DAEMONS, Attempt, Delivery, Finding, Incident

_MAX_INCIDENTS = 200
_MAX_FINDINGS = 200
_SEVERITIES = ("critical", "major", "minor")


def write_html(
    path: str | os.PathLike[str],
    attempts: Iterable[Attempt],
    incidents: Iterable[Incident],
    findings: Iterable[Finding],
    tickets: Iterable[Delivery] = (),
) -> int:
    """Reads `attempts` once, and returns how many there were. An earlier report stays until the new one is whole."""
    path = Path(path)
    check_target(path)
    environment = _environment()
    details = environment.get_template("attempt.html").module.details  # type: ignore[attr-defined]
    tally, listing = Tally(), Listing(lambda attempt: str(details(attempt)))
    for attempt in attempts:
        if not attempt.superseded:
            tally.add(attempt)
            if attempt.outcome == "failed":
                listing.add(attempt)
    shown = sorted(
        (incident for incident in incidents if incident.state in ("open", "resolved")),
        key=lambda one: (one.state != "open", _SEVERITIES.index(one.severity), -one.attempts, one.id),
    )
    noted = sorted(findings, key=lambda finding: (not finding.active, finding.kind, finding.host, finding.time))
    style, script = _asset("report.css"), _asset("report.js")
    parts = environment.get_template("report.html").generate(
        tally=tally,
        charts=tally.charts([one.key for one in shown if one.kind == "execute_host"]) if tally.times else None,
        incidents=shown,
        findings=noted,
        max_incidents=_MAX_INCIDENTS,
        max_findings=_MAX_FINDINGS,
        tickets=[ticket for ticket in tickets if ticket.ticket_id],
        pages=listing.finish(),
        listed=listing.rows,
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
        version=__version__,
    )
    _replace(path, parts)
    return len(tally.times)


def check_target(path: Path) -> None:
    """So that a wrong path is refused before the work, not after it."""
    if path.is_dir():
        raise UserError(f"cannot write the report to {path}: it is a folder; name a file, such as report.html")
    if not path.parent.is_dir():
        raise UserError(f"cannot write the report to {path}: the folder {path.parent} does not exist")


def _replace(path: Path, parts: Iterable[str]) -> None:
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


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        time=plain_time, clock=time_of_day, duration=duration, counted=counted, number="{:,}".format
    )
    environment.globals.update(diagnosis=diagnosis, job_and_place=job_and_place, submit_daemons=SUBMIT_DAEMONS)
    return environment


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("assets", name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
