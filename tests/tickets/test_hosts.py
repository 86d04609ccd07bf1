"""What hosts' clocks, absences and silence mean for tickets."""

import pytest

from pipeline.settings.detect import DetectSettings
from schemas.records import HostStatus
from schemas.silence import Silence
from tests.tickets.bench import Bench, storm

HOUR, DAY = 3600, 86400
SUBMIT, EXECUTE = "submit.example.org", "exec.example.org"


def status(now, host=SUBMIT, **fields):
    daemons = ("schedd", "shadow") if host.startswith("submit") else ("schedd", "startd", "starter")
    usual = {"last_heard": now, "daemons": daemons, "heartbeat_interval": 30}
    return HostStatus(pool="default", host=host, **{**usual, **fields})


def beat(bench, seconds, *hosts, expect_former=True, **fields):
    """Lets time pass while these hosts send heartbeats."""
    for _ in range(seconds // 10):
        bench.submit(statuses=[status(bench.clock(), host, **fields) for host in hosts])
        bench.memory.check_hosts(DetectSettings(), expect_former, bench.clock())
        bench.run(10)


@pytest.mark.parametrize(
    ("age", "stamp_error", "state"),
    [
        (6 * HOUR, -6 * HOUR, "open"),
        (6 * HOUR, None, "history"),
        (9 * HOUR, -6 * HOUR, "history"),
        (3 * HOUR, -6 * HOUR, "history"),
        (0, DAY, "open"),
    ],
    ids=["another zone", "old logs", "old in that zone", "one stray old stamp", "one stray future stamp"],
)
def test_age_goes_by_the_stamps_that_the_host_writes_now(bench, clock, age, stamp_error, state):
    bench.submit(storm(clock() - age))
    beat(bench, 60, SUBMIT, stamp_error=stamp_error)
    assert bench.state() == state
    assert state == "open" or "check logs.timezone" in bench.delivery().reason


def test_a_storm_stays_news_though_the_clock_is_put_right_and_the_service_restarts(bench, clock):
    bench.submit(storm(clock() - DAY), statuses=[status(clock(), stamp_error=-DAY)])
    bench.restart()
    beat(bench, 60, SUBMIT, stamp_error=0)
    assert bench.state() == "open"


def test_a_lease_that_has_just_run_out_is_news(bench, clock):
    bench.submit(storm(clock() - 2 * HOUR, last_ended=clock()))
    bench.run(30)
    assert bench.state() == "open"


def test_a_storm_that_ended_before_the_start_gets_an_open_ticket_if_its_fault_may_remain(bench, github, clock):
    for id_, may_remain in (("unproven", True), ("recovered", False)):
        bench.submit(storm(clock() - 1200, id_, state="resolved", fault_may_remain=may_remain))
    bench.run(600)
    assert (bench.state("unproven"), bench.state("recovered")) == ("open", "history")
    bench.run(600)
    assert [ticket.closed for ticket in github.tickets] == [True]


def test_a_storm_from_while_the_service_was_down_is_news_and_an_earlier_one_is_not(bench, clock):
    beat(bench, 10)
    clock.now += 2 * DAY
    bench.restart()
    for id_, age in (("missed", DAY), ("earlier", 3 * DAY)):
        bench.submit(storm(clock() - age, id_, state="resolved", fault_may_remain=True))
    bench.run(30)
    assert (bench.state("missed"), bench.state("earlier")) == ("open", "history")


@pytest.mark.parametrize("away", ["submit2", EXECUTE])
def test_a_ticket_waits_for_a_host_that_is_away_and_turns_two_incidents_into_one(bench, github, away):
    beat(bench, 60, SUBMIT, away)
    bench.open("a1")
    bench.open("b2")
    beat(bench, 90, SUBMIT)
    assert (bench.state("a1"), f"logs of {away}," in bench.delivery("a1").reason) == ("waiting", True)
    beat(bench, 20, SUBMIT, away)
    bench.change("b2", aliases=("a1",))
    beat(bench, 20, SUBMIT, away)
    assert (bench.state("b2"), len(github.tickets)) == ("open", 1)


@pytest.mark.parametrize(
    ("hosts", "fields", "seconds"),
    [
        ([SUBMIT, EXECUTE, "other"], {}, 30),
        ([SUBMIT, EXECUTE], {}, 30),
        ([SUBMIT], {}, 180),
        ([SUBMIT, EXECUTE], {"lag_bytes": 10**7}, 180),
    ],
    ids=["all there", "an unaffected host away", "an affected host gone for good", "lagging"],
)
def test_how_long_a_ticket_waits(bench, github, clock, hosts, fields, seconds):
    beat(bench, 60, SUBMIT, EXECUTE, "other")
    began = clock()
    bench.open()
    beat(bench, 200, *hosts, **fields)
    assert github.tickets[0].created - began == pytest.approx(seconds, abs=1.5)


@pytest.mark.parametrize("restart", [False, True])
def test_an_outage_of_our_own_does_not_use_up_a_tickets_wait(bench, github, restart):
    beat(bench, 60, SUBMIT, EXECUTE)
    bench.open()
    bench.run(10)
    if restart:
        bench.restart()
        bench.memory.await_former_hosts()
    bench.run(240)
    beat(bench, 20, "other")
    assert bench.state() == "waiting"
    bench.change(state="withdrawn")
    beat(bench, 60, SUBMIT, EXECUTE)
    assert github.tickets == []


def test_a_ticket_goes_in_the_end_although_no_logs_come(bench, github, clock):
    beat(bench, 60, SUBMIT)
    began = clock()
    bench.open()
    bench.run(1000)
    assert github.tickets[0].created - began == pytest.approx(900, abs=1.5)


def test_silent_submit_hosts_share_one_ticket_through_a_restart_and_a_relapse(bench, github):
    hosts = [f"submit{number}" for number in range(20)]
    beat(bench, 60, *hosts)
    beat(bench, 290, *hosts[:10])
    assert github.tickets == []
    beat(bench, 60, *hosts[:10])
    bench.restart()
    beat(bench, 400)
    [ticket] = github.tickets
    assert "no logs from submit host submit0, submit1, submit10 and 17 more" in ticket.title
    beat(bench, 60, *hosts)
    assert (ticket.closed, "Heartbeats arrive again" in ticket.comments[-1]) == (True, True)
    beat(bench, 400, *hosts[1:])
    assert [ticket.closed for ticket in github.tickets] == [False]


def test_execute_hosts_and_hosts_without_heartbeats_leave_without_a_ticket(bench, github):
    beat(bench, 60, EXECUTE, "pilot")
    beat(bench, 10, SUBMIT, heartbeat_interval=None)
    beat(bench, 600)
    assert github.requests == []


@pytest.mark.parametrize(("expect_former", "tickets"), [(True, 1), (False, 0)], ids=["worker", "watch"])
def test_a_submit_host_that_died_while_the_service_was_down(bench, github, clock, expect_former, tickets):
    beat(bench, 60, SUBMIT)
    clock.now += DAY
    bench.restart()
    beat(bench, 290, expect_former=expect_former)
    assert github.tickets == []
    beat(bench, 60, expect_former=expect_former)
    assert len(github.tickets) == tickets


def test_a_host_that_stays_silent_past_its_silence_gets_its_ticket_and_is_given_up_in_the_end(github, clock):
    bench, now = Bench({"github": github.settings()}, clock), clock()
    bench.memory.note_silences([Silence(id="s", starts=now, ends=now + 900, updated=now, key=SUBMIT)], now)
    beat(bench, 10, SUBMIT)
    beat(bench, 880)
    assert github.tickets == []
    beat(bench, 20)
    clock.now += 7 * DAY
    beat(bench, 60)
    assert [(ticket.closed, "left the pool" in ticket.comments[0]) for ticket in github.tickets] == [(True, True)]
