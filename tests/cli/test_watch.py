import json
import os
import signal
import sys

import pytest

from deploy.stack.process import Process
from pipeline.cli.main import main
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation

SCENARIO = Scenario(
    seed=2, slots=32, duration=3600, mean_runtime=200, background=0, skewed=0, storms=(Storm("missing_file", 600, 300),)
)


class Watch(Process):
    def __init__(self, folder, *flags):
        command = [sys.executable, "-m", "pipeline", "watch", "--timezone=UTC", str(folder / "logs"), *flags]
        environment = {**os.environ, "CONDORSCOPE_TICKETS_SETTLE": "0.1"}
        super().__init__("watch", command, folder / "watch.log", environment)

    def ready(self):
        return "Watching." in self.output()

    def events(self):
        return [json.loads(line) for line in self.output().split("\n")[:-1] if line.startswith("{")]

    def wait_for(self, event):
        self.wait_until(lambda: event in [one["event"] for one in self.events()], f"report {event}", timeout=60)

    def end(self, number):
        self.send(number)
        self.wait_until(lambda: self.status is not None, "end", timeout=60)
        assert self.status == 0
        assert "Traceback" not in self.output()


def write_until(steps, logs, seconds):
    for now, chunks in steps:
        for chunk in chunks:
            (logs / chunk.host).mkdir(exist_ok=True)
            with (logs / chunk.host / chunk.stream).open("ab") as log:
                log.write(chunk.data)
        if now >= SCENARIO.start + seconds:
            return


def sql(capsys, store, query):
    assert main(["sql", "--store", str(store), query]) == 0
    return capsys.readouterr().out.strip()


def goes_by(name):
    return f"id = '{name}' OR has(aliases, '{name}')"


def test_a_storm_opens_and_resolves_with_one_ticket_through_a_restart(tmp_path, capsys):
    logs, store, tickets = tmp_path / "logs", tmp_path / "store", tmp_path / "tickets"
    logs.mkdir()
    simulation = Simulation(SCENARIO)
    steps = simulation.steps(60)
    flags = ["--json", f"--store={store}", f"--tickets={tickets}", "--backfill-tickets"]
    with Watch(tmp_path, *flags) as watch:
        assert "there yet" in watch.output()
        write_until(steps, logs, 900)
        watch.wait_for("opened")
        # An incident seen while the logs were being written may since have been given another id.
        shown = next(one["incident"]["id"] for one in watch.events() if one["event"] == "opened")
        assert sql(capsys, store, f"SELECT state FROM incidents WHERE {goes_by(shown)}") == "open"
        watch.wait_until(lambda: list(tickets.glob("*.md")), "write a ticket", timeout=60)
        watch.end(signal.SIGINT)
        assert "Stopped with 1 incident open." in watch.output()

        watch.start()
        write_until(steps, logs, SCENARIO.duration)
        watch.wait_for("resolved")
        lines = str(sum(path.read_bytes().count(b"\n") for path in logs.glob("*/*")))
        watch.wait_until(lambda: sql(capsys, store, "SELECT count() FROM log_lines") == lines, "store each line", 60)
        watch.end(signal.SIGTERM)
        incident = [one["incident"] for one in watch.events() if "incident" in one][-1]  # a finding may follow

    truth = simulation.truth()
    assert {"kind": incident["kind"], "key": incident["key"]} in truth["storms"][0]["any_of"]
    assert incident["attempts"] == truth["storms"][0]["failures"]
    [ticket] = tickets.iterdir()
    assert sql(capsys, store, f"SELECT id FROM incidents WHERE {goes_by(ticket.stem)}") == incident["id"]
    assert sql(capsys, store, "SELECT count() FROM attempts") == str(len(truth["attempts"]))


def test_history_is_reported_once_in_its_final_state(tmp_path):
    (tmp_path / "logs").mkdir()
    write_until(Simulation(SCENARIO).steps(600), tmp_path / "logs", SCENARIO.duration)
    with Watch(tmp_path) as watch:
        watch.end(signal.SIGINT)
        assert watch.output().count("RESOLVED") == 1
        assert "OPENED" not in watch.output()


@pytest.mark.parametrize(
    ("path", "flags", "message"),
    [
        ("absent", [], "No such file"),
        ("ShadowLog", [], "watch takes log directories"),
        (".", ["--timezone", "Chicago"], "did you mean America/Chicago"),
    ],
)
def test_bad_input_is_named(tmp_path, capsys, path, flags, message):
    (tmp_path / "ShadowLog").touch()
    assert main(["watch", str(tmp_path / path), *flags]) == 1
    assert message in capsys.readouterr().err


def test_tickets_are_remembered_with_no_store_given(tmp_path):
    logs, tickets = tmp_path / "logs", tmp_path / "tickets"
    logs.mkdir()
    steps = Simulation(SCENARIO).steps(60)
    write_until(steps, logs, 780)
    with Watch(tmp_path, "--json", f"--tickets={tickets}") as watch:
        watch.wait_until(lambda: list(tickets.glob("*.md")), "write a ticket", timeout=60)
        watch.end(signal.SIGINT)
        for path in logs.glob("*/*"):
            path.unlink()
        write_until(steps, logs, SCENARIO.duration)
        watch.start()
        [ticket] = tickets.glob("*.md")
        watch.wait_until(lambda: "resolved" in ticket.read_text().lower(), "resolve the ticket", timeout=60)
        watch.end(signal.SIGINT)
    assert list(tickets.iterdir()) == [ticket]


@pytest.mark.parametrize("stored", [True, False])
def test_an_edited_rules_file_is_taken_up_and_a_broken_one_is_not(tmp_path, stored):
    (tmp_path / "logs").mkdir()
    write_until(Simulation(SCENARIO).steps(60), tmp_path / "logs", 900)
    rules = tmp_path / "rules.toml"
    rules.write_text("")
    with Watch(tmp_path, "--json", f"--rules={rules}", *[f"--store={tmp_path / 'store'}"] * stored) as watch:
        rules.write_text("[[mesage]]")
        watch.wait_until(lambda: "Keeping the last good rules" in watch.output(), "name the fault", timeout=60)
        assert "did you mean message?" in watch.output()
        rules.write_text(
            "[[file_error]]\nid = 'ours'\ndirection = 'input'\naccesses = ['read', 'send']\ncause = 'input_unreadable'"
        )

        def causes():
            latest = {one["incident"]["id"]: one["incident"] for one in watch.events() if "incident" in one}
            return [incident["cause"] for incident in latest.values() if incident["state"] == "open"]

        watch.wait_until(lambda: causes() == ["input_unreadable"], "diagnose anew", timeout=60)
        watch.end(signal.SIGINT)
    assert "Stopped with 1 incident open." in watch.output()
