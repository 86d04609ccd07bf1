"""Each target's module holds its own settings."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.cli.main import main
from pipeline.demo import DEMO_LOGS
from tests.tickets.fakes.server import SECRET, SECRET_VARIABLE, FakeServer

ROOT = Path(__file__).parents[2]
GITHUB = 'type = "github"\nrepository = "ops/pool"\nurl = "URL"\n'


class FakePager(FakeServer):
    routes = (("POST", "/", "create"),)

    def authorised(self, request):
        return request.headers["Authorization"] == f"Bearer {SECRET}"

    def create(self, request):
        self.add_ticket(request.json["text"], None)
        return 204, b""


@pytest.fixture
def pager(start):
    return start(FakePager)


@pytest.fixture
def configure(tmp_path, pager):
    def write(table):
        (path := tmp_path / "settings.toml").write_text(f"[tickets.targets.ops]\n{table.replace('URL', pager.url)}\n")
        return f"--config={path}"

    return write


def test_the_manuals_one_file_adds_a_target(tmp_path, pager, configure):
    shutil.copytree(ROOT / "pipeline", tmp_path / "pipeline")
    [source] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/writing-a-target.md").read_text())
    (tmp_path / "pipeline/tickets/targets/pager.py").write_text(source)

    def run(*words, extra='team = "storage"'):
        config = configure(f'type = "pager"\nurl = "URL"\nsecret_env = "{SECRET_VARIABLE}"\n{extra}')
        command = [sys.executable, "-m", "pipeline", *words, config]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    assert "ops: 127.0.0.1 answers" in run("doctor", "--store=store")
    assert "tickets.targets.ops.taem; did you mean team?" in run("tickets", "test", "ops", extra='taem = "a"')
    assert " to ops: open" in run("analyze", DEMO_LOGS / "windows", "--send-tickets")
    [page] = pager.tickets
    assert page.title.startswith("storage: opened: HTCondor: file server")
    pager.authorised = lambda request: False
    refusal = run("tickets", "test", "ops")
    assert "answered 401" in refusal
    assert SECRET not in refusal


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        (GITHUB + "lables = []", "unknown setting tickets.targets.ops.lables; did you mean labels?"),
        (GITHUB + "only = [{ pool = [] }]", "unknown setting tickets.targets.ops.only.pool; did you mean pools?"),
        (GITHUB + "labels = 5", "Expected `array`, got `int` - at `tickets.targets.ops.labels`"),
        (GITHUB + "secret_file = []", "got `array` - at `tickets.targets.ops.secret_file`"),
        (GITHUB + 'secret_env = "A"\nsecret_file = "b"', "not both - at `tickets.targets.ops`"),
        ('type = "github"', "missing required field `repository` - at `tickets.targets.ops`"),
        ('type = "gitub"', "`tickets.targets.ops.type` is 'gitub'; did you mean github?"),
        ('type = "http"', "is 'http'; the types are alertmanager, "),
        ('type = "..catalog"', "is '..catalog'; the types are "),
        ("type = [1]", "is [1]; the types are "),
        ("", "`tickets.targets.ops.type` is missing; the types are "),
    ],
)
def test_a_bad_table_is_named_at_the_start_and_by_doctor(tmp_path, capsys, configure, table, complaint):
    config = configure(table)
    for words in (
        ["analyze", str(tmp_path / "never read"), "--send-tickets"],
        ["watch", str(tmp_path)],
        ["tickets", "test", "ops"],
        ["doctor", f"--store={tmp_path / 'store'}"],
    ):
        assert main([*words, config]) == 1
        assert complaint in "".join(capsys.readouterr())


@pytest.mark.parametrize("command", ["analyze", "explain"])
def test_a_command_that_sends_nothing_loads_no_target(configure, command):
    log = next((DEMO_LOGS / "windows").rglob("ShadowLog"))
    words = [sys.executable, "-X", "importtime", "-m", "pipeline", command, log, configure(GITHUB)]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"(?m)\| +(\S+)$", done.stderr))
    assert "pipeline.settings.tickets" in loaded
    assert loaded.isdisjoint(["httpx", "jinja2", "pipeline.tickets"])
