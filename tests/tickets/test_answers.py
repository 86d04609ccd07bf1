"""What an acknowledgement, a note or a dispute does to a ticket."""

import pytest
from msgspec.structs import replace

from pipeline.tickets.state import KEEP_SECONDS
from schemas.records import Command, OwnerJobs
from tests.tickets.bench import Bench
from tests.tickets.fakes.webhook import FakeReceiver
from tests.tickets.test_text import AWKWARD
from tests.tickets.test_trackers import Crash, bench_for


@pytest.fixture
def taken(bench, github):
    """The comments of an open ticket that ana has acknowledged, from then on."""
    bench.open()
    bench.run(30)
    bench.answer("ack", "looking")
    bench.run(0)
    comments = github.tickets[0].comments
    assert "Acknowledged by ana at " in comments.pop()
    return comments


def test_an_acknowledged_ticket_stays_quiet_through_a_restart_and_still_closes(bench, github, taken):
    bench.restart()
    bench.fail_more(attempts=900, hosts=40)
    bench.run(3000)
    assert taken == []
    bench.resolve()
    bench.run(30)
    assert (len(taken), github.tickets[0].closed) == (1, True)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"severity": "major"}, "it has become more severe"),
        ({"key": "/other"}, "the culprit has changed"),
        ({"cause": "input_unreadable"}, "the cause has changed"),
    ],
)
def test_what_ends_an_acknowledgement_is_told_at_once(bench, taken, change, why):
    bench.fail_more(**change)
    bench.run(30)
    [comment] = taken
    assert f"The acknowledgement no longer holds: {why}." in comment
    bench.fail_more(attempts=900)
    bench.run(900)
    assert "900 failed attempts" in taken[1]


def test_a_relapse_reopens_an_acknowledged_ticket(bench, github, taken):
    bench.resolve()
    bench.run(30)
    bench.relapse()
    bench.run(30)
    assert ("failed again after it was resolved" in taken[1], github.tickets[0].closed) == (True, False)


def test_an_incident_that_is_handed_back_is_reported_again(bench, taken):
    bench.fail_more(attempts=900)
    bench.answer("unack", "going to bed")
    bench.run(900)
    assert ["Handed back by ana" in taken[0], "900 failed attempts" in taken[1], len(taken)] == [True, True, 2]


def test_an_acknowledgement_follows_a_new_id(bench, taken):
    bench.open("b2", aliases=("a1",), attempts=900)
    bench.change("a1", state="merged")
    bench.run(3000)
    assert taken == []


def test_an_acknowledgement_of_the_new_culprit_does_not_leave_the_old_one_in_the_title(bench, github):
    bench.open(key="/a")
    bench.run(30)
    bench.fail_more(key="/b")
    bench.answer("ack")
    bench.run(30)
    assert " /b: " in github.tickets[0].title


def test_an_incident_that_is_taken_on_before_its_ticket_pages_nobody_until_it_gets_worse(github, clock, tmp_path):
    bench = Bench({"it": github.settings(), "notes": {"type": "files", "directory": str(tmp_path)}}, clock)
    bench.open()
    bench.answer("ack")
    bench.run(600)
    assert (github.tickets, bench.state(), "ana took it on" in bench.delivery().reason) == ([], "acknowledged", True)
    assert "Acknowledged by ana" in (tmp_path / "a1.md").read_text()
    bench.fail_more(severity="critical")
    bench.run(600)
    [ticket] = github.tickets
    assert ("Acknowledged by ana" in ticket.body, "no longer holds" in ticket.body, ticket.comments) == (True, True, [])


def test_answers_reach_a_silenced_or_closed_ticket_in_order_and_reopen_nothing(bench, github):
    bench.open()
    bench.run(30)
    bench.silence(86400)
    bench.answer("dispute", "the mount is stale", right_kind="execute_host", right_key="exec2")
    bench.answer("note", "first")
    bench.resolve()
    bench.run(30)
    bench.answer("note", "second")
    bench.run(30)
    [ticket] = github.tickets
    texts = ["the culprit is execute host exec2; the mount is stale", "first", "Resolved", "second"]
    assert [text in comment for text, comment in zip(texts, ticket.comments, strict=True)] == [True] * 4
    assert (ticket.closed, bench.state()) == (True, "closed")


def test_a_note_shows_on_later_incidents_with_that_culprit_alone(bench, github):
    bench.open("a1", key="/cvmfs")
    bench.answer("note", "remounted the mount")
    bench.resolve("a1")
    bench.run(86400)
    bench.open("b2", key="/cvmfs")
    bench.open("c3", key="/other")
    bench.open("d4", key="/cvmfs", pool="other")
    bench.run(30)
    assert ["Last time: remounted the mount (ana, " in ticket.body for ticket in github.tickets] == [True, False, False]


def test_an_answer_to_a_folded_incident_goes_to_the_overflow_ticket(github, clock):
    bench = Bench({"it": github.settings()}, clock, max_new=1)
    bench.open("a1")
    bench.open("b2")
    bench.run(30)
    bench.answer("ack", incident_id="b2")
    bench.fail_more("b2", attempts=900)
    bench.run(3000)
    [comment] = github.ticket(bench.delivery("b2").ticket_id).comments
    assert "Incident b2: Acknowledged by ana" in comment


def test_a_crash_after_an_answers_comment_posts_it_once(tracker, clock):
    crash_around_a_comment(tracker, clock, arrives=True, news="answer")


@pytest.mark.parametrize(("arrives", "news"), [(False, "answer"), (False, "ending"), (True, "ending")])
def test_a_crash_around_any_comment_loses_nothing_and_posts_once(hosted, clock, arrives, news):
    crash_around_a_comment(hosted, clock, arrives, news)


def crash_around_a_comment(tracker, clock, arrives, news):
    bench = bench_for(tracker, clock)
    bench.open()
    bench.run(30)
    target = bench.senders[0].target

    def post_and_crash(ref, message, update=target.update):
        if arrives:
            update(ref, message)
        raise Crash

    target.update = post_and_crash
    bench.answer("ack", "first") if news == "answer" else bench.resolve()
    with pytest.raises(Crash):
        bench.run(30)
    bench.restart()
    bench.answer("note", "second")
    bench.run(600)
    words = ("Acknowledged" if news == "answer" else "Resolved", "second")
    [ticket] = tracker.tickets
    assert [sum(word in comment for comment in ticket.comments) for word in words] == [1, 1]


def test_an_answer_stays_text(hosted, clock):
    bench = bench_for(hosted, clock)
    bench.open()
    bench.run(30)
    for text in AWKWARD:
        bench.answer("note", text, author=text)
    bench.run(1)
    assert (len(hosted.tickets[0].comments), hosted.mentions) == (len(AWKWARD), [])


def test_a_webhook_gets_the_answers_and_the_commands_as_data(start, clock):
    receiver = start(FakeReceiver)
    bench = Bench({"hook": receiver.settings()}, clock)
    bench.open(commands=(Command(stage="stop", purpose="Drain it", host=None, shell="sh", text="condor_drain x"),))
    bench.run(30)
    bench.answer("ack")
    bench.run(0)
    first, second = (ticket.body for ticket in receiver.tickets)
    assert (first["acknowledged_by"], first["incident"]["commands"][0]["text"]) == (None, "condor_drain x")
    assert (second["event"], second["open"], second["acknowledged_by"]) == ("answered", True, "ana")


def test_the_closing_comment_says_what_is_left_to_do(bench, github):
    drain = Command(stage="stop", purpose="Drain it", host=None, shell="sh", text="condor_drain x")
    release = replace(drain, stage="recover", purpose="Release them", host="ap1", text="condor_release 1.0")
    bench.open(commands=(drain, release), held_jobs=15, held_owners=(OwnerJobs("ann", 12), OwnerJobs("bob", 3)))
    bench.run(30)
    bench.resolve()
    bench.run(30)
    [ticket] = github.tickets
    [comment] = ticket.comments
    for text in (ticket.body, comment):
        assert "15 jobs are held now (ann 12, bob 3)." in text
        assert "Release them. On ap1:\n\n```\ncondor_release 1.0\n```" in text
    assert ("condor_drain" in ticket.body, "condor_drain" in comment) == (True, False)


def test_the_journal_forgets_an_answer_with_its_incident(bench, clock, taken):
    bench.resolve()
    bench.run(30)
    bench.memory.forget_old(clock() + KEEP_SECONDS + 1)
    assert bench.journal.load() == {}
