"""How `analyze --store` and `watch` carry on from earlier runs, so that a store equals one run over all that it got.

They resume as a worker does: the steps' state, the position in each file and the rows not yet stored are committed
together (`run.py`, `saved.py`), and bytes that were read before are skipped (`files.py`).

Some input is no continuation: an older file, an excerpt, a corrected time zone, other rules. The steps then start
afresh on the store's own lines (`stored_logs.py`, `overlap.py`), and what that replay does not make again is retired
(`outdated.py`).
"""
