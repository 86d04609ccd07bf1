"""What the workers' benchmarks share."""

import itertools
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.deployment import Deployment
from deploy.stack.kafka import KafkaServer
from pipeline.drivers.stream.topics import STEPS
from pipeline.settings.kafka import KafkaSettings

PARTITIONS = KafkaSettings().partitions


class Stack:
    def __init__(self, directory, kafka, clickhouse):
        self.directory, self.kafka, self.clickhouse = directory, kafka, clickhouse
        self._numbers = itertools.count(1)

    @contextmanager
    def deployment(self, workers):
        """New topics and tables, default settings, and workers that each have their share."""
        name = f"run{next(self._numbers)}"
        settings = {"kafka": {"partitions": PARTITIONS}}
        with Deployment(self.kafka, self.clickhouse, self.directory / name, name, **settings) as deployment:
            share = len(STEPS) * PARTITIONS // workers
            for worker in [deployment.worker() for _ in range(workers)]:
                worker.wait_until(lambda worker=worker: worker.metric("condorscope_partitions") == share, "join")
            yield deployment


@contextmanager
def local_stack():
    with (
        tempfile.TemporaryDirectory(prefix="condorscope-bench-") as scratch,
        KafkaServer(Path(scratch, "kafka")) as kafka,
        ClickHouseServer(Path(scratch, "clickhouse")) as clickhouse,
    ):
        yield Stack(Path(scratch), kafka, clickhouse)


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / 1e6
