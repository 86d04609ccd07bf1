"""The period whose hours a report accounts for."""

import time

from pipeline.hours.account import Account
from pipeline.hours.query import read_account
from pipeline.store.engine import IN_POOL_OR_ANY
from pipeline.store.store import Store
from pipeline.web.scope import all_time


def report_account(store: Store, pool: str | None, since: float | None, until: float | None) -> Account:
    """Without a start, from the store's first claim. Without an end, until now, or to its last if there is neither."""
    end = time.time() if until is None else until
    if since is None:
        sql = f"SELECT toFloat64(min(since)), toFloat64(max(until)) FROM hours WHERE {IN_POOL_OR_ANY}"
        ((first, last),) = all_time(pool).rows(store, sql)
        end = last if until is None and last else end
        since = min(first or end, end)
    return read_account(store, since, end, pool)
