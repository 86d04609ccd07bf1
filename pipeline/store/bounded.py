"""An engine whose queries are stopped when they take too long or answer with too much."""

from collections.abc import Generator, Sequence
from contextlib import closing

from pipeline.errors import UserError
from pipeline.store.engine import Engine, Params, QueryRefused, Row, Versioned

_TOO_SLOW = (159, 160)


class QueryTooLarge(UserError):
    """The same question about less would be answered."""


class BoundedEngine:
    """Only reads, and leaves closing to the owner of `engine`."""

    def __init__(self, engine: Engine, seconds: int, rows: int) -> None:
        self.name, self.database = engine.name, engine.database
        self._engine, self._seconds, self._rows = engine, seconds, rows

    def execute(
        self, sql: str, params: Params, read_only: bool = False, seconds: int = 0
    ) -> Generator[Row, None, None]:
        try:
            with closing(self._engine.execute(sql, params, True, self._seconds)) as rows:
                for number, row in enumerate(rows):
                    if number > self._rows:
                        raise QueryTooLarge(f"the answer has more than {self._rows:,} rows")
                    yield row
        except QueryRefused as error:
            if error.code in _TOO_SLOW:
                raise QueryTooLarge(f"the query took more than {self._seconds} s") from None
            raise

    def insert(self, table: str, records: Sequence[Versioned]) -> None:
        raise QueryRefused(0, "it is open only for reading")

    def create_database(self) -> None:
        raise QueryRefused(0, "it is open only for reading")

    def close(self) -> None:
        pass
