"""The event logs and histories, as HTCondor's own readers see them."""

import json
import re
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec

import pytest

from pipeline.cli.main import main
from pipeline.simulate.files import write_tree
from pipeline.simulate.scenario import RELEASES, Scenario, Storm
from pipeline.simulate.simulation import Simulation
from pipeline.simulate.storms import random_storms
from tests.support import require

CALM = Scenario(slots=48, duration=1200, mean_runtime=200, background=0, files="all", releases=("25.14",))


def written(folder, scenario, **options):
    simulation = Simulation(scenario)
    write_tree(simulation, folder, **options)
    return simulation.truth()


def read_events(path):
    require(find_spec("htcondor2"), "HTCondor's Python package is not installed")
    import htcondor2

    return list(htcondor2.JobEventLog(str(path)).events(stop_after=0))


def read_ads(path):
    """Each ad with the first word of its banner."""
    require(find_spec("classad2"), "HTCondor's Python package is not installed")
    import classad2

    for text, kind in re.findall(r"(?ms)(.*?)^\*\*\* (\w+)[^\n]*\n", path.read_text()):
        ad = classad2.parseOne(text, classad2.ParserType.Old)
        assert len(ad) == text.count("\n")
        yield kind, ad


@pytest.fixture(scope="module", params=RELEASES)
def stormy(request, tmp_path_factory):
    calm = replace(CALM, duration=2400, background=0.1, maintenance=True, releases=(request.param,))
    calm = replace(calm, sites=2 * (request.param == "25.14"))
    folder = tmp_path_factory.mktemp("stormy")
    return folder / "logs", written(folder, replace(calm, storms=random_storms(calm, 24))), request.param


def test_htcondor_reads_every_event_and_finds_the_true_exits(stormy):
    logs, truth, _ = stormy
    exits, numbers = Counter(), set()
    for path in logs.glob("*/EventLog"):
        events = read_events(path)
        assert len(events) == path.read_text().count("\n...\n")
        numbers |= {int(event.type) for event in events}
        for event in (event for event in events if event.type == 5):
            how = event.get("ReturnValue", 0), event.get("TerminatedBySignal", 0)
            exits[path.parent.name, f"{event.cluster}.{event.proc}", *how] += 1
    completed = Counter(
        (one["submit_host"], one["job"], one.get("exit_code", 0), one.get("exit_signal", 0))
        for one in truth["attempts"]
        if one.get("outcome") == "completed"
    )
    assert not completed - exits
    assert (exits - completed).total() <= sum("outcome" not in one for one in truth["attempts"])
    assert numbers >= {0, 1, 4, 5, 6, 8, 12, 22, 23, 24}


def test_htcondor_reads_every_ad_and_each_is_of_a_true_attempt(stormy):
    logs, truth, release = stormy
    true = {(one["submit_host"], one["job"], one["owner"], one["slot"], one.get("site")) for one in truth["attempts"]}
    assert {path.name for path in logs.glob("*/*history")} == {"history"} | (
        {"epoch_history"} if release in ("23.9", "25.14") else set()
    )
    for path in logs.glob("*/*history"):
        whole = [ad for kind, ad in read_ads(path) if kind in ("EPOCH", "Offset")]
        assert whole
        for ad in whole:
            slot = (ad.get("RemoteHost") or ad["LastRemoteHost"]).partition("@")[0]
            job = f"{ad['ClusterId']}.{ad['ProcId']}"
            assert (path.parent.name, job, ad["Owner"], slot, ad.get("MachineAttrGLIDEIN_Site0")) in true
            assert ad["Iwd"].startswith("\\\\files1\\users" if "windows" in release else "/home/")


@pytest.mark.parametrize(("release", "event", "in_shadow_log"), [("10.1", 7, True), ("23.9", 21, False)])
def test_a_newer_shadow_leaves_its_starters_error_to_the_event_log(tmp_path, release, event, in_shadow_log):
    written(tmp_path, replace(CALM, releases=(release,), files="submit", storms=(Storm("bad_program", 200),)))
    assert {path.name[:6] for path in tmp_path.glob("logs/*")} == {"submit"}
    events = [one for path in tmp_path.glob("logs/*/EventLog") for one in read_events(path)]
    assert {int(one.type) for one in events if "Exec format error" in str(one)} & {7, 21} == {event}
    assert {one["HoldReasonCode"] for one in events if one.type == 12} == {6}
    shadow_logs = "".join(path.read_text() for path in tmp_path.glob("logs/*/ShadowLog"))
    assert ("Exec format error" in shadow_logs) == in_shadow_log


def test_a_rotated_event_log_counts_upwards_and_has_its_header_completed(tmp_path):
    for name, rotate in (("whole", 0), ("rotated", 20_000)):
        written(tmp_path / name, CALM, rotate=rotate)
    folder = "logs/submit1.example.org"
    count = len(list((tmp_path / "rotated" / folder).glob("EventLog.*")))
    assert count > 1
    names = [*(f"EventLog.{number}" for number in range(count, 0, -1)), "EventLog"]
    parts = [read_events(tmp_path / "rotated" / folder / name) for name in names]
    for sequence, (header, *events) in enumerate(parts, 1):
        assert f"sequence={sequence} " in header["Info"]
        assert f"events={len(events) if sequence <= count else 0} " in header["Info"]
    whole = read_events(tmp_path / "whole" / folder / "EventLog")
    assert [str(event) for part in parts for event in part[1:]] == [str(event) for event in whole[1:]]


def test_only_the_first_sites_pilots_leave_logs(tmp_path):
    assert main(["simulate", str(tmp_path), "--sites", "3", "--release", "25.14", "--duration", "10m"]) == 0
    attempts = json.loads((tmp_path / "expected.json").read_text())["attempts"]
    assert {one.get("site") for one in attempts} == {None, "Site1", "Site2", "Site3"}
    nodes = list(tmp_path.glob("logs/wn*"))
    assert {node.name.split(".")[1] for node in nodes} == {"site1"}
    assert all((node / "StartdLog").exists() and not (node / "StartLog").exists() for node in nodes)


def test_maintenance_evicts_and_reconnects_but_fails_nothing(tmp_path):
    truth = written(tmp_path, replace(CALM, slots=96, maintenance=True))
    work = {one["name"]: one["hosts"] for one in truth["maintenance"]}
    assert list(work) == ["drain", "restart", "upgrade", "schedd_restart"]
    assert "failed" not in {one.get("outcome") for one in truth["attempts"]}
    ads = [ad for path in tmp_path.glob("logs/*/epoch_history") for _, ad in read_ads(path)]
    for code, hosts in ((1014, work["drain"]), (1013, work["restart"] + work["upgrade"])):
        assert {ad["RemoteHost"].split("@")[1] for ad in ads if ad.get("VacateReasonCode") == code} == set(hosts)
    master_log = (tmp_path / "logs" / work["upgrade"][0] / "MasterLog").read_text()
    assert re.findall(r"CondorVersion: (\S+)", master_log) == ["25.14.1", "25.14.2"]
    assert "schedd now running again" in (tmp_path / "logs" / work["schedd_restart"][0] / "EventLog").read_text()
