"""What a command writes: remarks on standard error, and standard output whose failure is an error with a name."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from pipeline.errors import UserError
from pipeline.text import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class _Output(io.FileIO):
    failure: UserError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            self.failure = UserError(f"cannot write to standard output: {error.strerror}")
            raise self.failure from None


@contextmanager
def checked_output() -> Iterator[None]:
    """Raises `UserError` if anything printed within was lost, also in another thread."""
    usual = sys.stdout
    if usual is not sys.__stdout__:  # a calling program takes the output
        yield
        return
    # Python has no stream where the output was closed. One opened for reading fails in the same way.
    raw = _Output(usual.fileno() if usual else os.open(os.devnull, os.O_RDONLY), "w", closefd=False)
    at_once = raw.isatty() or getattr(usual, "write_through", False)
    encoding = usual.encoding if usual else None
    out = io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=at_once)
    try:
        with redirect_stdout(out):
            try:
                yield
            except SystemExit:  # --help and --version end so
                out.flush()
                raise
        out.flush()
        if raw.failure:
            raise raw.failure
    finally:
        with suppress(OSError, UserError):
            out.close()
