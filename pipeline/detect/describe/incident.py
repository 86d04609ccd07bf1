"""Writes up a chain of episodes as an incident."""

from collections.abc import Mapping

from pipeline.detect.describe.evidence import Evidence, name
from pipeline.detect.follow.episodes import Chain
from pipeline.detect.follow.resolution import Followed
from pipeline.detect.follow.summary import MAX_KEPT_NAMES, Summary
from pipeline.detect.observe.culprits import KINDS, Culprit
from pipeline.detect.observe.failures import BAD_EXIT, LOST, Trial
from pipeline.detect.observe.index import commonest
from pipeline.detect.observe.paths import locate
from pipeline.detect.observe.successes import Key
from pipeline.detect.observe.templates import templates_of
from pipeline.knowledge.model import Cause
from pipeline.settings.detect import DetectSettings
from pipeline.text import counted, duration, some
from schemas.records import MAX_NAMES, Attempt, Incident, Severity, Side, derive_id

# The sides that a culprit can be on. The first replaces any other that its failures name.
_SIDES: dict[str, tuple[Side | None, ...]] = {
    "execute": ("execute", "network"),
    "submit": ("submit", "network"),
    "jobs": ("user",),
    "paths": ("storage", "user"),
}


def id_of(pool: str, summary: Summary) -> str:
    return derive_id(pool, "incident", summary.first_id)


def write_up(
    pool: str,
    chain: Chain,
    evidence: Evidence | None,
    sample: Attempt | None,
    causes: Mapping[str, Cause],
    settings: DetectSettings,
) -> Followed:
    culprit, summary, failures = chain.culprit, chain.summary, chain.failures
    sides = _SIDES[culprit.within]
    side = commonest(summary.sides) if commonest(summary.sides) in sides else sides[0]
    is_local = culprit.kind in ("file", "directory") and not culprit.scope
    incident = Incident(
        pool=pool,
        id=id_of(pool, summary),
        kind=culprit.kind,
        key=_spelled(chain),
        cause=summary.cause,
        title="",
        state="open",
        first_failure=summary.first,
        last_failure=summary.last,
        last_ended=summary.ended,
        opened=max(chain.reached, summary.first),
        pattern="retry_loop" if chain.loop or culprit.kind == "job" else "storm",
        severity=_severity(chain, side, settings),
        side=side,
        reopened=chain.relapses,
        attempts=summary.attempts,
        disconnected=sum(failure.waiting for failure in failures),
        jobs=summary.count("job"),
        hosts=summary.count("execute_host"),
        slot_hours_lost=round(summary.seconds_lost / 3600, 4),
        job_ids=summary.some("job", MAX_NAMES),
        owners=summary.some("owner", MAX_NAMES),
        execute_hosts=summary.some("execute_host", MAX_NAMES),
        submit_hosts=summary.some("submit_host", MAX_NAMES),
        files=summary.some("file", MAX_NAMES),
        path_hosts=summary.some("file_host", MAX_NAMES) if is_local else (),
        evidence=evidence.sentences() if evidence else (),
        ruled_out=evidence.ruled_out() if evidence else (),
        sample=sample,
    )
    cause = causes.get(incident.cause) or causes["unknown"]
    rival = evidence.rival if evidence else None
    incident.title = _title(incident, chain, rival, (sample and sample.summary) or cause.summary)
    incident.next_step = _next_step(incident, rival, cause)
    submit_logs, execute_logs = summary.some("submit_log", MAX_NAMES), summary.some("execute_log", MAX_NAMES)
    trial: Trial = "end" if "end" in summary.trials else commonest(summary.trials)
    return Followed(
        incident=incident,
        family=chain.episodes[0].family,
        culprit=culprit,
        episodes=tuple(episode.key for episode in chain.episodes),
        quiet=chain.quiet,
        trial=trial,
        checked=checked(culprit, summary.some("cluster", MAX_NAMES)),
        is_input=culprit.within == "paths" and trial == "start" and not (culprit.scope or _is_written(incident)),
        submit_logs=submit_logs if submit_logs or execute_logs else incident.submit_hosts or incident.execute_hosts,
        execute_logs=execute_logs,
        clusters=summary.some("cluster", MAX_KEPT_NAMES),
        workflows=summary.some("workflow", MAX_NAMES),
    )


def checked(culprit: Culprit, clusters: tuple[str, ...]) -> tuple[Key, ...]:
    """Whose successes would show that the culprit is fixed."""
    if culprit.within == "paths":
        return tuple(("cluster", cluster) for cluster in clusters)
    return tuple((part.kind, part.key) for part in culprit.parts[:MAX_NAMES])


def _is_written(incident: Incident) -> bool:
    return incident.cause.endswith("unwritable") or bool(incident.sample and incident.sample.phase == "output")


def _spelled(chain: Chain) -> str:
    """The culprit's name; a path's as most of its failures spell it."""
    culprit = chain.culprit
    if culprit.kind not in ("file", "directory"):
        return culprit.key
    place = locate(commonest([failure.file for failure in chain.failures] or chain.summary.some("file", 1)) or "")
    return place.spelled(culprit.depth if culprit.kind == "directory" else None)


def _title(incident: Incident, chain: Chain, rival: Culprit | None, why: str) -> str:
    culprit, key = chain.culprit, incident.key
    if shapes := [failure.shape for failure in chain.failures if failure.shape]:
        templates = templates_of(shapes)
        why = f'an error that no rule knows, "{commonest([templates[shape] for shape in shapes])}"'
    if incident.path_hosts:
        key += f" on {some(incident.path_hosts, chain.summary.count('file_host'), shown=2)}"
    elif culprit.scope:
        key += f" of {culprit.scope}"
    verbs = {"reading": "writing", "from_": "to"} if _is_written(incident) else {"reading": "reading", "from_": "from"}
    what = KINDS[incident.kind].wording.format(key=key, **verbs)
    if incident.is_of_several_hosts:
        what = f"failed on {incident.hosts:,} execute hosts together ({key} and {incident.hosts - 1:,} more)"
    if culprit.kind == "job":
        what += f" in {duration(incident.last_failure - incident.first_failure)}"
    if 2 * incident.disconnected > incident.attempts:
        what, why = what.replace("failed", "lost contact", 1), "the jobs are waiting for a reconnect"
    elif incident.cause == BAD_EXIT:
        what = what.replace("failed", "exited badly", 1)
    doubt = f" (or {name(rival)} may be at fault)" if rival else ""
    return f"{counted(incident.attempts, 'attempt')} {what}{doubt}: {why}"


def _next_step(incident: Incident, rival: Culprit | None, cause: Cause) -> str | None:
    sample, steps = incident.sample, []
    advice = sample.next_step if sample else None
    if incident.cause == BAD_EXIT and sample:
        advice = cause.next_step.replace("{execute_host}", sample.execute_host or "the host")
        advice = advice.replace("{job}", f"job {sample.job}")
    advice = advice and _about_culprit(advice, incident)
    if incident.is_of_several_hosts:
        steps.append("Look for what these execute hosts share: a rack, switch, power feed or recent change.")
    elif incident.kind == "site":
        steps.append(
            f"Ask {incident.key} about its batch system, network and proxy, and send no more pilots meanwhile."
        )
    elif incident.disconnected or (
        incident.kind == "submit_host" and (incident.side == "network" or incident.cause == LOST)
    ):
        steps.append(f"Start with {incident.key} and its network.")
    elif advice and incident.key not in advice:
        advice = f"For {incident.kind.replace('_', ' ')} {incident.key}: {advice}"
    if rival:
        steps.append(f"Check {name(rival)} too.")
    return " ".join([*steps, f"For the sample attempt: {advice}"] if advice else steps) if steps else advice


def _about_culprit(advice: str, incident: Incident) -> str:
    """Where many files fail, puts the directory or the server at fault in place of the sample attempt's file."""
    file, key = incident.sample and incident.sample.file, incident.key
    files = "each missing file" if incident.cause == "input_missing" else "a failing file"
    if not file or incident.kind == "file":
        return advice
    if incident.kind not in ("directory", "file_server"):
        return advice.replace(file, f"{files} (such as {file})", 1) if len(incident.files) > 1 else advice
    whole, within = ("the directory of", "in") if incident.kind == "directory" else ("the server that holds", "on")
    return key.join(part.replace(file, f"{files} {within} {key}") for part in advice.split(f"{whole} {file}"))


def _severity(chain: Chain, side: Side | None, settings: DetectSettings) -> Severity:
    """A user's mistake is never critical, and a broken host, site or storage never minor."""
    attempts, slot_hours = chain.summary.attempts, chain.summary.seconds_lost / 3600
    is_huge = attempts >= settings.critical_attempts or slot_hours >= settings.critical_slot_hours
    if side != "user":
        return "critical" if is_huge else "major"
    is_large = is_huge or attempts >= settings.major_attempts or slot_hours >= settings.major_slot_hours
    return "major" if is_large or chain.culprit.kind == "file_server" else "minor"
