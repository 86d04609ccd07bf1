"""What `explain` found, and the same as sections that a terminal or a page can show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.knowledge.tables import Knowledge
from pipeline.paste.ads import JobAd
from pipeline.reports.diagnosis import diagnosis, job_and_place
from pipeline.reports.missing import missing_logs
from pipeline.story.model import DagStory, JobStory
from pipeline.story.reasons import Reasons
from pipeline.text import counted, duration, plain_time
from schemas.records import Attempt, Finding, Incident

_REPEATED_FACTS = ("Codes", "", "Next step")
_LISTED = 20  # attempts of one kind that get a line each


@dataclass
class Explanation:
    attempts: Iterable[Attempt]  # read more than once
    incidents: Sequence[Incident]
    findings: Sequence[Finding]
    ads: Sequence[JobAd] = ()
    notes: Sequence[str] = ()
    jobs: Sequence[JobStory] = ()
    dags: Sequence[DagStory] = ()


class Section(NamedTuple):
    """All of its text is untrusted."""

    title: str
    facts: Sequence[tuple[str, str]] = ()  # label and text; the label is empty where the one above goes on
    items: Sequence[str] = ()
    attempt: Attempt | None = None  # a failure whose `lines` show between the title and the facts


class Summary(NamedTuple):
    answer: list[str]  # a sentence, then any breakdown
    sections: list[Section]
    notes: list[str]


@dataclass
class _Group:
    """Attempts that ended alike. Only the first few are kept."""

    shown: list[Attempt] = field(default_factory=list)
    attempts: int = 0
    counted: int = 0  # with the jobs that one reason stands for
    only_ads: bool = True


def failed_first(attempts: Iterable[Attempt]) -> list[Attempt]:
    """Failed attempts, and of those first the ones that both sides speak of."""

    def place(one: Attempt) -> tuple[object, ...]:
        job = [int(part) for part in (one.job or "").split(".") if part.isdecimal()]
        return one.outcome != "failed", one.pair_confidence not in ("certain", "likely"), one.started, job

    return sorted(attempts, key=place)


def summary_of(explanation: Explanation, knowledge: Knowledge) -> Summary:
    """Each kind of failure once in full, the commonest first, and the other attempts in a line each.

    Beside a story it has only what that leaves out: a job's evidence, and the notes.
    """
    failures, others = _groups(explanation)
    sections: list[Section] = []
    said: set[str] = set()
    stories: list[JobStory | DagStory] = [*explanation.jobs, *explanation.dags]
    if stories:
        said.update(story.next_step for story in explanation.jobs if story.next_step)
        sections += [_failure(group.shown[0], said) for group in failures if explanation.jobs]
        sections += _ads(explanation)
        notes = [*(note for story in stories for note in story.notes), *(one.message for one in explanation.findings)]
        return Summary([], sections, list(dict.fromkeys([*notes, *explanation.notes])))
    for group in failures:
        first, *alike = group.shown
        sections.append(_failure(first, said))
        if alike:
            sections.append(Section("Failed in the same way", items=_listed(map(_where, alike), group)))
    stops = list(_stops(others.shown, Reasons(knowledge)))
    if others.shown and not (others.only_ads and others.attempts == len(stops)):
        title = "Other attempts" if failures else "Attempts"
        sections.append(Section(title, items=_listed(map(_in_brief, others.shown), others)))
    sections += stops
    sections += _ads(explanation)
    shown = {one.execute_host or "" for group in failures for one in group.shown if one.clock_offset}
    findings = [one for one in explanation.findings if one.kind != "clock_offset" or one.host not in shown]
    doubts = [one.doubt for one in others.shown if one.doubt][:1]
    notes = [*doubts, *(finding.message for finding in findings), *explanation.notes]
    return Summary(_answer(failures, others, explanation.ads), sections, notes)


def _groups(explanation: Explanation) -> tuple[list[_Group], _Group]:
    """The failures by their kind, the commonest first, and all other attempts."""
    jobs = {(ad.job, ad.hold_reason[:200]): ad.jobs for ad in explanation.ads if ad.hold_reason}
    failures: dict[object, _Group] = {}
    others = _Group()
    for attempt in explanation.attempts:
        kind = attempt.cause, attempt.summary
        group = failures.setdefault(kind, _Group()) if attempt.outcome == "failed" else others
        group.attempts += 1
        group.counted += jobs.get((attempt.job, (attempt.hold_reason or "")[:200]), 1) if _is_ad(attempt) else 1
        group.only_ads = group.only_ads and _is_ad(attempt)
        if len(group.shown) <= _LISTED:
            group.shown.append(attempt)
    return sorted(failures.values(), key=lambda group: -group.counted), others


def _is_ad(attempt: Attempt) -> bool:
    """Known only from a job ad or a hold reason, which have no course of events to show."""
    return attempt.logs == ("history",)


def _listed(lines: Iterable[str], group: _Group) -> list[str]:
    rest = group.attempts - len(group.shown)
    return [*lines, *[f"and {rest:,} more; --json lists them all"] * bool(rest)]


def _answer(failures: Sequence[_Group], others: _Group, ads: Sequence[JobAd]) -> list[str]:
    looping = [ad for ad in ads if ad.retry_loop]
    loops = [f"{f'Job {ad.job}' if ad.job else 'The job'} is in a retry loop." for ad in looping[:_LISTED]]
    failed = sum(group.counted for group in failures)
    total = failed + others.counted
    everything = counted(total, "job" if all(group.only_ads for group in (*failures, others)) else "attempt")
    if not total:
        found = "No job here is held, or has been started." if ads else "No attempt shows in these lines."
        advice = "For a diagnosis, bring the job's event log, or the ShadowLog from an attempt's start to its end."
        return [*loops, advice] if loops else [f"{found} {advice}"]
    if not failed:
        return [f"No failure shows in {everything}.", *loops]
    count = everything if failed == total else f"{failed:,} of {everything}"
    causes = [f"{group.shown[0].summary} ({group.shown[0].cause})" for group in failures]
    if len(causes) == 1:
        return [f"{count} failed: {causes[0]}.", *loops]
    breakdown = (f"  {group.counted:,}: {cause}" for group, cause in zip(failures, causes, strict=True))
    return [f"{count} failed.", *breakdown, *loops]


def _stops(attempts: Sequence[Attempt], reasons: Reasons) -> Iterator[Section]:
    """The first hold, removal or bad exit of each kind that was no failure."""
    said = set()
    for attempt in attempts:
        if attempt.held:
            verb, text = " was held", attempt.hold_reason or ""
            meaning = reasons.of_hold(text, attempt.hold_code, attempt.hold_subcode, attempt.job)
        elif attempt.outcome == "removed":
            verb, text = " was removed", attempt.eviction_reason or ""
            meaning = reasons.of_removal(text)
        else:
            verb, text, meaning = " ran", "", reasons.of_exit(attempt.exit_code, attempt.exit_signal)
        if meaning.summary and meaning.summary not in said:
            said.add(meaning.summary)
            facts = [("Reason", text), ("Next step", meaning.next_step or "")]
            yield Section(f"{job_and_place(attempt)}{verb}: {meaning.summary}.", _known(facts))


def _failure(attempt: Attempt, said: set[str]) -> Section:
    """Codes and advice that are in `said` are not repeated."""
    facts = [("Reason", attempt.hold_reason or attempt.error or "")] * _is_ad(attempt)
    for label, text in diagnosis(attempt):
        if label == "Time lost" and _is_ad(attempt) and not attempt.start_seen:
            continue
        if label not in _REPEATED_FACTS or text not in said:
            is_first_code = not label and not any(shown == "Codes" for shown, _ in facts)
            facts.append(("Codes" if is_first_code else label, text))
        elif label == "Next step":
            facts.append((label, "as above"))
        said.add(text)
    facts += [("" if number else "Missing", str(log)) for number, log in enumerate(missing_logs(attempt))]
    processes = (("shadow", attempt.shadow_pid), ("starter", attempt.starter_pid))
    pids = ", ".join(f"{name} pid {pid}" for name, pid in processes if pid)
    title = job_and_place(attempt) + (f" ({pids})" if pids else "")
    return Section(title, _known(facts), attempt=None if _is_ad(attempt) else attempt)


def _ads(explanation: Explanation) -> list[Section]:
    """The ads of jobs that were started more than once."""
    restarted = [ad for ad in explanation.ads if ad.shadow_starts and (ad.shadow_starts > 1 or ad.shadow_exceptions)]
    shown = sorted(restarted, key=lambda ad: not ad.retry_loop)[:_LISTED]
    return [Section(f"The job ad{f' of {ad.job}' * bool(ad.job)}", _history(ad)) for ad in shown]


def _history(ad: JobAd) -> list[tuple[str, str]]:
    history = counted(ad.shadow_starts or 0, "start")
    if ad.shadow_exceptions:
        history = f"{counted(ad.shadow_exceptions, 'shadow exception')} in {history}"
    if ad.job_starts is not None:
        history += f"; the job itself ran {counted(ad.job_starts, 'time')}" if ad.job_starts else "; the job never ran"
    stop = f"Stop the loop with condor_hold {ad.job or 'JOB'} until the cause is fixed."
    facts = [
        ("History", history + ": a retry loop" * ad.retry_loop),
        ("Slot time", duration(ad.wall_seconds) if ad.retry_loop and ad.wall_seconds else ""),
        ("Last slot", ad.last_slot or ""),
        ("Input", ad.transfer_input or ""),
        ("Next step", stop if ad.retry_loop and not ad.hold_reason else ""),
    ]
    return _known(facts)


def _known(facts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(label, text) for label, text in facts if text]


def _where(attempt: Attempt) -> str:
    detail = attempt.file or (attempt.error if attempt.cause == "unknown" or not attempt.job else None)
    return _when(attempt) + job_and_place(attempt) + (f": {detail}" if detail else "")


def _when(attempt: Attempt) -> str:
    return "" if _is_ad(attempt) and not attempt.start_seen else f"{plain_time(attempt.started)}  "


def _in_brief(attempt: Attempt) -> str:
    ending = attempt.outcome + (" and held" if attempt.held else "")
    if attempt.exit_signal is not None:
        ending += f", by signal {attempt.exit_signal}"
    elif attempt.exit_code is not None:
        ending += f", with exit code {attempt.exit_code}"
    if attempt.outcome == "unknown":
        waiting = attempt.disconnected_since is not None
        ending = f"{'waiting to reconnect' if waiting else 'no end in these lines'}; {missing_logs(attempt)[0]}"
    elif attempt.eviction_reason and not attempt.held:
        ending += f": {attempt.eviction_reason}"
    return f"{_when(attempt)}{job_and_place(attempt)}: {ending}"
