"""The sentences and labels of an account, which its page and its Markdown share."""

import re

from pipeline.hours.account import Account, Class, Dimension, Period
from pipeline.knowledge.tables import load_knowledge
from pipeline.text import duration

CLASS_LABELS: dict[Class, str] = {
    "useful": "Useful",
    "transferring": "Setting up and transferring files",
    "failed": "Failed",
    "evicted": "Evicted without a checkpoint",
    "reconnecting": "Waiting for a reconnect",
    "lingering": "Held after the job ended",
    "running": "Still running",
    "unknown": "Outcome unknown",
}
DIMENSION_LABELS: dict[Dimension, str] = {
    "site": "Site",
    "execute_host": "Execute host",
    "owner": "User",
    "execute_version": "HTCondor version of the execute host",
    "submit_version": "HTCondor version of the submit host",
}

_CHECKPOINT = "Jobs that run for long should checkpoint (checkpoint_exit_code)."
# Losses that are no failures: the classes, and the keys of the knowledge's evictions.
_SUMMARIES = {
    "transferring": "slots were being set up, or waited for files",
    "reconnecting": "finished jobs waited for their submit host to reconnect",
    "lingering": "starters stayed after their jobs had ended",
    "evicted": "jobs were evicted, and the logs give no reason",
}
_ADVICE = {
    "transferring": "Look for stalled_transfers and transfer_queue among the findings. Without those, the jobs are "
    "short for the size of their files: have their owners put more work into each.",
    "reconnecting": "Compare the times with the schedd's restarts in daemon_changes, and with network outages.",
    "lingering": "Look for held_slots among the findings. The StarterLogs of those hosts say what the starters did.",
    "evicted": "Add the submit host's epoch_history or EventLog, which from HTCondor 23.8.1 give each reason.",
    "removed": "Ask the owners to try a few jobs before they submit many.",
    "held_by_user": "Hold only the idle jobs, and let the running ones finish.",
    "job_policy": "Have the owners compare their periodic expressions with what the jobs need.",
    "system_policy": "Compare SYSTEM_PERIODIC_HOLD and SYSTEM_PERIODIC_VACATE with what the jobs need.",
    "host_policy": f"Check PREEMPT and MAXJOBRETIREMENTTIME on the execute hosts. {_CHECKPOINT}",
    "preempted": f"Check PREEMPTION_REQUIREMENTS and RANK, or raise MAXJOBRETIREMENTTIME. {_CHECKPOINT}",
    "drained": "A graceful drain waits only for MAXJOBRETIREMENTTIME: raise it, or drain less often.",
    "shutdown": "Stop and restart execute hosts with -peaceful, so that their jobs finish first.",
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_USUAL_LENGTHS = {7 * 86400: "week", 86400: "day", 3600: "hour"}


def summary_of(cause: str) -> str:
    knowledge = load_knowledge()
    if cause in knowledge.causes:
        return knowledge.causes[cause].summary
    return _SUMMARIES.get(cause) or knowledge.codes["eviction"].get(cause, cause)


def advice_for(cause: str) -> str:
    """For a loss that has no failed attempt's own advice."""
    if known := load_knowledge().causes.get(cause):
        return _PLACEHOLDER.sub(lambda found: found[1].upper(), known.next_step)
    return _ADVICE.get(cause, f"See attempts.eviction_reason for who stopped the jobs. {_CHECKPOINT}")


def unit(period: Period) -> str:
    return "core-hours" if period.slot_hours_without_cpus < period.slot_hours * (1 - 1e-9) else "slot-hours"


def amount(hours: float) -> str:
    """About three digits, and never 0 for something."""
    if 0 < hours < 0.001:
        return "<0.001"
    return f"{hours:,.{0 if hours >= 100 or not hours else 1 if hours >= 10 else 2 if hours >= 0.1 else 3}f}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def headline(account: Account) -> str:
    now, before = account.period.total.goodput, account.before.total.goodput
    if now is None:
        return "No attempt's outcome is known yet." if account.period.total.hours else "No slot was claimed."
    seconds = account.period.until - account.period.since
    earlier = f"the {_USUAL_LENGTHS.get(60 * round(seconds / 60)) or duration(seconds)} before"
    if before is None:
        return f"Goodput was {percent(now)}. Nothing is stored of {earlier}."
    way = (
        "as in" if percent(now) == percent(before) else f"{'up' if now > before else 'down'} from {percent(before)} in"
    )
    return f"Goodput was {percent(now)}, {way} {earlier}."


def remarks(account: Account) -> list[str]:
    """What follows the headline: the amounts, their unit, and what goodput leaves out."""
    period, before = account.period, account.before
    total, name = period.total, unit(period)
    if not total.hours:
        return []
    said = [
        f"Of {amount(total.claimed)} {name} claimed, {amount(total.useful)} were useful and {amount(total.lost)} lost."
    ]
    if undecided := total.hours.get("running", 0.0) + total.hours.get("unknown", 0.0):
        said.append(f"Goodput leaves out {amount(undecided)} whose outcome is not known, or not yet.")
    if period.gpus.hours:
        said.append(f"Of {amount(period.gpus.claimed)} GPU-hours, {amount(period.gpus.useful)} were useful.")
    if period.job_errors:
        said.append(f"Jobs that ended with an error of their own had {amount(period.job_errors)} of the useful {name}.")
    if name == "slot-hours":
        said.append("No log gives the slots' CPUs: an epoch_history or EventLog would.")
    elif period.slot_hours_without_cpus:
        share = percent(period.slot_hours_without_cpus / period.slot_hours)
        said.append(f"For {share} of the slot-hours no log gives the CPUs, so those count as one core each.")
    if before.total.hours and unit(before) != name:
        said.append(f"The period before is in {unit(before)}.")
    return said
