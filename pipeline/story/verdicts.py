"""Reads DAGMan's own verdicts from a dagman.out, or failing that from a nodes log."""

import re
from collections.abc import Iterable

from pipeline.story.plan import DagRun, Verdict
from shippers.mask import mask

_LINE = re.compile(
    r"\*\* condor_(?:scheduniv_exec\.(?P<job>\d+\.\d+)|dagman)(?:\.exe)? (?P<banner>\(\w+\) STARTING UP)"
    r"|Workflow batch-id: <(?P<batch>\d+\.\d+)>|(?P<outermost>failed to get attribute DAGNodeName)"
    r"|DAG Input file is (?P<name>.+)|Dag contains (?P<total>\d{1,9}) total"
    r"|USING RESCUE DAG (?P<rescue_read>.+)|Writing Rescue DAG to (?P<rescue_written>.+?)\.\.\."
    r"|Submitting (?:HT)?Condor (?:Node|Job) (?P<submitting>\S+)|(?P<refused>(?:Job|Node) submit failed after)"
    r"|Retrying node (?P<retry>\S+)|Running (?P<runs>PRE|POST) script of [Nn]ode (?P<scripted>\S+?)\.\.\."
    r"|(?P<script>PRE|POST) Script of (?i:node|job) (?P<node>\S+) (?P<result>completed succ|failed with.*|died on.*)"
    r"|PRE_SKIP return value .* with node (?P<skipped>\S+)"
    r"|(?P<removed>Received SIGUSR1)|\(condor_DAGMAN\) pid \d+ EXITING WITH STATUS (?P<status>\d+)"
    r"|(?P<error>(?:ERROR|[Ss]ubmit error)\b.*)"
)
_POST_EVENT = re.compile(r"\(\d\) (?:Normal termination \(return value (\d+)|Abnormal termination \((signal \d+))")
_NODE_NOTE = re.compile(r'DAG Node: (\S+)|DAGNodeName = "([^"]+)"')
_RESTARTS = "3"  # DAGMan's exit status when it asks to be started again
_MAX_LINE = 1000


def read_dagman_out(lines: Iterable[str]) -> DagRun:
    """Each run is added to the same file, and the last one counts."""
    run, submitting, batch = DagRun(has_log=True), "", None
    for found in filter(None, (_LINE.search(line.rstrip(), 0, _MAX_LINE) for line in lines)):
        group = found.lastgroup or ""
        value = found[group]
        if group == "banner":
            run, batch = DagRun(job=found["job"], has_log=True), None
        elif group == "batch":
            batch = value
        elif group == "outermost":  # a sub-DAG has the batch id of the DAG around it
            run.job = run.job or batch
        elif group in ("name", "rescue_read", "rescue_written"):
            setattr(run, group, value)
        elif group == "total":
            run.total = int(value)
        elif group == "submitting":
            submitting, run.error = value, None
            run.verdicts.pop(value, None)
        elif group == "refused" and submitting:
            why = "its job could not be submitted" + (f": {run.error}" if run.error else "")
            run.verdicts[submitting] = Verdict(
                "failed", why, "Check that its submit file exists and passes condor_submit."
            )
        elif group == "retry":
            run.verdicts[value] = Verdict("running", "it is about to be tried again")
        elif group == "scripted":
            run.verdicts[value] = Verdict("running", f"its {found['runs']} script runs")
        elif group == "result":
            run.verdicts[found["node"]] = _of_script(found["script"], value)
        elif group == "skipped":
            run.verdicts[value] = Verdict("done")
        elif group == "removed":
            run.ended = "removed"
        elif group == "status" and value != _RESTARTS:
            run.ended = run.ended or ("completed" if value == "0" else "failed")
        elif group == "error" and not run.error:
            run.error = mask(value.encode(errors="replace")).decode().removeprefix("ERROR: ")
    return run


def read_post_scripts(lines: Iterable[str]) -> DagRun:
    """A nodes log has an event for each POST script, whose result is its node's."""
    run, event, result = DagRun(), "", ""
    for line in lines:
        if line[:1].isdigit():
            event = line[:3]
        elif event == "016" and (found := _POST_EVENT.search(line)):
            result = f"died on {found[2]}" if found[2] else f"failed with status {found[1]}" if int(found[1]) else ""
        elif event in ("000", "016") and (note := _NODE_NOTE.search(line)):
            run.verdicts.pop(node := note[1] or note[2], None)
            if event == "016":
                run.verdicts[node] = _of_script("POST", result or "completed")
    return run


def _of_script(script: str, result: str) -> Verdict:
    if result.startswith("completed"):
        return Verdict("done") if script == "POST" else Verdict("running", "it is about to be submitted")
    advice = f"Run its {script} script by hand in the node's folder. SCRIPT DEBUG in the DAG keeps a script's output."
    return Verdict("failed", f"its {script} script {result.rstrip('.')}", advice)
