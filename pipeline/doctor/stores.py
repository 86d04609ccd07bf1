"""ClickHouse or a store directory: the connection, grants and tables, then what the results say of the pool."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from pipeline.doctor.check import Check, some
from pipeline.doctor.pool import check_deliveries, check_hosts
from pipeline.doctor.sources import SOURCES_HEARD, check_sources_heard
from pipeline.errors import UserError
from pipeline.settings.clickhouse import ClickHouseSettings
from pipeline.settings.root import Settings
from pipeline.store.engine import Engine, QueryRefused, StoreUnavailable, fetch
from pipeline.store.open import open_store
from schemas.migrations import SCHEMA_VERSION

_OLDEST_SERVER = (25, 8)
_WORKER_GRANTS = ("SELECT", "INSERT")
_GRANTS = (*_WORKER_GRANTS, "CREATE DATABASE", "CREATE TABLE", "CREATE VIEW", "DROP TABLE", "DROP VIEW", "ALTER TABLE")
_LEAST_FREE = 0.1
_READ_ONLY = 164  # ClickHouse's error code
_ABOUT = "SELECT version(), filesystemCapacity(), filesystemAvailable()"


def check_store(settings: Settings, directory: Path | None) -> Iterator[Check]:
    subject = "clickhouse"
    try:
        if not directory:
            yield from _check_server(settings.clickhouse)
        subject = "tables"
        with open_store(settings, directory, write=False) as store:
            hosts, deliveries = store.hosts(), store.deliveries()
            _, *heard = store.stream(SOURCES_HEARD, {})
            yield Check(subject, "ok", f"{store.name} has schema {SCHEMA_VERSION}")
        yield from check_hosts(hosts, settings.detect, time.time())
        yield from check_sources_heard(heard)
        yield from check_deliveries(deliveries)
    except UserError as error:
        yield Check(subject, "fail", str(error))


def _check_server(settings: ClickHouseSettings) -> Iterator[Check]:
    from pipeline.store.server import ServerEngine

    with closing(ServerEngine(replace(settings, database=""))) as engine:  # ours may not be there yet
        try:
            _, (version, total, free) = engine.execute(_ABOUT, {}, read_only=True)
        except StoreUnavailable as error:
            advice = "" if "clickhouse." in str(error) else "; check that it runs, clickhouse.host and clickhouse.port"
            raise UserError(f"{error}{advice}") from None
        if tuple(map(int, version.split(".")[:2])) < _OLDEST_SERVER:
            raise UserError(f"{engine.name} is {version}: upgrade it to {'.'.join(map(str, _OLDEST_SERVER))} or newer")
        state = f"{engine.name} is {version}, with {free / 1e9:,.0f} of {total / 1e9:,.0f} GB free"
        if free < _LEAST_FREE * total:
            yield Check("clickhouse", "warn", f"{state}: add space, or lower clickhouse.keep_lines_days")
        else:
            yield Check("clickhouse", "ok", state)
        yield _check_grants(engine, settings)


def _check_grants(engine: Engine, settings: ClickHouseSettings) -> Check:
    on = f"ON {settings.database}.*"
    try:
        lacking = [name for name in _GRANTS if not fetch(engine, f"CHECK GRANT {name} {on}")[0][0]]
    except QueryRefused as error:
        if error.code != _READ_ONLY:
            raise
        return Check("grants", "fail", f"{settings.user} is read-only: set clickhouse.user to an account that writes")
    fix = f"GRANT {', '.join(lacking)} {on} TO {settings.user}"
    if needed := [name for name in lacking if name in _WORKER_GRANTS]:
        return Check("grants", "fail", f"{settings.user} lacks {some(needed)}, which workers need: {fix}")
    if lacking:
        return Check("grants", "warn", f"{settings.user} can run workers but not `condorscope migrate`: {fix}")
    return Check("grants", "ok", f"{settings.user} may read, write and migrate {settings.database}")
