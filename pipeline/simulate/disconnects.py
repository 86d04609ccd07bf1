"""Attempts whose shadow and starter lose each other, for a while or for good."""

import time

from pipeline.simulate import ads, events, steps
from pipeline.simulate.faults import Ending
from pipeline.simulate.run import Run, new_shadow
from pipeline.simulate.scenario import JOB_LEASE

CALL_TIMEOUT = 300
OUTAGE = CALL_TIMEOUT + JOB_LEASE + 60  # long enough for both sides to give up
CLAIM_KEY = "51b0fa4e" * 8  # stands where HTCondor logs a real secret
LOCATING = "Attempting to locate disconnected starter"


def _reset(run: Run, peer: str) -> str:
    if run.windows:
        return f"condor_read() failed: recv(fd=772) returned -1, errno = 10054 , reading 5 bytes from {peer}."
    return (
        f"condor_read(): Socket closed abnormally when trying to read 5 bytes from {peer}, "
        "errno=104 Connection reset by peer"
    )


def starter_loses_shadow(run: Run, *, timeout: bool = False) -> None:
    peer = run.port(run.submit)
    since = f"last activity was {CALL_TIMEOUT * timeout} secs ago, " * (run.release >= (10, 0))
    run.starter(
        f"condor_read(): timeout reading 5 bytes from {peer}." if timeout else _reset(run, peer),
        "IO: Failed to read packet header",
        f"Lost connection to shadow, {since}waiting {JOB_LEASE} secs for reconnect",
    )


def _look_for_starter(run: Run) -> None:
    run.shadow(
        "Trying to reconnect to disconnected job",
        f"LastJobLeaseRenewal: {int(run.now)} {time.asctime(time.gmtime(run.now))}",
        f"JobLeaseDuration: {JOB_LEASE} seconds",
        f"JobLeaseDuration remaining: {JOB_LEASE}",
        LOCATING,
    )


def _shadow_loses_starter(run: Run) -> None:
    run.shadow(_reset(run, f"startd {run.place}"), f"Can no longer talk to condor_starter <{run.execute.ip}:9618>")
    _look_for_starter(run)
    events.disconnected(run)


def _keep_trying(run: Run, until: float) -> None:
    """The shadow tries at growing intervals. This ends with its first try after `until`, or with the lease."""
    expiry, pause = run.now + JOB_LEASE, 8
    while run.now < until:
        if run.daemon.pilot:
            failure = f"Failed to reverse connect to startd {run.place} via CCB."
        else:
            failure = f"attempt to connect to <{run.execute.ip}:9618> failed: timed out after 20 seconds."
            run.now += 20
        if run.now + pause + 20 >= expiry:
            run.now = expiry
            return
        run.shadow(
            failure,
            f"JobLeaseDuration remaining: {int(expiry - run.now)}",
            f"Scheduling another attempt to reconnect in {pause} seconds",
        )
        run.now += pause
        run.shadow(LOCATING)
        pause = min(2 * pause, 300)


def _give_up(run: Run, reason: str) -> None:
    run.shadow(f"Reconnect FAILED: {reason}")
    events.reconnect_failed(run, reason)
    steps.evict(run, reason, 1008, event=run.release >= (23, 8))


def starter_not_found(run: Run) -> None:
    _shadow_loses_starter(run)
    if run.release >= (10, 1):
        claim = f'{run.startd_address}#{int(run.started)}#1#[Encryption="YES";Integrity="YES";]'
        run.shadow(
            f"locateStarter(): ClaimId ({claim}{CLAIM_KEY}) and GlobalJobId "
            f"( {run.submit.name}#{run.job.id}#{run.job.queued} ) not found"
        )
    _give_up(run, "Job not found at execution machine")


def _starter_lease_ends(run: Run) -> None:
    run.starter(
        f"No reconnect from shadow for {JOB_LEASE} seconds, aborting job execution!",
        "ShutdownFast all jobs.",
        f"Process exited, pid={run.job_pid}, {'status=0' if run.windows else 'signal=9'}",
    )
    steps.end_starter(run, 2)


def _reconnect(run: Run, lost: float, old_shadow: str) -> None:
    run.shadow(
        f"Found starter: {run.starter_address}",
        f"Attempting to reconnect to starter {run.starter_address}",
        "Reconnect SUCCESS: connection re-established",
    )
    events.reconnected(run)
    run.starter(
        f"Accepted request to reconnect from {run.port(run.submit)}",
        f"Ignoring old shadow {old_shadow}",
        f"Communicating with shadow {run.shadow_address}",
        f"Recovered connection to shadow after {int(run.now - lost)} seconds",
    )
    run.finish = max(run.now + 1, run.finish)


def _blip(run: Run) -> None:
    steps.run_until(run, run.strike)
    lost = run.now
    _shadow_loses_starter(run)
    starter_loses_shadow(run)
    _keep_trying(run, run.repaired)
    _reconnect(run, lost, run.shadow_address)


def _restart_schedd(run: Run) -> None:
    """The old schedd kills its shadows, and the new one starts others, which reconnect."""
    steps.run_until(run, run.strike)
    lost, old, old_address = run.now, run.process, run.shadow_address
    run.schedd(
        f"Sent signal 9 to {run.startd_address} [pid {old.pid}] for job {run.job.id}",
        f"Shadow pid {old.pid} died with signal 9 (Killed)",
    )
    steps.release_claim(run)
    starter_loses_shadow(run)
    run.submit.busy_until[old.pid] = run.now
    run.now = max(run.now, run.repaired)
    run.wait(0.1, 3)
    run.process = new_shadow(run.submit, run.now)
    events.disconnected(run, "Local schedd and job shadow died, schedd now running again")
    ads.shadow_replaced(run)
    steps.spawn_shadow(run, f"{run.startd_address} for {run.job.cluster.owner}")
    _look_for_starter(run)
    _reconnect(run, lost, old_address)


def _lease_ends(run: Run) -> None:
    _keep_trying(run, float("inf"))
    run.fail()
    run.shadow("JobLeaseDuration remaining: EXPIRED!")
    _give_up(run, f"Job disconnected too long: JobLeaseDuration ({JOB_LEASE} seconds) expired")


def _cut(run: Run) -> None:
    steps.run_until(run, run.strike)
    run.wait(1, 90)  # each connection notices by itself
    _shadow_loses_starter(run)
    starter_loses_shadow(run)
    _lease_ends(run)
    _starter_lease_ends(run)


def _kill_pilot(run: Run) -> None:
    """The site's batch system kills startd, starter and job at once, so none of them logs a word."""
    steps.run_until(run, run.strike)
    run.wait(0.1, 20)
    _shadow_loses_starter(run)
    _lease_ends(run)


def _kill_starter(run: Run) -> None:
    steps.run_until(run, run.strike)
    run.fail()
    how = "exited with status -1073741819" if run.windows else "died on signal 9 (signal 9 (Killed))"
    steps.reap_starter(run, how)
    starter_not_found(run)


def _kill_shadow(run: Run) -> None:
    steps.run_until(run, run.strike)
    run.fail()
    run.schedd(f"Shadow pid {run.process.pid} died with signal 9 (Killed)")
    starter_loses_shadow(run)
    run.wait(0.5, 2)
    run.starter(
        "Got SIGQUIT.  Performing fast shutdown.",
        "ShutdownFast all jobs.",
        f"Process exited, pid={run.job_pid}, signal=9",
    )
    steps.end_starter(run)


def _freeze_shadow(run: Run) -> None:
    steps.run_until(run, run.strike)
    run.wait(CALL_TIMEOUT, CALL_TIMEOUT + 40)
    starter_loses_shadow(run, timeout=True)
    run.now += JOB_LEASE
    run.fail()
    _starter_lease_ends(run)
    run.now = max(run.now, run.strike + OUTAGE)
    starter_not_found(run)


BLIP = Ending(_blip, phase="run", survived=True)
SCHEDD_RESTART = Ending(_restart_schedd, phase="run", survived=True)
CUT = Ending(_cut, ("connection_lost",), "run")
PILOT_KILLED = Ending(_kill_pilot, ("connection_lost",), "run")
STARTER_KILLED = Ending(_kill_starter, ("daemon_crash", "connection_lost"), "run")
SHADOW_KILLED = Ending(_kill_shadow, ("daemon_crash", "connection_lost"), "run")
SHADOW_FROZEN = Ending(_freeze_shadow, ("shadow_unresponsive", "connection_lost"), "run")
