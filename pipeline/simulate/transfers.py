"""Attempts that fail in file transfer, in each release's words."""

from functools import partial

from pipeline.simulate import ads, events, steps
from pipeline.simulate.disconnects import starter_loses_shadow
from pipeline.simulate.faults import Ending
from pipeline.simulate.run import Run

ERRORS = {
    2: "No such file or directory",
    5: "Input/output error",
    13: "Permission denied",
    28: "No space left on device",
    116: "Stale file handle",
}
FAILED = "File transfer failed (status=0)."


def _parties(run: Run, sender: str) -> tuple[str, str]:
    """How the sender and the receiver each begin their complaint."""
    if sender == "SHADOW":
        return (
            f"SHADOW at {run.submit.ip} failed to send file(s) to {run.port(run.execute)}",
            f"STARTER failed to receive file(s) from <{run.submit.ip}:9618>",
        )
    return (
        f"STARTER at {run.execute.ip} failed to send file(s) to <{run.submit.ip}:9618>",
        f"SHADOW failed to receive file(s) from {run.port(run.execute)}",
    )


def _read_error(run: Run, sender: str, path: str, errno: int) -> tuple[str, str]:
    """The first sign, and the reason that both sides quote."""
    detail = "" if run.release >= (25, 0) else f", si_error: {1 if errno == 2 else 2}"
    sign = f"ReliSock::put_file_with_permissions(): Failed to stat file '{path}': {ERRORS[errno]} "
    sign += f"(errno: {errno}{detail})"
    if errno == 13 or run.windows:
        sign = f"ReliSock: put_file: Failed to open file {path}, errno = {errno}."
    verb = "|Error: reading from file" if run.release >= (9, 11) else "error reading from"
    if run.release >= (25, 0):
        verb = "|Error: 1 total failures: first failure: reading from file"
    sending, receiving = _parties(run, sender)
    return sign, f"{sending}: {verb} {path}: (errno {errno}) {ERRORS[errno]}; {receiving}"


def _reading(run: Run, path: str, errno: int) -> str:
    count = "1 total failures: first failure: " if run.release >= (25, 0) else ""
    return f"{count}reading from file {path}: (errno {errno}) {ERRORS[errno]}"


def _write_error(run: Run, receiver: str, path: str, errno: int) -> tuple[str, str]:
    """The receiver's line, and the reason in it."""
    verb = "- |Error: writing to file" if run.release >= (9, 11) else "failed to write to file"
    reason = f"{receiver} {verb} {path}: (errno {errno}) {ERRORS[errno]}"
    codes = f" (rc=-3,hold_subcode={errno})" if run.release >= (25, 13) else ""
    line = f"DoDownload: consuming rest of transfer and failing after encountering the following error{codes}: "
    return line + reason, reason


def _hold(run: Run, direction: str, at_submit: bool, errno: int, reason: str, details: str) -> None:
    sender_failed = at_submit == (direction == "input")
    code = 13 if sender_failed else 12
    if run.release < (9, 11):
        steps.hold(run, reason, code, errno)
        return
    ends = [f"access point {run.submit.name.partition('.')[0]}", f"execution point {run.place}"]
    here, there = ends if at_submit else ends[::-1]
    doing = "sending files to" if sender_failed else "receiving files from"
    text = f"Transfer {direction} files failure at {here} while {doing} {there}. Details: {details}"
    if "URL file" in details and run.release >= (23, 0):
        point = "the execution point" if run.release >= (25, 0) else here
        text = (
            f"Transfer input files failure at {point} using protocol https. Details: {details.partition('Error: ')[2]}"
        )
    if direction == "input" and run.release >= (23, 0):
        reason = f"Failed to transfer files: {reason}"
    steps.hold(run, reason, code, errno, reason=text, hold_code=13 if direction == "input" else 12)


def _source(run: Run, daemon: str, file: str) -> str:
    if run.windows:
        return f"C:\\condor\\execute\\dir_13584\\sources\\src\\condor_{daemon}.V6.1\\{file}"
    return f"/usr/src/condor/src/condor_{daemon}.V6.1/{file}"


def _starter_gives_up(run: Run, reason: str) -> None:
    steps.finish_transfer(run, "input")
    run.starter(FAILED)
    if run.release < (23, 0):
        source = _source(run, "starter", "jic_shadow.cpp")
        run.starter(f'ERROR "Failed to transfer files" at line 2364 in file {source}', "ShutdownFast all jobs.")
        starter_loses_shadow(run)
        steps.end_starter(run, 0 if run.release >= (10, 0) else 4, orderly=run.release >= (10, 0))
        return
    setup = "job environment setup" if run.release >= (25, 14) else "setup"
    ads.note(run, JobCurrentFinishTransferInputDate=-1, **({} if run.release >= (24, 0) else {"ExitCode": 255}))
    run.shadow(FAILED)
    run.starter(
        f"Failed to transfer files: {reason}", f"Skipping execution of Job {run.job.id} because of {setup} failure."
    )
    if run.release >= (24, 0):  # a second, misleading failure: there is no output to send back
        run.wait(0.2, 1)
        events.transfer(run, "output", finished=False)
        sign, echo = _read_error(run, "STARTER", run.in_sandbox("_condor_stdout"), 2)
        run.starter_child(sign, f"DoUpload: (Condor error code 13, subcode 2) {echo}")
        run.shadow_child(f"DoDownload: {echo}", "DoDownload: exiting with upload errors")
        run.starter(FAILED)
    steps.end_starter(run)


def _begin(run: Run) -> None:
    steps.start_starter(run)
    run.fail()
    run.blamed_file = run.file.partition("?")[0] if "://" in run.file else run.file


def _input_error(run: Run, errno: int) -> None:
    _begin(run)
    sign, reason = _read_error(run, "SHADOW", run.file, errno)
    run.shadow_child(sign, f"DoUpload: (Condor error code 13, subcode {errno}) {reason}")
    run.starter_child(f"DoDownload: {reason}")
    _starter_gives_up(run, reason)
    _hold(run, "input", True, errno, reason, _reading(run, run.file, errno))


def _disk_full(run: Run) -> None:
    steps.start_starter(run)
    run.fail()
    path = run.in_sandbox(run.file)
    line, reason = _write_error(run, f"STARTER at {run.execute.ip}", path, 28)
    run.starter_child(f"ReliSock::get_file: write() returned -1: {ERRORS[28]} (errno=28)", line)
    run.shadow_child(f"DoUpload: (Condor error code 12, subcode 28) {_parties(run, 'SHADOW')[0]}; {reason}")
    _starter_gives_up(run, reason)
    _hold(run, "input", False, 28, reason, f"writing to file {path}: (errno 28) {ERRORS[28]}")


def _send_breaks(run: Run) -> None:
    _begin(run)
    sending, copy = _parties(run, "SHADOW")[0], run.in_sandbox(run.file)
    if run.windows:
        run.shadow(f"ReliSock: put_file: TransmitFile() failed, errno={run.random.choice((10022, 10054))}")
    else:
        run.shadow_child("ReliSock::put_file: failed to put 65536 bytes (put_bytes_nobuffer() returned -1)")
    if run.release >= (9, 11):
        run.shadow_child(f"DoUpload: {sending}: |Error: sending file {run.file}")
        reason = f"STARTER at {run.execute.ip} - |Error: receiving file {copy}"
    else:
        run.shadow_child(f"DoUpload: {sending}: error sending {run.file}")
        reason = f"STARTER at {run.execute.ip} failed to receive file {copy}"
    run.starter_child("get_file(): ERROR: received 65536 bytes, expected 1048576!", f"DoDownload: {reason}")
    _starter_gives_up(run, reason)
    if run.release >= (23, 8):
        message = f"Failed to transfer files: {reason}"
        events.starter_error(run, message)
        steps.evict(run, f"Error from {run.place}: {message}", 1007)
    else:
        events.starter_error(run, "Failed to transfer files")
        source = _source(run, "shadow", "pseudo_ops.cpp")
        run.shadow(f'ERROR "Error from {run.place}: Failed to transfer files" at line 570 in file {source}')
        steps.end_shadow(run, 4, orderly=False)


def _url_error(run: Run, status: int | None) -> None:
    """Without an HTTP `status` the server refuses the connection."""
    run.file = next(file for file in run.inputs if "://" in file)
    _begin(run)
    error = f"The requested URL returned error: {status}"
    if not status:
        run.wait(210, 211)  # the plugin retries for this long
        run.fail()
        error = f"Failed to connect to {run.file.split('/')[2]} port 443 after 2 ms: Could not connect to server"
    ads.fetched(run, run.file, error, status=status)
    reason = "FILETRANSFER:1:non-zero exit (1) from /usr/libexec/condor/curl_plugin. "
    if run.release >= (10, 0):
        reason += f"|Error: {error} ( URL file = {run.blamed_file}{'?...' * ('?' in run.file)} )|"
        run.starter_child(f"FILETRANSFER: Multiple file download failed: {reason}")
    else:
        reason += f"Error: {error} ({run.file})"
        run.starter_child(f"FILETRANSFER: Multiple file transfer failed: {reason}")
    run.shadow_child(f"DoUpload: (Condor error code 12, subcode 256) {_parties(run, 'SHADOW')[0]}; {reason}")
    _starter_gives_up(run, reason)
    _hold(run, "input", False, 256, reason, reason)


def _output_error(run: Run, missing: bool) -> None:
    steps.run_until(run, run.finish)
    steps.exit_job(run)
    steps.finish_transfer(run, "output")
    run.fail()
    run.blamed_file = run.file
    if missing:
        errno, details = 2, _reading(run, run.in_sandbox(run.file), 2)
        sign, reason = _read_error(run, "STARTER", run.in_sandbox(run.file), errno)
        run.starter(sign, f"DoUpload: (Condor error code 13, subcode 2) {reason}")
        run.shadow_child(f"DoDownload: {reason}")
    else:
        errno, details = 13, f"writing to file {run.file}: (errno 13) {ERRORS[13]}"
        line, reason = _write_error(run, f"SHADOW at {run.submit.ip}", run.file, errno)
        reason = f"{_parties(run, 'STARTER')[0]}; {reason}"
        run.shadow_child(f"get_file(): Failed to open file {run.file}, errno = 13: {ERRORS[13]}.", line)
        run.starter(f"DoUpload: (Condor error code 12, subcode 13) {reason}")
    if run.release >= (10, 1):
        run.shadow(
            f"Mock terminating job {run.job.id}: exited_by_signal=FALSE, exit_code=0 OR exit_signal=0, "
            'core_dumped=FALSE, exit_reason="Exited normally"'
        )
    run.starter("JIC::transferOutput() failed, waiting for job lease to expire or for a reconnect attempt")
    _hold(run, "output", not missing, errno, reason, details)
    run.starter("Got SIGQUIT.  Performing fast shutdown.", "ShutdownFast all jobs.")
    starter_loses_shadow(run)
    steps.end_starter(run)


INPUT_MISSING = Ending(partial(_input_error, errno=2), ("input_missing",))
INPUT_UNREADABLE = Ending(partial(_input_error, errno=13), ("input_unreadable",))
INPUT_IO_ERROR = Ending(partial(_input_error, errno=5), ("file_server", "input_unreadable"))
INPUT_STALE = Ending(partial(_input_error, errno=116), ("file_server",))
DISK_FULL = Ending(_disk_full, ("disk_full",))
SHARE_DROPS = Ending(_send_breaks, ("file_server",))
SEND_BREAKS = Ending(_send_breaks, ("transfer_interrupted",))
URL_MISSING = Ending(partial(_url_error, status=404), ("plugin_failed",))
URL_FORBIDDEN = Ending(partial(_url_error, status=403), ("plugin_failed",))
URL_REFUSED = Ending(partial(_url_error, status=None), ("plugin_failed",))
OUTPUT_MISSING = Ending(partial(_output_error, missing=True), ("output_missing",), "end")
OUTPUT_UNWRITABLE = Ending(partial(_output_error, missing=False), ("output_unwritable",), "end")
