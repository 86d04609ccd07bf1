"""`make bench-state`: a worker with 100,000 attempts open for days, and a worker whose ClickHouse is away."""

import argparse
import asyncio
import time
from collections import Counter

from aiokafka import AIOKafkaConsumer, TopicPartition

from pipeline.drivers.stream.connection import client_options
from pipeline.drivers.stream.journal import MAX_VALUE_BYTES
from pipeline.drivers.stream.topics import STEPS
from pipeline.simulate.scenario import MAX_DURATION, Scenario
from tests.drivers.stream.samples import as_shipped, count_lines, one_storm, simulated
from tools.benchmarks.stack import PARTITIONS, cpu_seconds, local_stack, megabytes

DAY = 86400
SITES, SITE_SLOTS = 5, 20_000
OPEN = "SELECT count() FROM attempts WHERE outcome = 'unknown' AND ended IS NULL AND execute_host LIKE '%.site%'"


def at_site(chunks, site, number):
    """The same logs from other hosts and addresses."""
    offsets = Counter()
    for chunk in chunks:
        data = chunk.data.replace(b".example.", f".{site}.example.".encode()).replace(b"198.18.", b"10.%d." % number)
        host, file = chunk.host.replace(".example.", f".{site}.example."), (chunk.host, chunk.stream)
        yield as_shipped(chunk._replace(host=host, offset=offsets[file], data=data))
        offsets[file] += len(data)


def storm(day):
    return list(at_site(one_storm(start=Scenario.start + day * DAY), f"day{day}", 100 + day))


def saving_cost(deployment, chunks):
    """Bytes of state saved, and CPU seconds, for these chunks."""
    (worker,) = deployment.workers

    def used():
        return worker.metric("condorscope_state_saved_bytes_total"), cpu_seconds(worker)

    before = used()
    deployment.send(chunks)
    deployment.drain(timeout=900)
    return [after - start for after, start in zip(used(), before, strict=True)]


async def saved_state(deployment):
    """By step, the keys and bytes that a restore would keep; and the largest record ever written."""
    sizes, largest = {}, 0
    for step in STEPS:
        places = [TopicPartition(deployment.topics.state(step), number) for number in range(PARTITIONS)]
        options = {**client_options(deployment.settings.kafka), "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(**options) as reader:
            reader.assign(places)
            latest = {}
            for place, end in (await reader.end_offsets(places)).items():
                while await reader.position(place) < end:
                    for record in (await reader.getmany(place, timeout_ms=100)).get(place, ()):
                        latest[place, record.key] = size = len(record.value or b"")
                        largest = max(largest, size + len(record.key))
        sizes[step] = sum(map(bool, latest.values())), sum(latest.values())
    return ", ".join(f"{step} {keys:,} keys, {size / 1e6:.0f} MB" for step, (keys, size) in sizes.items()), largest


def seconds_until_incident(deployment, day):
    began = time.monotonic()
    deployment.send(storm(day))
    sql = f"SELECT 1 FROM incidents WHERE key LIKE '%.day{day}.%'"
    deployment.workers[0].wait_until(lambda: deployment.store.query(sql).rows, "find the storm", timeout=600)
    return time.monotonic() - began


def open_attempts(stack):
    one_site = simulated(slots=SITE_SLOTS, duration=120, mean_runtime=MAX_DURATION, files="all")
    chunks = [chunk for number in range(SITES) for chunk in at_site(one_site, f"site{number}", number)]
    with stack.deployment(1) as deployment:
        (worker,) = deployment.workers
        empty_bytes, empty_cpu = saving_cost(deployment, storm(0))
        print(f"One worker with nothing open: {megabytes(worker):.0f} MB")
        _, cpu = saving_cost(deployment, chunks)
        print(f"{deployment.store.query(OPEN).rows[0][0]:,} attempts open: {megabytes(worker):.0f} MB, {cpu:.0f} CPU s")
        print(f"  a storm with nothing open saves {empty_bytes / 1e6:.2f} MB of state in {empty_cpu:.2f} CPU s")
        for day in (1, 2, 3):
            size, cpu = saving_cost(deployment, storm(day))
            print(f"  the same on day {day}: {size / 1e6:.2f} MB in {cpu:.2f} CPU s; {megabytes(worker):.0f} MB")
        state, largest = asyncio.run(saved_state(deployment))
        print(f"  state: {state}; largest record {largest:,} bytes (limit {MAX_VALUE_BYTES:,})")

        for day, how, end in ((4, "SIGTERM", worker.stop), (5, "kill -9", worker.kill)):
            end()
            worker.launch()
            took = seconds_until_incident(deployment, day)
            deployment.drain()
            print(
                f"  restart after {how}, until a new storm is in SQL: {took:.1f} s (target 30), "
                f"{cpu_seconds(worker):.1f} CPU s; {megabytes(worker):.0f} MB"
            )

        last = {(chunk.host, chunk.stream): chunk for chunk in chunks}
        later = Scenario.start + (deployment.settings.logs.max_open_days + 1) * DAY
        line = time.strftime("%m/%d/%y %H:%M:%S ** $CondorVersion: 25.14.1 2026-10-16 $\n", time.gmtime(later)).encode()
        ends = (one._replace(offset=one.offset + len(one.data), data=line, clock=later) for one in last.values())
        saving_cost(deployment, ends)
        unknown = deployment.store.query(OPEN.replace("IS NULL", "IS NOT NULL")).rows[0][0]
        state, _ = asyncio.run(saved_state(deployment))
        print(f"  after logs.max_open_days: {unknown:,} have ended as unknown; state: {state}")


def clickhouse_away(stack):
    chunks = simulated(slots=200, duration=3600)
    with stack.deployment(1) as deployment:
        (worker,) = deployment.workers
        stack.clickhouse.kill()
        print(f"ClickHouse away: {megabytes(worker):.0f} MB")
        for number in range(1, 5):
            deployment.send(at_site(chunks, f"site{number}", number))
            time.sleep(15)
            print(f"  {number * count_lines(chunks):,} lines wait: {megabytes(worker):.0f} MB")
        stack.clickhouse.start()
        began = time.monotonic()
        deployment.drain(timeout=900)
        ((lines,),) = deployment.store.query("SELECT count() FROM log_lines").rows
        assert lines == number * count_lines(chunks)
        print(f"  all {lines:,} are stored {time.monotonic() - began:.0f} s after it is back")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with local_stack() as stack:
        open_attempts(stack)
        clickhouse_away(stack)
