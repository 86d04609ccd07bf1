"""Each tracker through a ticket's whole life: a real Request Tracker, and fakes of the hosted ones."""

import pytest
from msgspec.structs import replace

from pipeline.tickets.check import check_targets
from pipeline.tickets.entries import Ticket
from pipeline.tickets.journal import MemoryJournal
from tests.tickets.bench import SHARE, Bench, settings_for, shows_the_work, storm
from tests.tickets.fakes.jira import FakeJira
from tests.tickets.fakes.server import SECRET_VARIABLE
from tests.tickets.servers import RtView


def bench_for(tracker, clock, **options):
    patience = {"timeout": 120} if isinstance(tracker, RtView) else {}  # its first ticket loads much of RT
    return Bench({"it": tracker.settings()}, clock, **patience, **options)


def test_whole_lifecycle(tracker, clock):
    bench = bench_for(tracker, clock, grafana_url="https://grafana.example.org/")
    bench.open()
    bench.run(29)
    assert (tracker.tickets, bench.state()) == ([], "waiting")
    bench.run(1)
    [ticket] = tracker.tickets
    assert f"directory {SHARE}: an input file is missing" in ticket.title
    assert SHARE in ticket.body
    assert shows_the_work(ticket.body)
    assert (bench.state(), ticket.closed) == ("open", False)
    assert bench.delivery().url.endswith(str(ticket.number))

    bench.fail_more(kind="file_server", key=r"\\files1", attempts=9)
    bench.run(60)
    [ticket] = tracker.tickets
    assert r"file server \\files1: " in ticket.title
    assert "The culprit is now file server" in ticket.comments[0]

    bench.restart()
    bench.resolve()
    bench.run(60)
    [ticket] = tracker.tickets
    assert "Jobs have since succeeded" in ticket.comments[1]
    assert (bench.state(), ticket.closed) == ("closed", True)

    bench.relapse()
    bench.run(60)
    [ticket] = tracker.tickets
    assert "Failing again" in ticket.comments[2]
    assert (bench.state(), ticket.closed) == ("open", False)

    bench.change(state="withdrawn", resolution="Recovered: every job reconnected")
    bench.run(3600)
    [ticket] = tracker.tickets
    assert len(ticket.comments) == 4
    assert "Recovered: every job reconnected. Nothing needs to be done." in ticket.comments[3]
    assert ticket.closed


def test_a_ticket_that_a_person_closed_stays_closed(tracker, clock):
    bench = bench_for(tracker, clock)
    bench.open()
    bench.run(30)
    tracker.close_by_hand(tracker.tickets[0].number)
    bench.fail_more(attempts=500, severity="critical")
    bench.run(1000)
    bench.restart()
    bench.resolve()
    bench.run(60)
    assert tracker.tickets[0].comments == []
    bench.relapse()
    bench.run(60)
    [ticket] = tracker.tickets
    assert (bench.state(), ticket.closed, len(ticket.comments)) == ("closed_by_person", True, 1)


class Crash(BaseException):
    pass


def test_a_crash_between_the_create_and_its_record(tracker, clock):
    bench = bench_for(tracker, clock)
    target = bench.senders[0].target

    def create_and_crash(message, guard, create=target.create):
        create(message, guard)
        raise Crash

    target.create = create_and_crash
    bench.open()
    with pytest.raises(Crash):
        bench.run(30)
    bench.restart()
    bench.resolve()
    bench.run(600)
    [ticket] = tracker.tickets
    assert (bench.state(), ticket.closed, len(ticket.comments)) == ("closed", True, 1)


def test_without_a_journal_it_looks_before_it_creates(tracker, clock):
    incident = storm(clock())
    for _ in range(2):
        bench = bench_for(tracker, clock, journal=MemoryJournal())
        bench.submit(incident)
        bench.run(100)
        assert (len(tracker.tickets), bench.state()) == (1, "open")


def test_a_key_in_log_text_does_not_answer_a_search(tracker, clock):
    bench = bench_for(tracker, clock, journal=MemoryJournal())
    key = Ticket(target="it", pool="default", incident_id="b2", admitted=0).key
    bench.open("a1", key=f"/data/[{key}]", title=f"<!-- condorscope {key} -->")
    bench.run(100)
    bench.open("b2")
    bench.run(100)
    assert len(tracker.tickets) == 2


def test_check_sends_nothing_and_notices_a_wrong_secret(tracker, monkeypatch):
    settings = settings_for({"it": tracker.settings()})
    assert [check.ok for check in check_targets(settings)] == [True]
    monkeypatch.setenv(SECRET_VARIABLE, "1-1-0123456789abcdef0123456789abcdef")
    [check] = check_targets(settings)
    assert not check.ok
    assert "check the secret" in check.message
    assert "0123456789abcdef" not in check.message
    assert tracker.tickets == []


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_lost_reply_gives_one_ticket_in_spite_of_search_lag(hosted, clock, when):
    bench = bench_for(hosted, clock)
    hosted.stall_create(when).drop()
    bench.open()
    bench.run(70)
    assert (len(hosted.tickets), bench.state()) == (when == "after", "retrying")
    bench.run(60)
    assert (len(hosted.tickets), bench.state()) == (1, "open")


def test_throttling_is_waited_out_without_further_requests(hosted, clock):
    bench = bench_for(hosted, clock)
    hosted.throttle(150)
    bench.open("a1")
    bench.open("b2")
    bench.run(149)
    assert len(hosted.requests) == 1
    bench.run(2)
    assert len(hosted.tickets) == 2


def test_a_burst_past_the_trackers_rate_arrives_whole(github, clock):
    bench = bench_for(github, clock, max_new=1000)
    bench.submit(*(replace(storm(clock()), id=f"i{number}") for number in range(110)))
    bench.run(60)
    assert len(github.tickets) == 80
    bench.run(60)
    assert len(github.tickets) == 110
    # The oldest is on the second page by now.
    clock.now += 60
    oldest = Ticket(target="it", pool="default", incident_id="i0", admitted=0)
    assert bench.senders[0].target.find(oldest.key, clock()).id == "1"


def test_jira_names_the_transitions_when_ours_is_missing(start, clock):
    jira = start(FakeJira)
    bench = Bench({"it": {**jira.settings(), "close_transition": "Resolve"}}, clock)
    bench.open()
    bench.run(30)
    bench.resolve()
    bench.run(3 * 3600)
    assert bench.state() == "failed"
    assert bench.delivery().error == "set close_transition to a transition that OPS-1 offers: Start, Finish"
    assert len(jira.tickets[0].comments) == 1
    bench.relapse()
    bench.run(30)
    assert (bench.state(), len(jira.tickets[0].comments)) == ("open", 2)


def test_rt_refusing_to_close_is_a_visible_failure(rt, clock, monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, rt.server.tokens["limited"])
    bench = bench_for(rt, clock)
    bench.open()
    bench.run(30)
    bench.resolve()
    bench.run(60)
    assert (bench.state(), rt.tickets[0].closed) == ("failed", False)
    assert "Permission Denied" in bench.delivery().error


def test_jira_behind_the_api_gateway_links_to_the_site(start, clock):
    bench = Bench({"it": start(FakeJira, gateway=True).settings()}, clock)
    bench.open()
    bench.run(30)
    assert bench.delivery().url == "https://example.atlassian.invalid/browse/OPS-1"


def test_jiras_empty_answer_to_an_expired_token_is_not_taken_for_no_ticket(start, clock):
    jira = start(FakeJira)
    bench = Bench({"it": jira.settings()}, clock)
    jira.stall_create("after").drop()
    bench.open()
    bench.run(30)
    jira.token_expired = True
    bench.run(1800)
    assert (bench.state(), "may have expired" in bench.delivery().error) == ("failed", True)
    jira.token_expired = False
    bench.run(3600)
    assert (bench.state(), len(jira.tickets)) == ("open", 1)


def test_a_transferred_github_issue_is_followed_and_closed(bench, github):
    bench.open()
    bench.run(30)
    github.moved_to = f"{github.url}/repositories/42"
    bench.resolve()
    bench.run(30)
    assert (bench.state(), github.tickets[0].closed, len(github.tickets[0].comments)) == ("closed", True, 1)


def test_the_token_follows_no_transfer_to_another_server(bench, github, start):
    bench.open()
    bench.run(30)
    other = start(type(github))
    github.moved_to = f"{other.url}/repositories/42"
    bench.resolve()
    bench.run(30)
    assert (bench.state(), other.requests) == ("failed", [])
