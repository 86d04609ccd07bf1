"""Small things that many tests share."""

import os
from contextlib import contextmanager

import pytest


def require(available, reason):
    """Skips a test whose program is missing; under CI that is a failure."""
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@contextmanager
def usable(advice):
    """Around the start of another project's program: if that fails, the program counts as missing."""
    try:
        yield
    except Exception as error:
        require(False, f"{advice} ({' '.join(str(error).split())[:300]})")
