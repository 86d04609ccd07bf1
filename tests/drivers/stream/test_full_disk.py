"""ClickHouse on a small file system of its own, in a mount namespace that ends with it."""

import os
import re
import subprocess
from pathlib import Path

from deploy.stack.clickhouse import ClickHouseServer
from pipeline.drivers.local import analyze_records
from tests.drivers.stream.samples import by_id, count_lines, one_storm, without_aliases
from tests.drivers.stream.support import read_topic
from tests.support import require, usable

SIZE = 64 << 20


def test_the_worker_says_so_keeps_its_place_and_catches_up(deploy, tmp_path):
    require(not ClickHouseServer.missing(), ClickHouseServer.missing())
    server = ClickHouseServer(tmp_path / "clickhouse")
    (data := server.directory / "data").mkdir()
    script = f'mount -t tmpfs -o size={SIZE} tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(data)]
    with usable("needs Linux's unshare, and leave to make a user namespace"):
        subprocess.run([*on_small_disk, "true"], check=True, capture_output=True)
    server.command[:0] = on_small_disk
    chunks = one_storm()
    with server:
        deployment = deploy(server=server, kafka={"partitions": 1})
        worker = deployment.worker()
        deployment.send(chunks[: len(chunks) // 4])
        deployment.drain()

        ballast = Path(f"/proc/{server.pid}/root{data}/ballast")
        with ballast.open("wb", buffering=0) as file:
            file.write(bytes(SIZE))  # as much as fits
            assert os.fstatvfs(file.fileno()).f_bavail * 4096 < 1 << 20
        deployment.send(chunks[len(chunks) // 4 :])
        worker.wait_until(lambda: worker.metric("condorscope_store_failures_total") > 2, "retry")
        status, reason = worker.get("/health")
        assert (status, bool(re.search("ClickHouse.*space", reason))) == (503, True), reason
        assert worker.metric("condorscope_lines_total") == count_lines(chunks[: len(chunks) // 4])

        ballast.unlink()
        deployment.drain()
        expected = analyze_records(chunks, deployment.settings)
        assert by_id(deployment.store.attempts()) == by_id(expected.attempts)
        assert without_aliases(deployment.store.incidents()) == without_aliases(expected.incidents) != []
        assert deployment.store.query("SELECT count() FROM log_lines").rows == [(count_lines(chunks),)]
        assert read_topic(deployment, deployment.topics.dead_letters) == []
        assert worker.get("/health") == (200, "ok\n")
        assert 1 <= worker.output().count("space") <= 3, worker.output()
