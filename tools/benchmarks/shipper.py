"""The shipper against rsyslog, on the same files and the same broker: `python -m tools.benchmarks.shipper [FOLDER]`.

Every log under FOLDER (default: the demo logs) is put into one host's logs, as often as it takes to reach --lines.
It exits 1 if a target is missed.
"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

import psutil
from kafka import KafkaConsumer, TopicPartition

import pipeline
from deploy.build_shipper import build
from deploy.stack.kafka import KafkaServer
from deploy.stack.process import Process
from schemas import wire
from shippers.names import stream_of
from tests.foreign.rsyslog import MISSING, rsyslog, rsyslogd
from tests.shippers.support import append, clean_environment, lines, make_topic, ship_arguments

MAX_MEGABYTES = 45
MAX_IDLE_PERCENT = 0.5
IDLE_FILES = 200


def gather(source, target, wanted):
    found = [
        (named[0], path) for path in sorted(source.rglob("*")) if path.is_file() and (named := stream_of(path.name))
    ]
    if not found:
        sys.exit(f"{source} holds no HTCondor logs")
    target.mkdir()
    total, endless = 0, itertools.cycle(found)
    while total < wanted:
        stream, path = next(endless)
        data = b"".join(
            line for line in path.read_bytes().splitlines(keepends=True) if line.strip() and line[-1:] == b"\n"
        )
        append(target / stream, data)
        total += data.count(b"\n")
    return total


def usage(process):
    """CPU seconds so far, start-up included, and the peak of resident megabytes."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return sum(psutil.Process(process.pid).cpu_times()[:4]), int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


class Bench:
    def __init__(self, kafka, folder, python):
        self.kafka, self.folder, self.python = kafka, folder, python
        build(folder / "ship.pyz")

    def _topic(self):
        prefix = f"bench_{uuid.uuid4().hex[:8]}"
        make_topic(self.kafka, prefix)
        (self.folder / prefix).mkdir()
        return prefix

    def _consumer(self, prefix):
        consumer = KafkaConsumer(bootstrap_servers=self.kafka.address, auto_offset_reset="earliest")
        consumer.assign([TopicPartition(wire.raw_topic(prefix), number) for number in range(2)])
        return closing(consumer)

    def _shipper(self, prefix, logs, flags):
        arguments = ship_arguments(self.kafka.address, prefix, self.folder / prefix, logs)
        command = [self.python, *flags, str(self.folder / "ship.pyz"), *arguments]
        return Process("the shipper", command, self.folder / prefix / "output", clean_environment())

    def ship(self, logs, total, flags):
        prefix, arrived = self._topic(), 0
        with self._consumer(prefix) as consumer, self._shipper(prefix, logs, flags) as process:

            def done():
                nonlocal arrived
                for message in itertools.chain(*consumer.poll(200).values()):
                    arrived += getattr(wire.decode(message.value), "data", b"").count(b"\n")
                return arrived >= total

            process.wait_until(done, "send every line", 600)
            return usage(process)

    def rsyslog(self, logs, total, bare):
        prefix = self._topic()
        process = rsyslog(self.kafka.address, wire.raw_topic(prefix), logs, self.folder / prefix, bare)
        with self._consumer(prefix) as consumer, process:
            partitions = list(consumer.assignment())
            process.wait_until(lambda: sum(consumer.end_offsets(partitions).values()) >= total, "send every line", 600)
            return usage(process)

    def idle(self, seconds):
        prefix = self._topic()
        logs = self.folder / prefix / "log"
        logs.mkdir()
        for number in range(IDLE_FILES):
            append(logs / f"StarterLog.slot1_{number}", lines(number, 20))
        with self._shipper(prefix, logs, ["-I", "-S"]) as process:
            time.sleep(10)
            before = usage(process)[0]
            time.sleep(seconds)
            return 100 * (usage(process)[0] - before) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(pipeline.__file__).parent / "demo" / "logs")
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--idle-seconds", type=float, default=60)
    parser.add_argument("--python", default=sys.executable, help="runs the shipper; it must have the crc32c package")
    args = parser.parse_args()
    if not rsyslogd():
        sys.exit(MISSING)
    if os.spawnv(os.P_WAIT, args.python, [args.python, "-I", "-c", "import crc32c"]):
        sys.exit(f"{args.python} lacks crc32c")
    with tempfile.TemporaryDirectory() as scratch, KafkaServer(Path(scratch) / "kafka") as kafka:
        bench, logs = Bench(kafka, Path(scratch), args.python), Path(scratch) / "logs"
        total = gather(args.folder, logs, args.lines)
        contenders = {
            "rsyslog, bare lines": lambda: bench.rsyslog(logs, total, bare=True),
            "rsyslog, JSON for workers": lambda: bench.rsyslog(logs, total, bare=False),
            "shipper with crc32c": lambda: bench.ship(logs, total, ["-I"]),
            "shipper, nothing installed": lambda: bench.ship(logs, total, ["-I", "-S"]),
        }
        rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(args.runs)]
        idle = bench.idle(args.idle_seconds)
        print(
            f"{total:,} lines, {sum(log.stat().st_size for log in logs.iterdir()) / 1e6:.0f} MB, median of {args.runs}"
        )
    met, peer = idle < MAX_IDLE_PERCENT, None
    for name in contenders:
        speed = total / statistics.median(results[name][0] for results in rounds)
        megabytes = max(results[name][1] for results in rounds)
        if name.startswith("shipper"):
            met &= speed >= peer and megabytes <= MAX_MEGABYTES
        peer = peer or speed
        print(f"{name:28} {speed:9,.0f} lines per CPU second  {speed / peer:5.2f} x  {megabytes:5.1f} MB resident")
    print(f"idle on {IDLE_FILES} files: {idle:.2f}% of a core")
    print(f"targets (1 x, {MAX_MEGABYTES} MB, {MAX_IDLE_PERCENT}%):", "met" if met else "MISSED")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
