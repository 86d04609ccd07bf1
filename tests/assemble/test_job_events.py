"""What happens to a job between its attempts, from each log that tells of it."""

from pathlib import Path
from random import Random

import pytest

from pipeline.drivers.local import analyze_records
from schemas.jobs import JobEvent, distinct
from tests.core import scenes
from tests.core.delivery import SETTINGS, Core, chunk, cut_up, interleave, read_chunks

HOST = "submit1.example.org"
POOL = Path(__file__).parents[1] / "read" / "pool"
HOLD = "Job 12.3 going into Hold state (code 13,2): Error from slot1@exec1.example.org: no such file"
NOON = 1772452800  # 2026-03-02


def event_log(*events, stream="EventLog"):
    """Each event is its number, its time of day, and its lines."""
    texts = [f"{number:03} (012.003.000) 2026-03-02 {time} " + "\n\t".join(lines) for number, time, *lines in events]
    return chunk(HOST, stream, "")._replace(data="".join(f"{text}\n...\n" for text in texts).encode())


def history(**attributes):
    lines = [f"{name} = {value}" for name, value in {"ClusterId": 12, "ProcId": 3, **attributes}.items()]
    return chunk(HOST, "history", "\n".join([*lines, "*** Offset = 0 ClusterId = 12 ProcId = 3"]))


def told(*chunks):
    return analyze_records(chunks, SETTINGS).job_events


SUBMITTED = (0, "09:59:00", "Job submitted from host: <192.0.2.10:9618>")
HELD = (12, "10:00:01", "Job was held.", "Error from slot1@exec1.example.org: no such file", "Code 13 Subcode 2")
RELEASED = (13, "10:20:00", "Job was released.", "via condor_release (by user ann)")


def test_an_event_log_tells_a_hold_that_no_attempt_led_to():
    held = (12, "10:00:00", "Job was held.", "The system macro SYSTEM_PERIODIC_HOLD fired", "Code 26 Subcode 7")
    attributes = (28, "10:00:00", "Job ad information event triggered.", 'Owner = "ann"')
    removed = (9, "11:00:00", "Job was aborted.", "via condor_rm (by user ann)")
    node = (*SUBMITTED, '[ DAGNodeName = "align"; JobBatchName = "all.dag+7" ]')
    results = analyze_records([event_log(node, held, attributes, RELEASED, removed)], SETTINGS)
    assert results.attempts == []
    assert [(one.kind, one.reason, one.hold_code, one.hold_subcode) for one in results.job_events] == [
        ("submitted", None, None, None),
        ("held", "The system macro SYSTEM_PERIODIC_HOLD fired", 26, 7),
        ("released", "via condor_release (by user ann)", None, None),
        ("removed", "via condor_rm (by user ann)", None, None),
    ]
    assert {(one.owner, one.dag_job, one.dag_node) for one in results.job_events} == {("ann", "7.0", "align")}


def daemon_logs():
    shadow = scenes.shadow((1, HOLD), scenes.shadow_exit(112)) + scenes.shadow(*scenes.SHADOW_DONE, pid=7, start=1260)
    exits = "Shadow pid 4532 for job 12.3 exited with status 112"
    schedd = scenes.schedd((1, exits), "Putting job 12.3 on hold") + scenes.schedd(pid=7, start=1259)
    return scenes.logs(shadow=shadow, schedd=schedd)


def test_daemon_logs_show_a_release_only_in_the_next_start():
    held, released = told(*daemon_logs())
    assert (held.kind, held.hold_code, held.hold_subcode, held.owner) == ("held", 13, 2, "alice")
    assert (released.kind, released.inferred, released.time - held.time) == ("released", True, 1259)


def test_five_logs_tell_each_event_once_and_the_best_one_words_it():
    ended = (5, "10:22:00", "Job terminated.", "(1) Normal termination (return value 3)")
    events = SUBMITTED, HELD, RELEASED, ended
    ad = history(
        JobStatus=4,
        QDate=NOON - 7261,
        JobCurrentStartDate=NOON - 5940,
        EnteredCurrentStatus=NOON - 5879,
        ExitCode=3,
        LastHoldReason='"no such file"',
        DAGManJobId=7,
    )
    found = told(*daemon_logs(), ad, event_log(*events, stream="UserLog:jobs.log"), event_log(*events))
    assert [(one.kind, one.source, one.inferred, one.dag_job) for one in found] == [
        (kind, "events", False, "7.0") for kind in ("submitted", "held", "released", "finished")
    ]
    assert [(one.kind, one.exit_code) for one in told(ad)] == [("submitted", None), ("released", None), ("finished", 3)]


def test_the_schedd_tells_its_policy_and_repeats_nothing():
    lines = """
        10:00:00 (pid:50) Job 12.3 put on hold: waited too long
        10:05:00 (pid:50) Job 12.3 released from hold: The job attribute PeriodicRelease expression fired
        10:06:00 (pid:50) Job 12.3 put on hold: again
        10:07:00 (pid:50) Job 12.3 aborted: held too often
    """
    assert [(one.kind, one.reason[:13]) for one in told(chunk(HOST, "SchedLog", lines))] == [
        ("held", "waited too lo"),
        ("released", "The job attri"),
        ("held", "again"),
        ("removed", "held too ofte"),
    ]


def test_a_dag_that_ended_names_its_file():
    fields = {"JobUniverse": 7, "Iwd": '"/home/ann"', "UserLog": '"/home/ann/all.dag.dagman.log"', "ExitCode": 1}
    (ended,) = told(history(JobStatus=4, EnteredCurrentStatus=NOON, **fields))
    assert (ended.exit_code, ended.dag_file, ended.directory) == (1, "/home/ann/all.dag", "/home/ann")


@pytest.mark.parametrize("seed", range(3))
def test_events_do_not_depend_on_chunks_order_or_restarts(seed):
    chunks, random, core = read_chunks(POOL), Random(seed), Core()
    expected = analyze_records(chunks, SETTINGS).job_events
    assert {"submitted", "held", "finished"} <= {one.kind for one in expected}
    for piece in interleave(cut_up(chunks, random, 60), random):
        core.feed(piece).save()
        core.restart()
    assert distinct(one for one in core.history if isinstance(one, JobEvent)) == expected


def test_a_spooled_jobs_undefined_hold_reason_is_no_hold():
    lines = f"""
        ClusterId = 12
        ProcId = 3
        HoldReason = undefined
        JobCurrentStartDate = {NOON}
        JobCurrentStartExecutingDate = {NOON}
        ExitCode = 0
        *** EPOCH ClusterId=12 ProcId=3 RunInstanceId=0 CurrentTime={NOON + 60}
    """
    results = analyze_records([chunk(HOST, "epoch_history", lines)], SETTINGS)
    assert ([(one.outcome, one.held) for one in results.attempts], results.job_events) == ([("completed", False)], [])
