import pytest

from pipeline.simulate.scenario import Scenario, Storm
from tools.evaluation.__main__ import measure
from tools.evaluation.scoring import Score


def test_a_small_pool_is_scored_and_wrong_or_repeated_alarms_count_against_it():
    storms = (Storm("smb_server", 200, 300), Storm("full_disk", 250, 300), Storm("missing_file", 300, 300))
    truth, _, ours, baseline, _ = measure(Scenario(seed=3, slots=48, duration=900, mean_runtime=120, storms=storms), 30)

    def f1(alarms):
        score = Score()
        score.add("pool", truth, alarms)
        return score.f1

    assert (len(truth), f1(ours)) == (3, 1)
    assert f1([*ours, ours[0]]) == 6 / 7
    assert f1([ours[0]._replace(key="elsewhere"), *ours[1:]]) == 4 / 6
    assert 0 < f1(baseline) < 0.6


@pytest.mark.parametrize("name", ["rack_cut", "submit_cut"])
def test_the_same_messages_from_a_rack_and_a_submit_host_are_told_apart(name):
    scenario = Scenario(seed=2, slots=96, duration=2700, releases=("23.9",), storms=(Storm(name, 600),))
    truth, _, ours, _, retracted = measure(scenario, 30)
    score = Score()
    score.add("pool", truth, ours)
    assert (score.f1, score.errors, retracted) == (1, [], [])
