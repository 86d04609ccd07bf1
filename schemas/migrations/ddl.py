"""Spells out the table and the view of one kind of record from one list of columns.

Writers send a record as JSON with a version. The table keeps that JSON, so that readers get the whole record back, and
derives its typed columns from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

TEXT = "String"
WORD = "LowCardinality(String)"
TEXTS = "Array(String)"
INTEGER = "Int64"
NUMBER = "Float64"
FLAG = "Bool"
TIME = "DateTime64(3, 'UTC')"
MAYBE_TEXT = "Nullable(String)"
MAYBE_WORD = "LowCardinality(Nullable(String))"
MAYBE_INTEGER = "Nullable(Int64)"
MAYBE_NUMBER = "Nullable(Float64)"
MAYBE_FLAG = "Nullable(Bool)"
MAYBE_TIME = f"Nullable({TIME})"

LAST_MILLISECOND = (2**32 - 1) * 1000
_IN_JSON = {WORD: TEXT, MAYBE_WORD: MAYBE_TEXT, TIME: NUMBER, MAYBE_TIME: MAYBE_NUMBER}


class Column(NamedTuple):
    name: str
    type: str
    comment: str
    expression: str | None = None  # what the view computes; otherwise the record's field of this name


def time_of(milliseconds: str) -> str:
    """Clamped to the years that dates and partitions can hold."""
    ms = milliseconds
    clamped = f"multiIf({ms} < 0, 0.0, {ms} > {LAST_MILLISECOND}, {LAST_MILLISECOND}.0, toFloat64({ms}))"
    return f"fromUnixTimestamp64Milli(toInt64({clamped}), 'UTC')"


def record_table(
    name: str,
    columns: Sequence[Column],
    key: str,
    indexes: Sequence[str] = (),
    partition: str = "tuple()",
    granule: int = 1024,
) -> str:
    definitions = [
        "record String CODEC(ZSTD(1))",
        "version UInt64 CODEC(Delta, ZSTD(1))",
        "stored DateTime('UTC') DEFAULT now() CODEC(Delta, ZSTD(1))",
        *_derived(columns, "fields"),
    ]
    return (
        f"CREATE TABLE IF NOT EXISTS {name} ({', '.join([*definitions, *indexes])}) "
        f"ENGINE = ReplacingMergeTree(version) PARTITION BY {partition} ORDER BY ({key}) "
        f"SETTINGS index_granularity = {granule}, allow_nullable_key = 1, old_parts_lifetime = 60"
    )


def add_columns(table: str, columns: Sequence[Column], version: int) -> str:
    """Rewrites no stored row: those from before have NULL or nothing in the new columns."""
    added = _derived(columns, f"fields_{version}")
    return f"ALTER TABLE {table} " + ", ".join(f"ADD COLUMN IF NOT EXISTS {definition}" for definition in added)


def _derived(columns: Sequence[Column], fields: str) -> list[str]:
    """The definitions of typed columns, which take their values from one parse of the JSON."""
    kept = [column for column in columns if not column.expression]
    shape = ", ".join(f"{column.name} {_IN_JSON.get(column.type, column.type)}" for column in kept)
    definitions = [f"{fields} Tuple({shape}) EPHEMERAL JSONExtract(record, 'Tuple({shape})')"]
    for column in kept:
        value, codec = f"tupleElement({fields}, '{column.name}')", "ZSTD(1)"
        if column.type in (TIME, MAYBE_TIME):
            value, codec = time_of(f"round({value} * 1000)"), "Delta(8), ZSTD(1)"
        definitions.append(f"`{column.name}` {column.type} DEFAULT {value} CODEC({codec})")
    return definitions


def view(name: str, comment: str, columns: Sequence[Column], source: str) -> str:
    declared = ", ".join(f"`{column.name}` {column.type} COMMENT {_quoted(column.comment)}" for column in columns)
    selected = ", ".join(f"{c.expression} AS `{c.name}`" if c.expression else f"`{c.name}`" for c in columns)
    return f"CREATE OR REPLACE VIEW {name} ({declared}) AS (SELECT {selected} FROM {source}) COMMENT {_quoted(comment)}"


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
