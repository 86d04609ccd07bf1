"""Execute hosts that fail together, and the submit hosts and clusters that they can pass for."""

import pytest

from tests.detect.support import DISK, FROZEN, LOST, START, Run, attempt, failure, failures, status, successes

AT = 3610  # when the hosts are lost
CUT = LOST | {"suspects": ("execute_host", "submit_host", "job", "cluster")}
TWO = ("submit1", "submit2")
REFUSED = CUT | {"cause": "auth_failed", "side": "execute", "ran": False}


def names(count, rack="r"):
    return [f"{rack}{n:02}" for n in range(count)]


def lost(hosts, slots=8, *, at=AT, how=CUT, submits=("submit1",), clusters=5, spread=40):
    """Each slot's job had run for an hour."""
    return [
        failure(
            at + (7 * slot + 3 * n) % spread,
            how,
            on=host,
            submit=submits[slot % len(submits)],
            cluster=(slot + n) % clusters,
            started=START + at - 3600,
            seconds_lost=3600 + (7 * slot + 3 * n) % spread,
        )
        for n, host in enumerate(hosts)
        for slot in range(slots)
    ]


def ran(hosts, start=0, end=AT + 120, **fields):
    return [attempt(start, ended=START + end, outcome="completed", ran=True, on=host, **fields) for host in hosts]


def rest_of_the_pool():
    """Another submit host's jobs, running for two days on other hosts."""
    return [attempt(-2 * 86400, ran=True, on=host, submit="submit9") for host in names(12, "rest")]


def pool(**settings):
    """Both submit hosts have jobs that run on elsewhere."""
    others = [
        attempt(-9000, ran=True, ended=None, on=host, submit=submit, cluster=0)
        for host in names(12, "rest")
        for submit in TWO
    ]
    return Run(**settings).feed(rest_of_the_pool(), others)


def detect(*parts):
    return pool().feed(*parts).finish()


def alone(*parts):
    """The submit hosts have no other jobs."""
    return Run().feed(rest_of_the_pool(), *parts).finish()


def gist(run):
    return sorted((incident.kind, incident.hosts, incident.attempts) for incident in run.incidents)


@pytest.mark.parametrize("clusters", [1, 5])
@pytest.mark.parametrize(("hosts", "slots"), [(3, 8), (40, 8), (40, 1), (2, 3)])
def test_where_a_submit_host_ran_only_on_the_lost_hosts_both_are_named(hosts, slots, clusters):
    run = alone(lost(names(hosts), slots, clusters=clusters), successes(200, at=AT, submit="submit2"))
    assert gist(run) == [("submit_host", hosts, hosts * slots)]
    (incident,) = run.incidents
    assert f"on submit host submit1 (or {hosts} execute hosts may be at fault)" in incident.title
    assert any(line.startswith(f"Not ruled out: {hosts} execute hosts") for line in incident.evidence)
    assert not any("execute hosts" in line for line in incident.ruled_out)


def test_two_lost_hosts_are_two_incidents_and_not_their_idle_submit_host():
    assert detect(lost(["a", "b"])).culprits == [("execute_host", "a"), ("execute_host", "b")]


def test_one_lost_host_is_named_alone():
    (incident,) = detect(lost(["a"])).incidents
    assert (incident.kind, incident.key, incident.title) == (
        "execute_host",
        "a",
        "8 attempts failed on execute host a: why",
    )


def test_earlier_strays_do_not_make_one_lost_host_a_group():
    assert gist(detect(lost(["a"]), lost(names(3), 1, at=AT - 400))) == [("execute_host", 1, 8)]


def test_a_loss_is_never_shared_out_between_a_submit_host_and_its_execute_hosts():
    big, small = names(3), names(9, "small")
    others = [*lost(big, 2, submits=("submit2",)), *ran(small[:3], submit="submit2")]
    assert gist(detect(lost(big), lost(small, 2), others)) == [("execute_host", 12, 48)]


def test_a_rack_is_one_incident_that_names_its_hosts():
    run = detect(lost(names(40), submits=("submit1", "submit2")), successes(600, at=AT, every=1))
    (incident,) = run.incidents
    assert incident.title == "320 attempts failed on 40 execute hosts together (r00 and 39 more): why"
    assert (incident.kind, incident.key, incident.execute_hosts) == ("execute_host", "r00", tuple(names(40)))
    assert incident.evidence[0] == "320 attempts on these hosts failed, while none ran on."
    assert "Not one submit host: 2 are affected." in incident.ruled_out
    assert "rack, switch" in incident.next_step
    assert len(run.members) == 320


def test_a_submit_host_whose_jobs_ran_on_elsewhere_is_ruled_out():
    (incident,) = detect(lost(names(5)), ran(names(9, "other"))).incidents
    assert incident.hosts == 5
    assert "Not submit host submit1 as a whole: 21 of its attempts ran on meanwhile." in incident.ruled_out
    assert "submit1" not in incident.next_step


@pytest.mark.parametrize("slots", [1, 8])
def test_a_submit_host_alone_is_blamed_once_other_jobs_outlive_its_own_on_the_same_hosts(slots):
    run = alone(lost(names(40), slots))
    (doubtful,) = run.incidents
    (incident,) = run.feed(ran(names(4), submit="submit2", end=AT + 400)).finish().incidents
    assert (incident.id, incident.title) == (doubtful.id, f"{40 * slots} attempts failed on submit host submit1: why")
    assert incident.next_step.startswith("Start with submit1 and its network")
    assert "Not the execute hosts: 4 attempts there ran on meanwhile." in incident.ruled_out


def test_a_submit_host_is_blamed_on_its_own_logs_word():
    (incident,) = alone(lost(names(9), how=FROZEN)).incidents
    assert incident.title == "72 attempts failed on submit host submit1: why"


@pytest.mark.parametrize(("start", "end"), [(0, AT - 10), (AT + 70, AT + 200)])
def test_jobs_that_ended_before_the_loss_or_began_after_the_reboot_clear_no_execute_host(start, end):
    (incident,) = alone(lost(names(9)), ran(names(9), start, end, submit="submit2")).incidents
    assert "or 9 execute hosts" in incident.title


def test_stray_failures_on_healthy_hosts_neither_accuse_the_submit_host_nor_join_the_rack():
    healthy = names(40, "other")
    run = detect(lost(names(20)), lost(healthy[:4], 1), ran(healthy, submit="submit2"), ran(healthy))
    assert gist(run) == [("execute_host", 20, 160)]


def test_a_flaky_switch_is_no_submit_hosts_fault():
    hosts = names(20)
    run = detect(lost(hosts, 4, submits=("s1", "s2")), ran(hosts, submit="s1"), ran(hosts, submit="s2"))
    assert gist(run) == [("execute_host", 20, 80)]


def test_hosts_with_few_jobs_join_their_rack():
    run = detect(lost(names(4)), lost(["small"], 2), lost(["late"], 2, at=AT + 500), successes(900, at=AT, every=1))
    assert [incident.execute_hosts for incident in run.incidents] == [(*names(4), "small")]


def test_racks_lost_at_different_times_stay_apart_and_a_relapse_reopens():
    busy = successes(4000, at=AT - 100, every=1)
    run = detect(lost(names(5)), lost(names(6, "s"), at=AT + 480), lost(names(5), at=AT + 2400), busy)
    assert [(each.hosts, each.reopened) for each in run.incidents] == [(5, 1), (6, 0)]


def test_a_rack_that_spans_two_periods_is_one_incident_throughout():
    storm = sorted(lost(names(40), at=3540, spread=150), key=lambda each: each.failed_at)
    run = pool().one_by_one(storm).finish()
    assert gist(run) == [("execute_host", 40, 320)]
    assert {each.kind for each in run.output if hasattr(each, "kind")} == {"execute_host"}
    assert {each.state for each in run.by_id.values()} <= {"open", "merged"}
    assert run.outcome() == detect(storm).outcome()


def test_a_few_black_holes_stay_apart_and_many_are_one_incident():
    def black_holes(count):
        storms = [failures(120, DISK, on=host, at=n * 200, every=30) for n, host in enumerate(names(count))]
        return gist(detect(*storms))

    assert black_holes(4) == [("execute_host", 1, 120)] * 4
    assert black_holes(30) == [("execute_host", 30, 3600)]


def test_a_submit_host_refused_everywhere_is_the_only_culprit_once_others_are_accepted():
    refused = [failure(n * 2, REFUSED, on=f"e{n % 30}", cluster=n % 7) for n in range(900)]
    assert "submit1 (or 30 execute hosts may be at fault)" in detect(refused).incidents[0].title
    accepted = [each for n in range(30) for each in successes(20, at=n, every=100, on=f"e{n}", submit="submit2")]
    assert [each.title for each in detect(refused, accepted).incidents] == [
        "900 attempts failed on submit host submit1: why"
    ]


def test_a_rack_stays_open_until_each_host_has_succeeded_or_been_heard():
    run = detect(lost(names(4)), ran(names(2), 4000, 4100), [status("submit1", 9000), status("r02", 9000)])
    assert run.incidents[0].state == "open"
    (incident,) = run.feed(ran(["r03"], 4500, 4600)).finish().incidents
    assert (incident.state, incident.resolution) == (
        "resolved",
        "No failure for 15 min, and 3 of 4 hosts checked have since started a job well. Not yet: r02.",
    )


def test_a_forgotten_rack_stays_one_incident():
    run = pool(max_attempts=200).feed(lost(names(12)), successes(600, at=AT + 600, every=2))
    assert gist(run.feed(lost(names(12)[5:], at=AT + 2400)).finish()) == [("execute_host", 12, 152)]
    assert "12 execute hosts" in run.incidents[0].title


def test_a_burst_of_refusals_is_weighed_against_the_starts_of_its_own_minute():
    refused = [failure(20, REFUSED, on=f"e{n % 3}", cluster=n % 2) for n in range(11)]
    accepted = ran(["e0", "e1", "e1"], start=20, end=40, submit="submit2")
    assert alone(refused, accepted).culprits == [("submit_host", "submit1")]


def test_a_submit_host_that_alone_loses_the_whole_pool_is_blamed_until_its_other_jobs_are_known():
    run = Run().feed(lost(names(40))).finish()
    (incident,) = run.incidents
    assert (incident.kind, incident.key) == ("submit_host", "submit1")
    assert incident.next_step == "Start with submit1 and its network. Check 40 execute hosts too."
    (later,) = run.feed(ran(names(9, "other"))).finish().incidents
    assert (later.id, later.kind, later.hosts) == (incident.id, "execute_host", 40)


def test_submit_hosts_that_all_lose_the_whole_pool_are_not_blamed():
    assert gist(Run().feed(lost(names(40), submits=("submit1", "submit2"))).finish()) == [("execute_host", 40, 320)]


def test_a_host_that_lacks_what_jobs_find_elsewhere_is_at_fault_and_not_their_owners():
    missing = DISK | {"cause": "input_missing", "side": "user", "suspects": ("cluster", "execute_host")}
    unmounted = [failure(n, missing, on="bare", cluster=n % 4, owner=f"user{n % 4}") for n in range(12)]
    elsewhere = [each for n in range(4) for each in successes(20, every=1, cluster=n)]
    (incident,) = detect(unmounted, elsewhere).incidents
    assert (incident.kind, incident.key, incident.side) == ("execute_host", "bare", "execute")


CRASH = CUT | {"cause": "daemon_crash", "side": "execute", "suspects": ("execute_host",)}


@pytest.mark.parametrize("at", [0, AT + 1500], ids=["before", "after"])
def test_a_lost_rack_does_not_swallow_a_members_own_fault(at):
    crashing = failures(600, CRASH | {"ran": False}, on="r07", at=at, every=5)
    run = detect(lost(names(20), submits=TWO), crashing, successes(7000, every=1))
    assert sorted((each.cause, each.hosts) for each in run.incidents) == [("connection_lost", 20), ("daemon_crash", 1)]


def test_a_host_with_another_cause_at_the_same_moment_is_not_of_the_rack():
    killed = lost(["oom"], 30, at=AT + 60, submits=TWO, how=CRASH)
    run = detect(lost(names(20), submits=TWO), killed, successes(3000, at=AT - 600, every=1))
    assert gist(run) == [("execute_host", 1, 30), ("execute_host", 20, 160)]


@pytest.mark.parametrize(
    "later",
    [
        lambda: lost(names(60), 2, at=AT + 3000, submits=("submit2",)),
        lambda: lost(names(60)[20:30], at=AT + 3000, submits=TWO),
        lambda: [*lost(names(60, "s"), at=AT + 1800, submits=TWO), *lost(["r03"], 2, at=AT + 1800, submits=TWO)],
    ],
    ids=["another submit host", "a part of the hosts", "one host in common"],
)
def test_a_later_loss_is_no_relapse_because_hosts_are_shared(later):
    others = [attempt(0, ran=True, on=host, submit="submit9") for host in names(60, "z")]
    assert len(detect(others, lost(names(60), 2), later()).incidents) == 2


def test_a_trickle_keeps_a_group_open():
    storm = [failures(40, DISK, on=host, every=30) for host in names(12)]
    trickle = [failures(30, DISK, on=host, at=1300, every=240) for host in names(12)]
    run = detect(*storm, *trickle, [status(host, 8300) for host in ("submit1", *names(12))])
    assert [(each.state, each.hosts, each.attempts) for each in run.incidents] == [("open", 12, 840)]


def test_a_host_that_long_outlasts_its_group_is_named():
    storm = [failures(20, DISK, on=host, every=30) for host in names(10)]
    (incident,) = detect(*storm, failures(400, DISK, on="r05", at=1200, every=25)).incidents
    assert (incident.hosts, incident.attempts) == (10, 600)
    assert "In its last 30 min, only r05 failed." in incident.evidence
