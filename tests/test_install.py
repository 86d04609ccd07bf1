import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_alone_runs_the_demo_into_a_store_a_report_and_tickets(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert {path.name for path in (tmp_path / "site").glob("*/") if not path.suffix} == {
        "pipeline",
        "schemas",
        "shippers",
    }
    # -S leaves out the editable install, and with it the checkout.
    environment = {"PYTHONPATH": f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"}
    command = [sys.executable, "-S", "-m", "pipeline", "demo", "--store", "s", "--html", "r.html", "--tickets", "t"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("2 incidents")
    assert len(list((tmp_path / "t").glob("*.md"))) == 2
