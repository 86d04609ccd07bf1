"""Incidents as text for a terminal: a block for one, a line each for many."""

from collections.abc import Sequence
from itertools import groupby

from pipeline.text import counted, duration, plain_time, printable
from schemas.records import Attempt, EvidenceLine, Incident
from schemas.sources import EXECUTE_SOURCES, SUBMIT_SOURCES

MAX_NAMES = 3
MAX_QUOTE = 400
_SIDES = {"submit": SUBMIT_SOURCES, "execute": EXECUTE_SOURCES}


def describe_incident(incident: Incident) -> str:
    rows: list[tuple[str, Sequence[str | None]]] = [
        ("Culprit", [f"{incident.kind.replace('_', ' ')} {incident.culprit_name}"]),
        ("Cause", [incident.cause + (f" (at fault: {incident.side})" if incident.side else "")]),
        ("When", [_when(incident)]),
        ("Impact", [_impact(incident), _held(incident)]),
        ("Evidence", incident.evidence),
        ("Ruled out", incident.ruled_out),
        *_sample(incident.sample),
        ("Next step", [incident.next_step]),
        ("Earlier", [", ".join(incident.earlier)]),
        ("Incident", [_status(incident), incident.resolution]),
        *_commands(incident),
    ]
    lines = [incident.title]
    for label, texts in rows:
        lines += [f"  {'' if index else label:<10} {text}" for index, text in enumerate(filter(None, texts))]
    return "\n".join(map(printable, lines))


def list_incidents(incidents: Sequence[Incident]) -> str:
    rows = [("ID", "POOL", "STATE", "SEVERITY", "FIRST FAILURE", "LASTED", "TITLE")]
    for each in incidents:
        lasted = duration(each.last_failure - each.first_failure)
        rows.append((each.id, each.pool, each.state, each.severity, plain_time(each.first_failure), lasted, each.title))
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _when(incident: Incident) -> str:
    lasted = incident.last_failure - incident.first_failure
    return f"from {plain_time(incident.first_failure)}, " + (
        f"for {duration(lasted)}" if lasted >= 1 else "all at once"
    )


def _impact(incident: Incident) -> str:
    text = counted(incident.attempts, "attempt")
    if incident.jobs:
        text += f" of {counted(incident.jobs, 'job')}"
    if incident.owners:
        more = " and others" if len(incident.owners) > MAX_NAMES else ""
        text += f" ({', '.join(incident.owners[:MAX_NAMES])}{more})"
    if incident.hosts:
        text += f" on {counted(incident.hosts, 'execute host')}"
    if incident.slot_hours_lost >= 1:
        return f"{text}; {incident.slot_hours_lost:,.1f} slot-hours lost"
    seconds = incident.slot_hours_lost * 3600
    return f"{text}; {duration(seconds)} of slot time lost" if seconds >= 1 else text


def _held(incident: Incident) -> str | None:
    if not incident.held_jobs:
        return None
    named = [f"{one.owner} {one.jobs:,}" for one in incident.held_owners if one.owner][:MAX_NAMES]
    rest = incident.held_jobs - sum([one.jobs for one in incident.held_owners if one.owner][:MAX_NAMES])
    whose = f" ({', '.join(named + [f'others {rest:,}'] * bool(rest))})" if named else ""
    return f"{counted(incident.held_jobs, 'job')} held now{whose}"


def _commands(incident: Incident) -> list[tuple[str, Sequence[str | None]]]:
    """Each command has a line to itself, so that it can be copied."""
    rows: list[tuple[str, Sequence[str | None]]] = []
    for stage, commands in groupby(incident.commands, lambda command: command.stage):
        texts = []
        for command in commands:
            shell = {"sh": "", "cmd": ", in cmd", "powershell": ", in PowerShell"}[command.shell]
            texts += [f"{command.purpose}. On {command.host or 'any host'}{shell}:", f"  {command.text}"]
        rows.append((stage.capitalize(), texts))
    return rows


def _sample(attempt: Attempt | None) -> list[tuple[str, Sequence[str | None]]]:
    if attempt is None:
        return []
    job = attempt.job and f"job {attempt.job}"
    source = attempt.submit_host and f"from {attempt.submit_host}"
    place = attempt.execute_host and f"on {attempt.place}"
    texts = [" ".join(filter(None, (job, source, place)))]
    for side, sources in _SIDES.items():
        if line := _telling_line([line for line in attempt.lines if line.daemon in sources]):
            cut = line.text if len(line.text) <= MAX_QUOTE else line.text[:MAX_QUOTE] + " [cut]"
            texts.append(f"{line.daemon + ':':<8} {cut}")
        elif sources.isdisjoint(attempt.logs):
            texts.append(f"(no log of the {side} side was paired with it)")
    return [("Sample", texts)]


def _telling_line(lines: list[EvidenceLine]) -> EvidenceLine | None:
    """The deciding line, else the first that sounds like trouble, else the last."""

    def sounds_bad(line: EvidenceLine) -> bool:
        return any(word in line.text.lower() for word in ("error", "fail", "lost", "hold", "evict"))

    telling = [line for line in lines if line.deciding] or list(filter(sounds_bad, lines)) or lines[-1:]
    return telling[0] if telling else None


def _status(incident: Incident) -> str:
    parts = [incident.id, incident.severity, incident.pattern.replace("_", " "), incident.state]
    if incident.reopened:
        parts.append(f"reopened {counted(incident.reopened, 'time')}")
    if incident.aliases:
        parts.append(f"formerly {', '.join(incident.aliases[:MAX_NAMES])}")
    return ", ".join(parts)
