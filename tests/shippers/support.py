"""A worker's view of raw records, and ways to run the shipper with and without a broker."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from deploy.stack.cache import cache_directory, cached, run_tool
from schemas import wire
from schemas.raw import Chunk, Gap
from tests.support import require

SHIP = [sys.executable, "-m", "shippers"]


def lines(first, count):
    return b"".join(b"01/02/25 03:04:05 line %d\n" % number for number in range(first, first + count))


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def trimmed(records):
    """Each file's bytes without repeats, and its gaps. A jump that no gap explains fails."""
    files, gaps = defaultdict(dict), defaultdict(list)
    reached = defaultdict(int)
    for record in records:
        if isinstance(record, Gap):
            gaps[record.stream, record.file_id].append(record)
            reached[record.stream, record.file_id] = max(reached[record.stream, record.file_id], record.end or 0)
        elif isinstance(record, Chunk):
            file = record.stream, record.file_id
            assert record.offset <= reached[file], f"{record.offset} follows {reached[file]}"
            if new := record.data[reached[file] - record.offset :]:
                files[file][reached[file]] = new
                reached[file] += len(new)
    return files, gaps


def text_of(records, stream="ShadowLog"):
    """What a stream's files hold after trimming, oldest first."""
    files, _ = trimmed(records)
    return [b"".join(pieces.values()) for (name, _), pieces in files.items() if name == stream]


class MemoryLink:
    """`up` is whether parcels are stored; `answers` is whether the sender hears of it."""

    def __init__(self):
        self.records = []
        self.up = self.answers = True
        self._parcel = []

    def send(self, values, heartbeat):
        self._parcel = [*map(wire.decode, values), *([heartbeat] if heartbeat else [])]

    def wait(self, seconds):
        if self.up:
            self.records += self._parcel
            self._parcel = []
        return self.up and self.answers


def make_topic(kafka, prefix):
    admin = KafkaAdminClient(bootstrap_servers=kafka.address)
    admin.create_topics(
        {wire.raw_topic(prefix): {"num_partitions": 2, "replication_factor": 1}}, wait_for_metadata=True
    )
    admin.close()


class Topic:
    """A raw topic on a real broker, read from its start."""

    def __init__(self, kafka, prefix):
        make_topic(kafka, prefix)
        self.prefix = prefix
        self._consumer = KafkaConsumer(
            bootstrap_servers=kafka.address, auto_offset_reset="earliest", fetch_max_wait_ms=50
        )
        self._partitions = [TopicPartition(wire.raw_topic(prefix), number) for number in range(2)]
        self._consumer.assign(self._partitions)
        self.messages = []

    def records(self):
        ends = self._consumer.end_offsets(self._partitions)
        while any(self._consumer.position(partition) < end for partition, end in ends.items()):
            self.messages += [message for batch in self._consumer.poll(200).values() for message in batch]
        return [wire.decode(message.value) for message in self.messages]

    def close(self):
        self._consumer.close()


def clean_environment(**more):
    return {**{name: text for name, text in os.environ.items() if not name.startswith("CONDORSCOPE_")}, **more}


def ship_arguments(broker, prefix, folder, logs=None):
    return [
        *("--brokers", broker, "--topic-prefix", prefix, "--host", "submit1.example.org"),
        *("--log-dir", str(logs or folder / "log"), "--state-dir", str(folder / "state")),
    ]


def run(command, **variables):
    return subprocess.run(command, env=clean_environment(**variables), capture_output=True, text=True, timeout=120)


def run_until_answered(command, **variables):
    """A `--once` that is to fail. It gives up quickly, and is given longer if the broker was too slow to say why."""
    for seconds in ("1", "10", "60"):
        done = run(command, CONDORSCOPE_SHIP_ONCE_TIMEOUT_SECONDS=seconds, **variables)
        if ": no answer. The next run" not in done.stderr:
            break
    return done


def conda_python(name, *specification):
    """A Python from conda-forge, kept in the cache between runs."""
    require(
        (cache_directory() / name).exists() or shutil.which("micromamba"), "needs micromamba, to fetch other Pythons"
    )

    def fetch(folder):
        command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder / "env"), "-c", "conda-forge"]
        run_tool([*command, *specification], folder, f"fetch {name}")
        if (folder / "env" / "Lib").exists():
            shutil.rmtree(folder / "env" / "lib", ignore_errors=True)  # Wine would find it in place of Lib

    return cached(name, fetch) / "env"
