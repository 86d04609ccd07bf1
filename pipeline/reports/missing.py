"""Which log that is not at hand would settle what is open about an attempt."""

from typing import NamedTuple

from schemas.records import Attempt
from schemas.sources import EXECUTE_SOURCES, SOURCES

_JOB_LOG = "the job's event log"
_OPEN_CAUSES = ("unknown", "connection_lost", "transfer_interrupted", "activation_failed")


class MissingLog(NamedTuple):
    log: str
    host: str | None
    would_show: str

    def __str__(self) -> str:
        unnamed = "the submit host" if self.log in ("ShadowLog", "SchedLog", _JOB_LOG) else "the execute host"
        return f"{self.log} on {self.host or unnamed} would {self.would_show}"


def missing_logs(attempt: Attempt) -> list[MissingLog]:
    starter_log = f"StarterLog.{attempt.slot}" if attempt.slot else "StarterLog"
    has_records = any(SOURCES[log].form != "lines" for log in attempt.logs)
    if attempt.outcome == "unknown":
        question = "how it ended" if attempt.disconnected_since is None else "whether the reconnect worked"
        return [
            MissingLog(_JOB_LOG if has_records else "ShadowLog", attempt.submit_host, f"show, further down, {question}")
        ]
    # A reason that HTCondor recorded is the starter's own word. Only a silence or a riddle needs another log.
    if attempt.outcome != "failed" or (has_records and attempt.cause not in _OPEN_CAUSES):
        return []
    missing = []
    if attempt.pair_confidence == "ambiguous":
        purpose = "say which starter had which job, in its `Remote job ID` lines"
        missing.append(MissingLog("StartLog", attempt.execute_host, purpose))
    elif "shadow" not in attempt.logs and not has_records:
        purpose = "show what became of the job" if _is_settled(attempt) else "show what the shadow was doing then"
        missing.append(MissingLog("ShadowLog", attempt.submit_host, purpose + ("" if attempt.job else ", and its id")))
    elif attempt.phase == "activation":
        if "startd" not in attempt.logs:
            missing.append(MissingLog("StartLog", attempt.execute_host, "show why the startd did not start the job"))
    elif "starter" not in attempt.logs:
        purpose = "only confirm it" if _is_settled(attempt) else "show whether the starter failed first, and why"
        missing.append(MissingLog(starter_log, attempt.execute_host, purpose))
    if attempt.side is None and {"shadow", "starter"} <= set(attempt.logs):
        if "startd" not in attempt.logs:
            missing.append(MissingLog("StartLog", attempt.execute_host, "show whether the starter died or was stopped"))
        if "schedd" not in attempt.logs:
            missing.append(MissingLog("SchedLog", attempt.submit_host, "show how the shadow exited"))
    return missing


def _is_settled(attempt: Attempt) -> bool:
    """Whether the side that is at hand saw the fault itself, and not just the other side's silence."""
    if attempt.side == "execute":
        return not EXECUTE_SOURCES.isdisjoint(attempt.logs)
    return attempt.side == "user"
