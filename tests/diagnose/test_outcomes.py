import pytest

from tests.core.scenes import (
    INPUT_FAILED,
    SHADOW_DONE,
    STARTER_DONE,
    attempt_of,
    schedd,
    shadow,
    shadow_exit,
    startd,
    starter,
    starter_exit,
)

LOST = "Can no longer talk to condor_starter <192.0.2.20:9618>"
GONE = "Reconnect FAILED: Job not found at execution machine"
EVICTED = ("Job 12.3 is being evicted from slot1@exec1.example.org", shadow_exit(107))
SIGTERM = "Got SIGTERM. Performing graceful shutdown."
TIMEOUT = "condor_read(): timeout reading 5 bytes from <192.0.2.10:4000>."
SEND_BROKE = "DoUpload: SHADOW at 192.0.2.10 failed to send file(s) to <192.0.2.20:1>: |Error: sending file /d/big"
NO_STDOUT = (
    "DoDownload: STARTER at 192.0.2.20 failed to send file(s) to <192.0.2.10:9618>: |Error: reading from file "
    "/x/dir_6932/_condor_stdout: (errno 2) No such file or directory"
)


@pytest.mark.parametrize(
    ("texts", "outcome"),
    [
        ({"shadow": shadow("Job 12.3 terminated: exited with status 127", shadow_exit(100))}, "completed"),
        ({"shadow": shadow("Job 12.3 terminated: killed by signal 11", shadow_exit(103))}, "completed"),
        (
            {
                "starter": starter(
                    "Process exited, pid=9, status=1", "Got SIGQUIT.  Performing fast shutdown.", starter_exit()
                )
            },
            "completed",
        ),
        (
            {"starter": starter("Failed to open '.update.ad' to read update ad: No such file", *STARTER_DONE)},
            "completed",
        ),
        ({"shadow": shadow(LOST, "Reconnect SUCCESS: connection re-established", *SHADOW_DONE)}, "completed"),
        ({"schedd": schedd("Shadow pid 4532 for job 12.3 reports job exit reason 100.")}, "completed"),
        ({"shadow": shadow(*EVICTED)}, "evicted"),
        ({"starter": starter(SIGTERM, "Process exited, pid=9, signal=15", starter_exit())}, "evicted"),
        ({"shadow": shadow(SEND_BROKE, *EVICTED), "starter": starter(SIGTERM, INPUT_FAILED, job=None)}, "evicted"),
        ({"shadow": shadow("Job 12.3 going into Hold state (code 1,0): via condor_hold", shadow_exit(112))}, "evicted"),
        (
            {
                "shadow": shadow("Requesting graceful removal of job.", SEND_BROKE, shadow_exit(102)),
                "starter": starter(INPUT_FAILED, job=None),
            },
            "removed",
        ),
        (
            {"shadow": shadow(LOST), "starter": starter("Lost connection to shadow, waiting 2400 secs for reconnect")},
            "unknown",
        ),
        ({"shadow": shadow(), "starter": starter(*STARTER_DONE)}, "unknown"),
        ({"schedd": schedd(SIGTERM, "Shadow pid 4532 died with signal 9 (Killed)")}, "unknown"),
    ],
)
def test_no_failure(texts, outcome):
    attempt = attempt_of(**texts)
    assert (attempt.outcome, attempt.cause) == (outcome, None)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (
            {
                "shadow": shadow(LOST, GONE),
                "starter": starter("Cannot find/execute USER_JOB_WRAPPER file /w", job=None),
            },
            "exec_failed",
        ),
        ({"shadow": shadow(LOST, GONE), "starter": starter('ERROR "novel" at line 1 in file a.cpp')}, "unknown"),
        (
            {
                "shadow": shadow(LOST, GONE),
                "startd": startd("Starter pid 7 died on signal 9", "slot1: State change: starter exited"),
            },
            "daemon_crash",
        ),
        ({"shadow": shadow(SEND_BROKE, NO_STDOUT, *EVICTED)}, "transfer_interrupted"),
        (
            {
                "shadow": shadow((400, LOST), GONE),
                "starter": starter((300, TIMEOUT), "No reconnect from shadow for 0 seconds"),
            },
            "shadow_unresponsive",
        ),
        (
            {
                "shadow": shadow(LOST, "locateStarter(): Failed to connect to startd <192.0.2.20:9618>", GONE),
                "starter": starter(TIMEOUT),
            },
            "connection_lost",
        ),
        (
            {"starter": starter("condor_read(): recv() returned -1, errno = 104", INPUT_FAILED, job=None)},
            "transfer_interrupted",
        ),
        ({"starter": starter(INPUT_FAILED, "condor_read(): recv() returned -1, errno = 104", job=None)}, "unknown"),
        (
            {
                "shadow": shadow(*EVICTED),
                "schedd": schedd("Shadow pid 4532 for job 12.3 exited with status 107", "Putting job 12.3 on hold"),
            },
            "unknown",
        ),
        (
            {"shadow": shadow(*SHADOW_DONE), "starter": starter("Process exited, pid=9, status=-1073741515")},
            "exec_failed",
        ),
    ],
)
def test_the_first_failure_is_the_cause_and_the_rest_its_symptoms(texts, cause):
    attempt = attempt_of(**texts)
    assert (attempt.outcome, attempt.cause) == ("failed", cause)


def test_a_disconnect_shows_while_it_lasts():
    attempt = attempt_of(shadow=shadow((30, LOST)))
    assert attempt.disconnected_since == attempt.started + 30


def test_a_disconnect_that_one_log_has_seen_heal_is_over_although_the_other_is_behind():
    lost = "Lost connection to shadow, waiting 2400 secs for reconnect"
    healed = shadow((30, LOST), (90, "Reconnect SUCCESS: connection re-established"), sock=1)
    assert attempt_of(shadow=healed, starter=starter((30, lost), sock=1)).disconnected_since is None
    again = attempt_of(shadow=healed, starter=starter((200, lost), sock=1))
    assert again.disconnected_since == again.started + 200


def test_a_failure_gives_phase_time_lost_and_both_sides_on_one_clock():
    attempt = attempt_of(
        shadow=shadow((95, "get_file(): Failed to open file /r/out, errno = 13: Permission denied."), *EVICTED, sock=1),
        starter=starter(
            (95, "Process exited, pid=9, status=0"),
            "ReliSock: put_file: TransmitFile() failed, errno=10054",
            start=7200,
            sock=1,
        ),
    )
    assert (attempt.phase, attempt.side, attempt.seconds_lost, attempt.clock_offset) == ("output", "user", 95, 7200)
    assert (attempt.file_host, attempt.errno, attempt.ran) == ("submit1.example.org", 13, True)
    assert [line.text[:14] for line in attempt.lines if line.time == attempt.failed_at][:2] == [
        "Process exited",
        "get_file(): Fa",
    ]
    assert "Winsock 10054: WSAECONNRESET, the peer reset the connection" in attempt.codes


HARD_KILL = (
    "starter (pid 700) is not responding to the request to hardkill its job.",
    "Starter pid 700 died on signal 9 (signal 9 (Killed))",
    "slot1: State change: starter exited",
)
HELPER = ("Create_Process succeeded, pid=10", "Process exited, pid=10, status=0")


@pytest.mark.parametrize(
    ("texts", "outcome"),
    [
        ({"shadow": shadow(SEND_BROKE, shadow_exit(102))}, "removed"),
        ({"shadow": shadow(*EVICTED), "startd": startd(*HARD_KILL)}, "evicted"),
        ({"shadow": shadow(NO_STDOUT, *EVICTED), "starter": starter(SIGTERM)}, "evicted"),
        ({"shadow": shadow(*EVICTED), "starter": starter("Create_Process(/usr/sbin/sshd,*, ...) failed")}, "evicted"),
        ({"starter": starter(*HELPER, SIGTERM, "Process exited, pid=9, signal=15", starter_exit())}, "evicted"),
        ({"starter": starter("Got vacate code=1013 subcode=0 reason=memory limit repair", starter_exit())}, "evicted"),
        (
            {"shadow": shadow("Job 12.3 going into Hold state (code 1,0): check memory usage", shadow_exit(112))},
            "evicted",
        ),
        ({"shadow": shadow("Job 12.3 going into Hold state (code 3,0): 'Runs > 9 || MemoryUsage > 1'")}, "evicted"),
        ({"starter": starter("condor_read() failed: recv(fd=3) returned -1", *STARTER_DONE)}, "completed"),
    ],
)
def test_what_only_looks_like_a_failure(texts, outcome):
    assert attempt_of(**texts).outcome == outcome


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"shadow": shadow((9000, LOST), GONE), "starter": starter(TIMEOUT)}, "connection_lost"),
        (
            {
                "shadow": shadow(LOST, GONE),
                "starter": starter("condor_read(): timeout reading 5 bytes from collector cm."),
            },
            "connection_lost",
        ),
        ({"shadow": shadow('SECMAN: FAILED: Received "DENIED" from server', (9000, LOST), GONE)}, "connection_lost"),
        ({"shadow": shadow((9100, LOST), GONE), "starter": starter(TIMEOUT, (9000, TIMEOUT))}, "shadow_unresponsive"),
        (
            {"shadow": shadow(TIMEOUT, 'ERROR "Error from slot1@exec1.example.org: novel" at line 1 in file a.cpp')},
            "unknown",
        ),
        ({"shadow": shadow(NO_STDOUT, (1, "Job 12.3 going into Hold state (code 34,102): too big"))}, "out_of_memory"),
    ],
)
def test_unrelated_lines_do_not_decide_the_cause(texts, cause):
    assert attempt_of(**texts).cause == cause


@pytest.mark.parametrize(
    ("policy", "giving_up", "outcome"),
    [
        (["slot1: State change: PREEMPT is TRUE"], GONE, "evicted"),
        (["slot1: State change: PREEMPT is TRUE"], "Reconnect FAILED: Job disconnected too long", "failed"),
        ([], GONE, "failed"),
    ],
)
def test_a_job_preempted_while_its_shadow_was_away_is_evicted(policy, giving_up, outcome):
    attempt = attempt_of(
        shadow=shadow((10, "Trying to reconnect to disconnected job"), (20, giving_up), EVICTED[0], shadow_exit(116)),
        starter=starter((9, "Lost connection to shadow"), (12, SIGTERM), starter_exit()),
        startd=startd(*policy, (13, "Starter pid 6932 exited with status 0"), "slot1: State change: starter exited"),
    )
    assert attempt.outcome == outcome
