from pathlib import Path

from deploy.stack.demo import POOLS
from pipeline.drivers.local import analyze_records
from pipeline.read.logs import LogSet
from pipeline.settings.load import load_settings
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.storms import random_storms
from tests.drivers.stream.samples import by_id, count_lines, shuffled_hosts, simulated, without_aliases

WITH_HOLDS = [Path(__file__).parents[2] / name for name in ("read/pool", "captures/10.1-input-missing/logs")]


def test_equal_attempts_and_incidents_with_hosts_in_shuffled_order(deploy):
    deployment = deploy(kafka={"partitions": 4})
    workers = [deployment.worker(), deployment.worker()]
    mixed = {"slots": 48, "duration": 2400, "releases": Scenario.releases, "skewed": 0.3}
    chunks = simulated(random_storms(Scenario(**mixed), 4), background=0.03, mean_runtime=200, **mixed)
    for pool in (*POOLS, *WITH_HOLDS):
        chunks += LogSet([pool], load_settings(flags={"pool": pool.name, "logs.timezone": "UTC"})).chunks()
    expected = analyze_records(chunks, deployment.settings)
    assert {incident.pool for incident in expected.incidents} >= {"default", *(pool.name for pool in POOLS)}

    for worker in workers:
        worker.wait_until(lambda worker=worker: worker.metric("condorscope_partitions") == 8, "take its half")
    deployment.send(shuffled_hosts(chunks, seed=1))
    deployment.drain()

    assert by_id(deployment.store.attempts()) == by_id(expected.attempts)
    assert without_aliases(deployment.store.incidents()) == without_aliases(expected.incidents)
    assert deployment.store.job_events() == expected.job_events != []
    held = deployment.store.query("SELECT incident_id, count() FROM held_jobs WHERE incident_id > '' GROUP BY 1").rows
    assert dict(held) == {one.id: one.held_jobs for one in expected.incidents if one.held_jobs} != {}
    assert deployment.store.query("SELECT count() FROM log_lines").rows == [(count_lines(chunks),)]
    lines = [worker.metric("condorscope_lines_total") for worker in workers]
    assert min(lines) > 0
    assert sum(lines) == count_lines(chunks)
