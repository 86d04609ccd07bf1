"""Argument types for times and lengths of time."""

import argparse
import time
from collections.abc import Callable

from pipeline.times import read_length, read_past, read_time


def _argument(read: Callable[[str], float]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


seconds = _argument(read_length)
moment = _argument(read_time)
past_moment = _argument(lambda text: read_past(text, time.time()))
