"""Prometheus metrics on /metrics and the health check on /health, served from a thread."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from wsgiref.simple_server import WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, start_http_server
from prometheus_client.exposition import make_wsgi_app
from prometheus_client.metrics import disable_created_metrics

from pipeline.drivers.stream.health import Health
from pipeline.errors import UserError

_DEFAULT_PORTS = range(6066, 6130)

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"condorscope_{name}", meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"condorscope_{name}", meaning, labels, registry=REGISTRY)


HEALTHY = _gauge("healthy", "1 while /health answers 200.")
PARTITIONS = _gauge("partitions", "Partitions assigned to this worker.", "step")
LAG = _gauge("lag_records", "Offsets between the last commit and the end of the partition.", "step", "partition")
UNCOMMITTED = _gauge("uncommitted_bytes", "Input that is applied and waits in memory for its commit.")
PENDING_TICKETS = _gauge("pending_tickets", "Deliveries that wait or are being retried.")
RECORDS = _counter("records", "Kafka records applied and committed.", "step")
LINES = _counter("lines", "Log lines stored and committed.")
DEAD_LETTERS = _counter("dead_letters", "Records sent to the dead-letter topic.", "step")
LOST_OFFSETS = _counter("lost_offsets", "Offsets that Kafka deleted before they were read.", "step")
STEP_CPU = _counter("step_cpu_seconds", "CPU time inside each step.", "step")
STATE_BYTES = _counter("state_saved_bytes", "Bytes of state saved, before compression.", "step")
RESTORES = _counter("restores", "Times that a partition's state was read from Kafka.", "step")
STORE_FAILURES = _counter("store_failures", "Writes to ClickHouse that failed and were retried.")
COMMIT_TIME = Histogram(
    "condorscope_commit_seconds",
    "From the start of a write to ClickHouse to the end of its Kafka transaction.",
    ["step"],
    buckets=(0.05, 0.25, 1, 5, 30),
    registry=REGISTRY,
)


@contextmanager
def serve(listen: str | None, health: Health) -> Iterator[str | None]:
    """Gives the URL that it serves, if any."""
    HEALTHY.set_function(lambda: not health.problems())
    if listen in ("off", ""):
        yield None
        return
    with _start(listen) as server:
        server.set_app(partial(_route, make_wsgi_app(REGISTRY), health))
        host, port = server.socket.getsockname()[:2]
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            server.shutdown()


def _start(listen: str | None) -> WSGIServer:
    host, _, port = (listen or "").rpartition(":")
    if listen and not (port.isdecimal() and int(port) < 65536):
        raise UserError(f"worker.listen must be ADDRESS:PORT or off, not {listen}")
    host = host.strip("[]") or "127.0.0.1"
    ports = [int(port)] if listen else list(_DEFAULT_PORTS)
    while True:
        number = ports.pop(0)
        try:
            return start_http_server(number, host, REGISTRY)[0]
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not ports:
                raise UserError(f"cannot listen on {host}:{number}: {error.strerror}; change worker.listen") from None


def _route(metrics: WSGIApplication, health: Health, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    if request["PATH_INFO"] == "/metrics":
        return metrics(request, start)
    if request["PATH_INFO"] != "/health":
        status, lines = "404 Not Found", ["There are /metrics and /health."]
    elif not (lines := health.problems()):
        status, lines = "200 OK", ["ok"]
    else:
        status = "503 Service Unavailable"
    start(status, [("Content-Type", "text/plain; charset=utf-8")])
    return ["".join(f"{line}\n" for line in lines).encode()]
