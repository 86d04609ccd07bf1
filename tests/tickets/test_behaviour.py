"""When a ticket is opened, commented on and closed."""

import pytest
from msgspec.structs import replace

from pipeline.tickets.state import KEEP_SECONDS
from tests.tickets.bench import Bench, storm

DAY = 86400


def test_the_ticket_names_the_culprit_that_the_wait_settled_on(bench, github):
    bench.open(kind="file", key="/data/a")
    bench.run(20)
    bench.fail_more(kind="directory", key="/data")
    bench.run(29)
    assert github.tickets == []
    bench.run(1)
    [ticket] = github.tickets
    assert (ticket.title, ticket.comments) == ("HTCondor: directory /data: an input file is missing", [])


def test_a_culprit_that_never_settles_delays_the_ticket_by_three_minutes_at_most(bench, github):
    bench.open()
    for number in range(9):
        bench.fail_more(key=f"/data/{number}")
        bench.run(20)
    assert len(github.tickets) == 1


@pytest.mark.parametrize("ending", ["withdrawn", "resolved"])
def test_an_incident_that_ends_during_the_wait_opens_nothing(bench, github, ending):
    bench.open()
    bench.run(20)
    bench.change(state=ending)
    bench.run(600)
    assert github.requests == []


def test_comments_need_a_material_change_and_keep_their_distance(bench, github):
    bench.open()
    bench.run(30)
    bench.fail_more(attempts=14)
    bench.run(1000)
    assert github.tickets[0].comments == []
    times = []
    for minute in range(1, 61):
        bench.fail_more(attempts=15 * 2**minute)
        bench.run(60)
        times += [minute] * (len(github.tickets[0].comments) - len(times))
    assert times == [1, 15, 30, 45, 60]


def test_a_rise_in_severity_is_told_and_a_fall_is_not(bench, github):
    bench.open()
    bench.run(1000)
    bench.fail_more(severity="critical")
    bench.run(1000)
    bench.fail_more(severity="major")
    bench.run(1000)
    [comment] = github.tickets[0].comments
    assert "rose from minor to critical" in comment


def test_a_replay_of_every_older_value_sends_nothing(bench, github):
    history = []
    changes = [bench.open, lambda: bench.fail_more(key="/wider"), bench.resolve, bench.relapse]
    for change in changes:
        change()
        history.append(bench.incidents["a1"])
        bench.run(1000)
    sent = len(github.requests)
    bench.restart()
    for value in history:
        bench.submit(value)
        bench.run(120)
    assert len(github.requests) == sent


def test_a_replay_does_not_reopen_a_resolved_ticket(bench, github):
    bench.open()
    early = bench.incidents["a1"]
    bench.run(30)
    bench.resolve()
    bench.run(30)
    bench.submit(early)
    bench.run(600)
    assert (github.tickets[0].closed, len(github.tickets[0].comments)) == (True, 1)


def test_a_new_id_inherits_the_ticket_of_its_alias(bench, github):
    bench.open("a1")
    bench.run(30)
    bench.open("b2", aliases=("a1",))
    bench.change("a1", state="merged")
    bench.run(600)
    bench.restart()
    bench.run(600)
    assert (bench.state("a1"), bench.state("b2"), bench.delivery("b2").ticket_id) == ("merged", "open", "1")
    bench.resolve("b2")
    bench.run(30)
    assert [ticket.closed for ticket in github.tickets] == [True]


def test_a_replay_of_a_merge_opens_nothing(bench, github):
    bench.open("a1")
    early = bench.incidents["a1"]
    bench.run(30)
    bench.open("b2", aliases=("a1",))
    merged = bench.incidents["b2"]
    bench.run(600)
    for values in ([early], [replace(merged, aliases=())], [merged, replace(early, state="merged")]):
        bench.submit(*values)
        bench.run(20)
    bench.run(600)
    assert ([ticket.closed for ticket in github.tickets], bench.state("b2")) == ([False], "open")


def test_an_id_that_the_detector_takes_back_is_an_incident_of_its_own_again(bench, github):
    bench.open("a1", key="/a")
    bench.run(30)
    bench.open("b2", key="/b", aliases=("a1",))
    bench.change("a1", state="merged")
    bench.run(5)
    bench.change("a1", state="open")
    bench.change("b2", aliases=())
    bench.run(600)
    assert [bench.delivery(id_).ticket_id for id_ in ("a1", "b2")] == ["1", "2"]
    assert [(ticket.closed, " /a:" in ticket.title) for ticket in github.tickets] == [(False, True), (False, False)]


def test_an_incident_that_goes_on_under_one_of_its_aliases_keeps_its_ticket(bench, github):
    bench.open("a1", aliases=("b2",))
    bench.run(30)
    bench.restart()
    for _ in range(2):
        bench.open("b2")
        bench.run(600)
    bench.resolve("b2")
    bench.run(30)
    assert [ticket.closed for ticket in github.tickets] == [True]


def test_of_two_merged_tickets_the_older_goes_on(bench, github):
    for incident_id in ("a1", "b2"):
        bench.open(incident_id)
        bench.run(30)
    bench.change("b2", aliases=("a1",))
    bench.run(60)
    bench.change("a1", aliases=("b2",))  # late data turns the merge around
    bench.run(60)
    older, newer = github.tickets
    assert (older.closed, newer.closed, older.comments) == (False, True, [])
    assert "goes on in ticket 1" in newer.comments[0]
    assert (bench.state("a1"), bench.state("b2")) == ("open", "merged")


def test_a_merge_during_a_lost_create_still_gives_one_ticket(bench, github):
    github.stall_create("after").drop()
    bench.open("a1")
    bench.run(31)
    bench.open("b2", aliases=("a1",))
    bench.run(600)
    assert (len(github.tickets), bench.state("b2")) == (1, "open")


@pytest.mark.parametrize(("age", "state"), [(7 * DAY, "open"), (2 * 3600, "open"), (0, "resolved")])
def test_history_opens_nothing_unless_asked(github, clock, tmp_path, age, state):
    targets = {"github": github.settings(), "notes": {"type": "files", "directory": str(tmp_path)}}
    for backfill in (False, True):
        bench = Bench(targets, clock, backfill=backfill)
        bench.submit(storm(clock() - age, state=state))
        bench.run(600)
        assert [ticket.closed for ticket in github.tickets] == [state == "resolved"] * backfill
        assert (bench.state() == "history") != backfill
        assert [path.name for path in tmp_path.iterdir()] == ["a1.md"]


def test_history_that_runs_on_into_the_present_gets_its_ticket(bench, github, clock):
    bench.submit(storm(clock() - DAY))
    bench.run(600)
    bench.fail_more()
    bench.run(1)
    assert len(github.tickets) == 1


def test_a_clock_that_is_ahead_suppresses_nothing(bench, github, clock):
    bench.submit(storm(clock() + DAY))
    bench.run(30)
    assert len(github.tickets) == 1


@pytest.mark.parametrize(
    ("match", "matches"),
    [
        ({"pools": ["default"], "causes": ["input_missing", "disk_full"], "sides": ["storage"]}, True),
        ({"kinds": ["directory"], "patterns": ["storm"], "min_severity": "major"}, True),
        ({"pools": ["other"]}, False),
        ({"pools": ["default"], "causes": ["disk_full"]}, False),
        ({"sides": ["user"]}, False),
        ({"kinds": ["job"]}, False),
        ({"patterns": ["retry_loop"]}, False),
        ({"min_severity": "critical"}, False),
    ],
)
def test_routing(github, clock, match, matches):
    bench = Bench({rule: {**github.settings(), rule: [match]} for rule in ("only", "unless")}, clock)
    bench.open(severity="major")
    bench.run(30)
    assert [bench.state(sender=0), bench.state(sender=1)] == ["open", "not_routed"][:: 1 if matches else -1]


@pytest.mark.parametrize(
    ("key", "matchers", "state"),
    [
        (r"\\files1\tools", {"key": "//FILES1/*"}, "silenced"),
        ("/data/run[1]", {"key": "/data/run[1]", "cause": "input_missing", "kind": "directory"}, "silenced"),
        ("/data", {"incident_id": "a1", "pool": "default"}, "silenced"),
        ("/data", {"key": "/DATA"}, "open"),
        ("/data", {"key": "/data", "pool": "other"}, "open"),
    ],
)
def test_what_a_silence_matches(bench, key, matchers, state):
    bench.silence(600, **matchers)
    bench.open(key=key)
    bench.run(60)
    assert bench.state() == state


def test_only_a_failure_after_its_silence_gets_a_storm_its_ticket(bench, github):
    bench.silence(600)
    bench.open("a1")
    bench.open("b2")
    bench.restart()
    bench.run(300)
    bench.fail_more("a1")
    bench.run(400)
    assert github.tickets == []
    bench.fail_more("a1")
    bench.run(0)
    assert (len(github.tickets), bench.state("a1"), bench.state("b2")) == (1, "open", "silenced")


def test_a_silence_stops_comments_and_lets_the_ticket_resolve(bench, github):
    bench.open()
    bench.run(30)
    bench.silence(DAY)
    bench.fail_more(attempts=900)
    bench.run(1000)
    bench.resolve()
    bench.run(30)
    bench.relapse()
    bench.run(60)
    assert (github.tickets[0].closed, len(github.tickets[0].comments)) == (True, 1)


@pytest.mark.parametrize("quiet", ["silenced", "old"])
def test_a_quiet_ticket_still_hears_that_its_culprit_was_wrong(bench, github, quiet):
    bench.open(kind="execute_host", key="exec1")
    bench.run(30)
    bench.silence(DAY, key="exec2") if quiet == "silenced" else bench.run(DAY)
    bench.change(key="exec2.example.org")
    bench.run(60)
    bench.change(attempts=900, severity="critical")
    bench.run(3000)
    [ticket] = github.tickets
    [comment] = ticket.comments
    assert "execute host exec2.example.org:" in ticket.title
    assert "It was execute host exec1" in comment


def test_a_culprit_that_takes_only_the_earlier_failures_is_told_too(bench, github, clock):
    bench.open(key="/a")
    bench.run(30)
    bench.change(key="/b", last_failure=clock() - 50)
    bench.run(900)
    assert " /b: " in github.tickets[0].title


def test_past_the_cap_incidents_share_one_ticket(github, clock):
    bench = Bench({"github": github.settings()}, clock, max_new=2)
    for number in range(5):
        bench.open(f"i{number}", severity="critical" if number == 4 else "minor")
    bench.open("elsewhere", pool="other")
    bench.run(30)
    assert [bench.state(f"i{number}") for number in range(5)] == ["open", "folded", "folded", "folded", "open"]
    assert (bench.state("elsewhere"), len(github.tickets)) == ("open", 4)
    overflow = github.ticket(bench.delivery("i1").ticket_id)
    assert "3 further incidents" in overflow.body

    bench.restart()
    for number in range(5, 50):
        bench.open(f"i{number}")
        bench.run(10)
    bench.run(600)
    [comment] = overflow.comments
    assert ("48 further incidents" in comment, len(github.tickets)) == (True, 4)

    for number in range(50):
        bench.resolve(f"i{number}")
    bench.run(3600)
    assert overflow.closed
    bench.open("later")
    bench.run(30)
    assert (bench.state("later"), len(github.tickets)) == ("open", 5)


@pytest.mark.parametrize("arrives", ["critical", "minor"])
def test_lesser_incidents_do_not_use_up_a_severe_ones_share(bench, github, arrives):
    for number in range(11):
        bench.open(f"typo{number}")
    bench.run(60)
    assert len(github.tickets) == 11
    bench.open("server", key="/nfs", severity=arrives)
    bench.run(30)
    bench.fail_more("server", severity="critical")
    bench.run(1)
    assert (bench.state("server"), bench.delivery("server").ticket_id, len(github.tickets)) == ("open", "12", 12)
    assert "/nfs" in github.tickets[-1].title


def test_the_overflow_ticket_hears_at_once_of_a_more_severe_incident(github, clock):
    bench = Bench({"github": github.settings()}, clock, max_new=1)
    for id_, severity in (("a", "critical"), ("b", "minor"), ("c", "critical")):
        bench.open(id_, severity=severity)
        bench.run(31)
    assert "c, critical" in github.tickets[1].comments[0]
    assert "cap on new tickets" in bench.delivery("c").reason


def test_what_was_owed_during_an_outage_arrives_capped(github, clock):
    bench = Bench({"github": github.settings()}, clock, max_new=2, max_backoff=3600, timeout=1)
    github.down = True
    for number in range(5):
        bench.open(f"i{number}")
        bench.run(60)
        bench.resolve(f"i{number}")
        bench.run(3600)
    assert (bench.state("i0"), "503" in bench.delivery("i0").error) == ("retrying", True)
    assert bench.delivery("i0").tries < 25
    github.down = False
    bench.run(3700)
    assert [ticket.closed for ticket in github.tickets] == [True] * 3


def test_what_was_withdrawn_during_an_outage_is_never_sent(github, clock):
    bench = Bench({"github": github.settings()}, clock, timeout=1)
    github.down = True
    bench.open()
    bench.run(60)
    bench.change(state="withdrawn")
    github.down = False
    bench.run(600)
    assert (github.tickets, bench.state()) == ([], "skipped")


def test_a_refusal_is_shown_and_tried_again_after_a_restart(github, clock):
    bench = Bench({"github": {**github.settings(), "repository": "ops/typo"}}, clock)
    bench.open()
    bench.run(1800)
    assert (bench.state(), len(github.requests)) == ("failed", 1)
    assert "404 (check url" in bench.delivery().error
    mended = Bench({"github": github.settings()}, clock, bench.journal)
    mended.run(1)
    assert mended.state() == "open"


@pytest.mark.parametrize(("may_read", "copies"), [(True, 1), (False, 3)])
def test_a_comment_whose_replies_keep_getting_lost_is_not_repeated_for_ever(bench, github, may_read, copies):
    github.routes = [route for route in github.routes if may_read or route[2] != "comments"]
    bench.open()
    bench.run(30)
    bench.resolve()
    for _ in range(150):
        github.stall("comment", "after").drop()
        bench.run(1)
    assert (len(github.tickets[0].comments), bench.state()) == (copies, "closed")


def test_old_entries_are_forgotten_unless_their_ticket_is_open(bench, clock):
    for incident_id in ("going-on", "over"):
        bench.open(incident_id)
    bench.submit(storm(clock() - DAY, "history"))
    bench.run(30)
    bench.resolve("over")
    bench.run(KEEP_SECONDS - 60)
    bench.memory.forget_old(clock())
    assert len(bench.journal.load()) == 5
    bench.memory.forget_old(clock() + 120)
    assert set(bench.journal.load()) == {"incident/default/going-on", "ticket/github/default/going-on"}


def test_a_dry_run_shows_the_text_and_leaves_no_trace(github, clock, caplog, monkeypatch):
    caplog.set_level("INFO")
    monkeypatch.delenv(*github.environment)
    bench = Bench({"github": github.settings()}, clock, dry_run=True)
    bench.open()
    bench.run(30)
    assert "github would be sent (opened)" in caplog.text
    assert "## Next steps" in caplog.text
    assert (github.requests, bench.journal.load()) == ([], {})


RACK = {"kind": "execute_host", "key": "r1", "hosts": 3, "execute_hosts": ("r1", "r2", "r3")}


def test_a_host_that_turns_out_to_be_a_rack_renames_its_ticket(bench, github):
    bench.open(kind="execute_host", key="r1", hosts=1, execute_hosts=("r1",))
    bench.run(30)
    assert "execute host r1: " in github.tickets[0].title
    bench.fail_more(**RACK)
    bench.run(1000)
    [ticket] = github.tickets
    assert "execute host r1 and others: " in ticket.title


@pytest.mark.parametrize(("pattern", "state"), [("r1", "open"), ("r*", "silenced")])
def test_one_hosts_silence_does_not_hide_its_rack(bench, pattern, state):
    bench.silence(600, key=pattern)
    bench.open(**RACK)
    bench.run(60)
    assert bench.state() == state
