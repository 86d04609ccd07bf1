"""Attempts that complete, are stopped, or cannot start their program, in each release's words."""

from functools import partial

from pipeline.simulate import ads, events, steps
from pipeline.simulate.disconnects import starter_loses_shadow, starter_not_found
from pipeline.simulate.faults import Ending
from pipeline.simulate.run import Run

NO_SUCH_COMMAND = 9009  # cmd.exe's 127
VACATING = "Changing state and activity: Claimed/Retiring -> Preempting/Vacating"


def _finish(run: Run) -> None:
    run.outcome = "completed"
    steps.exit_job(run)
    run.wait(0.05, 0.8)
    steps.finish_transfer(run, "output")
    how = f"killed by signal {run.exit_signal}" if run.exit_signal else f"exited with status {run.exit_code}"
    run.shadow(
        steps.TRANSFERRED,
        f"Job {run.job.id} terminated: {how}",
        "Reporting job exit reason 100 and attempting to fetch new job.",
    )
    events.terminated(run)
    ads.completed(run)
    run.schedd(f"Shadow pid {run.process.pid} for job {run.job.id} reports job exit reason 100.")
    run.startd("Called deactivate_claim_forcibly()")
    steps.end_starter(run)


def _complete(run: Run) -> None:
    steps.run_until(run, run.finish)
    run.exit_code = run.job.cluster.exit_code or (0 if run.random.random() < 0.93 else run.random.choice((1, 2, 127)))
    _finish(run)


def _die_early(run: Run, signal: int) -> None:
    """The host lacks something that the program needs. To HTCondor the job has completed."""
    steps.run_until(run, min(run.finish, run.now + run.random.uniform(2, 40)))
    if run.windows:
        run.exit_code = NO_SUCH_COMMAND
    else:
        run.exit_code, run.exit_signal = 0 if signal else 127, signal
    run.fail()
    _finish(run)


def _stop_job(run: Run, order: str = "Got SIGTERM. Performing graceful shutdown.") -> None:
    run.starter(
        order,
        "ShutdownGraceful all jobs.",
        f"Process exited, pid={run.job_pid}, {'status=-1073741510' if run.windows else 'signal=15'}",
    )
    ads.note(run, ExitBySignal=True, ExitSignal=15)
    steps.end_starter(run)


def _vacate(run: Run, state_change: str, reason: str, code: int) -> None:
    """Only from 24 on does the startd tell the starter, and so the submit host, why."""
    steps.run_until(run, run.strike)
    run.outcome = "evicted"
    run.startd(f"State change: {state_change}", VACATING)
    if run.release >= (24, 0):
        _stop_job(run, f"Got vacate code={code} subcode=0 reason={reason}")
        steps.evict(run, reason, code)
    else:
        _stop_job(run)
        steps.evict(run, "", 1005)


def _remove(run: Run) -> None:
    steps.run_until(run, run.strike)
    run.outcome = "removed"
    reason = f"via condor_rm (by user {run.job.cluster.owner})"
    run.shadow("Requesting graceful removal of job.")
    _stop_job(run)
    steps.evict(run, *((reason, 1023) if run.release >= (24, 0) else ("", 0)), status=102)
    events.removed(run, reason)
    ads.left_queue(run, JobStatus=3, RemoveReason=reason)


def _refuse(run: Run) -> None:
    run.fail()
    if run.release <= (24, 0):
        run.startd("Machine Requirements check failed!")
    run.shadow(f"Request to run on {run.place} {run.startd_address} was REFUSED")
    steps.evict(run, "Failed to activate claim", 1006, status=108, event=False)


def _bad_wrapper(run: Run) -> None:
    steps.prepare_job(run)
    run.fail()
    wrapper = "C:\\condor\\wrapper.bat" if run.windows else "/usr/local/libexec/job_wrapper.sh"
    run.starter(
        f"Cannot find/execute USER_JOB_WRAPPER file {wrapper}", "Failed to start job, exiting", "ShutdownFast all jobs."
    )
    steps.end_starter(run)
    starter_not_found(run)


def _bad_program(run: Run) -> None:
    steps.prepare_job(run)
    run.fail()
    run.starter(f"About to exec {run.program}")
    if run.windows:
        errno, error = 193, "Unknown error"
        run.starter(
            "Create_Process: CreateProcess failed, errno=193", f"ERROR: {run.program} is not a valid Windows executable"
        )
    else:
        errno, error = 8, "Exec format error"
        run.starter(
            f"Create_Process({run.program}): child failed with errno 8 ({error}) before exec()",
            f"Create_Process({run.program},, ...) failed: (errno=8: '{error}')",
        )
    run.starter("Failed to start job, exiting", "ShutdownFast all jobs.")
    steps.hold(run, f"Failed to execute '{run.program}': (errno={errno}: '{error}')", 6, errno)
    starter_loses_shadow(run)
    steps.end_starter(run)


def _over_memory(run: Run) -> None:
    steps.run_until(run, run.strike)
    run.fail()
    reason = "Job has gone over memory limit of 2048 megabytes. Peak usage: 2050 megabytes."
    if run.release >= (23, 0):
        reason = (
            "Job has gone over cgroup memory limit of 2048 megabytes. Last measured usage: 2040 megabytes.  "
            "Consider resubmitting with a higher request_memory."
        )
    if run.windows:  # no cgroups: the startd's policy does it
        _stop_job(run)
        steps.hold(run, "memory usage exceeded request_memory", 21, 102)
        return
    run.starter(f"Job was held due to OOM event: {reason}", f"Process exited, pid={run.job_pid}, signal=9")
    steps.hold(run, reason, 34, 102)
    steps.end_starter(run)


def _vacated(state_change: str, reason: str, code: int) -> Ending:
    return Ending(partial(_vacate, state_change=state_change, reason=reason, code=code), phase="run")


COMPLETE = Ending(_complete)
PREEMPT = _vacated("PREEMPT is TRUE", "PREEMPT expression evaluated to True", 1011)
DRAIN = _vacated("claim retirement ended/expired.", "Startd was draining", 1014)
SHUTDOWN = _vacated("claim retirement ended/expired.", "Startd was shutdown", 1013)
REMOVE = Ending(_remove, phase="run")
EXITS_AT_ONCE = Ending(partial(_die_early, signal=0), ("job_fails_on_host",))
CRASHES_AT_ONCE = Ending(partial(_die_early, signal=4), ("job_fails_on_host",))
REFUSED = Ending(_refuse, ("activation_failed",))
BAD_WRAPPER = Ending(_bad_wrapper, ("exec_failed",))
BAD_PROGRAM = Ending(_bad_program, ("exec_failed",))
OVER_MEMORY = Ending(_over_memory, ("out_of_memory",), "run")
