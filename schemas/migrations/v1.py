"""The first schema.

Tables replace rows by sort key, and views read them with FINAL. Lines and attempts are sorted by what people ask for,
which a later version may change; the writer then covers the old row with a `superseded` one. `line_extents` and
`attempt_places` tell it when.

Indexed columns end the sort key, although they sort nothing. FINAL then knows that every version of a row has the same
value there; otherwise it would read, for one matching granule, all that overlap it in any part.
"""

from schemas.migrations import v1_columns as columns
from schemas.migrations.ddl import FLAG, INTEGER, MAYBE_TEXT, TEXT, TIME, Column, record_table, view

_POOL = columns.POOL

_STORED_LINES = f"""
CREATE TABLE IF NOT EXISTS stored_lines (
    parsed Bool,
    pool LowCardinality(String),
    host LowCardinality(String),
    stream LowCardinality(String),
    time {TIME} CODEC(Delta(8), ZSTD(1)),
    file_id LowCardinality(String) CODEC(ZSTD(1)),
    offset UInt64 CODEC(Delta(8), ZSTD(1)),
    daemon LowCardinality(Nullable(String)),
    slot LowCardinality(Nullable(String)),
    job Nullable(String) CODEC(ZSTD(1)),
    pid Nullable(Int64) CODEC(ZSTD(1)),
    text String CODEC(ZSTD(1)),
    superseded Bool,
    version UInt64 CODEC(Delta(8), ZSTD(1)),
    stored Date DEFAULT toDate(now(), 'UTC') + 1 COMMENT 'The midnight after it was stored',
    INDEX by_job job TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX by_word text TYPE tokenbf_v1(16384, 2, 0) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toDate(time)
ORDER BY (parsed, pool, host, stream, time, file_id, offset, job)
SETTINGS index_granularity = 4096, allow_nullable_key = 1, old_parts_lifetime = 60
"""

# One incoming row is a whole LineBatch, which the server takes apart: a writer does no work per line.
_INCOMING_LINES = "CREATE TABLE IF NOT EXISTS incoming_lines (record String, version UInt64) ENGINE = Null"
_BATCH = (
    "Tuple(pool String, host String, stream String, file_id String, daemon Nullable(String), slot Nullable(String), "
    "superseded Bool, offsets Array(UInt64), times_ms Array(Int64), jobs Array(String), pids Array(Int64), "
    "parsed Array(Bool), texts Array(String))"
)
_UNPACK_LINES = f"""
CREATE MATERIALIZED VIEW IF NOT EXISTS unpack_lines TO stored_lines AS
SELECT parsed, pool, host, stream, fromUnixTimestamp64Milli(times_ms, 'UTC') AS time, file_id, offsets AS offset,
    daemon, slot, nullIf(jobs, '') AS job, nullIf(pids, 0) AS pid, texts AS text, superseded, version
FROM (
    SELECT JSONExtract(record, '{_BATCH}') AS batch, version,
        toLowCardinality(batch.1) AS pool, toLowCardinality(batch.2) AS host, toLowCardinality(batch.3) AS stream,
        toLowCardinality(batch.4) AS file_id, toLowCardinality(batch.5) AS daemon, toLowCardinality(batch.6) AS slot,
        batch.7 AS superseded, batch.8 AS offsets, batch.9 AS times_ms, batch.10 AS jobs, batch.11 AS pids,
        batch.12 AS parsed, batch.13 AS texts
    FROM incoming_lines
)
ARRAY JOIN offsets, times_ms, jobs, pids, parsed, texts
"""

_EXTENT = [_POOL, Column("host", TEXT, ""), Column("file_id", TEXT, ""), Column("day", INTEGER, "")]
_PLACE = [_POOL, Column("id", TEXT, ""), Column("place", TEXT, ""), Column("turn", INTEGER, "")]
_MEMBERSHIP = [_POOL, Column("attempt_id", TEXT, ""), Column("incident_id", MAYBE_TEXT, "")]

_TABLES = [
    _STORED_LINES,
    _INCOMING_LINES,
    _UNPACK_LINES,
    # Here `version` is the offset of the last line stored for that day, so the furthest wins.
    record_table("line_extents", _EXTENT, "file_id, pool, host, day", granule=256),
    record_table(
        "stored_attempts",
        [*columns.ATTEMPTS, Column("superseded", FLAG, "")],
        # Failures lie together: few rows hold every file, and a NULL would make `by_failure` match any time.
        "pool, isNull(failed_at), toDate(started), execute_host, id, job, file, failed_at",
        [
            "INDEX by_id id TYPE bloom_filter(0.01) GRANULARITY 1",
            "INDEX by_job job TYPE bloom_filter(0.01) GRANULARITY 1",
            "INDEX by_file file TYPE bloom_filter(0.01) GRANULARITY 1",
            "INDEX by_failure failed_at TYPE minmax GRANULARITY 1",
        ],
        partition="toYYYYMM(started)",
    ),
    record_table("attempt_places", _PLACE, "id, pool, place", granule=128),
    record_table("stored_memberships", _MEMBERSHIP, "pool, attempt_id"),
    record_table("stored_incidents", columns.INCIDENTS, "pool, id", granule=128),
    record_table("stored_findings", columns.FINDINGS, "pool, id"),
    record_table("stored_hosts", columns.HOSTS, "pool, host"),
    record_table("stored_tickets", columns.TICKETS, "pool, incident_id, target"),
    record_table("stored_silences", columns.SILENCES, "id"),
]

ATTEMPTS_IN_INCIDENTS = """stored_attempts AS attempt FINAL
LEFT ANY JOIN (
    SELECT pool AS member_pool, attempt_id, incident_id AS member_of FROM stored_memberships FINAL
) AS membership ON pool = member_pool AND id = attempt_id
LEFT ANY JOIN (
    SELECT pool AS alias_pool, arrayJoin(aliases) AS alias_id, toNullable(id) AS survivor
    FROM stored_incidents FINAL WHERE state != 'merged'
) AS renamed ON pool = alias_pool AND member_of = alias_id
WHERE NOT superseded"""

_VIEWS = [
    view("log_lines", "Every log line, once", columns.LOG_LINES, "stored_lines FINAL WHERE NOT superseded"),
    view("attempts", "Each activation of a job on a slot", columns.ATTEMPTS, ATTEMPTS_IN_INCIDENTS),
    view("incidents", "Storms and retry loops", columns.INCIDENTS, "stored_incidents FINAL WHERE state != 'merged'"),
    view("findings", "Trouble with a host or its logs", columns.FINDINGS, "stored_findings FINAL"),
    view("gaps", "Log bytes that were lost", columns.GAPS, "stored_findings FINAL WHERE kind = 'gap'"),
    view("hosts", "Each host whose logs were read", columns.HOSTS, "stored_hosts FINAL"),
    view("tickets", "Each incident's ticket at each target", columns.TICKETS, "stored_tickets FINAL"),
    view("silences", "Silences, ended ones too", columns.SILENCES, "stored_silences FINAL"),
]

STATEMENTS = [statement.strip() for statement in (*_TABLES, *_VIEWS)]
