import pytest

from pipeline.store.bounded import QueryTooLarge
from pipeline.store.engine import StoreUnavailable
from tests.store.samples import incident


def test_a_slow_query_is_stopped_and_the_next_is_answered(store):
    bounded = store.bounded(seconds=1, rows=10)
    with pytest.raises(QueryTooLarge, match="more than 1 s"):
        bounded.query("SELECT sum(sipHash64(number)) FROM numbers(1e12)")
    assert bounded.query("SELECT 1").rows == [(1,)]
    assert store.query("SELECT getSetting('max_execution_time')").rows == [(0,)]


def test_rows_are_limited_and_nothing_can_be_written(store, unique_name):
    bounded = store.bounded(seconds=10, rows=10)
    assert len(bounded.query("SELECT * FROM numbers(10)").rows) == 10
    with pytest.raises(QueryTooLarge, match="more than 10 rows"):
        bounded.query("SELECT * FROM numbers(11)")
    with pytest.raises(StoreUnavailable, match="only for reading"):
        bounded.write([incident(unique_name)], version=1)
    assert store.incidents(pool=unique_name) == []
