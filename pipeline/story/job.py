"""Tells where a job's time went, and where it stands."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from pipeline.knowledge.tables import Knowledge
from pipeline.story.model import JobState, JobStory, Step, StepKind, Use
from pipeline.story.reasons import Meaning, Reasons
from pipeline.story.steps import job_steps
from pipeline.text import counted, duration
from schemas.jobs import JobEvent
from schemas.records import Attempt, Incident
from schemas.sources import EVENT_LOGS

USES: dict[Use, str] = {
    "waiting": "waiting for a slot",
    "held": "on hold",
    "wasted": "in attempts whose work was lost",
    "running": "running",
    "unseen": "that these files do not show",
}
_STATES: dict[StepKind, JobState] = {"held": "held", "finished": "completed", "removed": "removed", "waiting": "idle"}
_OFTEN = 3  # evictions
_EVICTED_OFTEN = (
    "It was evicted {times}, and each time began again. Have it save checkpoints (checkpoint_exit_code), split it into "
    "shorter jobs, or require hosts that do not preempt."
)
_NO_REASON = (
    "No reason is given for an eviction. From HTCondor 23.8.1 the submit host's epoch_history has it; else the execute "
    "host's StartLog does."
)


class Narrator:
    """`incidents` has the incident of each attempt's id, and `as_of` is how far the logs go, where that is known."""

    def __init__(self, knowledge: Knowledge, incidents: Mapping[str, Incident], as_of: float = 0.0) -> None:
        self._reasons = Reasons(knowledge)
        self._incidents, self._as_of = incidents, as_of

    def job(self, attempts: Iterable[Attempt], events: Iterable[JobEvent]) -> JobStory:
        """All are of one job on one submit host, and there is at least one. Each event is there once."""
        attempts, events = sorted(attempts, key=_start), sorted(events, key=lambda event: event.time)
        notes = []
        if (reused := _submitted_again(events)) is not None:
            attempts = [one for one in attempts if one.started >= int(events[reused].time)]
            events = events[reused:]
            notes.append("An earlier job had the same id, and is left out.")
        if any(one.node == 0 for one in attempts):
            notes += ["It is a parallel job; the times are its first node's."] * any(one.node for one in attempts)
            attempts = [one for one in attempts if not one.node]
        as_of = max(self._as_of, latest_time(attempts, events))
        steps = job_steps(attempts, events, as_of, self._reasons)
        seconds = dict.fromkeys(USES, 0.0)
        for step in steps:
            if step.use:
                seconds[step.use] += (step.seconds or 0) - step.kept_seconds
                seconds["running"] += step.kept_seconds
            if step.attempt and (incident := self._incidents.get(step.attempt.id)):
                step.incident_id = incident.id
        records: list[Attempt | JobEvent] = [*attempts, *events]
        job, state = records[0].job or "", _state(steps[-1])
        meaning = self._meaning(job, state, attempts, events)
        incidents = [self._incidents[one.id] for one in attempts if one.id in self._incidents]
        return JobStory(
            job=job,
            **{name: _first(records, name) for name in ("submit_host", "owner", "dag_job", "dag_node")},
            state=state,
            headline=_headline(job, state, meaning.summary, steps, seconds),
            why=meaning.summary,
            cause=meaning.cause,
            file=meaning.file,
            next_step=meaning.next_step or _general_advice(job, state, steps),
            succeeded=state == "completed" and not meaning.summary,
            as_of=as_of,
            seconds=seconds,
            steps=steps,
            incidents=list({incident.id: incident for incident in incidents}.values()),
            notes=notes + _gaps_in_knowledge(attempts, events, state),
        )

    def _meaning(self, job: str, state: JobState, attempts: Sequence[Attempt], events: Sequence[JobEvent]) -> Meaning:
        """Why the job stands as it does, where that is not as it should."""
        last, event = attempts[-1] if attempts else None, events[-1] if events else None
        if state == "completed":
            ended = event if event and event.kind == "finished" else last
            return self._reasons.of_exit(ended.exit_code, ended.exit_signal) if ended else Meaning()
        if state == "removed":
            text = (event and event.kind == "removed" and event.reason) or (last and last.eviction_reason) or ""
            if (meaning := self._reasons.of_removal(text)).summary:
                return meaning
            if len(events) < 2 or events[-2].kind != "held":
                return Meaning(text or None)
            held = self._meaning(job, "held", attempts, events[:-1])
            advice = held.next_step and held.next_step.replace("condor_release the held jobs", "submit it again")
            return held._replace(summary=f"it had been held: {held.summary}", next_step=advice)
        since = event.time if event and event.kind == "released" else 0
        if len(events) > 1 and events[-2].kind == "released" and state == "held":
            since = events[-2].time
        if last and last.outcome == "failed" and last.started >= since - 1 and (state == "idle" or last.held):
            return Meaning(last.summary, last.next_step, last.cause, last.file)
        if state != "held":
            return Meaning()
        if event and event.kind == "held":
            text, codes = event.reason or "", (event.hold_code, event.hold_subcode)
        else:
            text, codes = (last and last.hold_reason) or "", (None, None)
        meaning = self._reasons.of_hold(text, *codes, job)
        return meaning if meaning.summary and meaning.cause != "unknown" else Meaning(text or "no reason is given")


def latest_time(attempts: Iterable[Attempt], events: Iterable[JobEvent]) -> float:
    times = (one.ended or one.disconnected_since or one.transferring_since or one.started for one in attempts)
    return max(max(times, default=0.0), max((event.time for event in events), default=0.0))


def _start(attempt: Attempt) -> tuple[float, float, bool]:
    return attempt.started, attempt.ended or float("inf"), attempt.outcome == "completed"


def _first(records: Sequence[Attempt | JobEvent], name: str) -> str | None:
    return next(filter(None, (getattr(record, name) for record in records)), None)


def _submitted_again(events: Sequence[JobEvent]) -> int | None:
    """A schedd whose queue was wiped begins its numbers again."""
    ended, found = False, None
    for number, event in enumerate(events):
        if event.kind == "submitted" and ended:
            found = number
        ended = ended or event.kind in ("finished", "removed")
    return found


def _state(last: Step) -> JobState:
    if not last.attempt:
        return _STATES.get(last.kind, "unknown")
    outcome = last.attempt.outcome
    return "running" if last.goes_on else outcome if outcome == "completed" or outcome == "removed" else "unknown"


def _headline(job: str, state: JobState, why: str | None, steps: Sequence[Step], seconds: Mapping[Use, float]) -> str:
    last, total = steps[-1], sum(seconds.values())
    tries = counted(sum(step.kind == "attempt" for step in steps), "attempt")
    host = last.attempt and last.attempt.execute_host
    stands = {
        "completed": f"finished after {duration(total)} and {tries}",
        "removed": f"was removed after {duration(total)} and {tries}",
        "held": f"is held, after {tries}",
        "idle": f"is waiting for a slot, after {tries}",
        "running": f"is running{f' on {host}' if host else ''}",
        "unknown": f"has had {tries}, and these files do not show how the last one ended",
    }[state]
    stands = stands.removesuffix(", after 0 attempts").removesuffix(" and 0 attempts").removesuffix(" after 0 s")
    most = max(seconds, key=seconds.__getitem__)
    share = f" The largest part of its time, {duration(seconds[most])}, was spent {USES[most]}."
    return f"Job {job} {stands}{f': {why}' if why else ''}".removesuffix(".") + "." + share * _is_notable(seconds, most)


def _is_notable(seconds: Mapping[Use, float], most: Use) -> bool:
    return most != "unseen" and sum(map(bool, seconds.values())) > 1


def _general_advice(job: str, state: JobState, steps: Sequence[Step]) -> str | None:
    wasted = [step.attempt for step in steps if step.attempt and step.use == "wasted" and not step.kept_seconds]
    if (evictions := sum(one.outcome == "evicted" and not one.held for one in wasted)) >= _OFTEN:
        return _EVICTED_OFTEN.format(times=counted(evictions, "time"))
    if state == "idle":
        return f"condor_q -better-analyze {job} shows whether any slot fits it, or whether it was submitted on hold."
    if state == "held":
        return f"Once the reason is dealt with, condor_release {job}."
    failures = Counter(one.next_step for one in wasted if one.next_step and not one.held)
    return failures.most_common(1)[0][0] if failures and state == "running" else None


def _gaps_in_knowledge(attempts: Sequence[Attempt], events: Sequence[JobEvent], state: JobState) -> list[str]:
    notes = list(dict.fromkeys(one.doubt for one in attempts if one.doubt))
    if not notes and any(one.outcome == "evicted" and not (one.held or one.eviction_reason) for one in attempts):
        notes.append(_NO_REASON)
    if not any(event.source in EVENT_LOGS for event in events):
        lacking = "its submission, nor a hold or a removal while it was idle"
        if state != "completed" or not events:
            notes.append(f"These files need not show {lacking}. The job's event log or the EventLog would.")
    return notes
