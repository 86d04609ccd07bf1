"""The single file on the oldest and the newest Python, against a real broker."""

import zipfile
from pathlib import Path

import pytest

import pipeline
from deploy.build_shipper import build
from shippers.mask import mask
from tests.shippers.support import conda_python, run, ship_arguments, text_of


def test_the_file_is_small_pure_and_reproducible(built, tmp_path):
    names = zipfile.ZipFile(built).namelist()
    assert built.stat().st_size < 2_000_000
    assert {Path(name).suffix for name in names if not name.startswith(("licenses/", "tzdata/"))} == {".py", ".json"}
    assert {name.split("/")[1] for name in names if name.startswith(("licenses/", "tzdata/"))} >= {
        "kafka-python",
        "tomli",
    }
    build(tmp_path / "again.pyz")
    assert (tmp_path / "again.pyz").read_bytes() == built.read_bytes()


@pytest.mark.parametrize(("name", "package"), [("python-3.9", "python=3.9"), ("python-newest", "python")])
def test_it_ships_a_capture_with_nothing_installed(built, kafka, topic, tmp_path, name, package):
    python = conda_python(name, package) / "bin" / "python"
    host = max(
        Path(pipeline.__file__).parent.glob("demo/logs/*/*/ShadowLog"), key=lambda log: log.stat().st_size
    ).parent
    (tmp_path / "ship.toml").write_text('pool = "main"\n')
    arguments = ship_arguments(kafka.address, topic.prefix, tmp_path, host)

    done = run([python, "-I", "-S", built, "--once", "--config", tmp_path / "ship.toml", *arguments])

    assert done.returncode == 0, done.stderr
    assert [line.split()[2] for line in done.stderr.splitlines()] == ["INFO", "INFO"]
    records = topic.records()
    assert {(record.pool, record.host) for record in records} == {("main", "submit1.example.org")}
    for log in host.iterdir():
        assert text_of(records, log.name) == [mask(log.read_bytes())]
