"""The order in which ended attempts are let go."""

from collections import OrderedDict
from collections.abc import Iterable


class WaitingQueue:
    """The ids of leading halves, oldest first. Whoever adds one saves its place."""

    def __init__(self, limit: int, restored: Iterable[tuple[int, str]]) -> None:
        self._limit = limit
        places = sorted(restored)
        self._items = OrderedDict.fromkeys(item for _, item in places)
        self._last_place = places[-1][0] if places else 0

    def add(self, item: str) -> int:
        """Returns its place, which is never zero."""
        self._items[item] = None
        self._last_place += 1
        return self._last_place

    def remove(self, item: str) -> None:
        del self._items[item]

    def take_excess(self) -> str | None:
        """The oldest, while there are too many."""
        return self._items.popitem(last=False)[0] if len(self._items) > self._limit else None
