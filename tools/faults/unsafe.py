"""`python -m tools.faults.unsafe SAFEGUARD worker ...`: a worker that lacks one safeguard."""

import sys

from pipeline.cli.main import main
from pipeline.drivers.stream.journal import StateLayout
from pipeline.drivers.stream.sink import Sink
from pipeline.errors import UserError


def forget_state():
    """Resumes from the saved position with an empty memory."""
    restore = StateLayout.restore
    StateLayout.restore = lambda layout, latest: ({}, restore(layout, latest)[1])


def commit_unstored():
    """Commits a position even though ClickHouse did not take the rows."""

    async def insert(sink, rows, version):
        try:
            sink.store.write(rows, version)
        except UserError:
            return []
        return []

    Sink._insert = insert


SAFEGUARDS = {"saved-state": forget_state, "store-before-commit": commit_unstored}

if __name__ == "__main__":
    SAFEGUARDS[sys.argv[1]]()
    sys.exit(main(sys.argv[2:]))
