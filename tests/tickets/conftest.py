from contextlib import ExitStack
from functools import partial

import pytest

from pipeline.cli.main import main
from tests.certificates import issue
from tests.support import require
from tests.tickets.bench import Bench, Clock
from tests.tickets.fakes.github import FakeGitHub
from tests.tickets.fakes.gitlab import FakeGitLab
from tests.tickets.fakes.jira import FakeJira
from tests.tickets.fakes.server import SECRET_VARIABLE
from tests.tickets.servers import RT_HOME, RequestTrackerServer, RtView

HOSTED = {
    "github": FakeGitHub,
    "gitlab": FakeGitLab,
    "jira-cloud": FakeJira,
    "jira-data-center": partial(FakeJira, "data_center"),
}


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(clock, monkeypatch):
    """Starts a fake that keeps the test's time, and puts its secret into the environment."""
    with ExitStack() as stack:

        def start_fake(fake_type, **options):
            fake = stack.enter_context(fake_type(**{"clock": clock, **options}))
            for name, value in fake.environment.items():
                monkeypatch.setenv(name, value)
            return fake

        yield start_fake


@pytest.fixture
def github(start):
    return start(FakeGitHub, search_lag=45)


@pytest.fixture
def bench(github, clock):
    return Bench({"github": github.settings()}, clock)


@pytest.fixture(params=HOSTED)
def hosted(request, start):
    return start(HOSTED[request.param], search_lag=45)


@pytest.fixture(params=[*HOSTED, "rt"])
def tracker(request, start):
    return request.getfixturevalue("rt") if request.param == "rt" else start(HOSTED[request.param], search_lag=45)


@pytest.fixture(scope="session")
def rt_server(tmp_path_factory):
    require(RT_HOME.exists(), "Request Tracker is missing: apt install request-tracker5 rt5-standalone rt5-db-sqlite")
    with RequestTrackerServer(tmp_path_factory.mktemp("rt")) as server:
        yield server


@pytest.fixture
def rt(rt_server, monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, rt_server.tokens["condorscope"])
    view = RtView(rt_server)
    yield view
    for item in view.items():  # so that the next test's keys are unused
        rt_server.as_admin("PUT", f"/ticket/{item['id']}", json={"Subject": "done"})


@pytest.fixture(scope="session")
def mail_keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    issue(folder, "server", issue(folder, "ca"))
    return folder


@pytest.fixture
def run(capsys):
    def run_command(*words, status=0):
        assert main([str(word) for word in words]) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run_command
