import json
import re

import pytest

from pipeline.cli.main import main
from pipeline.errors import UserError
from tests.story.logs import (
    HOUR,
    NIGHT,
    event,
    evicted,
    executing,
    explain,
    finished,
    held,
    lacks,
    released,
    removed,
    submitted,
)
from tools.manual import DOCS


@pytest.fixture
def story(tmp_path):
    def tell(*events, job="12"):
        (tmp_path / "job.log").write_text("".join(events))
        (told,) = explain(tmp_path / "job.log", job=job).jobs
        return told

    return tell


def test_every_minute_of_a_night_is_accounted_for(story):
    told = story(*NIGHT)
    assert [(step.kind, (step.seconds or 0) / 60) for step in told.steps] == [
        *(("submitted", 0), ("waiting", 40), ("attempt", 210), ("waiting", 5), ("attempt", 180)),
        *(("held", 345), ("released", 0), ("waiting", 2), ("attempt", 120), ("finished", 0)),
    ]
    assert told.seconds == {"waiting": 47 * 60, "held": 345 * 60, "wasted": 390 * 60, "running": 2 * HOUR, "unseen": 0}
    assert (told.state, told.succeeded, told.submit_host) == ("completed", True, "ap1.example.org")


def test_the_manual_shows_real_output(tmp_path, capsys):
    (tmp_path / "job.log").write_text("".join(NIGHT))
    assert main(["explain", str(tmp_path / "job.log"), "--timezone", "UTC"]) == 0
    assert capsys.readouterr().out.startswith(
        re.findall(r"(?s)```text\n(.*?)```", (DOCS / "stories.md").read_text())[0]
    )
    assert main(["explain", str(tmp_path / "job.log"), "--timezone", "UTC", "--job", "12.0", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    steps = result["jobs"][0]["steps"]
    assert steps[0]["start"] == "2025-03-14T18:00:00Z"
    assert {step["attempt"] for step in steps} - {None} == {attempt["id"] for attempt in result["attempts"]}


@pytest.mark.parametrize(
    ("events", "state", "cause"),
    [(1, "idle", None), (2, "running", None), (3, "idle", None), (5, "held", "out_of_memory"), (6, "idle", None)],
)
def test_a_log_that_ends_early_tells_where_the_job_stands(story, events, state, cause):
    told = story(*NIGHT[:events], submitted(1000, "13.0"))
    assert (told.state, told.cause, told.steps[-1].goes_on) == (state, cause, True)
    assert sum(told.seconds.values()) == 1000 * 60


def test_a_running_job_has_wasted_nothing(story):
    told = story(submitted(0), executing(1), submitted(61, "13.0"))
    assert told.headline.startswith("Job 12.0 is running on exec1.example.org.")
    assert (told.seconds["running"], told.seconds["wasted"]) == (HOUR, 0)


def test_a_hold_of_an_idle_job_is_no_attempt(story):
    told = story(submitted(0), held(5, "via condor_hold (by user pat)", 1))
    assert [step.kind for step in told.steps] == ["submitted", "waiting", "held"]
    assert told.why == "a person put the job on hold"


def test_a_hold_that_follows_the_output_at_once_came_after_the_job_had_ended(story):
    output = [event(40, 5, f"{stage} transferring output files") for stage in ("Started", "Finished")]
    for minute, outcome in ((5, "completed"), (6, "evicted")):
        told = story(submitted(0), executing(1), *output, held(minute, "It exited with 2", 3))
        assert (told.state, told.steps[2].attempt.outcome) == ("held", outcome)


def test_a_later_hold_is_not_blamed_on_an_earlier_failure(story):
    told = story(submitted(0), lacks(1, "/home/pat/in"), released(9), held(20, "via condor_hold (by user pat)", 1))
    assert (told.why, told.cause) == ("a person put the job on hold", None)


def test_holds_releases_and_starts_within_one_second_keep_their_order(story):
    told = story(submitted(0), executing(0), held(0, "via condor_hold", 1), released(0), executing(0), finished(0))
    assert [step.kind for step in told.steps] == ["submitted", "attempt", "held", "released", "attempt", "finished"]


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        (
            [removed(9, "Removed by SYSTEM_PERIODIC_REMOVE: wall time exceeded")],
            "the job ran longer than it is allowed to",
        ),
        ([removed(9, "via condor_rm (by user pat)")], "via condor_rm (by user pat)"),
        ([lacks(2, "/in"), removed(9, "DAG Abort (by user pat)")], "it had been held: an input file does not exist"),
    ],
)
def test_a_removal_says_why(story, ending, why):
    told = story(submitted(0), executing(1), *ending)
    assert (told.state, told.why) == ("removed", why)


def test_a_run_that_saved_a_checkpoint_is_not_wasted_and_one_that_is_retried_is(story):
    saved = evicted(61, "Reason: Rescheduling self-checkpoint job after checkpoint upload")
    retried = event(
        4, 72, "Job was evicted.\n\t(0) Job terminated and was requeued\n\t(1) Normal termination (return value 1)"
    )
    told = story(submitted(0), executing(1), saved, executing(62), retried, executing(80), finished(81, 2))
    assert (told.seconds["running"], told.seconds["wasted"]) == (HOUR + 60, 600)
    assert (told.succeeded, told.why) == (False, "it ended with exit code 2")


def test_an_eviction_wastes_only_the_time_since_the_last_checkpoint(story):
    checkpoint = [event(40, 51, f"{stage} transferring output files") for stage in ("Started", "Finished")]
    told = story(submitted(0), executing(1), *checkpoint, evicted(61))
    assert (told.seconds["running"], told.seconds["wasted"]) == (50 * 60, 10 * 60)


def test_an_id_that_was_used_before_is_the_latest_jobs(story):
    told = story(submitted(0), executing(1), finished(2), submitted(500), executing(510))
    assert (told.state, told.seconds["waiting"]) == ("running", 600)
    assert "An earlier job had the same id" in told.notes[0]


def test_a_history_does_not_pass_earlier_runs_off_as_waiting(story):
    ad = {"ClusterId": 12, "ProcId": 0, "JobStatus": 4, "QDate": 1741975200, "NumShadowStarts": 3, "ExitCode": 0}
    ad |= {"JobCurrentStartDate": 1741993200, "CompletionDate": 1741996800, "EnteredCurrentStatus": 1741996800}
    told = story(*(f"{name} = {value}\n" for name, value in ad.items()), "*** Offset = 0 ClusterId = 12 ProcId = 0\n")
    assert (told.seconds["unseen"], told.seconds["waiting"], told.seconds["running"]) == (5 * HOUR, 0, HOUR)


def test_a_shadow_log_alone_gives_the_attempts_and_says_what_it_lacks(story):
    told = story(
        "03/14/25 09:00:00 (12.0) (41): Request to run on slot1@exec1.example.org <192.0.2.21:9618> was ACCEPTED\n",
        "03/14/25 10:00:00 (12.0) (41): Job 12.0 terminated: exited with status 0\n",
    )
    assert (told.state, told.seconds["running"]) == ("completed", HOUR)
    assert "The job's event log or the EventLog would" in told.notes[0]


def test_a_parallel_jobs_hold_is_its_last_attempts_though_all_ran_on_one_host(story):
    started = "Started shadow for job 12.0 on slot1@exec1.example.org <192.0.2.21:9618> for DedicatedScheduler"
    told = story(
        f"03/14/25 09:00:00 (pid:7) {started}, (shadow pid = 41)\n",
        "03/14/25 09:01:00 (pid:7) Shadow pid 41 exited with status 107\n",
        f"03/14/25 09:02:00 (pid:7) {started}, (shadow pid = 42)\n",
        "03/14/25 09:03:00 (pid:7) Job 12.0 put on hold: via condor_hold (by user pat)\n",
        "03/14/25 09:03:00 (pid:7) Shadow pid 42 exited with status 107\n",
    )
    assert [(step.attempt.shadow_pid, step.attempt.held) for step in told.steps if step.attempt] == [
        (41, False),
        (42, True),
    ]


def test_a_job_of_a_storm_names_its_incident(story):
    storm = [line for n in range(8) for line in (submitted(0, f"12.{n}"), lacks(1, "/data/ref.fa", f"12.{n}"))]
    told = story(*sorted(storm, key=lambda line: line[:3]), job="12.7")
    assert [incident.key for incident in told.incidents] == ["/data/ref.fa"]
    assert [step.incident_id for step in told.steps if step.attempt] == [told.incidents[0].id]


def test_a_job_that_the_file_lacks_is_an_error(story):
    with pytest.raises(UserError, match=r"job\.log has no attempt of job 99\.0"):
        story(*NIGHT, job="99")
