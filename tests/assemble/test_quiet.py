"""Packing quiet logs and halves changes nothing that the assembler tells."""

from random import Random

import pytest

from pipeline.assemble import quiet
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from tests.core.delivery import CLOCK, Core, chunk, cut_up, differences, interleave, read_chunks
from tests.core.scenes import logs, shadow, startd, starter
from tests.core.test_properties import CAPTURES

DAY = 86400


@pytest.fixture
def packing_all(monkeypatch):
    monkeypatch.setattr(quiet, "MAX_LOGS", 0)
    monkeypatch.setattr(quiet, "MAX_HALVES", 0)


def simulated():
    scenario = Scenario(slots=16, duration=600, mean_runtime=200, files="all", storms=(Storm("full_disk", 100, 200),))
    return list(Simulation(scenario).chunks(60))


@pytest.mark.parametrize("source", [simulated, lambda: read_chunks(CAPTURES / "schedd-restart" / "logs")])
def test_the_attempts_stay_the_same_also_across_restarts(source, packing_all):
    dice, core, tables = Random(2), Core(), set()
    pieces = list(interleave(cut_up(source(), dice, 20), dice))
    for piece in pieces:
        core.feed(piece, received=CLOCK).save()
        if dice.random() < 0.02:
            tables |= {key.partition("/")[0] for key in core.saved[0]}
            core.restart()
    assert {"quiet logs", "quiet halves"} <= tables
    assert differences(core.attempts(), Core().feed(*pieces).attempts()) == []


def test_packed_halves_expire(packing_all):
    core = Core().feed(*logs(shadow(), starter(), startd()), received=CLOCK)
    assert core.attempts()[0].ended is None
    core.feed(chunk("other", "Unknown", "10:00:00 text"), received=CLOCK + 31 * DAY).save()
    assert core.attempts()[0].ended is not None
    assert not [key for key in core.saved[0] if key.startswith(("quiet", "halves"))]


def test_a_packed_half_expires_while_its_log_goes_on(packing_all):
    later = "04/15/26 10:00:00 (1.0) (7): Request to run on slot2@exec1 <192.0.2.20:9618> was ACCEPTED"
    core = Core().feed(*logs(shadow()), received=CLOCK)
    core.feed(logs(later)[0]._replace(offset=None), received=CLOCK)
    assert [one.ended is not None for one in core.attempts()] == [True, False]
