"""Runs the checks side by side, so that servers that do not answer cost one timeout in all."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from pipeline.doctor.check import Check
from pipeline.doctor.local import check_settings
from pipeline.doctor.sources import check_this_host
from pipeline.doctor.stores import check_store
from pipeline.errors import UserError
from pipeline.settings.load import PREFIX, load_settings
from pipeline.settings.root import Settings
from pipeline.tickets.check import check_targets

_PATIENCE = 10


def examine(config: str | None, directory: Path | None) -> Iterator[Check]:
    """With a store directory, Kafka and the ClickHouse server are not in use, and are left alone."""
    try:
        settings = load_settings(config)
    except UserError as error:
        yield Check("settings", "fail", str(error))
        return
    yield from check_settings(settings, config or os.environ.get(PREFIX + "CONFIG"))
    timeout = min(settings.clickhouse.timeout, _PATIENCE)
    settings = replace(settings, clickhouse=replace(settings.clickhouse, timeout=timeout))
    groups = [check_this_host(), check_store(settings, directory), _check_targets(settings, directory)]
    if not directory:
        from pipeline.doctor.brokers import check_kafka

        groups.insert(0, check_kafka(settings.kafka))
    with ThreadPoolExecutor(len(groups)) as threads:
        for checks in [threads.submit(list, group) for group in groups]:
            yield from checks.result()


def _check_targets(settings: Settings, directory: Path | None) -> Iterator[Check]:
    if not settings.tickets.all_targets():
        folder = Path(directory or settings.worker.directory, "tickets")
        yield Check(
            "tickets", "warn", f"they go only to files in {folder}: add [tickets.targets.NAME] to alert someone"
        )
    if settings.tickets.dry_run:
        yield Check("tickets", "warn", "tickets.dry_run is on, so none is sent: turn it off")
    for target in check_targets(settings):
        yield Check("tickets", "ok" if target.ok else "fail", f"{target.name}: {target.message}")
