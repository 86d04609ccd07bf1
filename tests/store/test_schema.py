"""Migrations, retention, and the stored format of every released schema."""

import json
from pathlib import Path

import pytest
from clickhouse_driver import Client
from msgspec.structs import replace

from pipeline.errors import UserError
from pipeline.settings.root import Settings
from pipeline.store.directory import DirectoryEngine
from pipeline.store.engine import StoreUnavailable, fetch
from pipeline.store.open import open_store
from pipeline.store.server import ServerEngine
from schemas.migrations import MIGRATIONS, SCHEMA_VERSION
from schemas.records import DaemonChange
from tests.store.samples import AWKWARD, DAY, NOON, at, batch, failure, incident, server_settings

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=["directory", "server"])
def place(request, tmp_path, unique_name):
    """Settings and directory for `open_store`, and a function that runs any statements there."""
    directory = tmp_path if request.param == "directory" else None
    settings = Settings() if directory else server_settings(request.getfixturevalue("clickhouse"), unique_name)

    def run(statements, rows=None):
        engine = DirectoryEngine(directory, create=True) if directory else ServerEngine(settings.clickhouse)
        try:
            engine.create_database()
            for statement in statements:
                fetch(engine, statement)
            for table, records in (rows or {}).items():
                engine.insert(table, [(json.dumps(record).encode(), version) for version, record in records])
        finally:
            engine.close()

    return settings, directory, run


def released(version):
    return (FIXTURES / f"schema-{version}.sql").read_text().removesuffix(";\n").split(";\n\n")


@pytest.mark.parametrize("version", [int(path.stem[7:]) for path in FIXTURES.glob("schema-*.sql")])
def test_a_released_migration_never_changes(version):
    assert MIGRATIONS[version] == released(version)[1:-1]


def test_the_first_format_is_read_and_written_on(place):
    settings, directory, run = place
    run(released(1), json.loads((FIXTURES / "rows-1.json").read_text()))
    with open_store(settings, directory, write=True) as store:
        store.migrate()
        (failed,) = store.attempts(incident="i1")
        assert (failed.id, failed.file, failed.lines[0].deciding) == ("a1", AWKWARD, True)
        assert store.incidents()[0].sample == failed
        others = store.findings()[0].end, store.hosts()[0].host, store.deliveries()[0].url, store.silences()[0].key
        assert others == (30, "exec1", "https://rt/1", "*")
        assert store.query("SELECT time, text FROM log_lines ORDER BY offset").rows[1] == (at(NOON + 1), "line 1")
        store.write([failure("p", started=NOON + DAY), batch("p", range(2), NOON + DAY)], 8)
        assert store.query("SELECT started, incident_id FROM attempts").rows == [(at(NOON + DAY), "i1")]
        assert store.query("SELECT count(), min(time) FROM log_lines").rows == [(2, at(NOON + DAY))]


def test_the_first_tables_gain_the_new_columns_and_keep_their_rows(place):
    settings, directory, run = place
    run(released(1), json.loads((FIXTURES / "rows-1.json").read_text()))
    run(MIGRATIONS[2])  # as if it had stopped just before it noted the version
    new = replace(failure("new"), site="North", cpus=4, input_files=("/a", AWKWARD), slot_freed=NOON + 9)
    change = DaemonChange(pool="new", id="c", host="exec1", daemon="startd", kind="upgraded", time=NOON)
    with open_store(settings, directory, write=True) as store:
        store.migrate()
        store.write([new, change], 8)
        for _ in range(2):
            rows = store.query("SELECT pool, site, cpus, input_files, slot_freed FROM attempts ORDER BY pool").rows
            assert [(*row[:3], list(row[3]), row[4]) for row in rows] == [
                ("new", "North", 4, ["/a", AWKWARD], at(NOON + 9)),
                ("p", None, None, [], None),
            ]
            assert store.query("SELECT count() FROM attempts WHERE site IS NULL").rows == [(1,)]
            fetch(store._engine, "OPTIMIZE TABLE stored_attempts FINAL")
        assert store.query("SELECT host, kind, time FROM daemon_changes").rows == [("exec1", "upgraded", at(NOON))]


def test_migrating_is_safe_to_interrupt_and_repeat_and_a_newer_schema_is_refused(place):
    settings, directory, run = place
    run(MIGRATIONS[1])  # as if it had stopped just before it noted the version
    with open_store(settings, directory, write=True) as store:
        store.migrate()
        store.write([incident("p")], 1)
        assert store.migrate() == []
        assert len(store.incidents()) == 1
    run([f"INSERT INTO schema_migrations (version) SELECT {SCHEMA_VERSION + 1}"])
    for use in (lambda store: store.migrate(), lambda store: store.incidents(), lambda store: store.write([], 1)):
        refusal = pytest.raises(UserError, match=f"has schema {SCHEMA_VERSION + 1}, .* upgrade it")
        with refusal as raised, open_store(settings, directory, write=False) as store:
            use(store)
        assert not isinstance(raised.value, StoreUnavailable)


def test_a_server_without_tables_asks_for_migrate(clickhouse, unique_name):
    with open_store(server_settings(clickhouse, unique_name), None, write=True) as store:
        with pytest.raises(StoreUnavailable, match="run `condorscope migrate`"):
            store.write([incident("p")], 1)
        assert store.migrate() == list(MIGRATIONS)


def test_retention_counts_from_when_a_row_was_stored(clickhouse, unique_name):
    def migrate(**days):
        with open_store(server_settings(clickhouse, unique_name, **days), None, write=True) as store:
            store.migrate()
            store.write([batch("backfill", [0]), failure("backfill")], 1)

    def pools_after_merging(stored_days_ago):
        for table in ("stored_lines", "stored_attempts"):
            aged = f"'{stored_days_ago} days' AS pool, stored - INTERVAL {stored_days_ago} DAY AS stored"
            client.execute(f"INSERT INTO {table} SELECT * REPLACE ({aged}) FROM {table} AS t WHERE t.pool = 'backfill'")
            client.execute(f"OPTIMIZE TABLE {table} FINAL")
        return [{pool for (pool,) in client.execute(f"SELECT pool FROM {view}")} for view in ("log_lines", "attempts")]

    migrate(keep_lines_days=7, keep_attempts_days=7300)
    with Client(clickhouse.host, port=clickhouse.port, database=unique_name) as client:
        assert pools_after_merging(9) == [{"backfill"}, {"backfill", "9 days"}]
        migrate(keep_attempts_days=20)
        assert pools_after_merging(30) == [{"backfill", "30 days"}, {"backfill", "9 days"}]
