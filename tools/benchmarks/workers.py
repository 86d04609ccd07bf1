"""The workers' rows of the speed table: throughput, memory and latency."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from math import ceil, inf

from kafka import KafkaProducer

from pipeline.drivers.stream.connection import client_options
from pipeline.read.logs import LogSet
from pipeline.settings.load import load_settings
from pipeline.simulate.scenario import MAX_DURATION, Scenario
from pipeline.simulate.simulation import Simulation
from schemas import wire
from tests.drivers.stream.samples import as_shipped, count_lines, simulated
from tools.benchmarks import table
from tools.benchmarks.stack import cpu_seconds, megabytes
from tools.benchmarks.state import OPEN, at_site

SITES, SITE_SLOTS = 8, 5000
LOADS = (3500, 10_000)  # lines a second: a large pool of short jobs, and all that two cores can take
PROBES = 40
PROBE_GAP = 1.03  # out of step with every timer
WARM_UP = 10
PROBED = "SELECT key FROM stored_incidents WHERE key LIKE '/probe%'"  # asking the view so often would be a load itself
PROBE_ATTEMPT = """\
{stamp} Initializing a VANILLA shadow for job {job}
{stamp} ({job}) ({pid}): Request to run on slot1@probe{pid}.example.org <192.0.2.1:9618> was ACCEPTED
{stamp} ({job}) ({pid}): DoUpload: SHADOW at 192.0.2.2 failed to send file(s) to <192.0.2.1:9618>: \
error reading from {file}: (errno 2) No such file or directory
{stamp} ({job}) ({pid}): **** condor_shadow (condor_SHADOW) pid {pid} EXITING WITH STATUS 112
"""


def throughput(stack, tree, sec_rate):
    """One worker, from the first record until all is in ClickHouse. `sec_rate` is SEC's lines per CPU second."""
    chunks = list(LogSet([tree], load_settings(flags={"logs.timezone": "UTC"}, environment={})).chunks())
    records, lines = [(wire.key(chunk), wire.encode(chunk)) for chunk in chunks], count_lines(chunks)
    with stack.deployment(1) as deployment:
        processes = {"worker": deployment.workers[0], "Kafka": stack.kafka, "ClickHouse": stack.clickhouse}
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        deployment.send(records)
        deployment.drain(timeout=900)
        used = {name: cpu_seconds(process) - before[name] for name, process in processes.items()}
        assert deployment.store.query("SELECT count() FROM log_lines").rows == [(lines,)]
        metric = partial(deployment.workers[0].metric, "condorscope_step_cpu_seconds_total")
        steps = ", ".join(f"{step} {metric(step=step):.1f}" for step in ("assemble", "pair", "detect"))
    rate = lines / used["worker"]
    measured = (
        f"{rate:,.0f} lines per CPU second: {used['worker']:.1f} s ({steps}), "
        f"beside Kafka's {used['Kafka']:.1f} and ClickHouse's {used['ClickHouse']:.1f}"
    )
    return table.at_least("one worker, Kafka to ClickHouse", measured, rate / sec_rate, 3, "x SEC")


def memory(stack):
    """What one worker grows by from half of the running attempts to all. Each has a slot of its own."""
    site = simulated(slots=SITE_SLOTS, duration=120, mean_runtime=MAX_DURATION, files="all")
    with stack.deployment(1) as deployment:
        readings = []
        for number in range(SITES):
            deployment.send(at_site(site, f"site{number}", number))
            deployment.drain(timeout=900)
            readings.append((deployment.store.query(OPEN).rows[0][0], megabytes(deployment.workers[0])))
    (fewer, before), (more, after) = readings[SITES // 2 - 1], readings[-1]
    measured = f"{before:.0f} MB with {fewer:,} open, {after:.0f} MB with {more:,}"
    work = "a worker's memory for each open attempt, with every source"
    return table.at_most(work, measured, 1000 * (after - before) / (more - fewer), 6, "kB")


def latency(stack, lines_per_second):
    """A busy simulated pool is the load. Each storm is written to a file that a real shipper tails."""
    seconds = WARM_UP + PROBES + 10
    with stack.deployment(2) as deployment, ThreadPoolExecutor(1) as background:
        logs = stack.directory / "probe"
        logs.mkdir()
        (logs / "ShadowLog").touch()
        deployment.shipper(logs, "default", "probe.example.org", "--timezone=UTC")
        load = busy_pool(seconds, lines_per_second)
        stop = threading.Event()
        began = time.monotonic()
        sent = background.submit(send_live, deployment, load, lines_per_second, stop)
        written, delays = {}, {}
        try:
            while len(delays) < PROBES and (now := time.monotonic()) < began + seconds + 60:
                if len(written) < PROBES and now > began + WARM_UP + PROBE_GAP * len(written):
                    written[write_storm(logs / "ShadowLog", len(written))] = time.monotonic()
                for (key,) in deployment.store.query(PROBED).rows:
                    delays.setdefault(key, time.monotonic() - written[key])
                time.sleep(0.1)
        finally:
            stop.set()
        rate = sent.result() / (time.monotonic() - began)
    waits = [*delays.values(), *[inf] * (PROBES - len(delays))]
    measured = f"{PROBES} storms beside {rate:,.0f} lines a second: median {statistics.median(waits):.1f} s"
    p95 = sorted(waits)[ceil(0.95 * PROBES) - 1]
    return table.at_most("from a storm's deciding line to its incident in SQL, p95", measured, p95, 2, "s")


def busy_pool(seconds, lines_per_second):
    """Each second's records and its number of lines, after a first minute in which every slot starts at once."""
    slots = round(0.48 * lines_per_second)
    scenario = Scenario(slots=slots, duration=seconds + 120, mean_runtime=20, start=time.time() // 1 - 50, skewed=0)
    steps = [list(map(as_shipped, chunks)) for _, chunks in Simulation(scenario).steps(1)][60 : 60 + seconds]
    return [([(wire.key(chunk), wire.encode(chunk)) for chunk in chunks], count_lines(chunks)) for chunks in steps]


def send_live(deployment, load, lines_per_second, stop):
    """Paces the load, and returns the lines sent."""
    began, lines = time.monotonic(), 0
    with closing(KafkaProducer(**client_options(deployment.settings.kafka), linger_ms=20)) as producer:
        for records, count in load:
            if stop.wait(max(0, began + lines / lines_per_second - time.monotonic())):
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
