"""Keeps what a command writes from other users: logs name people, their files and their hosts."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager


def add_umask(parser: argparse.ArgumentParser) -> None:
    summary = "for new files and folders: 027 lets your group read them, 022 everyone (default: 077, only you)"
    parser.add_argument("--umask", metavar="MASK", type=_octal, default=0o077, help=summary)


@contextmanager
def umask(mask: int) -> Iterator[None]:
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


def _octal(text: str) -> int:
    if not re.fullmatch(r"0?0?[0-7]{2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no mask that leaves you your own files; try 027 or 022")
    return int(text, 8)
