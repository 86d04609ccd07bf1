"""What the running stack shows of its progress and its cost."""

from collections import Counter

import psutil
from kafka import TopicPartition
from kafka.admin import OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from pipeline.drivers.stream.topics import STEPS

LAG = "condorscope_lag_records"


class Offsets:
    """Each step's partitions: how far they reach, and how far the workers have committed."""

    def __init__(self, admin, deployment):
        self._admin, self._group = admin, deployment.topics.group
        numbers = range(deployment.settings.kafka.partitions)
        self.steps = {TopicPartition(deployment.topics.input(step), n): step for step in STEPS for n in numbers}

    def ends(self, *steps):
        asked = {place: OffsetSpec.LATEST for place, step in self.steps.items() if step in steps}
        return Counter({place: end.offset for place, end in self._admin.list_partition_offsets(asked).items()})

    def held_by(self, worker):
        (lags,) = (one for one in text_string_to_metric_families(worker.get("/metrics")[1]) if one.name == LAG)
        held = {(sample.labels["step"], int(sample.labels["partition"])) for sample in lags.samples}
        assert held
        return [place for place, step in self.steps.items() if (step, place.partition) in held]

    def committed(self):
        done = self._admin.list_group_offsets(self._group).get(self._group, {})
        return Counter({place: max(0, found.offset) for place, found in done.items()})


def cpu_seconds(process):
    """With its children: the local ClickHouse runs in one."""
    parent = psutil.Process(process.pid)
    return sum(sum(one.cpu_times()[:2]) for one in (parent, *parent.children(recursive=True)))


def worker_cpu(worker):
    """Its CPU seconds by step. The rest is fetching, decoding, saving state and writing rows."""
    steps = {step: worker.metric("condorscope_step_cpu_seconds_total", step=step) for step in STEPS}
    return Counter({**steps, "the rest of the workers": cpu_seconds(worker) - sum(steps.values())})


def resident(processes):
    return sum(psutil.Process(process.pid).memory_info().rss for process in processes if process.running)
