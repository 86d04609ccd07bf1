import pytest

from pipeline.drivers.local import analyze_records
from pipeline.knowledge.tables import load_knowledge
from pipeline.parse.faults import FaultReader
from tests.core.delivery import SETTINGS, chunk
from tests.core.scenes import attempt_of, schedd, shadow, shadow_exit, startd, starter

SEND = "SHADOW at 192.0.2.10 failed to send file(s) to <192.0.2.20:4100>"
RETURN = "STARTER at 192.0.2.20 failed to send file(s) to <192.0.2.10:9618>"
BOX = "/scratch/condor/dir_6932"
CURL = "FILETRANSFER: Multiple file download failed: FILETRANSFER:1:non-zero exit (1) from /opt/curl_plugin. "
HOLD = "Job 12.3 going into Hold state"

# Message, cause, file.
SHADOW = [
    ("Cannot access initial working directory /nfs/run: Stale file handle", "file_server", "/nfs/run"),
    ("Cannot access initial working directory /r/run: Permission denied", "input_unreadable", "/r/run"),
    (
        f"{HOLD} (code 13,256): Transfer input files failure at execution point slot1@exec1.example.org "
        "using protocol http. Details: Failed to connect to h port 80 ( URL file = http://h/a.tar )|",
        "plugin_failed",
        "http://h/a.tar",
    ),
    (
        "DoDownload: SHADOW at 192.0.2.10 failed to create directory /r/d: Permission denied (errno 13)",
        "output_unwritable",
        "/r/d",
    ),
    (f"{HOLD} (code 22,0): Failed to initialize user log to /r/job.log", "userlog_unwritable", "/r/job.log"),
    ("init_user_ids() failed as user bob", "user_account_failed", None),
    ('ERROR "Assertion ERROR on (result)" at line 141 in file NTreceivers.C', "connection_lost", None),
    ("ReliSock: put_file: Failed to open file /d/a b.csv, errno = 2.", "input_missing", "/d/a b.csv"),
    ("ReliSock: put_file: Failed to open file /d/a.csv, errno = 13.", "input_unreadable", "/d/a.csv"),
    (f"DoUpload: {SEND}: error reading from D:\\in\\a.csv: permission denied", "input_unreadable", "D:\\in\\a.csv"),
    (f"DoUpload: {SEND}: |Error: reading from file /nfs/a: (errno 116) Stale file handle", "file_server", "/nfs/a"),
    (f"DoUpload: {SEND}: error sending \\\\nas\\s\\a.dll", "file_server", "\\\\nas\\s\\a.dll"),
    (
        f"DoUpload: {SEND}: error sending /d/big; STARTER at 192.0.2.20 failed to receive file {BOX}/big",
        "transfer_interrupted",
        "/d/big",
    ),
    (
        f"DoUpload: {SEND}; STARTER at 192.0.2.20 - |Error: writing to file {BOX}/a: (errno 122) Disk quota exceeded",
        "disk_full",
        None,
    ),
    (
        f"DoDownload: {RETURN}: error reading from {BOX}/scratch/r/out.h5: (errno 2) No such file",
        "output_missing",
        "r/out.h5",
    ),
    (
        f"DoDownload: {RETURN}: error reading from {BOX}/out.h5: (errno 13) Permission denied",
        "output_unreadable",
        "out.h5",
    ),
    ("get_file(): Failed to open file /r/out.h5, errno = 30: Read-only file system.", "output_unwritable", "/r/out.h5"),
    ("get_file(): Failed to open file /r/out.h5, errno = 5: Input/output error.", "file_server", "/r/out.h5"),
    ("DoDownload: Permission denied to write file E:\\r\\out.h5!", "output_unwritable", "E:\\r\\out.h5"),
    (
        "get_file: aborting after downloading 10 of 99 bytes, because max transfer size is exceeded.",
        "transfer_limit",
        None,
    ),
    ("Cannot access initial working directory /r/run: No such file or directory", "input_missing", "/r/run"),
    ("WriteUserLog::initialize: failed to open file /r/job.log", "userlog_unwritable", "/r/job.log"),
    (
        f"{HOLD} (code 6,8): Error from slot1@exec1.example.org: Failed to execute '/r/sim': (errno=8: 'x')",
        "exec_failed",
        "/r/sim",
    ),
    (f"{HOLD} (code 34,102): Error from slot1@exec1.example.org: over the limit", "out_of_memory", None),
    (
        f"{HOLD} (code 3,0): The job attribute PeriodicHold expression 'MemoryUsage > 9' evaluated to TRUE",
        "out_of_memory",
        None,
    ),
    (f"{HOLD} (code 34,104): Error from slot1@exec1.example.org: over the limit", "disk_limit", None),
    (f"{HOLD} (code 47,0): The job exceeded allowed execute duration of 1:00:00", "time_limit", None),
    (f"{HOLD} (code 21,0): Error from slot1@exec1.example.org: not wanted here", "policy_hold", None),
    (f"{HOLD} (code 77,0): Something new", "unknown", None),
    (f"{HOLD} (code 12,1): remaps resulted in a cycle: <0: a><1: b>", "remap_failed", None),
    (
        f"{HOLD} (code 5,0): The job attribute OnExitHold expression 'A' evaluated to UNDEFINED",
        "policy_undefined",
        None,
    ),
    (f"{HOLD} (code 20,0): Job 12.3 missed its execution time.", "deferral_missed", None),
    ("init_user_ids_from_ad() failed as user bob", "user_account_failed", None),
    (
        "ReliSock: put_file: Failed to open file /home/al/dir_7/a.csv, errno = 2.",
        "input_missing",
        "/home/al/dir_7/a.csv",
    ),
    (
        f"DoDownload: {RETURN}: error reading from {BOX}/glide_a1/execute/dir_77/dir_1/o: (errno 2) No such file",
        "output_missing",
        "dir_1/o",
    ),
    ("Reconnect FAILED: Job not found at execution machine", "connection_lost", None),
    ('ERROR "The moon is in the wrong phase" at line 7 in file shadow.cpp', "unknown", None),
]
STARTER = [
    ("Create_Process(C:\\Apps (x86)\\run.exe,**, ...) failed: ", "exec_failed", "C:\\Apps (x86)\\run.exe"),
    (
        "Failed to open standard output file '/r/job.out': Permission denied (errno 13)",
        "output_unwritable",
        "/r/job.out",
    ),
    ("Failed to open '/nfs/job.out' as standard error: Stale file handle (errno 116)", "file_server", "/nfs/job.out"),
    ("Failed to open '/r/job.out' as standard output: Disk quota exceeded (errno 122)", "disk_full", "/r/job.out"),
    ("Got vacate code=21 subcode=102 reason=Too big for this site", "out_of_memory", None),
    ('ERROR "Failed to create a user nobody" at line 7 in file uids.cpp', "user_account_failed", None),
    (f"couldn't create dir {BOX}: No space left on device", "disk_full", None),
    (f"couldn't create dir {BOX}: Read-only file system", "scratch_failed", None),
    (
        CURL + "|Error: The requested URL returned error: 404 ( URL file = https://***@h/a.tgz?**** )|",
        "plugin_failed",
        "https://h/a.tgz",
    ),
    (CURL + "Error: Could not resolve host: h (https://h/a.tgz)", "plugin_failed", "https://h/a.tgz"),
    ("FILETRANSFER: plugin for type s4 not found!", "plugin_failed", None),
    ("Failed to open '/r/job.out' as standard output: Permission denied (errno 13)", "output_unwritable", "/r/job.out"),
    ("Failed to open '/r/job.in' as standard input: No such file or directory (errno 2)", "input_missing", "/r/job.in"),
    (f"Create_Process({BOX}/run.py): child exec failed due to bad interpreter (/bin/py)", "exec_failed", "run.py"),
    (f"Create_Process({BOX}/condor_exec.exe,**, ...) failed: (errno=8: 'Exec format error')", "exec_failed", None),
    ("Create_Process: CreateProcess failed, errno=193", "exec_failed", None),
    ('ERROR: Uid for "bob" not found in passwd file and SOFT_UID_DOMAIN is False', "user_account_failed", None),
    ("ERROR: Could not locate valid credential for user 'bob@LAB'", "auth_failed", None),
    ('ERROR "Invalid MANIFEST file, aborting." at line 9 in file jic_shadow.cpp', "checkpoint_failed", None),
    ("Failed to read job arguments from JobAd. Aborting OsProc::StartJob: Unbalanced quote", "job_invalid", None),
    (f"couldn't chown dir {BOX}/user: Operation not permitted", "scratch_failed", None),
    ("Cannot pull image lab/fit:9 Error response from daemon: manifest unknown", "container_failed", "lab/fit:9"),
    ("Shadow failed to provide credential for service box", "auth_failed", None),
    (
        f"Error: Create_Process({BOX}/a): child was OOM killed by cgroup memory limit before exec().",
        "out_of_memory",
        None,
    ),
    ("Post script failed, putting job on hold.", "exec_failed", None),
    ("Failed to get job ad from shadow!", "shadow_unresponsive", None),
    ("Job was held due to OOM event: Job has gone over cgroup memory limit of 9 megabytes.", "out_of_memory", None),
    ("Non zero return code 255 from singularity test of /usr/bin/singularity test /i.sif", "container_failed", None),
    ("ERROR: Can't read config source /etc/condor/site.conf", "config_unreadable", "/etc/condor/site.conf"),
    ('ERROR "ProcD has failed" at line 6 in file proc_family_proxy.cpp', "daemon_crash", None),
]
OTHERS = [
    ({"shadow": shadow(answer="REFUSED")}, "activation_failed"),
    ({"shadow": shadow(shadow_exit(108), answer="DELAYED")}, "activation_failed"),
    ({"schedd": schedd("Shadow pid 4532 for job 12.3 exited with status 44")}, "log_unwritable"),
    ({"schedd": schedd("Shadow pid 4532 died with signal 11 (Segmentation fault)")}, "daemon_crash"),
    ({"schedd": schedd("Shadow pid 4532 successfully killed because the Shadow was hung.")}, "shadow_unresponsive"),
    ({"startd": startd("Starter pid 7 died on signal 9", "slot1: State change: starter exited")}, "daemon_crash"),
    ({"starter": starter() + "Stack dump for process 6932 at timestamp 1772445600 (9 frames)"}, "daemon_crash"),
]


@pytest.mark.parametrize(("message", "cause", "file"), SHADOW)
def test_shadow_message(message, cause, file):
    attempt = attempt_of(shadow=shadow(message))
    assert (attempt.outcome, attempt.cause, attempt.file) == ("failed", cause, file)
    assert [line.text for line in attempt.lines if line.deciding] == [message]


@pytest.mark.parametrize(("message", "cause", "file"), STARTER)
def test_starter_message(message, cause, file):
    attempt = attempt_of(starter=starter(message, job=None))
    assert (attempt.outcome, attempt.cause, attempt.file) == ("failed", cause, file)
    assert "{" not in attempt.next_step


@pytest.mark.parametrize(("texts", "cause"), OTHERS)
def test_other_logs(texts, cause):
    assert attempt_of(**texts).cause == cause


def test_every_cause_has_an_example():
    shown = {row[1] for row in SHADOW + STARTER + OTHERS}
    assert shown == load_knowledge().causes.keys() - {"job_fails_on_host"}  # which only the detector names


@pytest.mark.parametrize(
    ("message", "side", "suspect", "innocent"),
    [
        (
            CURL + "|Error: The requested URL returned error: 404 ( URL file = http://h/a )|",
            "user",
            "file",
            "file_server",
        ),
        (
            CURL + "|Error: The requested URL returned error: 503 ( URL file = http://h/a )|",
            None,
            "file_server",
            "file",
        ),
        ("Cannot find/execute USER_JOB_WRAPPER file /opt/wrap", "execute", "execute_host", "cluster"),
        (
            "Evicting job because system is out of memory, even though the job is below",
            "execute",
            "execute_host",
            "job",
        ),
        (f"DoDownload: {SEND}: error reading from /d/a: (errno 2) No such file", "user", "file", "execute_host"),
        (
            f"DoUpload: {RETURN}; SHADOW at 192.0.2.10 - |Error: writing to file /r/a: (errno 28) No space",
            "storage",
            "directory",
            "execute_host",
        ),
    ],
)
def test_the_wording_decides_who_can_be_at_fault(message, side, suspect, innocent):
    attempt = attempt_of(starter=starter(message, job=None))
    assert (attempt.side, suspect in attempt.suspects, innocent in attempt.suspects) == (side, True, False)


def test_a_url_after_a_line_break_is_found():
    text = starter(CURL + "|Error: Recv failure", job=None) + "( URL file = https://h/a.tgz )|\n"
    assert attempt_of(starter=text).file == "https://h/a.tgz"


def test_numbers_are_explained_for_the_hosts_own_system():
    windows = starter(
        "** $CondorPlatform: x86_64_Windows10 $", "Create_Process: CreateProcess failed, errno=5", job=None
    )
    linux = shadow("ReliSock: put_file: Failed to open file /d/a, errno = 5.", shadow_exit(112))
    assert attempt_of(starter=windows).codes == ("Windows error 5: ERROR_ACCESS_DENIED",)
    assert attempt_of(shadow=linux).codes == (
        "errno 5: EIO, input/output error",
        "shadow exit 112: the job goes on hold",
    )


@pytest.mark.parametrize(("errno", "cause"), [(2, "input_missing"), (13, "input_unreadable"), (116, "file_server")])
def test_a_working_directory_on_a_shared_file_system_is_blamed_and_not_the_executable(errno, cause):
    trouble = 'Cannot access initial working directory "/nfs/run"'
    own = starter(
        f"Create_Process: {trouble}: errno = {errno} (Why)",
        f"Create_Process(/bin/sleep,1, ...) failed: {trouble} (errno={errno}: 'Why')",
        job=None,
    )
    reason = f"Error from slot1@exec1.example.org: Failed to execute '/bin/sleep': {trouble} (errno={errno}: 'Why')"
    relayed = shadow(f"{HOLD} (code 6,{errno}): {reason}")
    for attempt in (attempt_of(starter=own), attempt_of(shadow=relayed)):
        assert (attempt.cause, attempt.file, attempt.file_host) == (cause, "/nfs/run", "exec1.example.org")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("ERROR in HookPrepareJobClient::hookExited: PREPARE_JOB (h) failed", ("exec_failed", "execute", None)),
        ("Couldn't open /d/o.txt to stream stdout: No such file", ("output_unwritable", "user", "/d/o.txt")),
        ("Couldn't open /d/i.txt to stream stdin: Permission denied", ("input_unreadable", "user", "/d/i.txt")),
        (
            'ERROR "StreamHandler: stderr: write of 9 bytes to /d/e.txt failed: Why" at line 1 in file a.cpp',
            ("output_unwritable", "user", "/d/e.txt"),
        ),
    ],
)
def test_hooks_and_streams(message, expected):
    attempt = attempt_of(starter=starter(message, "Failed to start job, exiting", job=None))
    assert (attempt.cause, attempt.side, attempt.file) == expected


def test_a_starter_that_cannot_run_is_its_hosts_fault():
    attempt = attempt_of(
        shadow=shadow('ERROR "Can no longer talk to condor_starter <192.0.2.20:9618>" at line 1 in file a.cpp'),
        startd=startd("Starter pid 6932 exited with status 127", "slot1: State change: starter exited"),
    )
    assert (attempt.cause, attempt.side, attempt.suspects) == ("daemon_crash", "execute", ("execute_host",))


def test_a_path_that_the_execute_host_opens_may_be_that_hosts_fault():
    opened = starter("Failed to open '/nfs/in' as standard input: No such file or directory (errno 2)", job=None)
    sent = starter(f"DoDownload: {SEND}: error reading from /nfs/in: (errno 2) No such file", job=None)
    assert ["execute_host" in attempt_of(starter=log).suspects for log in (opened, sent)] == [True, False]


def test_the_runtimes_own_words_name_a_missing_image():
    attempt = attempt_of(
        starter=starter(
            "Non zero return code 65280 from singularity test of /usr/bin/apptainer test /cvmfs/lab/fit/",
            "     singularity output was FATAL:   could not open image /cvmfs/lab/fit: no such file or directory",
            "Failed to start job, exiting",
            job=None,
        )
    )
    assert (attempt.file, attempt.side, "file" in attempt.suspects) == ("/cvmfs/lab/fit", None, True)


@pytest.mark.parametrize(
    ("status", "cause", "advice"),
    [(1326, "auth_failed", "condor_store_cred add"), (1385, "user_account_failed", "Log on as a batch job")],
)
def test_a_windows_logon_is_told_by_its_status(status, cause, advice):
    logon = f"init_user_ids: bob@LAB LogonUser(INTERACTIVE) failed with NT Status {status} : Why"
    attempt = attempt_of(starter=starter(logon, "ERROR: Failed to determine what user to run this job as", job=None))
    assert (attempt.cause, advice in attempt.next_step) == (cause, True)
    assert attempt.codes[0].startswith(f"Windows error {status}: ERROR_LOGON")


@pytest.mark.parametrize(("platform", "advice"), [("x86_64_Windows10", "event log"), ("x86_64_Rocky9", "OOM killer")])
def test_advice_fits_the_hosts_system(platform, advice):
    log = starter(f"** $CondorPlatform: {platform} $", "Caught signal 11: si_code=1")
    assert advice in attempt_of(starter=log).next_step


@pytest.mark.parametrize(
    ("refusal", "summary"),
    [
        ("code=1013 STARTD is shutting down", "shutting down"),
        ("code=1027 Slot does not match job", "requirements"),
        ("code=1031 Could not clean up Logical Volume", "broken"),
        ("code=1014 Words of a later version", "did not accept"),
    ],
)
def test_a_refusal_is_told_by_its_code(refusal, summary):
    attempt = attempt_of(shadow=shadow(answer=f"REFUSED {refusal}"))
    assert (attempt.cause, summary in attempt.summary) == ("activation_failed", True)


def test_a_hook_that_hangs_on_the_submit_host_is_that_hosts_fault():
    log = shadow("Timed out waiting for a hook to exit", shadow_exit(108), answer=None)
    assert attempt_of(shadow=log).side == "submit"


def test_a_hold_without_a_logged_reason_is_not_put_down_to_policy():
    attempt = attempt_of(
        starter=starter("Hold all jobs"),
        schedd=schedd("Shadow pid 4532 for job 12.3 exited with status 107", "Putting job 12.3 on hold"),
    )
    assert (attempt.outcome, attempt.cause, attempt.side) == ("failed", "unknown", None)


def test_the_hold_code_is_the_one_that_condor_q_shows():
    sent = f"DoUpload: (Condor error code 13, subcode 2) {RETURN}: error reading from {BOX}/o: (errno 2) No such file"
    attempt = attempt_of(
        shadow=shadow("Job 12.3 is being evicted from slot1@exec1.example.org", shadow_exit(107)),
        starter=starter("Process exited, pid=9, status=0", sent),
        schedd=schedd("Shadow pid 4532 for job 12.3 exited with status 107", "Putting job 12.3 on hold"),
    )
    assert (attempt.hold_code, attempt.hold_subcode) == (12, 2)
    assert [code for code in attempt.codes if "hold code" in code] == ["hold code 12: output transfer failed"]


NO_SHELL = "invalid interpreter (/bin/ksh) specified on first line of script (errno=2: 'No such file or directory')"


@pytest.mark.parametrize(
    ("failed", "program", "side"),
    [
        ("/usr/libexec/site.sh", "/home/pat/run.sh", "execute"),
        ("/sw/bin/task", "/sw/bin/task", "user"),
        ("/sw/bin/task.LINUX", "/sw/bin/task.$$(OpSys)", "user"),
        (f"{BOX}/run.sh", "/home/pat/other.sh", "user"),
    ],
)
def test_a_program_that_is_not_the_jobs_is_the_hosts_wrapper(failed, program, side):
    ad = f"""ClusterId = 12
        ProcId = 3
        Cmd = "{program}"
        JobStatus = 5
        JobCurrentStartDate = 1741942800
        RemoteHost = "slot1@exec1.example.org"
        HoldReasonCode = 6
        HoldReason = "Error from slot1@exec1.example.org: Failed to execute '{failed}': {NO_SHELL}"
        *** EPOCH ClusterId=12 ProcId=3 RunInstanceId=0 Owner="pat" CurrentTime=1741942802"""
    text = "\n".join(line.strip() for line in ad.splitlines())
    [attempt] = analyze_records([chunk("submit1.example.org", "epoch_history", text)], SETTINGS).attempts
    assert (attempt.cause, attempt.side) == ("exec_failed", side)
    assert (attempt.suspects == ("execute_host",)) == (side == "execute")


def test_the_starter_alone_tells_its_wrapper_from_the_job():
    lines = (
        f"Using wrapper /usr/libexec/site.sh to exec {BOX}/run.sh 5",
        "Create_Process(/usr/libexec/site.sh): child exec failed due to bad interpreter (/bin/ksh)",
    )
    attempt = attempt_of(starter=starter(*lines, job=None))
    assert (attempt.side, attempt.file, attempt.suspects) == ("execute", "/usr/libexec/site.sh", ("execute_host",))


def test_an_event_that_only_says_that_a_transfer_failed_ranks_as_low_as_the_shadows_line():
    text = "Error from slot1@exec1.example.org: Failed to transfer files"
    fault = FaultReader(load_knowledge(None)).read_reason(text, 0, is_error=True)
    assert (fault.cause, fault.phase, fault.rank) == ("unknown", "input", 5)
