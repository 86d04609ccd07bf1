"""Reasons as event logs and job ads give them, without a daemon's line around them."""

import pytest

from pipeline.knowledge.model import HoldCode
from pipeline.knowledge.tables import load_knowledge
from pipeline.parse.faults import Eviction, FaultReader

KNOWLEDGE = load_knowledge()
READER = FaultReader(KNOWLEDGE)
FROM = "Error from slot1@exec1.example.org: "
INPUT = "Transfer input files failure at execution point slot1@exec1.example.org using protocol osdf. Details: "
OUTPUT = "Transfer output files failure at execution point slot1@exec1.example.org using protocol osdf. Details: "
RECEIVING = "Transfer output files failure at access point ap while receiving files from the execution point. Details: "
SENDING = "Transfer output files failure at the execution point while sending files to access point ap. Details: "
URL = "osdf:///lab/token/404/not-found.tar"


def read(text, code=None, subcode=None, **more):
    """Cause and side, or why it was no failure."""
    found = READER.read_reason(text, 0, code=code, subcode=subcode, is_error=True, **more)
    if isinstance(found, Eviction):
        return found.why
    side = KNOWLEDGE.rules[found.rule].side or KNOWLEDGE.causes[found.cause].side
    return found.cause, None if side == "unknown" else side


@pytest.mark.parametrize(
    ("words", "rule"),
    [
        ("server returned 403 Forbidden", "url-forbidden"),
        ("request failed (HTTP status 401)", "url-forbidden"),
        ("credential is required for this object but was not discovered", "url-credential"),
        ("token file not found", "url-credential"),
        ("404: No namespace found for path", "url-not-found"),
        ("The requested URL returned error: 404", "url-not-found"),
        ("The requested URL returned error: 503", "url-unavailable"),
        ("Received HTTP code 503 from proxy after CONNECT", "url-proxy-failed"),
        ("dial tcp: lookup cache-404.example.org: no such host", "url-unresolved"),
        ("Failed to connect to h port 403 after 404 ms: Connection refused", "url-server-down"),
        ("cancelled transfer, too slow; detected speed=9 KB/s", "url-too-slow"),
        ("received size 8b does not match expected size 99b", "url-damaged"),
        ("x509: certificate signed by unknown authority", "url-certificate"),
        ("write /scratch/dir_1/a: no space left on device", "url-sandbox-full"),
        ("words that no rule knows", "plugin-error"),
    ],
)
def test_a_plugins_words_decide_and_not_those_of_the_url(words, rule):
    fault = READER.read_reason(f"{INPUT}Failure downloading {URL}: {words} ( URL file = {URL} )|", 0, code=13)
    assert (fault.rule, fault.phase, fault.file) == (rule, "input", None if rule == "url-sandbox-full" else URL)


@pytest.mark.parametrize(
    ("data", "rule"),
    [
        ({"ErrorType": "Specification"}, "url-not-found"),
        ({"ErrorType": "Specification.FileNotCreated"}, "url-not-created"),
        ({"ErrorType": "Authorization", "FailureType": "Authorization"}, "url-forbidden"),
        ({"errortype": "Resolution"}, "url-unresolved"),
        ({"ErrorType": "Contact.Cache"}, "url-proxy-failed"),
        ({"ErrorType": "Contact", "IntermediateServerErrorType": "Connection"}, "url-proxy-failed"),
        ({"ErrorType": "Transfer", "FailureType": "TooSlow"}, "url-too-slow"),
        ({"ErrorType": "Transfer", "FailureType": "Quota"}, "url-no-space"),
        ({"ErrorType": "Later"}, "url-server-down"),
        ("no ad at all", "url-server-down"),
    ],
)
def test_a_plugins_error_data_outranks_its_words(data, rule):
    result = {"TransferUrl": URL, "TransferError": "timed out", "TransferErrorData": [{"ErrorType": "Contact"}, data]}
    fault = READER.read_reason("", 0, phase="input", failed_transfer=result)
    assert (fault.rule, fault.file, fault.text) == (rule, URL, "timed out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("RSS of 3 GiB is above the 2 GiB requested", "out_of_memory"),
        ("Used too much memory", "out_of_memory"),
        ("Policy violation. Memory limit exceeded: 9 MB resident > 8 MB requested.", "out_of_memory"),
        ("Your job needs more RAM: it used more than it asked for", "out_of_memory"),
        ("Job was OOM killed by cgroup memory limit before it could start.", "out_of_memory"),
        (
            "The system macro SYSTEM_PERIODIC_HOLD expression 'ResidentSetSize / 1024 > 9' evaluated to TRUE",
            "out_of_memory",
        ),
        ("Used too much disk space", "disk_limit"),
        ("Job in status 2 put on hold by SYSTEM_PERIODIC_HOLD due to disk usage 99.", "disk_limit"),
        ("Maximum wallclock time exceeded", "time_limit"),
        ("The job ran for longer than 72 hours", "time_limit"),
        ("Job exceeded its memory or disk request", None),
        ("The system macro SYSTEM_PERIODIC_HOLD expression 'MemoryUsage > 9 || Old' evaluated to TRUE", None),
        ("Memory usage is too low for the request", None),
        ("Error from slot1@big-memory.example.org: the maintenance window is over", None),
        ("Maintenance", None),
    ],
)
def test_a_sites_own_words_for_a_limit(text, cause):
    assert read(text, 26) == ((cause, "user") if cause else "system_policy")


@pytest.mark.parametrize(
    ("text", "code", "subcode", "expected"),
    [
        ("uses too much memory (by user admin)", None, None, "held_by_user"),
        ("uses too much memory", 1, 0, "held_by_user"),
        ("via condor_rm (by user alice)", None, None, "removed"),
        ("Startd was draining", None, None, "drained"),
        ("Startd was shutdown", 1013, 0, "shutdown"),
        ("The job attribute PeriodicHold expression 'JobPrio < 3' evaluated to TRUE", None, None, "job_policy"),
        ("STARTD is shutting down", 1013, 0, ("activation_failed", "execute")),
        (FROM + "disk usage exceeded", 21, 102, ("out_of_memory", "user")),
        (FROM + "Worker node is out of memory", 1007, 0, ("out_of_memory", "execute")),
        (FROM + "Proxy about to expire", 4, 0, ("auth_failed", "user")),
        (FROM + "Job did not exit as promised when sent its checkpoint signal.", 36, 0, ("checkpoint_failed", "user")),
        (FROM + "Starter failed to upload checkpoint", None, None, ("checkpoint_failed", None)),
        (FROM + "Failed to create scratch dir", None, None, ("scratch_failed", "execute")),
        (FROM + "FILETRANSFER:1:plugin stash_plugin is not operational", 13, 0, ("plugin_failed", "execute")),
        (FROM + "new words", 13, -1002, ("plugin_failed", "execute")),
        (
            FROM + "Singularity test failed:FATAL: starter not found, please check your installation",
            45,
            -1000,
            ("container_failed", "execute"),
        ),
        (FROM + "Singularity test failed:new words", 45, -1000, ("container_failed", None)),
        (
            FROM + 'Error running docker job: exec: "fit": executable file not found in $PATH',
            6,
            0,
            ("exec_failed", "user"),
        ),
        (
            FROM + "Failed to execute 'a' with arguments over memory limit: (errno=8: 'x')",
            6,
            8,
            ("exec_failed", "user"),
        ),
        ("Shadow prepare hook timed out", 48, 0, ("exec_failed", "submit")),
        ("Job credentials are not available", 4, 0, ("auth_failed", None)),
        (
            RECEIVING + "writing to file /s/1/0/cluster1.proc0.subproc0/a: (errno 28) No space",
            12,
            28,
            ("disk_full", "submit"),
        ),
        (
            SENDING + "reading from file /x/dir_1/_condor_stdout: (errno 2) No such file",
            12,
            2,
            ("output_missing", None),
        ),
        (SENDING + "reading fr", 12, 2, ("output_missing", "user")),
        (SENDING + "reading fr", None, None, ("unknown", None)),
        (OUTPUT + "Unable to open local file /x/dir_1/a for reading", 12, 256, ("plugin_failed", "user")),
        (
            FROM + "SHADOW at 192.0.2.1 failed to send file(s) to <192.0.2.2:9>: error reading from /a: (errno 2) No"
            "|FILETRANSFER:1:No output from box_plugin.py -classad, ignoring",
            13,
            2,
            ("input_missing", "user"),
        ),
    ],
)
def test_words_and_codes_together(text, code, subcode, expected):
    assert read(text, code, subcode) == expected


def test_unknown_words_are_a_failure_only_where_the_record_reports_one():
    assert READER.read_reason("new words", 0) == Eviction("unknown")
    assert READER.read_reason("new words", 0, is_error=True).cause == "unknown"


def test_every_code_has_a_rule():
    only_by_their_words = {12, 13, 1002, 1007}
    ruled = {code for row in KNOWLEDGE.rules_of(HoldCode) if not row.subcodes for code in row.codes}
    assert {*range(1, 50), *range(1000, 1038)} == set(map(int, KNOWLEDGE.codes["hold"])) == ruled | only_by_their_words


EXEC = FROM + "Failed to execute '/sw/bin/solve': "
WRITING = (
    FROM + "SHADOW at 192.0.2.1 failed to send file(s) to <192.0.2.2:9618>; STARTER at 192.0.2.2 failed to write to "
    "file /var/lib/condor/execute/dir_4/data: "
)


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (EXEC + "(errno=116: 'Stale file handle')", ("file_server", "storage")),
        (EXEC + "(errno=12: 'Cannot allocate memory')", ("exec_failed", None)),
        (EXEC + "(errno=7: 'Argument list too long')", ("exec_failed", "user")),
        (EXEC.replace("/sw/bin/solve", "/tmp/glide_a1/condor_job_wrapper.sh"), ("exec_failed", "execute")),
        (WRITING + "(errno 21) Is a directory", ("job_invalid", "user")),
        (WRITING + "(errno 2) No such file or directory", ("scratch_failed", None)),
        (WRITING + "(errno 30) Read-only file system", ("scratch_failed", "execute")),
        (FROM + "FATAL:   executable file not found in $PATH", ("exec_failed", "user")),
        (FROM + "FATAL:   container creation failed: mount source /data doesn't exist", ("container_failed", None)),
        (FROM + "FILETRANSFER:1:non-zero exit(1792) from /usr/libexec/curl_plugin", ("plugin_failed", "storage")),
        (FROM + "Couldn't reopen /home/pat/out to stream stdout: No such file", ("output_unwritable", "user")),
        (FROM + "unable to establish standard input stream", ("input_unreadable", "user")),
        (FROM + "CPU usage exceeded request_cpus", ("policy_hold", "user")),
        ("Failed to connect to transfer queue manager for job 1.0 (a.dat)", ("transfer_interrupted", "submit")),
        ("Could not cd to initial working directory", ("input_missing", "user")),
        ("UserLog Unable to log ULOG_JOB_TERMINATED event", ("userlog_unwritable", None)),
        ("Can't connect to schedd at <192.0.2.1:9618>", ("unknown", "submit")),
        ("HTCondor-CE held job due to expired user proxy.", ("auth_failed", "user")),
        ("Attempts to submit failed: sbatch: error", ("unknown", None)),
        ("Job not found", ("unknown", None)),
        ("The job is over its GPU memory limit", ("policy_hold", "user")),
        ("SYSTEM_PERIODIC_HOLD Memory/limit 2200/2000", ("out_of_memory", "user")),
        ("Job failed to complete in 48 hrs", ("time_limit", "user")),
        ("The system macro SYSTEM_PERIODIC_HOLD expression '(JobRunCount > 10)' evaluated to TRUE", "many_starts"),
        ("The job attribute OnExitHold expression 'ExitCode != 0' evaluated to TRUE", "exit_policy"),
    ],
)
def test_a_reason_blames_only_the_side_that_it_proves(text, verdict):
    assert read(text) == verdict
