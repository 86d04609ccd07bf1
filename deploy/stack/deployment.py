"""condorscope itself on the local servers: one settings file, its topics and tables, workers and shippers."""

import http.client
import json
import os
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from kafka import KafkaProducer
from prometheus_client.parser import text_string_to_metric_families

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.kafka import KafkaServer
from deploy.stack.process import LOOPBACK, Process, free_port
from pipeline.drivers.stream.connection import client_options
from pipeline.drivers.stream.topics import Topics, admin_client, backlog, create_topics
from pipeline.errors import UserError
from pipeline.settings.load import PREFIX, load_settings
from pipeline.store.open import open_store
from schemas import wire
from schemas.raw import RawRecord

CONDORSCOPE = (sys.executable, "-m", "pipeline")


class WorkerProcess(Process):
    def __init__(self, name: str, command: list[str], log: Path, environment: Mapping[str, str]) -> None:
        self.port = free_port()
        super().__init__(name, [*command, f"--listen={LOOPBACK}:{self.port}"], log, environment)

    def get(self, path: str) -> tuple[int, str]:
        """Status 0 if it does not answer."""
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=10)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except (OSError, http.client.HTTPException):
            return 0, ""
        finally:
            connection.close()

    def ready(self) -> bool:
        return self.get("/health")[0] == 200

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )


class Deployment:
    """`name` is the topic prefix and the database. `sections` add to the settings file, table by table.

    As a context manager it migrates, and on the way out kills every process that it made.
    """

    def __init__(
        self,
        kafka: KafkaServer,
        clickhouse: ClickHouseServer,
        directory: Path,
        name: str,
        /,
        **sections: Mapping[str, Any],
    ) -> None:
        self.directory = directory.absolute()
        self.directory.mkdir(parents=True, exist_ok=True)
        own: dict[str, dict[str, Any]] = {
            "kafka": {"brokers": [kafka.address], "topic_prefix": name, "partitions": 4},
            "clickhouse": {"host": clickhouse.host, "port": clickhouse.port, "database": name},
            "worker": {"directory": str(self.directory)},
        }
        tables = {table: {**own.get(table, {}), **sections.get(table, {})} for table in {**own, **sections}}
        self.config = self.directory / f"{name}.toml"
        self.config.write_text("\n".join(_table(table, values) for table, values in tables.items()))
        self.settings = load_settings(self.config, environment={})
        self.topics = Topics(self.settings.kafka.topic_prefix)
        # The caller's own settings must not send a demo or a test to a real pool's servers.
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith(PREFIX)}
        self.environment[PREFIX + "CONFIG"] = str(self.config)
        self.workers: list[WorkerProcess] = []
        self._closing = ExitStack()
        self.store = self._closing.enter_context(open_store(self.settings, None, write=True))

    def __enter__(self) -> Self:
        create_topics(self.settings.kafka)
        self.store.migrate()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    def worker(self, program: Iterable[str] = CONDORSCOPE) -> WorkerProcess:
        """A new worker, launched and not waited for."""
        name = f"worker-{len(self.workers) + 1}"
        worker = WorkerProcess(name, [*program, "worker"], self.directory / f"{name}.log", self.environment)
        self.workers.append(worker)
        self._closing.callback(worker.kill)
        worker.launch()
        return worker

    def shipper(self, logs: Path, pool: str, host: str, *flags: str) -> Process:
        """A new shipper of one host's folder, launched and not waited for."""
        own = self.directory / "shippers" / pool / host
        places = [f"--log-dir={logs}", f"--state-dir={own}", f"--pool={pool}", f"--host={host}"]
        command = [*CONDORSCOPE, "ship", f"--config={self.config}", *places, *flags]
        shipper = Process(f"the shipper of {host}", command, own.with_name(f"{host}.log"), self.environment)
        self._closing.callback(shipper.kill)
        shipper.launch()
        return shipper

    def send(self, records: Iterable[RawRecord | tuple[bytes | None, bytes | None]]) -> None:
        """Puts records, or keys and values, straight into the raw topic."""
        producer = KafkaProducer(**client_options(self.settings.kafka))
        try:
            sent = []
            for record in records:
                key, value = record if len(record) == 2 else (wire.key(record), wire.encode(record))
                sent.append(producer.send(self.topics.input("assemble"), value=value, key=key))
            producer.flush()
            for future in sent:
                future.get()
        finally:
            producer.close()

    def drain(self, timeout: float = 180) -> None:
        """Waits until all that Kafka holds has been through every step."""
        deadline = time.monotonic() + timeout
        with admin_client(self.settings.kafka) as admin:
            while any((left := backlog(admin, self.topics, self.settings.kafka.partitions)).values()):
                if time.monotonic() > deadline or not any(worker.running for worker in self.workers):
                    said = [line for worker in self.workers for line in worker.output().splitlines()[-4:]]
                    raise UserError(f"the workers left offsets undone: {left}. They said: {' | '.join(said)}")
                time.sleep(0.2)


def _table(name: str, values: Mapping[str, Any]) -> str:
    return f"[{name}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in values.items())


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
