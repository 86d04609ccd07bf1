"""Groups errors that no rule knows by their wording.

Drain's templates depend on the order of its input, so a new miner reads each set of messages in sorted order.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

WILDCARD = "<*>"
MAX_WORDS = 60
MAX_SHAPES = 500  # the miner's cost grows with the square; past this, only equal shapes are grouped
SIMILARITY = 0.7

_VARIABLE = re.compile(r"[\d/\\@]")


def shape_of(message: str) -> str:
    """The message with each word that holds a number, path or address masked."""
    words = message.split(None, MAX_WORDS)[:MAX_WORDS]
    return " ".join(WILDCARD if len(word) > 60 or _VARIABLE.search(word) else word for word in words)


def bucket_of(shape: str) -> str:
    """Drain compares only messages of one length and first word, so buckets can be judged apart."""
    words = shape.split()
    return f"{len(words)} {words[0] if words else ''}"


def templates_of(shapes: Iterable[str]) -> dict[str, str]:
    distinct = tuple(sorted(set(shapes)))
    return _mined(distinct) if 1 < len(distinct) <= MAX_SHAPES else {shape: shape for shape in distinct}


@lru_cache(maxsize=32)
def _mined(shapes: tuple[str, ...]) -> dict[str, str]:
    from drain3.drain import Drain

    miner = Drain(sim_th=SIMILARITY, param_str="\0")  # so that words masked in both messages count as equal
    clusters = {shape: miner.add_log_message(shape)[0] for shape in shapes}
    return {shape: cluster.get_template().replace("\0", WILDCARD) for shape, cluster in clusters.items()}
