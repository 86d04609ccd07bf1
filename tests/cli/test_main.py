"""What holds for every command: private files, and one line for a failed write."""

import os
import subprocess
import sys

import pytest

from pipeline.demo import DEMO_LOGS


def run(*words, module="pipeline", **options):
    command = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, umask=0o022, check=False, **options)


def shared(folder):
    """The permissions that anyone but the owner has on anything in it."""
    return {path.stat().st_mode & 0o077 for path in folder.rglob("*") if not path.is_symlink()}


def test_nothing_written_is_open_to_other_users(tmp_path):
    places = "--store", tmp_path / "store", "--html", tmp_path / "report.html", "--tickets", tmp_path / "tickets"
    assert run("analyze", DEMO_LOGS / "linux", *places, stdout=subprocess.DEVNULL).returncode == 0
    assert len(list(tmp_path.glob("*/*"))) > 3
    assert shared(tmp_path) == {0}


def test_a_report_is_shared_when_asked_and_stays_so(tmp_path):
    for asked in (("--umask", "027"), ()):
        run("analyze", DEMO_LOGS / "windows", "--html", tmp_path / "report.html", *asked, stdout=subprocess.DEVNULL)
        assert shared(tmp_path) == {0o040}


def test_the_shippers_own_log_is_private(tmp_path):
    run("--once", "--log-dir", tmp_path / "none", "--log-file", tmp_path / "ship.log", module="shippers")
    assert (tmp_path / "ship.log").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("words", [["--version"], ["sql", "--help"], ["analyze", DEMO_LOGS / "linux", "--json"]])
def test_a_full_standard_output_is_one_line(words):
    with open("/dev/full", "w") as full:
        done = run(*words, stdout=full)
    assert done.stderr == "condorscope: cannot write to standard output: No space left on device\n"
    assert done.returncode == 1


def test_a_closed_standard_output_is_one_line():
    done = run("--version", preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (1, "condorscope: cannot write to standard output: Bad file descriptor\n")
