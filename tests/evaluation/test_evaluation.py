import pytest

from pipeline.simulate.scenario import Scenario, Storm
from tools.evaluation.__main__ import main
from tools.evaluation.measure import is_right, measure
from tools.evaluation.replay import replay
from tools.evaluation.report import Report
from tools.evaluation.scoring import Score, epoch


@pytest.fixture(scope="module")
def pool():
    storms = (Storm("smb_server", 200, 300), Storm("full_disk", 250, 300), Storm("missing_file", 300, 300))
    return measure(Scenario(seed=3, slots=48, duration=900, mean_runtime=120, storms=storms), 30)


def missed(pool, quiet=None):
    report = Report()
    report.add("pool", pool)
    if quiet:
        report.add_quiet(quiet)
    return [figure.name for figure in report.figures() if not figure.met]


def test_wrong_or_repeated_alarms_count_against_a_pool(pool):
    def f1(alarms):
        score = Score()
        score.add("pool", pool.storms, alarms)
        return score.f1

    ours = pool.ours
    assert (len(pool.storms), f1(ours)) == (3, 1)
    assert f1([*ours, ours[0]]) == 6 / 7
    assert f1([ours[0]._replace(key="elsewhere"), *ours[1:]]) == 4 / 6
    assert f1([ours[0]._replace(cause="other"), *ours[1:]]) == 4 / 6
    assert 0 < f1(pool.baseline) < 0.6


def test_each_target_can_be_missed(pool):
    right = pool._replace(tickets=50, wrong_tickets=["one"])
    assert missed(right, quiet=pool._replace(ours=[], withdrawn=[])) == []
    assert missed(right._replace(ours=pool.ours[1:])) == ["F1"]
    assert missed(right._replace(tickets=49)) == ["wrong first culprit"]
    assert "quiet" in missed(right, quiet=pool._replace(ours=[], withdrawn=["brief"]))[0]
    racks = right._replace(storms=[storm | {"name": "rack_cut"} for storm in pool.storms])
    first = min(epoch(storm["injected"]) for storm in pool.storms)
    for delay, misses in ((300, []), (301, ["lost racks within 300 s"])):
        assert missed(racks._replace(ours=[one._replace(announced=first + delay) for one in pool.ours])) == misses


def test_a_ticket_waits_for_the_settle_time_and_is_judged_by_the_failures_until_then():
    scenario = Scenario(slots=48, duration=1500, mean_runtime=120, background=0, storms=(Storm("spreading", 200, 900),))
    result = replay(scenario, 10)
    ticket = result.tickets[0]
    assert 30 <= ticket.sent - result.first_announced(ticket.incident) <= 180
    assert ticket.incident.kind == "file"
    assert is_right(ticket)
    assert not is_right(ticket._replace(faults=result.truth["storms"]))


def test_an_evaluation_of_nothing_does_not_pass():
    assert main(["--pools", "0", "--outages", "0", "--quiet-hours", "0"]) == 1


@pytest.mark.parametrize("name", ["rack_cut", "submit_cut"])
def test_the_same_messages_from_a_rack_and_a_submit_host_are_told_apart(name):
    pool = measure(Scenario(seed=2, slots=96, duration=2700, releases=("23.9",), storms=(Storm(name, 600),)), 30)
    score = Score()
    score.add("pool", pool.storms, pool.ours)
    assert (score.f1, score.errors, pool.withdrawn) == (1, [], [])
