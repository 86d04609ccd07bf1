"""`make servers`: runs Kafka and ClickHouse on this machine until Ctrl-C, and writes a settings file for them."""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.deployment import Deployment
from deploy.stack.kafka import KafkaServer
from pipeline.errors import UserError
from pipeline.text import printable


def run(directory: Path) -> None:
    with (
        KafkaServer(directory / "kafka") as kafka,
        ClickHouseServer(directory / "clickhouse") as clickhouse,
        Deployment(kafka, clickhouse, directory, "condorscope") as deployment,
    ):
        print(
            f"Kafka is on {kafka.address} and ClickHouse on {clickhouse.host}:{clickhouse.port}, with empty topics and "
            f"tables. In another terminal:\n\n    export CONDORSCOPE_CONFIG={deployment.config}\n"
            "    condorscope worker\n\nCtrl-C stops both, and deletes their data and that file.",
            flush=True,
        )
        while not (ended := [server for server in (kafka, clickhouse) if not server.running]):
            time.sleep(1)
        raise UserError(f"{ended[0].name} ended: {' | '.join(ended[0].output().splitlines()[-8:])}")


def main() -> None:
    argparse.ArgumentParser(prog="python -m deploy.stack.servers", description=__doc__).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="condorscope-stack-") as directory:
            run(Path(directory))
    except UserError as error:
        sys.exit(f"servers: {printable(str(error))}")
    except KeyboardInterrupt:
        print("Stopped.")


if __name__ == "__main__":
    main()
