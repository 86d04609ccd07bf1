"""What event logs and job ads say of a job between its attempts, as fields of a `JobEvent`."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.assemble.job_ads import MAX_NAME, name_in, owner_in
from pipeline.parse.classads import Ad, parse_value
from pipeline.parse.events import EventType
from pipeline.parse.faults import MAX_TEXT
from schemas.jobs import COMPLETED, HELD, REMOVED, JobEventKind

Fields = dict[str, Any]

KINDS: dict[int, JobEventKind] = {
    EventType.SUBMITTED: "submitted",
    EventType.HELD: "held",
    EventType.RELEASED: "released",
    EventType.ABORTED: "removed",
    EventType.TERMINATED: "finished",
}
_DAG_BATCH = re.compile(r".*\+(\d{1,10})", re.DOTALL)  # DAGMan names its nodes' batch align.dag+7
_DAGMAN_LOG = ".dagman.log"
_SCHEDULER_UNIVERSE = 7


def dag_in_notes(ad: Ad) -> Fields:
    """The DAG and node that a submission's notes name."""
    notes = ad.text("lognotes") or ""
    structured = parse_value(notes) if notes.startswith("[") else ad.get("structurednotes")
    told = Ad(structured if type(structured) is dict else {})
    node = name_in(told, "dagnodename") or notes.partition("DAG Node: ")[2][:MAX_NAME] or None
    batch = _DAG_BATCH.fullmatch(name_in(told, "jobbatchname") or "") if node else None
    return {"dag_node": node, "dag_job": f"{batch[1]}.0" if batch else None}


def event_fields(kind: JobEventKind, ad: Ad) -> Fields:
    if kind == "submitted":
        return dag_in_notes(ad)
    if kind == "held":
        return _hold(ad)
    if kind != "finished":
        return {"reason": reason_of(ad.text("reason"))}
    if ad.get("terminatednormally"):
        return {"exit_code": ad.integer("returnvalue")}
    return {"exit_signal": ad.integer("terminatedbysignal")}


def job_fields(ad: Ad) -> Fields:
    """Only those that the ad has."""
    dag = ad.integer("dagmanjobid")
    fields = {"owner": owner_in(ad), "dag_job": dag and f"{dag}.0", "dag_node": name_in(ad, "dagnodename")}
    return {name: value for name, value in fields.items() if value}


def hold_fields(ad: Ad) -> Fields:
    return job_fields(ad) | _hold(ad)


def told_by_ad(
    ad: Ad, submitted: float | None, started: float | None, changed: float
) -> Iterator[tuple[JobEventKind, float, Fields]]:
    """A job's ad keeps the times of its submission, its last start and its last change of status."""
    status, fields = ad.integer("jobstatus"), job_fields(ad)
    if submitted:
        yield "submitted", submitted, fields
    if status in (None, HELD) and "holdreason" in ad:
        yield "held", changed, fields | _hold(ad)
    elif status == REMOVED:
        yield "removed", changed, fields | {"reason": reason_of(ad.text("removereason"))}
    elif status == COMPLETED:
        if started and "lastholdreason" in ad:
            yield "released", started, fields | {"inferred": True}
        by_signal = ad.get("exitbysignal")
        ending = {"exit_signal": ad.integer("exitsignal")} if by_signal else {"exit_code": ad.integer("exitcode")}
        yield "finished", changed, fields | ending | _dag_file(ad)


def reason_of(text: str | None) -> str | None:
    return (text or "")[:MAX_TEXT] or None


def _hold(ad: Ad) -> Fields:
    codes = {"hold_code": ad.integer("holdreasoncode"), "hold_subcode": ad.integer("holdreasonsubcode")}
    return {"reason": reason_of(ad.text("holdreason")), **codes}


def _dag_file(ad: Ad) -> Fields:
    log, directory = ad.text("userlog") or "", ad.text("iwd") or ""
    is_dagman = ad.integer("jobuniverse") == _SCHEDULER_UNIVERSE and log.endswith(_DAGMAN_LOG)
    fits = is_dagman and 0 < len(directory) <= MAX_TEXT and len(log) <= MAX_TEXT
    return {"dag_file": log.removesuffix(_DAGMAN_LOG), "directory": directory} if fits else {}
