"""Apache Kafka as one KRaft node, from the jars that Maven resolves."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from deploy.stack.cache import cached, run_tool, unavailable
from deploy.stack.process import LOOPBACK, Process, free_port
from pipeline.errors import UserError

VERSION = "4.3.1"
_CACHED = f"kafka-{VERSION}"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>condorscope</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
"""
_JAVA = [
    "java",
    "-Xmx384m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]
_PROPERTIES = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "num.network.threads": "2",
    "num.io.threads": "2",
    "log.cleaner.dedupe.buffer.size": str(32 << 20),
    # A restarted node waits this long for its former self to be given up.
    "broker.session.timeout.ms": "6000",
    "broker.heartbeat.interval.ms": "500",
}


def _fetch(folder: Path) -> None:
    (folder / "pom.xml").write_text(_POM)
    command = ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=lib"]
    run_tool(command, folder, f"fetch Kafka {VERSION}")


class KafkaServer(Process):
    """`address` is always plain text. Ports and data stay the same through a restart.

    `listeners` adds some by name and protocol, such as {"SECURE": "SASL_SSL"}; `addresses` then has each by name.
    `properties` adds to or overrides server.properties. `format_arguments` go to the storage tool, as in
    ["--add-scram", "SCRAM-SHA-512=[name=ship,password=secret]"]. `plugins` is a folder of more Java classes.
    """

    def __init__(
        self,
        directory: Path,
        listeners: Mapping[str, str] | None = None,
        properties: Mapping[str, str] | None = None,
        format_arguments: Sequence[str] = (),
        plugins: Path | None = None,
    ) -> None:
        if reason := self.missing():
            raise UserError(reason)
        self.directory = directory.absolute()
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"{LOOPBACK}:{free_port()}" for name in protocols}
        self.address = self.addresses["PLAINTEXT"]
        endpoints = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        self.properties = {
            **_PROPERTIES,
            "log.dirs": str(self.directory / "data"),
            "listeners": endpoints,
            "advertised.listeners": endpoints,
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **(properties or {}),
        }
        self._format_arguments = list(format_arguments)
        self.classes = ":".join(str(place) for place in (cached(_CACHED, _fetch) / "lib" / "*", plugins) if place)
        self._java = [*_JAVA, f"-Djava.io.tmpdir={self.directory}", "-cp", self.classes]
        self._file = self.directory / "server.properties"
        super().__init__("Kafka", [*self._java, "kafka.Kafka", str(self._file)], self.directory / "kafka.log")

    @staticmethod
    def missing() -> str | None:
        """Why it cannot run here, if so."""
        return unavailable(_CACHED, _fetch, "mvn", "java")

    def launch(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        self._file.write_text("".join(f"{name}={value}\n" for name, value in self.properties.items()))
        if not (self.directory / "data" / "meta.properties").exists():
            shutil.rmtree(self.directory / "data", ignore_errors=True)
            format_storage = [
                "kafka.tools.StorageTool",
                "format",
                "-t",
                "condorscopeLocalStackA",
                "-c",
                str(self._file),
            ]
            run_tool([*self._java, *format_storage, *self._format_arguments], self.directory, "format Kafka's storage")
        super().launch()

    def ready(self) -> bool:
        return "Kafka Server started" in self.output()
