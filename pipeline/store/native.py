"""Reads ClickHouse's Native format with the server's driver, so that both kinds of store give the same values."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from zoneinfo import ZoneInfo

from clickhouse_driver import Client, errors
from clickhouse_driver.bufferedreader import CompressedBufferedReader
from clickhouse_driver.connection import ServerInfo
from clickhouse_driver.streams.native import BlockInputStream

from pipeline.store.engine import QueryRefused, Row

Header = list[tuple[str, str]]  # each column's name and type


def read_blocks(pieces: Iterable[bytes]) -> Iterator[Row]:
    """The column names, then the rows. Nothing at all for a result without rows, which has no header."""
    context = Client("").connection.context
    context.server_info = ServerInfo("", 0, 0, 0, 0, "UTC", "", 0)  # revision 0: blocks as in a file
    stream = BlockInputStream(CompressedBufferedReader(partial(next, filter(None, pieces), b""), 1 << 20), context)
    named = False
    while True:
        try:
            block = stream.read()
        except EOFError:
            return
        except errors.UnknownTypeError as error:
            raise unknown_type(error) from None
        if not named:
            named = True
            yield tuple(name for name, _ in block.columns_with_types)
        yield from with_zones(block.get_rows(), block.columns_with_types, "UTC")


def unknown_type(error: errors.UnknownTypeError) -> QueryRefused:
    return QueryRefused(error.code, f"{error.message}: wrap that column in toString()")


def with_zones(rows: Iterable[Row], header: Header, zone_name: str) -> Iterable[Row]:
    """Puts times into UTC where their type names no zone: the driver leaves those in the server's, unmarked."""
    if not any("DateTime" in kind and "'" not in kind for _, kind in header):
        return rows
    zone = ZoneInfo(zone_name)
    return (tuple(_with_zone(value, zone) for value in row) for row in rows)


def _with_zone(value: object, zone: tzinfo) -> object:
    if isinstance(value, datetime) and value.tzinfo is None:
        return value.replace(tzinfo=zone).astimezone(UTC)
    return value
