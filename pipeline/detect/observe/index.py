"""Two helpers for holding very many small values."""

from collections import Counter
from collections.abc import Collection, Hashable
from functools import lru_cache
from typing import TypeVar, cast

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Index(dict[K, dict[str, V]]):
    """Values by key and id, with no empty entries left behind."""

    def add(self, key: K, member: str, value: V) -> None:
        self.setdefault(key, {})[member] = value

    def remove(self, key: K, member: str) -> None:
        members = self[key]
        del members[member]
        if not members:
            del self[key]

    def at(self, key: K) -> dict[str, V]:
        return self.get(key) or {}


@lru_cache(maxsize=16384)
def _shared(value: Hashable) -> Hashable:
    return value


def shared(value: K) -> K:
    """One copy of a value that recurs. `sys.intern` would never free it on Python 3.12."""
    return cast(K, _shared(value))


def commonest(values: Collection[K]) -> K:
    """The most frequent value, whatever their order. A dict gives their counts."""
    if len(distinct := set(values)) == 1:
        return distinct.pop()
    counts = Counter(values)
    return min(counts, key=lambda value: (-counts[value], str(value)))
