from msgspec.structs import replace

from schemas.records import Finding, Incident
from tests.detect.support import (
    BROKEN,
    DISK,
    LOST,
    MISSING,
    START,
    STORAGE,
    Run,
    attempt,
    detect,
    failure,
    failures,
    status,
    successes,
)

FILE = "/data/ref.fa"


def test_an_incident_opens_with_the_fifth_failure_and_keeps_its_id():
    run, storm = Run(), failures(200, MISSING, file=FILE, every=10)
    assert run.one_by_one(storm[:4]).incidents == []
    (opened,) = run.feed([storm[4]]).incidents
    (grown,) = run.one_by_one(storm[5:]).finish().incidents
    assert (grown.id, grown.attempts, grown.severity, opened.severity) == (opened.id, 200, "major", "minor")
    assert set(run.members.values()) == {opened.id} == set(run.by_id)


def test_a_spreading_storm_keeps_its_id_and_widens():
    run, seen = Run(), []
    for n, file in enumerate([r"\\fs\apps\x\a.dll", r"\\fs\apps\x\{}.dll", r"\\fs\share{}\b.dat"]):
        (incident,) = run.one_by_one(failures(60, STORAGE, file=file, at=n * 1800, every=30)).finish().incidents
        seen.append(incident.key)
    assert seen == [r"\\fs\apps\x\a.dll", r"\\fs\apps\x", r"\\fs"]
    assert (len(run.by_id), incident.attempts) == (1, 180)


def test_a_file_that_goes_on_failing_after_its_whole_server_has_is_one_incident():
    first = failures(200, STORAGE, file=r"\\fs\apps\a.dll", every=2.5)
    before = successes(60, every=3, cluster=2, input_files=(r"\\fs\share1\b.dat",))
    rest = failures(40, STORAGE, file=r"\\fs\share{}\b.dat", at=200, every=7, cluster=2)
    (incident,) = detect(first, before, rest).incidents
    assert (incident.key, incident.attempts) == (r"\\fs", 240)


def test_resolution_tells_recovery_from_giving_up():
    run = detect(failures(6, MISSING, file=FILE), [status("submit1", 924)])
    assert run.incidents[0].state == "open"
    (incident,) = run.feed([status("submit1", 925)]).incidents
    assert (incident.state, incident.resolved) == ("resolved", START + 925)
    assert "jobs have stopped trying" in incident.resolution
    (incident,) = run.feed(successes(1, at=1200)).finish().incidents
    assert incident.resolution.endswith("has since started a job well, first at 2026-03-02 08:20:00 UTC.")
    assert not incident.fault_may_remain


def test_a_job_that_is_lost_hours_later_proves_no_recovery_in_any_order():
    storm, heard = failures(6, DISK, on="bad"), [status("submit1", 20_000), status("bad", 20_000)]
    running = attempt(100, on="bad", ran=True, ended=None)
    lost = replace(running, outcome="failed", ended=START + 19_000, failed_at=START + 19_000, **LOST)
    run = detect(storm, [running], heard)
    assert not run.incidents[0].fault_may_remain
    assert run.feed([lost]).finish().outcome() == detect(storm, [lost], heard).outcome()
    assert run.incidents[0].fault_may_remain


def test_a_relapse_reopens_and_a_later_storm_is_a_new_incident():
    run = detect(failures(6, MISSING, file=FILE), [status("submit1", 2000)])
    first = run.incidents[0].id
    (incident,) = run.feed(failures(6, MISSING, file=FILE, at=3000)).incidents
    assert (incident.id, incident.state, incident.reopened, incident.attempts) == (first, "open", 1, 12)
    _, later = run.feed(failures(6, MISSING, file=FILE, at=9000)).incidents
    assert later.earlier == (first,)


def test_a_storm_that_slows_to_a_trickle_does_not_flap():
    run = Run().feed(failures(6, MISSING, file=FILE))
    for slow in failures(20, MISSING, file=FILE, at=500, every=500):
        run.feed([status("submit1", slow.started - START), slow])
    assert {record.state for record in run.output if isinstance(record, Incident)} == {"open"}
    assert run.incidents[0].attempts == 26


def test_other_hosts_and_their_wrong_clocks_resolve_nothing():
    run = detect(
        failures(6, MISSING, file=FILE), [status("submit1", 30), status("submit2", 86400), status("exec1", 1e7)]
    )
    assert run.incidents[0].state == "open"


def test_a_blamed_host_must_be_heard_or_succeed():
    def state(*records):
        return detect(failures(6, DISK, on="h"), [status("submit1", 5000), *records]).incidents[0].state

    assert state(status("h", 30)) == "open"
    assert state(status("h", 5000, clock_offset=4900)) == "open"
    assert state(status("h", 5000)) == "resolved"
    assert state(status("h", 30), *successes(1, on="h", at=600)) == "resolved"


def test_a_lagging_host_resolves_nothing_until_it_catches_up():
    run = detect(failures(6, MISSING, file=FILE), [status("submit1", 5000, lag_bytes=5_000_000)])
    assert run.incidents[0].state == "open"
    assert [(f.kind, f.active) for f in run.findings.values()] == [("lagging_host", True)]
    assert run.feed([status("submit1", 6000)]).incidents[0].state == "resolved"
    assert [f.active for f in run.findings.values()] == [False]


def test_a_gap_starts_the_quiet_time_again():
    gap = Finding(pool="default", id="g", kind="gap", host="submit1", time=START + 800, message="")
    run = detect(failures(6, MISSING, file=FILE), [gap, status("submit1", 1000)])
    assert run.incidents[0].state == "open"
    assert run.feed([status("submit1", 1700)]).incidents[0].resolved == START + 1700


def beats(host, heard):
    return [status(host, 30, last_heard=START + at, heartbeat_interval=30) for at in heard]


def test_heartbeats_vouch_for_an_idle_log():
    run = detect(failures(6, MISSING, file=FILE)).one_by_one(beats("submit1", range(30, 900, 30)))
    assert run.incidents[0].state == "open"
    assert run.one_by_one(beats("submit1", [900, 930])).incidents[0].state == "resolved"


def test_a_silent_host_is_a_finding_and_holds_only_its_own_incident():
    run = detect(failures(6, MISSING, file=FILE), beats("submit1", [30]), forget_host_after=7200)
    run.one_by_one(beats("submit2", range(30, 3000, 30))).feed(failures(6, DISK, on="h", submit="submit2", at=2900))
    assert [(f.kind, f.host, f.active) for f in run.findings.values()] == [("silent_host", "submit1", True)]
    assert [incident.state for incident in run.incidents] == ["open", "open"]
    run.one_by_one(beats("submit2", range(3000, 7500, 30)))
    assert run.incidents[0].resolution.startswith("Closed unverified: submit1 fell silent")
    assert [f.active for f in run.findings.values()] == [False]


def test_a_silence_ends_when_the_host_is_heard():
    run = Run().one_by_one([*beats("a", [0]), *beats("b", range(0, 600, 30)), *beats("a", [600])])
    assert [(f.host, f.active, f.seconds) for f in run.findings.values()] == [("a", False, 600)]


def test_an_outage_of_the_broker_makes_no_host_silent():
    assert Run().one_by_one([*beats("a", [0]), *beats("b", [0, 5000, 5030]), *beats("a", [5040])]).findings == {}


def test_revision_below_the_threshold_withdraws():
    storm = failures(5, LOST, on="h")
    run = Run().feed(storm, [replace(storm[2], outcome="completed", cause=None)])
    assert [incident.state for incident in run.by_id.values()] == ["withdrawn"]
    assert set(run.members.values()) == {None}
    assert [incident.state for incident in run.feed([storm[2]]).by_id.values()] == ["open"]


def test_late_logs_leave_the_announced_id_as_an_alias():
    storm = failures(12, DISK, on="h")
    run = Run().feed(storm[6:])
    announced = run.incidents[0].id
    second = run.feed(storm[3:6]).incidents[0].id
    (incident,) = run.feed(storm[:3]).incidents
    assert incident.aliases == (announced, second)
    assert run.by_id[announced].state == run.by_id[second].state == "merged"
    assert incident.id == detect(storm).incidents[0].id


def test_a_revised_cause_keeps_the_incident():
    storm = failures(8, LOST, on="h")
    run = Run().feed(storm).one_by_one([replace(each, **DISK, ran=False) for each in reversed(storm)])
    (incident,) = run.incidents
    assert incident.cause == "disk_full"
    assert all(other.state == "merged" for other in run.by_id.values() if other is not incident)


def test_a_job_that_retries_for_hours_is_a_loop():
    retries = failures(52, BROKEN, job="4.0", every=900)
    run = Run().feed(successes(500, every=90, cluster=2)).one_by_one(retries[:7])
    assert run.incidents == []
    (incident,) = run.one_by_one(retries[7:]).finish().incidents
    assert (incident.pattern, incident.key, incident.attempts) == ("retry_loop", "submit1#4.0", 52)
    assert (incident.opened, incident.reopened) == (retries[7].failed_at, 0)
    assert incident.evidence[0] == "The job failed 52 times in 12 h 45 min without ever running."


def test_slow_loops_of_one_cluster_are_one_incident():
    run = detect(*(failures(9, BROKEN, job=f"4.{n}", at=n * 400, every=3600) for n in range(9)))
    assert run.culprits == [("cluster", "submit1#4")]


def test_a_job_that_runs_between_failures_is_no_loop():
    assert detect(failures(20, LOST, job="4.0", every=3000)).incidents == []


def test_a_new_storm_opens_at_its_fifth_failure_among_many_unrelated_ones():
    noise = [failure(n, MISSING, file=f"/u{n}/in", cluster=100 + n, owner=f"u{n}") for n in range(300)]
    run = Run().feed([status("submit1", 300, last_heard=START + 300)], noise).finish()
    storm = [failure(300 + n, MISSING, file="/data/ref.fa", cluster=n) for n in range(5)]
    assert run.one_by_one(storm).culprits == [("file", "/data/ref.fa")]
