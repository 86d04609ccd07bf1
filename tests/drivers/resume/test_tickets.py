"""`watch` is stopped in a storm, the logs rotate, and it starts again."""

import pytest

from pipeline.drivers.follow import Follower
from pipeline.drivers.watch import Watcher
from pipeline.simulate.scenario import Scenario, Storm
from pipeline.simulate.simulation import Simulation
from pipeline.store.open import open_store
from schemas.records import Incident
from tests.drivers.resume.support import analyze
from tests.tickets.bench import eventually, settings_for
from tests.tickets.fakes.github import FakeGitHub

MINUTE = 60
STRAYS = "SELECT id FROM attempts WHERE incident_id IS NOT NULL AND incident_id NOT IN (SELECT id FROM incidents)"


class Site:
    def __init__(self, folder, github, *storms):
        self.logs, self.store, self.github = folder / "logs", folder / "store", github
        self.logs.mkdir()
        self.scenario = Scenario(slots=32, duration=6 * 3600, mean_runtime=300, background=0, skewed=0, storms=storms)
        self.steps = Simulation(self.scenario).steps(MINUTE)
        self.settings = settings_for({"ops": github.settings()}, settle=0, backfill=True)
        self.settings.logs.timezone = "UTC"

    def log_until(self, minutes):
        for now, chunks in self.steps:
            for chunk in chunks:
                (self.logs / chunk.host).mkdir(exist_ok=True)
                with (self.logs / chunk.host / chunk.stream).open("ab") as log:
                    log.write(chunk.data)
            if now >= self.scenario.start + minutes * MINUTE:
                return

    def rotate_away(self, pattern="*"):
        for path in self.logs.glob(f"*/{pattern}"):
            path.unlink()

    def watch(self):
        """Until it is up to date and every ticket says so. Returns the stored incidents."""
        with Watcher(Follower([self.logs], self.settings), self.settings, self.store) as watcher:
            news = next(watcher.changes())
            incidents = [one for one in news if isinstance(one, Incident) and one.state in ("open", "resolved")]
            wanted = sorted(one.state == "resolved" for one in incidents)
            eventually(lambda: sorted(ticket.closed for ticket in self.github.tickets) == wanted)
        with open_store(self.settings, self.store, write=False) as store:
            assert store.query(STRAYS).rows == []
            return store.incidents()


@pytest.fixture
def site(tmp_path, monkeypatch):
    with FakeGitHub() as github:
        for name, value in github.environment.items():
            monkeypatch.setenv(name, value)
        yield lambda *storms: Site(tmp_path, github, *storms)


def storm(first, last):
    return Storm("full_disk", first * MINUTE, (last - first) * MINUTE)


@pytest.mark.parametrize(("pattern", "until"), [("*", 25), ("ShadowLog", 35)])
def test_a_storm_keeps_its_id_and_ticket(site, pattern, until):
    pool = site(storm(10, until + 40))
    pool.log_until(25)
    [first] = pool.watch()
    for minutes in (until, until + 15):
        pool.log_until(minutes)
        pool.watch()
        pool.rotate_away(pattern)
        pool.log_until(minutes + 15)
        [again] = pool.watch()
        assert (again.id, again.state, again.first_failure) == (first.id, "open", first.first_failure)
        assert again.last_failure > first.last_failure
    pool.log_until(until + 80)
    [last] = pool.watch()
    assert (last.id, last.state, last.aliases) == (first.id, "resolved", again.aliases)
    assert [ticket.closed for ticket in pool.github.tickets] == [True]


def test_a_storm_that_ended_unseen_is_resolved(site):
    pool = site(storm(10, 30))
    pool.log_until(25)
    [first] = pool.watch()
    pool.log_until(60)
    pool.rotate_away()
    pool.log_until(70)
    pool.watch()
    pool.log_until(100)
    [last] = pool.watch()
    assert (last.id, last.state, last.attempts) == (first.id, "resolved", first.attempts)
    assert [ticket.closed for ticket in pool.github.tickets] == [True]


def test_starter_logs_that_outlast_the_shadow_logs_bring_no_second_blame(site):
    pool = site(Storm("smb_server", 10 * MINUTE, 30 * MINUTE))
    pool.log_until(20)
    [first] = pool.watch()
    pool.rotate_away("ShadowLog")
    pool.log_until(30)
    [again] = pool.watch()
    assert (again.id, again.kind, again.key, again.state) == (first.id, "file_server", first.key, "open")
    assert len(pool.github.tickets) == 1


def test_the_end_of_a_resolved_storm_is_no_news(site):
    pool = site(storm(10, 40))
    pool.log_until(25)
    before = {path: path.stat().st_size for path in pool.logs.glob("*/*")}
    pool.log_until(80)
    [first] = pool.watch()
    for path, size in before.items():
        path.write_bytes(path.read_bytes()[size:])
    [last] = pool.watch()
    assert (last.id, last.state, last.attempts) == (first.id, "resolved", first.attempts)
    assert [(ticket.closed, ticket.comments) for ticket in pool.github.tickets] == [(True, [])]


def test_what_analyze_stored_meanwhile_reaches_the_ticket(site):
    pool = site(storm(10, 30))
    pool.log_until(25)
    pool.watch()
    pool.log_until(100)
    analyze(pool.logs, pool.store, pool.settings)
    pool.rotate_away()
    assert [incident.state for incident in pool.watch()] == ["resolved"]
    assert [ticket.closed for ticket in pool.github.tickets] == [True]
