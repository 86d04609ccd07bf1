"""The pools of the evaluation. A seed decides a pool's shape, the files that we get from it, and its storms."""

from dataclasses import replace
from typing import NamedTuple

from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.storms import random_storms

FILES = ("all", "submit", "all", "daemons")


class Plan(NamedTuple):
    stormy: tuple[tuple[Scenario, int], ...]  # each shape with its number of storms
    outages: tuple[Scenario, ...]
    quiet: Scenario
    pools: int
    outage_pools: int


FULL = Plan(
    stormy=(
        (Scenario(slots=200, duration=2 * 3600, mean_runtime=600, sites=2), 8),
        (Scenario(slots=1000, duration=2 * 3600, mean_runtime=1200, sites=6), 11),
        (Scenario(slots=120, duration=6 * 3600, mean_runtime=600), 14),
        (Scenario(slots=160, duration=3600, mean_runtime=120, background=0.05, sites=2), 6),
        (Scenario(slots=5000, duration=5400, mean_runtime=7200, sites=25), 14),
    ),
    outages=(
        Scenario(slots=200, duration=3600, mean_runtime=600),
        Scenario(slots=640, duration=4800, mean_runtime=7200, releases=("23.9",)),
        Scenario(slots=2600, duration=4800, mean_runtime=10_000),
    ),
    quiet=Scenario(slots=20_000, duration=86400, mean_runtime=10_000, sites=40),
    pools=25,
    outage_pools=12,
)
SHORT = Plan(
    stormy=((Scenario(slots=200, duration=3600, mean_runtime=600, sites=2), 8),),
    outages=(Scenario(slots=160, duration=3300, mean_runtime=3600, releases=("25.14",)),),
    quiet=Scenario(slots=1000, duration=2 * 3600, mean_runtime=3600, sites=5),
    pools=4,
    outage_pools=2,
)


def _vary(shape: Scenario, seed: int, files: str) -> Scenario:
    """Daemon logs name no site, so a pool that gives nothing else has none."""
    return replace(shape, seed=seed, files=files, sites=shape.sites * (files != "daemons"), maintenance=True)


def stormy_pool(plan: Plan, seed: int) -> Scenario:
    shape, count = plan.stormy[seed % len(plan.stormy)]
    scenario = _vary(shape, seed, FILES[seed % len(FILES)])
    return replace(scenario, storms=random_storms(scenario, count))


def outage_pool(plan: Plan, seed: int) -> Scenario:
    """Loses a rack or a submit host by turns: the two write the same messages."""
    scenario = _vary(plan.outages[seed % len(plan.outages)], seed, FILES[seed // 2 % len(FILES)])
    storm = Storm(("rack_cut", "submit_cut")[seed % 2], scenario.duration - 2700 + seed * 97 % 600)
    return replace(scenario, storms=(storm,))


def quiet_pool(plan: Plan, seed: int, hours: float) -> Scenario:
    return replace(_vary(plan.quiet, seed, "all"), duration=hours * 3600)
