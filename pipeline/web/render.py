"""The templates. Every string that reaches a page goes through `printable` and Jinja's escaping."""

import shlex
from datetime import UTC, datetime
from functools import cache

import jinja2

from pipeline.answers import describe_answer, describe_earlier
from pipeline.hours import words
from pipeline.reports.diagnosis import diagnosis, job_and_place, time_of_day
from pipeline.reports.missing import missing_logs
from pipeline.reports.story import trouble_section
from pipeline.story.job import USES
from pipeline.text import counted, duration, iso_time, printable, some
from pipeline.web import charts, hostmap
from pipeline.web.queries.attempts import PER_PAGE
from pipeline.web.queries.search import PER_KIND
from pipeline.web.scope import culprit_page
from schemas import __version__
from schemas.sources import SUBMIT_SOURCES


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        hours=_hours,
        iso=iso_time,
        time=_time,
        clock=time_of_day,
        duration=duration,
        counted=counted,
        number="{:,}".format,
        percent=_percent,
    )
    environment.globals.update(
        charts=charts,
        hostmap=hostmap,
        culprit_page=culprit_page,
        describe_answer=describe_answer,
        describe_earlier=describe_earlier,
        diagnosis=diagnosis,
        job_and_place=job_and_place,
        missing_logs=missing_logs,
        per_kind=PER_KIND,
        per_page=PER_PAGE,
        shell=shlex.join,
        some=some,
        submit_sources=SUBMIT_SOURCES,
        trouble_section=trouble_section,
        uses=USES,
        version=__version__,
        words=words,
    )
    return environment


def _time(time: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(min(max(time, 0), 2**32), UTC).strftime(form)


def _hours(seconds: float) -> str:
    """Slot time is added up over many slots, where days would mislead."""
    return f"{seconds / 3600:,.0f} h" if seconds >= 36000 else duration(seconds)


def _percent(part: float, whole: float) -> str:
    """Never rounded to none or to all."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1 or 99.5 <= share < 100:
        return "<0.1%" if share < 1 else ">99%"
    return f"{share:.1f}%" if 0 < share < 9.95 else f"{share:.0f}%"
