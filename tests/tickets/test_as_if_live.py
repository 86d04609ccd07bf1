import json
from pathlib import Path

import pytest

from tests.tickets.as_if_live import feed_as_if_live

CAPTURES = {path.parent.name: path for path in (Path(__file__).parents[1] / "captures").glob("*/expected.json")}
STORMS = {name: json.loads(path.read_text())["storms"] for name, path in sorted(CAPTURES.items())}
QUIET = sorted({"network-blip", "schedd-restart", *(name for name, storms in STORMS.items() if not storms)})


@pytest.mark.parametrize("name", QUIET)
def test_a_capture_without_a_storm_opens_no_ticket_even_without_the_wait(name, github, clock):
    feed_as_if_live(CAPTURES[name].with_name("logs"), {"it": github.settings()}, clock, settle=0)
    assert github.requests == []


@pytest.mark.parametrize("name", [name for name, storms in STORMS.items() if storms])
def test_each_storm_opens_one_ticket_that_names_its_culprit(name, github, clock):
    feed_as_if_live(CAPTURES[name].with_name("logs"), {"it": github.settings()}, clock)
    assert len(github.tickets) == len(STORMS[name])
    for storm in STORMS[name]:
        culprits = [
            f"{one['kind'].replace('_', ' ')} {one['key']}{end}" for one in storm["any_of"] for end in (":", " on ")
        ]
        assert any(culprit in ticket.title for culprit in culprits for ticket in github.tickets)


def test_hosts_whose_clocks_are_a_day_behind_still_get_their_ticket(github, clock):
    logs = CAPTURES["url-server-down"].with_name("logs")
    feed_as_if_live(logs, {"it": github.settings()}, clock, skews={host.name: -86400 for host in logs.iterdir()})
    assert len(github.tickets) == 1
