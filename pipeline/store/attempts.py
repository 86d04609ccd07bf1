"""Writes attempts.

A revision may change any field of their sort key. A writer first notes the place where its version will go, then
covers every other place noted for that attempt. Of two writers that race, the later sees the other's note.
"""

import time
from collections.abc import Sequence

import msgspec

from pipeline.store.encode import encode_fields, encode_record, valid_text
from pipeline.store.engine import Engine, Versioned, fetch
from pipeline.times import DAY
from schemas.migrations.ddl import LAST_MILLISECOND
from schemas.records import Attempt

_MOVED = """
SELECT pool, id, argMax((version, place), (version, turn)), groupUniqArray(place)
FROM attempt_places WHERE id IN {ids:Array(String)}
GROUP BY pool, id HAVING min(place) != max(place)
"""


def write_attempts(engine: Engine, attempts: Sequence[Attempt], version: int) -> None:
    turn = time.time_ns()  # orders writes of equal version
    notes = [encode_fields({"pool": a.pool, "id": a.id, "place": _place(a), "turn": turn}) for a in attempts]
    engine.insert("attempt_places", [(note, version) for note in notes])
    covers: list[Versioned] = []
    outdated = set()
    for pool, id_, (newest_version, newest_place), places in fetch(engine, _MOVED, ids=[a.id for a in attempts]):
        if newest_version > version:
            outdated.add((pool, id_))
        covers += [(_cover(pool, id_, place), newest_version) for place in places if place != newest_place]
    if outdated:
        attempts = [attempt for attempt in attempts if (valid_text(attempt.pool), attempt.id) not in outdated]
    engine.insert("stored_attempts", [(encode_record(attempt), version) for attempt in attempts] + covers)


def _place(attempt: Attempt) -> str:
    """The fields of the sort key as JSON, rounded as the table rounds them."""
    failed_at = None if attempt.failed_at is None else _milliseconds(attempt.failed_at) / 1000
    day = _milliseconds(attempt.started) // (DAY * 1000) * DAY
    fields = {"execute_host": attempt.execute_host, "job": attempt.job, "file": attempt.file, "failed_at": failed_at}
    return encode_fields({"started": day, **fields}).decode()


def _cover(pool: str, id_: str, place: str) -> bytes:
    return encode_fields({"pool": pool, "id": id_, "superseded": True, **msgspec.json.decode(place)})


def _milliseconds(seconds: float) -> int:
    return round(max(0, min(seconds * 1000, LAST_MILLISECOND)))
