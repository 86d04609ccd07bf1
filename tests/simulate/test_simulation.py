import json
import re
import time
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pipeline.cli.main import main
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.storms import STORMS, random_storms

SMALL = Scenario(slots=96, duration=2400, mean_runtime=200)


def simulate(scenario, step=10):
    simulation = Simulation(scenario)
    logs = defaultdict(bytes)
    for chunk in simulation.chunks(step):
        assert chunk.offset == len(logs[chunk.host, chunk.stream])
        assert chunk.data.endswith(b"\n")
        logs[chunk.host, chunk.stream] += chunk.data
    return dict(logs), simulation.truth()


def epoch(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture(scope="module")
def stormy():
    return simulate(replace(SMALL, skewed=0.3, storms=random_storms(SMALL, 8)))


def test_the_seed_alone_decides_the_logs():
    scenario = replace(SMALL, duration=600, storms=(Storm("missing_file", 100),))
    assert simulate(scenario, step=1) == simulate(scenario, step=300)
    assert simulate(scenario)[0] != simulate(replace(scenario, seed=2))[0]


def test_every_log_is_in_time_order(stormy):
    for text in stormy[0].values():
        stamps = [line[:17] for line in text.splitlines()]
        assert stamps == sorted(stamps)


def test_only_windows_hosts_write_crlf(stormy):
    shadow_logs = [text for (_, name), text in stormy[0].items() if name == "ShadowLog"]
    assert {b"Windows" in text for text in shadow_logs} == {True, False}
    for text in shadow_logs:
        assert text.count(b"\r\n") == (text.count(b"\n") if b"Windows" in text else 0)


def test_truth_lists_each_attempt_in_the_logs_at_its_hosts_clock(stormy):
    logs, truth = stormy
    assert sum(text.count(b"Initializing a VANILLA") for text in logs.values()) == len(truth["attempts"])
    assert truth["clock_offsets"]
    for attempt in [attempt for attempt in truth["attempts"] if "starter_pid" in attempt][::10]:
        text = logs[attempt["execute_host"], f"StarterLog.{attempt['slot']}"].decode()
        stamp = re.search(rf"(?m)^(.{{17}}) \(pid:{attempt['starter_pid']}\)", text)[1]
        logged = datetime.strptime(stamp, "%m/%d/%y %H:%M:%S").replace(tzinfo=UTC).timestamp()
        assert 0 <= logged - truth["clock_offsets"].get(attempt["execute_host"], 0) - epoch(attempt["started"]) <= 2


def test_an_old_starter_whose_input_failed_never_learns_the_job():
    logs, truth = simulate(replace(SMALL, releases=("10.1",), background=0, storms=(Storm("missing_file", 300),)))
    starters = b"".join(text for (_, name), text in logs.items() if name.startswith("StarterLog")).decode()
    named = set(re.findall(r"Job (\d+\.\d+)", starters))
    failed = {attempt["job"] for attempt in truth["attempts"] if attempt.get("outcome") == "failed"}
    assert failed and named and not failed & named


def test_a_quiet_pool_has_background_failures_and_reused_claims():
    logs, truth = simulate(replace(SMALL, duration=7200))
    outcomes = Counter(attempt.get("outcome") for attempt in truth["attempts"])
    assert 0.02 < outcomes["failed"] / outcomes.total() < 0.04
    assert min(outcomes["evicted"], outcomes["removed"], outcomes["unknown"]) > 0
    assert truth["storms"] == []
    everything = b"".join(logs.values())
    assert b"Switching to new job" in everything and b"Reconnect SUCCESS" in everything


@pytest.mark.parametrize("name", STORMS)
def test_each_storm_happens_when_the_truth_says(name):
    length = STORMS[name].needs or 600
    scenario = Scenario(slots=200, duration=length + 700, mean_runtime=length / 4, files="submit", sites=2)
    _, truth = simulate(replace(scenario, storms=(Storm(name, 300, length),)), step=600)
    (storm,) = truth["storms"]
    times = sorted(attempt["failed_at"] for attempt in truth["attempts"] if attempt.get("storm") == name)
    assert storm["injected"] <= storm["first_failure"] == times[0]
    assert storm["threshold_reached"] in times[4:]


def test_a_partial_storm_spares_some_attempts():
    _, truth = simulate(replace(SMALL, background=0, storms=(Storm("missing_output", 300, share=0.4),)))
    host, cluster = truth["storms"][0]["any_of"][0]["key"].split("#")
    own = [a for a in truth["attempts"] if a["submit_host"] == host and a["job"].startswith(cluster + ".")]
    assert 0.2 < sum(attempt.get("outcome") == "failed" for attempt in own) / len(own) < 0.6


def test_a_spreading_storm_starts_with_one_file():
    _, truth = simulate(replace(SMALL, storms=(Storm("spreading", 300, 900),)))
    files = [attempt["file"] for attempt in truth["attempts"] if "storm" in attempt]
    assert set(files[:5]) == {r"\\store1\apps\solver\core.dll"}
    assert {file.split("\\")[3] for file in files} == {"apps", "data", "maps"}


def test_a_black_hole_completes_its_jobs_badly_while_their_clusters_succeed_elsewhere():
    _, truth = simulate(replace(SMALL, background=0, storms=(Storm("black_hole", 300),)))
    struck = [attempt for attempt in truth["attempts"] if "storm" in attempt and "outcome" in attempt]
    assert {(a["outcome"], a["execute_host"]) for a in struck} == {
        ("completed", truth["storms"][0]["any_of"][0]["key"])
    }
    assert all(a.keys() & {"exit_code", "exit_signal"} and "cause" not in a for a in struck)
    well = [a for a in truth["attempts"] if a.get("outcome") == "completed" and not a.keys() & {"exit_code", "storm"}]
    assert {int(float(a["job"])) for a in struck} & {int(float(a["job"])) for a in well}


def test_a_job_that_has_reconnected_still_meets_a_later_fault():
    long_jobs = Scenario(slots=160, duration=7200, mean_runtime=50_000, seed=2, releases=("25.14",), maintenance=True)
    _, truth = simulate(replace(long_jobs, background=0, storms=(Storm("rack_cut", 5800),)), step=600)
    struck = {host["key"] for host in truth["storms"][0]["any_of"]}
    late = [a for a in truth["attempts"] if a["execute_host"] in struck and "shadow_pid" not in a]
    assert "rack_cut" in {attempt.get("storm") for attempt in late}


def test_a_fault_that_strikes_too_few_is_no_storm():
    _, truth = simulate(replace(SMALL, storms=(Storm("job_loop", 300, 20),)))
    assert truth["storms"] == []
    assert truth["below_threshold"][0]["failures"] < 5


def test_rotated_files_hold_the_same_bytes(tmp_path):
    for name, extra in (("whole", []), ("rotated", ["--rotate", "20000"])):
        assert main(["simulate", str(tmp_path / name), "--slots", "16", "--runtime", "1m", *extra]) == 0
    folder = "logs/submit1.example.org"
    parts = [*sorted((tmp_path / "rotated" / folder).glob("ShadowLog.*")), tmp_path / "rotated" / folder / "ShadowLog"]
    assert len(parts) > 2
    assert b"".join(part.read_bytes() for part in parts) == (tmp_path / "whole" / folder / "ShadowLog").read_bytes()


def test_live_logs_start_now_and_take_their_time(tmp_path):
    before = time.time()
    assert main(["simulate", str(tmp_path), "--duration", "20", "--speed", "40", "--storms", "0"]) == 0
    assert time.time() - before >= 0.5
    first = json.loads((tmp_path / "expected.json").read_text())["attempts"][0]
    assert before - 1 <= epoch(first["started"]) <= time.time() + 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--slots 100001", "slots must be from 8 to 100,000"),
        ("--storm hail", "no storm called hail"),
        ("--storm full_disk:soon", "NAME[:START"),
        ("--storm full_disk:3h", "the start of full_disk"),
        ("--storm smb_server --release 23.9", "needs Windows hosts"),
        ("--slots 20000 --duration 30d", "the limit is"),
        ("--storm site_proxy", "needs pilots at two sites"),
        ("--storm bad_workflow --files daemons", "needs an epoch history"),
        ("--sites 2 --release 10.1", "sites need the release"),
        ("--speed 0", "above 0"),
    ],
)
def test_bad_flags_are_named(tmp_path, capsys, flags, message):
    assert main(["simulate", str(tmp_path / "out"), *flags.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_existing_files_are_never_overwritten(tmp_path, capsys):
    (tmp_path / "ShadowLog").write_text("real")
    assert main(["simulate", str(tmp_path)]) == 1
    assert "not empty" in capsys.readouterr().err


def test_a_grid_alone_has_one_large_site_that_a_fault_can_be_aimed_at():
    lost = Storm("pilots_killed", 60, site="Site3")
    scenario = Scenario(slots=240, sites=3, first_site=0.5, duration=1500, files="all", storms=(lost,))
    simulation = Simulation(scenario)
    shipping = {chunk.host.partition(".example")[0] for chunk in simulation.chunks(600)}
    truth = simulation.truth()
    hosts = {(one["site"], one["execute_host"]) for one in truth["attempts"]}
    assert [sum(site == f"Site{number}" for site, _ in hosts) for number in (1, 2, 3)] == [15, 8, 7]
    assert {name for name in shipping if "site1" in name} == {"wn1.site1", "wn6.site1", "wn11.site1"}
    assert "Site3" in str(truth["storms"][0]["any_of"][0])
