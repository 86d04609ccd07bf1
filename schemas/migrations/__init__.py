"""The ClickHouse tables and views, for the server and for chDB alike.

A migration is a list of statements that can each run twice. A released one never changes: add the next, and a fixture
of what it stores in tests/store/fixtures/.
"""

from schemas.migrations import v1, v2, v2_answers, v2_hours

MIGRATIONS: dict[int, list[str]] = {1: v1.STATEMENTS, 2: [*v2.STATEMENTS, *v2_answers.STATEMENTS, *v2_hours.STATEMENTS]}
SCHEMA_VERSION = max(MIGRATIONS)
