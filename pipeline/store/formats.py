"""A query's rows as text. Only CSV and JSON into a file or pipe keep control characters as they are."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import TextIO

from pipeline.store.engine import Row
from pipeline.text import counted, printable

_TABLE_ROWS = 1000
# Where a spreadsheet may begin a cell, depending on its locale's separator, and would take a formula from it.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*+[=+@-])|^(?=[\t\r])')


def write_table(columns: Row, rows: Iterator[Row], out: TextIO) -> None:
    from tabulate import tabulate

    shown = list(islice(rows, _TABLE_ROWS))
    numeric = [all(type(value) in (int, float, type(None)) for value in column) for column in zip(*shown, strict=True)]
    cells = [[_line(value, "NULL") for value in row] for row in shown]
    alignment = ["right" if is_number else "left" for is_number in numeric]
    print(tabulate(cells, list(map(printable, columns)), disable_numparse=True, colalign=alignment or None), file=out)
    more = next(rows, None) is not None
    print(f"The first {len(shown):,} rows; pipe the output for all." if more else counted(len(shown), "row"), file=out)


def write_tsv(columns: Row, rows: Iterator[Row], out: TextIO) -> None:
    out.writelines("\t".join([_line(value, "\\N") for value in row]) + "\n" for row in rows)


def write_csv(columns: Row, rows: Iterator[Row], out: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    spell = _line if out.isatty() else _text

    def cell(value: object, null: str) -> str:
        return _FORMULA.sub("'", spell(value, null)) if isinstance(value, str | bytes) else spell(value, null)

    writer = csv.writer(out)
    writer.writerow(cell(name, "") for name in columns)
    writer.writerows([cell(value, "") for value in row] for row in rows)


def write_json(columns: Row, rows: Iterator[Row], out: TextIO) -> None:
    """An array with one object per row."""
    opening = "["
    for row in rows:
        out.write(f"{opening}\n{json.dumps(dict(zip(columns, map(_plain, row), strict=True)))}")
        opening = ","
    out.write("[]\n" if opening == "[" else "\n]\n")


FORMATS: dict[str, Callable[[Row, Iterator[Row], TextIO], None]] = {
    "table": write_table,
    "tsv": write_tsv,
    "csv": write_csv,
    "json": write_json,
}


def _line(value: object, null: str) -> str:
    return printable(_text(value, null)).replace("\t", "\\t")


def _text(value: object, null: str) -> str:
    if isinstance(value, datetime):
        return _time(value, " ")
    plain = _plain(value)
    if isinstance(plain, str):
        return plain
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return null if plain is None else json.dumps(plain, ensure_ascii=False)


def _plain(value: object) -> object:
    """In the types that JSON has."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return _time(value, "T") + "Z" if isinstance(value, datetime) else str(value)


def _time(value: datetime, separator: str) -> str:
    return value.astimezone(UTC).replace(tzinfo=None).isoformat(separator, "milliseconds").removesuffix(".000")
