"""The submit host's EventLog, in the classic format, as each release words it."""

from pipeline.simulate.journal import Journal, stamp
from pipeline.simulate.pool import Host
from pipeline.simulate.run import INPUT_BYTES, OUTPUT_BYTES, Run

HEADER_WIDTH = 256
RECONNECT_INDENT = "\n    "


def _event(host: Host, now: float, number: int, job: str, text: str) -> str:
    """The default date has no year. Releases that have the options are set to ISO_DATE, UTC and SUB_SECOND."""
    if host.release.number >= (8, 9):
        when = f"{stamp(int(now), '%Y-%m-%d %H:%M:%S')}.{int(now % 1 * 1000):03}Z"
    else:
        when = stamp(int(now), "%m/%d %H:%M:%S")
    return f"{number:03} ({job}) {when} {text}\n...\n"


def _write(run: Run, number: int, text: str, cluster: int | None = None) -> None:
    if (log := run.submit.event_log).kept:
        job = f"{cluster:03}.000.000" if cluster else f"{run.job.number:03}.{run.job.process:03}.000"
        run.journal.text(log, run.now, _event(run.submit, run.now, number, job, text))


def open_log(journal: Journal, host: Host, now: float) -> None:
    text = header(int(now), host.daemon(now).pid, sequence=1)
    journal.text(host.event_log, now, _event(host, now, 8, "-01.-01.-01", text))


def header(created: int, pid: int, sequence: int, size: int = 0, events: int = 0) -> str:
    """The text of a file's first event. It is padded, since rotation fills in `size` and `events` in place."""
    text = (
        f"Global JobLog: ctime={created} id=0.{pid}.{created}.0.{sequence}.{created}.0 sequence={sequence} "
        f"size={size} events={events} offset=0 event_off=0 max_rotation=999 creator_name=<>"
    )
    return text.ljust(HEADER_WIDTH)


def submitted(run: Run) -> None:
    """Before a workflow's first node comes DAGMan itself, which runs on no slot."""
    job, cluster = run.job, run.job.cluster
    address = run.submit.address("schedd_", run.submit.daemon(run.now).socket)
    text = f"Job submitted from host: {address}"
    if job.node and cluster.submitted is None:
        _write(run, 0, text, cluster.number)
        _write(run, 1, f"Job executing on host: {address}", cluster.number)
    if job.node and run.release >= (25, 0):
        text += f'\n    [ DAGNodeName = "{job.node}"; JobBatchName = "flow.dag+{cluster.number}" ]'
    elif job.node:
        text += f"\n    DAG Node: {job.node}"
    _write(run, 0, text)


def transfer(run: Run, direction: str, *, finished: bool) -> None:
    if run.release >= (8, 9):
        text = f"{'Finished' if finished else 'Started'} transferring {direction} files"
        if direction == "input" and not finished:
            text += f"\n\tTransferring to host: {run.starter_address}"
        _write(run, 40, text)


def executing(run: Run) -> None:
    text = f"Job executing on host: {run.startd_address}"
    if run.release >= (10, 9):
        text += f'\n\tSlotName: {run.place}\n\tCondorScratchDir = "{run.sandbox}"'
        text += "\n\tCpus = 1\n\tDisk = 4096\n\tGPUs = 0\n\tMemory = 2048"
    _write(run, 1, text)


def size(run: Run) -> None:
    usage = "\n\t4  -  MemoryUsage of job (MB)\n\t3308  -  ResidentSetSize of job (KB)"
    _write(run, 6, f"Image size of job updated: 5292{usage}")


def _cpu(*spans: str) -> str:
    names = (f"{span} {side}" for span in spans for side in ("Remote", "Local"))
    return "".join(f"\n\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  {name} Usage" for name in names)


def _bytes(sent: int, *spans: str) -> str:
    return "".join(
        f"\n\t{sent}  -  {span} Bytes Sent By Job\n\t{INPUT_BYTES}  -  {span} Bytes Received By Job" for span in spans
    )


def _resources(run: Run) -> str:
    table = (
        "\n\tPartitionable Resources :    Usage  Request Allocated "
        "\n\t   Cpus                 :                 1         1 "
        "\n\t   Disk (KB)            :       20     4096      4096 "
        "\n\t   Memory (MB)          :        4     2048      2048 "
    )
    if run.release >= (25, 0) and run.executing:
        for name, since in (("TimeExecute (s)", run.executing), ("TimeSlotBusy (s)", run.started)):
            table += f"\n\t   {name:21}:{int(run.now - since):9}{'':20}"
    return table


def terminated(run: Run) -> None:
    if run.exit_signal:
        how, tag = f"(0) Abnormal termination (signal {run.exit_signal})\n\t(0) No core file", "signal"
    else:
        how, tag = f"(1) Normal termination (return value {run.exit_code})", "exit-code"
    text = f"Job terminated.\n\t{how}{_cpu('Run', 'Total')}{_bytes(OUTPUT_BYTES, 'Run', 'Total')}{_resources(run)}"
    if (9, 0) <= run.release < (25, 0):
        when = stamp(int(run.now) + run.execute.skew, "%Y-%m-%dT%H:%M:%SZ")
        text += f"\n\n\tJob terminated of its own accord at {when} with {tag} {run.exit_signal or run.exit_code}."
    _write(run, 5, text)


def evicted(run: Run, reason: str, code: int, subcode: int) -> None:
    head, label = (f" Code {code} Subcode {subcode}", "Reason: ") if run.release >= (24, 3) else ("", "")
    state = "CPU times" if run.release >= (8, 9) else "Job was not checkpointed."
    why = f"\n\t{label}{reason}" if reason else ""
    _write(run, 4, f"Job was evicted.{head}\n\t(0) {state}{_cpu('Run')}{_bytes(0, 'Run')}{why}{_resources(run)}")


def starter_error(run: Run, message: str, code: int = 0, subcode: int = 0) -> None:
    """Before 23.8.1 the shadow passed its starter's error off as an exception of its own."""
    if run.release >= (23, 8):
        codes = f"\n\tCode {code} Subcode {subcode}" if code else ""
        _write(run, 21, f"Error from starter on {run.place}:\n\t{message}{codes}")
    else:
        _write(run, 7, f"Shadow exception!\n\tError from {run.place}: {message}{_bytes(0, 'Run')}")


def held(run: Run, reason: str, code: int, subcode: int) -> None:
    _write(run, 12, f"Job was held.\n\t{reason}\n\tCode {code} Subcode {subcode}")


def released(run: Run) -> None:
    _write(run, 13, "Job was released.\n\tThe job attribute PeriodicRelease expression 'true' evaluated to TRUE")


def removed(run: Run, reason: str) -> None:
    _write(run, 9, f"Job was aborted{'' if run.release >= (8, 9) else ' by the user'}.\n\t{reason}")


def disconnected(run: Run, reason: str = "Socket between submit and execute hosts closed unexpectedly") -> None:
    trying = f"Trying to reconnect to {run.place} {run.startd_address}"
    _write(run, 22, RECONNECT_INDENT.join(("Job disconnected, attempting to reconnect", reason, trying)))


def reconnected(run: Run) -> None:
    addresses = f"startd address: {run.startd_address}", f"starter address: {run.starter_address}"
    _write(run, 23, RECONNECT_INDENT.join((f"Job reconnected to {run.place}", *addresses)))


def reconnect_failed(run: Run, reason: str) -> None:
    giving_up = f"Can not reconnect to {run.place}, rescheduling job"
    _write(run, 24, RECONNECT_INDENT.join(("Job reconnection failed", reason, giving_up)))
