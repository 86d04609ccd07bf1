"""What really happened, in the shape of a capture's expected.json."""

from typing import Any

from pipeline.simulate.faults import Ending, Fault
from pipeline.simulate.run import Run
from pipeline.text import iso_time

Row = dict[str, Any]

THRESHOLD, WINDOW = 5, 600
LOOP_LENGTH = 2 * 3600


def attempt_row(run: Run, ending: Ending, logs_end: float) -> Row:
    """An attempt whose ending the logs cut short has no outcome: more than one answer is fair."""
    row: Row = {
        "submit_host": run.submit.name,
        "job": run.job.id,
        "owner": run.job.cluster.owner,
        "started": iso_time(run.started),
        "execute_host": run.execute.name,
        "slot": run.slot.name,
    }
    if run.process is run.first_process:  # after a restart of the schedd it has had two
        row["shadow_pid"] = run.process.pid
    if run.daemon.pilot:
        row |= {"site": run.execute.site, "pilot": run.daemon.pilot}
    if run.starter_pid and run.slot.log.kept:
        row["starter_pid"] = run.starter_pid
    if (run.ending_from or run.now) >= logs_end:
        row["outcome"] = "unknown"
    elif run.now < logs_end:
        row["outcome"] = run.outcome
        if run.failed_at:
            row["failed_at"] = iso_time(run.failed_at)
        if run.outcome == "failed":
            row["cause"] = list(ending.causes)
        if run.exit_code or run.exit_signal:
            row |= {"exit_signal": run.exit_signal} if run.exit_signal else {"exit_code": run.exit_code}
        if run.blamed_file:
            row["file"] = run.blamed_file
    return row


def _culprits(fault: Fault) -> list[tuple[str, str]]:
    """What was injected, and anything narrower that holds every failure, since logs cannot tell those apart."""
    culprits = list(fault.culprits)
    files = sorted({failure.file for failure in fault.failures if failure.file})
    if culprits[0][0] in ("directory", "file_server") and files:
        directory = files[0]
        separator = "\\" if "\\" in directory else "/"
        while not files[-1].startswith(directory + separator):
            directory = directory.rpartition(separator)[0]
        if len(files) == 1:
            culprits.append(("file", files[0]))
        elif len(directory) > len(culprits[0][1]) and not directory.endswith(culprits[0][1]):
            culprits.append(("directory", directory))
    if culprits[0][0] == "site" and len(hosts := {failure.execute_host for failure in fault.failures}) == 1:
        culprits.append(("execute_host", hosts.pop()))
    if len(jobs := {failure.job for failure in fault.failures}) == 1:
        culprits.append(("job", jobs.pop()))
    return list(dict.fromkeys(culprits))


def storm_row(fault: Fault) -> Row:
    """`threshold_reached` is None for a fault that struck too few attempts to be a storm."""
    assert fault.storm
    times = sorted(failure.time for failure in fault.failures)
    reach = LOOP_LENGTH if fault.slow else WINDOW
    spans = zip(times, times[THRESHOLD - 1 :], strict=False)
    reached = next((last for first, last in spans if last - first <= reach), None)
    if fault.slow and reached and times[-1] - times[0] < LOOP_LENGTH:
        reached = None
    return {
        "name": fault.storm.name,
        "pattern": "retry_loop" if fault.slow else "storm",
        "share": fault.share,
        "cut_off": fault.cut_off,
        "any_of": [{"kind": kind, "key": key} for kind, key in _culprits(fault)],
        "cause": list(fault.ending.causes),
        "failures": len(times),
        "injected": iso_time(fault.start),
        "repaired": iso_time(fault.end),
        "first_failure": iso_time(times[0]) if times else None,
        "threshold_reached": iso_time(reached) if reached else None,
        "last_failure": iso_time(times[-1]) if times else None,
    }
