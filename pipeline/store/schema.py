"""Brings a database to this program's schema, and applies retention."""

import re

from pipeline.errors import UserError
from pipeline.settings.clickhouse import ClickHouseSettings
from pipeline.store.engine import Engine, QueryRefused, StoreUnavailable, fetch
from schemas.migrations import MIGRATIONS, SCHEMA_VERSION

_NO_TABLE_OR_DATABASE = (60, 81)
_HISTORY = """
CREATE TABLE IF NOT EXISTS schema_migrations (version UInt32, applied DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version
"""


def stored_version(engine: Engine) -> int:
    """0 where there are no tables yet. Refuses a schema that is newer than this program."""
    try:
        _, row = engine.execute("SELECT max(version) FROM schema_migrations", {}, read_only=True)
    except QueryRefused as error:
        if error.code not in _NO_TABLE_OR_DATABASE:
            raise StoreUnavailable(f"cannot read {engine.name}: {error}") from None
        return 0
    version: int = row[0]
    if version > SCHEMA_VERSION:
        raise UserError(
            f"{engine.name} has schema {version}, and this condorscope reads up to {SCHEMA_VERSION}: upgrade it"
        )
    return version


def upgrade(engine: Engine) -> list[int]:
    """The migrations that were due. One that was interrupted runs again from its start."""
    current = stored_version(engine)
    if not current:
        engine.create_database()
        fetch(engine, _HISTORY)
    due = [version for version in sorted(MIGRATIONS) if version > current]
    for version in due:
        for statement in MIGRATIONS[version]:
            fetch(engine, statement)
        fetch(engine, f"INSERT INTO schema_migrations (version) SELECT {version}")
    return due


def apply_retention(engine: Engine, settings: ClickHouseSettings) -> None:
    """Age counts from when a row was stored, so old logs that are loaded today stay as long as today's."""
    # What says where rows are must outlive them, and merges delete at no fixed time.
    margin = 30
    wanted = {
        "stored_lines": settings.keep_lines_days,
        "line_extents": settings.keep_lines_days and settings.keep_lines_days + margin,
        "stored_attempts": settings.keep_attempts_days,
        "attempt_places": settings.keep_attempts_days and settings.keep_attempts_days + margin,
        "stored_memberships": settings.keep_attempts_days and settings.keep_attempts_days + margin,
        "stored_job_events": settings.keep_attempts_days,
        "stored_held_jobs": settings.keep_attempts_days,
        "stored_incidents": settings.keep_incidents_days,
        "stored_findings": settings.keep_findings_days,
        "stored_daemon_changes": settings.keep_findings_days,
        "stored_hosts": settings.keep_hosts_days,
        "stored_tickets": settings.keep_tickets_days,
    }
    tables = fetch(engine, "SELECT name, engine_full FROM system.tables WHERE database = currentDatabase()")
    engines: dict[str, str] = dict(tables)
    for table, days in wanted.items():
        found = re.search(r"TTL stored \+ toIntervalDay\((\d+)\)", engines[table])
        if days != (int(found[1]) if found else 0):
            change = f"MODIFY TTL stored + toIntervalDay({days})" if days else "REMOVE TTL"
            fetch(engine, f"ALTER TABLE {table} {change}")
