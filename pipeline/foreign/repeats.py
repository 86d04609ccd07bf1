"""Finds the repeats among lines that come without an offset, by their text.

A daemon can write the same line twice in a second, so a known line alone proves nothing.
"""

from hashlib import blake2b

from pipeline.foreign.files import DISORDER
from pipeline.state import State

_BLOCKS = 16
_BLOCK_LINES = 256
_DIGEST_BYTES = 6
_LONG_RUN = 16  # more lines than the banners of two shadows have in common


class RecentLines:
    """Digests of each log's last 4,000 lines or so, in blocks, so that saving them costs little."""

    def __init__(self, state: State) -> None:
        self._blocks = state.table("foreign digests", bytes)

    def has(self, log: str, line: bytes) -> bool:
        digest = _digest(line)
        return any(digest in self._blocks.get(f"{log}\x1f{block}", b"") for block in range(_BLOCKS))

    def add(self, log: str, number: int, line: bytes) -> None:
        block, place = divmod(number, _BLOCK_LINES)
        key = f"{log}\x1f{block % _BLOCKS}"
        self._blocks.put(key, (self._blocks[key] if place else b"") + _digest(line))

    def forget(self, log: str) -> None:
        for block in range(_BLOCKS):
            self._blocks.drop(f"{log}\x1f{block}")


def is_repeat(known_lines: list[bytes], seconds_behind: float) -> bool:
    """Whether known lines in a row, the last of them so far behind its file's newest stamp, were sent again."""
    return seconds_behind > DISORDER or len(set(known_lines)) >= _LONG_RUN or len(known_lines) >= _BLOCK_LINES


def _digest(line: bytes) -> bytes:
    return blake2b(line, digest_size=_DIGEST_BYTES).digest()
