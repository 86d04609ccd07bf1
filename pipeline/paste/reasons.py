"""Hold reasons as people bring them: bare, quoted, counted, labelled, or in the rows of `condor_q -hold`."""

import re
from typing import NamedTuple

_JOB = r"\d{1,10}\.\d{1,10}"
_SINCE = r"(?P<since>\d\d?/\d\d? +\d\d?:\d\d)"
_CODES = r"(?P<code>\d{1,4})(?:/(?P<subcode>-?\d{1,10})|(?=  ))"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<job>{_JOB}) +(?P<owner>\S+) +{_SINCE} +(?:{_CODES} +)?",  # condor_q -hold
        rf"(?:(?P<owner>\S+) +)?{_CODES} +(?P<count>\d{{1,9}}) +(?P<job>{_JOB}) +{_SINCE} +",  # condor_q -hold-codes
        rf".{{0,200}}?Job (?P<job>{_JOB}) going into Hold state(?: \(code (?P<code>\d+),(?P<subcode>-?\d+)\))?: ",
        r".{0,200}?[Jj]ob (?P<job>\d{1,10}(?:\.\d{1,10})?) (?:is |was )?(?:held|(?:put )?on hold): *(?=\S)",
        r"Job was held\.\s*",  # an event without its number and time
        r"""(?i).{0,200}?\b(?:last)?hold[ _]?reason["']? ?[:=] *(?=\S)""",
    )
]
# What `condor_q -af` and `uniq -c` put before a reason.
_COLUMNS = re.compile(
    rf"(?:(?P<job>{_JOB})\s+(?:(?P<owner>[a-z][\w.-]{{0,63}})(?:\t| {{2}}| (?=[A-Z]))\s*)?|(?P<count>\d{{1,9}})\s+)??"
    r"(?:(?P<code>\d{1,4})\s+(?:(?P<subcode>-?\d{1,10})\s+|(?(job)|(?!))))?(?=[^\d\s]|$)"
)
_OPENING = re.compile(
    r"""(?:^|(?<=[:"'`(])\s*)(?=Error from (?:starter on |slot|\S+@|$)|Transfer (?:common )?\w+put files failure"""
    r"|The (?:job attribute|system macro) \w+ expression|Failed to execute '|Cannot access initial working)"
)
_TRAILING_CODES = re.compile(r"[\s,(]+[Cc]ode:? (\d{1,4}),? [Ss]ub[Cc]ode:? (-?\d{1,10})\)?$")
_QUOTES = "`\"'"
_LEAD = 400


class Held(NamedTuple):
    reason: str
    job: str | None = None
    owner: str | None = None
    since: str | None = None  # month/day hour:minute
    code: int | None = None
    subcode: int | None = None
    jobs: int = 1


def starts_reason(line: str) -> bool:
    """Whether its form or its first words show that a reason begins in the line."""
    return any(form.match(line) for form in _FORMS) or bool(_opening(line))


def has_columns(line: str) -> bool:
    found = _COLUMNS.match(line)
    return bool(found and found[0])


def _opening(line: str) -> re.Match[str] | None:
    columns = _COLUMNS.match(line)
    return _OPENING.search(line[columns.end() if columns else 0 :][:_LEAD])


def read_held(line: str) -> Held:
    """Parts a reason from what stands around it."""
    line = line.strip().strip("`")
    found = next(filter(None, (form.match(line) for form in _FORMS)), None)
    columns = found or _COLUMNS.match(line)
    fields = columns.groupdict() if columns else {}
    reason = line[columns.end() if columns else 0 :]
    if not found and (opening := _opening(line)):
        quote = reason[: opening.start()][-1:]
        reason = quote * (quote in _QUOTES) + reason[opening.end() :]
    if reason[:1] in _QUOTES and (end := reason.rfind(reason[:1])) >= 0:
        closes = end > 0 and (reason[0] != '"' or reason.count('"') % 2 == 0 or end == len(reason) - 1)
        reason = reason[1:end] if closes else reason[1:]
    if codes := _TRAILING_CODES.search(reason[-60:]):
        reason, fields["code"], fields["subcode"] = reason[: -len(codes[0])], codes[1], codes[2]
    job = fields.get("job")
    code, subcode, count = (
        int(fields[name][:11]) if fields.get(name) else None for name in ("code", "subcode", "count")
    )
    return Held(
        reason=reason.strip(),
        job=job and (job if "." in job else f"{job}.0"),
        owner=fields.get("owner"),
        since=fields.get("since"),
        code=code,
        subcode=subcode,
        jobs=count or 1,
    )
