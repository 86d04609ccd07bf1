"""A store on a disk that is really full."""

import contextlib
import signal
import subprocess

import pytest

from pipeline.demo import DEMO_LOGS
from tests.cli.test_analyze import condorscope
from tests.cli.test_watch import Watch
from tests.core.scenes import SHADOW_DONE, shadow
from tests.support import require

COUNTS = "SELECT (SELECT count() FROM log_lines), (SELECT count() FROM attempts)"


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    mounted = subprocess.run(["sh", "-c", "mount -t tmpfs -o size=16m tmpfs disk"], cwd=tmp_path, check=False)
    require(mounted.returncode == 0, "mounting a small tmpfs needs root")
    yield tmp_path / "disk"
    subprocess.run(["umount", "--lazy", tmp_path / "disk"], check=True)


def fill(disk, leaving=0):
    with contextlib.suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 16))
    with (disk / "ballast").open("r+b") as ballast:
        ballast.truncate(ballast.seek(0, 2) - leaving)


@pytest.mark.parametrize("room", [0, 700_000])
def test_analyze_exits_with_the_cause_and_the_next_run_makes_up_for_it(disk, room):
    analyze = ["analyze", "--timezone=UTC", "--store", disk / "store"]
    assert condorscope(*analyze, DEMO_LOGS / "windows").returncode == 0
    fill(disk, room)
    done = condorscope(*analyze, DEMO_LOGS)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("No space left on device\n")
    (disk / "ballast").unlink()
    assert condorscope(*analyze, DEMO_LOGS).returncode == 0
    lines = sum(path.read_bytes().count(b"\n") for path in DEMO_LOGS.glob("*/*/*"))
    assert condorscope("sql", "--store", disk / "store", COUNTS).stdout == f"{lines}\t60\n"


def test_watch_says_so_and_catches_up(disk, tmp_path):
    log = tmp_path / "logs" / "ap1" / "ShadowLog"
    log.parent.mkdir(parents=True)
    log.write_text(shadow(*SHADOW_DONE, pid=1))
    with Watch(tmp_path, f"--store={disk / 'store'}") as watch:
        fill(disk)
        with log.open("a") as file:
            file.write(shadow(*SHADOW_DONE, pid=2, start=100))
        watch.wait_until(lambda: "No space left on device" in watch.output(), "name the cause", timeout=60)
        (disk / "ballast").unlink()
        watch.wait_until(lambda: "Catching up" in watch.output(), "catch up", timeout=60)
        watch.end(signal.SIGTERM)
    assert condorscope("sql", "--store", disk / "store", COUNTS).stdout == "6\t2\n"
