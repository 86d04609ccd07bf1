"""The latest version of each attempt, in a temporary file, so that memory does not grow with the input."""

import sqlite3
from collections.abc import Iterable, Iterator

import msgspec

from pipeline.reports.summary import Tally
from schemas.records import Attempt


class AttemptSpool:
    def __init__(self, keep_whole: bool) -> None:
        """Without `keep_whole`, only the totals can be read back."""
        self._keep_whole = keep_whole
        self._database = sqlite3.connect("")  # SQLite deletes it
        self._database.execute(
            "CREATE TABLE attempts (id TEXT PRIMARY KEY, superseded, started, outcome, cause, confidence, submit, "
            "lost, node, record)"
        )

    def close(self) -> None:
        self._database.close()

    def add(self, attempts: Iterable[Attempt]) -> None:
        encode = msgspec.msgpack.Encoder().encode
        rows = (
            (
                attempt.id,
                attempt.superseded,
                attempt.started,
                attempt.outcome,
                attempt.cause,
                attempt.pair_confidence,
                attempt.shadow_pid is not None,
                attempt.seconds_lost,
                attempt.node,
                encode(attempt) if self._keep_whole else None,
            )
            for attempt in attempts
        )
        self._database.executemany("REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def __iter__(self) -> Iterator[Attempt]:
        decode = msgspec.msgpack.Decoder(Attempt).decode
        rows = self._database.execute("SELECT record FROM attempts WHERE NOT superseded ORDER BY started, node, id")
        return (decode(record) for (record,) in rows)

    def tallies(self) -> list[Tally]:
        query = (
            "SELECT outcome, cause, confidence, submit, count(*), sum(lost) FROM attempts WHERE NOT superseded "
            "GROUP BY 1, 2, 3, 4"
        )
        return [Tally(*row) for row in self._database.execute(query)]
