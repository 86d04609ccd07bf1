from typing import Annotated, Any

from msgspec import Meta, field

from pipeline.settings.clickhouse import ClickHouseSettings
from pipeline.settings.core import LogSettings, PairSettings
from pipeline.settings.detect import DetectSettings
from pipeline.settings.kafka import KafkaSettings
from pipeline.settings.section import Section
from pipeline.settings.serve import ServeSettings
from pipeline.settings.tickets import TicketSettings
from pipeline.settings.worker import WorkerSettings


class Settings(Section):
    pool: Annotated[str, Meta(min_length=1, description="The pool that this machine's logs belong to.")] = "default"
    logs: LogSettings = field(default_factory=LogSettings)
    pair: PairSettings = field(default_factory=PairSettings)
    detect: DetectSettings = field(default_factory=DetectSettings)
    tickets: TicketSettings = field(default_factory=TicketSettings)
    serve: ServeSettings = field(default_factory=ServeSettings)
    clickhouse: ClickHouseSettings = field(default_factory=ClickHouseSettings)
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    worker: WorkerSettings = field(default_factory=WorkerSettings)
    ship: Annotated[dict[str, Any], Meta(description="Read and checked by the shipper.")] = field(default_factory=dict)
