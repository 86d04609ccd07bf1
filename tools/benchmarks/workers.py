"""The workers' rows of the speed table: throughput against the peers, the load on 1, 2 and 4 workers, and latency."""

import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from kafka import KafkaProducer

from pipeline.drivers.stream.connection import client_options
from pipeline.drivers.stream.topics import STEPS, admin_client
from pipeline.read.logs import LogSet
from pipeline.settings.load import load_settings
from pipeline.simulate.scenario import Scenario
from pipeline.simulate.simulation import Simulation
from schemas import wire
from tests.drivers.stream.samples import as_shipped, count_lines
from tools.benchmarks.stack import cpu_seconds, local_stack

PEER_LINES = 100_000
LINES_PER_SECOND = 10_000
PROBES = 60
PROBE_GAP = 1.03  # out of step with every timer
WARM_UP = 10
PROBE_ATTEMPT = """\
{stamp} Initializing a VANILLA shadow for job {job}
{stamp} ({job}) ({pid}): Request to run on slot1@probe{pid}.example.org <192.0.2.1:9618> was ACCEPTED
{stamp} ({job}) ({pid}): DoUpload: SHADOW at 192.0.2.2 failed to send file(s) to <192.0.2.1:9618>: \
error reading from {file}: (errno 2) No such file or directory
{stamp} ({job}) ({pid}): **** condor_shadow (condor_SHADOW) pid {pid} EXITING WITH STATUS 112
"""


def report(tree, sec_rate):
    """`sec_rate` is SEC's lines per CPU second on the same tree."""
    chunks = list(LogSet([tree], load_settings(flags={"logs.timezone": "UTC"}, environment={})).chunks())
    lines = count_lines(chunks)
    with local_stack() as stack:
        agent_rate = line_agent_rate(stack, chunks)
        print(f"Workers, Kafka to ClickHouse: {lines:,} lines in {len(chunks):,} records")
        print(f"  a Faust agent with one line per event: {agent_rate:,.0f} lines per CPU second")
        for count in (1, 2, 4):
            used, steps, servers = throughput(stack, chunks, count)
            rate = lines / sum(used)
            print(
                f"  {count} of ours: {rate:,.0f} lines per CPU second, "
                f"{rate / agent_rate:.1f} x the agent (target 15), {rate / sec_rate:.1f} x SEC (target 3)"
            )
            print("    CPU seconds by worker: " + ", ".join(f"{seconds:.1f}" for seconds in used))
            print(
                "    by step, and outside the workers: "
                + ", ".join(f"{k} {v:.1f}" for k, v in (steps | servers).items())
            )
        delays, rate, busy = latency(stack)
        if len(delays) < PROBES:
            print(f"Latency: only {len(delays)} of {PROBES} storms showed in time; the workers got {busy:.2f} cores")
            return
        print(
            f"Deciding line to incident in SQL, {len(delays)} storms at {rate:,.0f} lines a second: median "
            f"{statistics.median(delays):.1f} s, p95 {statistics.quantiles(delays, n=20)[-1]:.1f} s (target 5), "
            f"longest {max(delays):.1f} s; the two workers used {busy:.2f} cores"
        )


def line_agent_rate(stack, chunks):
    lines = [
        line for chunk in chunks[:: max(1, count_lines(chunks) // (2 * PEER_LINES))] for line in chunk.data.splitlines()
    ]
    lines = lines[:PEER_LINES]
    settings = load_settings(flags={"kafka.brokers": [stack.kafka.address]}, environment={}).kafka
    with admin_client(settings) as admin:
        admin.create_topics({"lines": {"num_partitions": 1, "replication_factor": 1}}, wait_for_metadata=True)
    with closing(KafkaProducer(**client_options(settings), linger_ms=50)) as producer:
        for line in lines:
            producer.send("lines", line)
        producer.flush()
    arguments = [stack.kafka.address, "lines", str(len(lines)), stack.directory / "agent"]
    used = subprocess.check_output([sys.executable, "-m", "tools.benchmarks.line_agent", *arguments], timeout=600)
    return len(lines) / float(used)


def throughput(stack, chunks, count):
    """CPU seconds by worker, by step and by server, from the first record until all is in ClickHouse."""
    records = [(wire.key(chunk), wire.encode(chunk)) for chunk in chunks]
    with stack.deployment(count) as deployment:
        workers = deployment.workers
        processes = [*workers, stack.kafka, stack.clickhouse]
        before = [cpu_seconds(process) for process in processes]
        deployment.send(records)
        deployment.drain(timeout=900)
        *used, kafka, clickhouse = (cpu_seconds(one) - start for one, start in zip(processes, before, strict=True))
        assert deployment.store.query("SELECT count() FROM log_lines").rows == [(count_lines(chunks),)]
        steps = {
            step: sum(worker.metric("condorscope_step_cpu_seconds_total", step=step) for worker in workers)
            for step in STEPS
        }
    return used, steps, {"Kafka": kafka, "ClickHouse": clickhouse}


def latency(stack):
    """A busy simulated pool is the load. Each storm is written to a file that a real shipper tails."""
    seconds = WARM_UP + PROBES + 10
    with stack.deployment(2) as deployment, ThreadPoolExecutor(1) as background:
        logs = stack.directory / "probe"
        logs.mkdir()
        (logs / "ShadowLog").touch()
        deployment.shipper(logs, "default", "probe.example.org", "--timezone=UTC")
        load = busy_pool(seconds)
        stop = threading.Event()
        began, before = time.monotonic(), sum(map(cpu_seconds, deployment.workers))
        sent = background.submit(send_live, deployment, load, stop)
        written, delays = {}, {}
        try:
            while len(delays) < PROBES and (now := time.monotonic()) < began + seconds + 60:
                if len(written) < PROBES and now > began + WARM_UP + PROBE_GAP * len(written):
                    written[write_storm(logs / "ShadowLog", len(written))] = time.monotonic()
                for (key,) in deployment.store.query("SELECT key FROM incidents WHERE key LIKE '/probe%'").rows:
                    delays.setdefault(key, time.monotonic() - written[key])
                time.sleep(0.1)
        finally:
            stop.set()
        took = time.monotonic() - began
        return list(delays.values()), sent.result() / took, (sum(map(cpu_seconds, deployment.workers)) - before) / took


def busy_pool(seconds):
    """Each second's records and its number of lines, after a first minute in which every slot starts at once."""
    scenario = Scenario(slots=4800, duration=seconds + 120, mean_runtime=20, start=time.time() // 1 - 50, skewed=0)
    steps = [list(map(as_shipped, chunks)) for _, chunks in Simulation(scenario).steps(1)][60 : 60 + seconds]
    return [([(wire.key(chunk), wire.encode(chunk)) for chunk in chunks], count_lines(chunks)) for chunks in steps]


def send_live(deployment, load, stop):
    """Paces the load to LINES_PER_SECOND, and returns the lines sent."""
    began, lines = time.monotonic(), 0
    with closing(KafkaProducer(**client_options(deployment.settings.kafka), linger_ms=20)) as producer:
        for records, count in load:
            if stop.wait(max(0, began + lines / LINES_PER_SECOND - time.monotonic())):
                break
            for key, value in records:
                producer.send(deployment.topics.input("assemble"), value, key)
            lines += count
    return lines


def write_storm(log, number):
    file = f"/probe{number}/input.dat"
    stamp = time.strftime("%m/%d/%y %H:%M:%S", time.gmtime())
    attempts = (
        PROBE_ATTEMPT.format(stamp=stamp, job=f"{10 * number + n + 1}.0", pid=1000 + 10 * number + n, file=file)
        for n in range(5)
    )
    with log.open("a") as out:
        out.write("".join(attempts))
    return file
