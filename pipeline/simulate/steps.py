"""The steps that attempts share. Each writes to every file in which HTCondor would tell of it."""

from pipeline.simulate import ads, events
from pipeline.simulate.journal import banner
from pipeline.simulate.run import INPUT_BYTES, OUTPUT_BYTES, Run

SMALL_SANDBOX = f"Not entering transfer queue because sandbox ({INPUT_BYTES}) is too small (<= 104857600)."
TRANSFERRED = "File transfer completed successfully."
TCP = (
    "rto: 204000 ato: 40000 snd_mss: 1448 rcv_mss: 832 unacked: 0 sacked: 0 lost: 0 retrans: 0 fackets: 0 pmtu: 1500 "
    "rcv_ssthresh: 64088 rtt: 1521 snd_ssthresh: 2147483647 snd_cwnd: 27 advmss: 1448 reordering: 3 rcv_rtt: 0 "
    "rcv_space: 14480 total_retrans: 0 "
)


def _submit(run: Run) -> None:
    """A job enters the queue just before it first runs, as with late materialisation, where QDate is its cluster's."""
    job, cluster = run.job, run.job.cluster
    events.submitted(run)
    if cluster.submitted is None:
        cluster.submitted = int(run.now) - (0 if job.node else cluster.number % 600)
    job.queued = int(run.now) if job.node else cluster.submitted


def spawn_shadow(run: Run, match: str) -> None:
    job, pid, host = run.job.id, run.process.pid, run.submit
    run.schedd(
        f"Starting add_shadow_birthdate({job})", f"Started shadow for job {job} on {match}, (shadow pid = {pid})"
    )
    run.journal.lines(host.shadow_log, run.now, *banner(host, host.daemon(run.now), "shadow", pid))
    run.wait(0.01, 0.3)  # so that the banners of shadows that start together interleave
    ready = f"DaemonCore: command socket at {run.shadow_address}", f"Initializing a VANILLA shadow for job {job}"
    run.journal.lines(host.shadow_log, run.now, *ready)


def start_shadow(run: Run) -> None:
    job, pid = run.job.id, run.process.pid
    if not run.job.starts:
        _submit(run)
    ads.shadow_started(run)
    if run.process.last_job:
        run.schedd(f"match ({run.match}) switching to job {job}", f"Shadow pid {pid} switching to job {job}.")
        run.shadow(f"Switching to new job {job}", job="?.?" if run.release >= (25, 0) else run.process.last_job)
        run.shadow(f"Initializing a VANILLA shadow for job {job}", job="?.?")
    else:
        run.startd(
            f"Remote owner is {run.job.cluster.owner}@{run.submit.name}", "State change: claiming protocol successful"
        )
        spawn_shadow(run, run.match)
    run.wait(0.01, 0.2)
    run.startd(f"Got activate_claim request from shadow ({run.submit.ip})")


def _sandbox(run: Run) -> str:
    if run.windows:
        return f"C:\\condor\\execute\\dir_{run.starter_pid}"
    home = f"/scratch/glide_{run.daemon.socket[-4:]}" if run.daemon.pilot else "/var/lib/condor"
    return f"{home}/execute/dir_{run.starter_pid}" + "/scratch" * (run.release >= (25, 4))


def start_starter(run: Run) -> None:
    """Up to the middle of the input transfer."""
    host = run.execute
    run.starter_pid = pid = host.new_pid(run.now)
    run.job_pid = host.new_pid(run.now)
    host.spawns += 1
    run.starter_address = host.address(f"{run.slot.name}_", f"{run.daemon.socket}_{host.spawns}")
    run.sandbox = _sandbox(run)
    run.startd(
        f"Remote job ID is {run.job.id}",
        'Got universe "VANILLA" (5) from request classad',
        "State change: claim-activation protocol successful" + (f", Starter {pid}" * (run.release >= (24, 7))),
        "Changing activity: Idle -> Busy",
    )
    run.shadow(f"Request to run on {run.place} {run.startd_address} was ACCEPTED")
    run.wait(0.02, 0.4)
    run.starter(
        *banner(host, run.daemon, "starter", pid),
        f"DaemonCore: command socket at {run.starter_address}",
        f"Communicating with shadow {run.shadow_address}",
        f'Submitting machine is "{run.submit.name}"',
        "Setting resource limits not implemented!" if run.windows else "Done setting resource limits",
    )
    if run.release >= (23, 9):
        run.shadow_child(SMALL_SANDBOX)
        run.starter_child(SMALL_SANDBOX)
    ads.starter_started(run)
    _start_transfer(run, "input")
    run.wait(0.1, 1.5)


def _start_transfer(run: Run, direction: str) -> None:
    run.transfer_started = run.now
    events.transfer(run, direction, finished=False)
    ads.note(run, **{f"JobCurrentStartTransfer{direction.title()}Date": int(run.now) + run.execute.skew})
    ads.note(run, **{"TransferInStarted" if direction == "input" else "TransferOutStarted": int(run.now)})


def finish_transfer(run: Run, direction: str) -> None:
    """The shadow reports the end of a transfer whether or not it went well."""
    events.transfer(run, direction, finished=True)
    ads.note(run, **{"TransferInFinished" if direction == "input" else "TransferOutFinished": int(run.now)})
    verb, size = ("Upload", INPUT_BYTES) if direction == "input" else ("Download", OUTPUT_BYTES)
    seconds = run.now - run.transfer_started
    if verb == "Upload" and run.release >= (25, 14):
        seconds = -run.transfer_started  # a bug of that release
    line = f"File Transfer {verb}: JobId: {run.job.id} files: 3 bytes: {size} seconds: {seconds:.2f} "
    line += f"dest: {run.execute.ip} {'' if run.windows else TCP}"
    run.journal.lines(run.submit.transfer_log, run.now, line, prefix=run.child_prefix)


def prepare_job(run: Run) -> None:
    """Up to the moment at which the starter tries to start the program."""
    start_starter(run)
    run.shadow(TRANSFERRED)
    run.starter(TRANSFERRED)
    finish_transfer(run, "input")
    for url in (file for file in run.inputs if "://" in file):
        ads.fetched(run, url)
    ads.note(run, JobCurrentFinishTransferInputDate=int(run.now) + run.execute.skew)
    run.wait(0.5, 1)
    run.starter(
        f"Job {run.job.id} set to execute immediately",
        f"Starting a VANILLA universe job with ID: {run.job.id}",
        f"IWD: {run.sandbox}",
        f"Output file: {run.in_sandbox('_condor_stdout')}",
    )
    events.executing(run)
    ads.note(run, JobCurrentStartExecutingDate=int(run.now))
    ads.count(run, "NumJobStarts")


def run_until(run: Run, time: float) -> None:
    """Starts the program unless it runs already."""
    if not run.executing:
        prepare_job(run)
        run.executing = run.now
        run.starter(f"About to exec {run.program}", f"Create_Process succeeded, pid={run.job_pid}")
        if time > run.now + 8:
            run.now += 8
            events.size(run)
    run.now = run.ending_from = max(time, run.now)


def exit_job(run: Run) -> None:
    """The program ends by itself, and the output transfer begins."""
    how = f"signal={run.exit_signal}" if run.exit_signal else f"status={run.exit_code}"
    run.starter(f"Process exited, pid={run.job_pid}, {how}")
    if (10, 1) <= run.release <= (24, 0):
        run.starter("Failed to write ToE tag to .job.ad file (13): Permission denied")
    _start_transfer(run, "output")


def end_starter(run: Run, status: int = 0, *, orderly: bool = True) -> None:
    if orderly:
        run.starter(
            "All jobs have exited... starter exiting"
            if run.release >= (8, 8)
            else "Last process exited, now Starter is exiting",
            f"**** condor_starter (condor_STARTER) pid {run.starter_pid} EXITING WITH STATUS {status}",
        )
    reap_starter(run, f"exited with status {status}")


def reap_starter(run: Run, how: str) -> None:
    run.journal.lines(run.execute.start_log, run.now, f"Starter pid {run.starter_pid} {how}")
    run.startd("State change: starter exited", "Changing activity: Busy -> Idle")


def end_shadow(run: Run, status: int, *, orderly: bool = True) -> None:
    if orderly:
        job = "?.?" if status == 100 and run.release >= (25, 0) else None
        run.shadow(f"**** condor_shadow (condor_SHADOW) pid {run.process.pid} EXITING WITH STATUS {status}", job=job)
    if status != 100:
        run.schedd(f"Shadow pid {run.process.pid} for job {run.job.id} exited with status {status}")
    if run.held:
        run.schedd(f"Putting job {run.job.id} on hold")


def evict(run: Run, reason: str, code: int, subcode: int = 0, *, status: int = 107, event: bool = True) -> None:
    """The ShadowLog never has the reason. The event and the ad do, from 23.8.1."""
    run.shadow(f"Job {run.job.id} is being evicted from {run.place}")
    if event:
        events.evicted(run, reason if run.release >= (23, 8) else "", code, subcode)
    ads.evicted(run, reason, code, subcode)
    end_shadow(run, status)


def hold(run: Run, message: str, code: int, subcode: int, *, reason: str = "", hold_code: int = 0) -> None:
    """The starter reports `message` and `code`. The shadow may reword them as `reason` and `hold_code`."""
    run.held = True
    events.starter_error(run, message, code, subcode)
    reason, code = reason or f"Error from {run.place}: {message}", hold_code or code
    if run.release >= (23, 8):
        evict(run, reason, code, subcode)
    else:
        run.shadow(f"Job {run.job.id} going into Hold state (code {code},{subcode}): {reason}")
        end_shadow(run, 112)
    events.held(run, reason, code, subcode)


def release_claim(run: Run) -> None:
    run.schedd(f"Match record ({run.match}, {run.job.id}) deleted")
