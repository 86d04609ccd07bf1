"""What can be checked without a server."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from pipeline.doctor.check import Check
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.read.zones import zone_name
from pipeline.settings.root import Settings
from shippers import settings as shipper


def check_settings(settings: Settings, path: str | None) -> Iterator[Check]:
    """Of settings that have loaded: the values that only their users would otherwise refuse."""
    try:
        zone_name(settings.logs.timezone)
        shipper.load_settings(path, {}, os.environ)
    except UserError as error:
        yield Check("settings", "fail", str(error))
    else:
        yield Check("settings", "ok", f"read {path}" if path else "no file is named: defaults and variables apply")
    if settings.logs.rules:
        try:
            load_knowledge(settings.logs.rules)
        except UserError as error:
            yield Check("rules", "fail", str(error))
        else:
            yield Check("rules", "ok", f"read {settings.logs.rules}")
    for file in _secret_files(settings):
        if os.path.isfile(file) and Path(file).stat().st_mode & stat.S_IROTH:
            yield Check("secrets", "warn", f"every user of this machine may read {file}: run chmod o-r on it")


def _secret_files(settings: Settings) -> list[str]:
    files = [
        *(file for server in (settings.kafka, settings.clickhouse) for file in (server.password_file, server.key_file)),
        *(target.get("secret_file") for target in settings.tickets.all_targets().values()),
    ]
    return list(dict.fromkeys(file for file in files if isinstance(file, str)))
