"""The order in which ended attempts are let go."""

from collections import OrderedDict
from collections.abc import Iterable

from pipeline.pair.joined import JoinedHalf
from pipeline.state import Table


class WaitingQueue:
    """Leading halves, oldest first. Each one's place is saved with it."""

    def __init__(self, joined: Table[JoinedHalf], limit: int, restored: Iterable[JoinedHalf]) -> None:
        self._joined = joined
        self._limit = limit
        self._items = OrderedDict.fromkeys(item for _, item in sorted((one.waiting, one.half.id) for one in restored))

    def add(self, one: JoinedHalf) -> None:
        one.waiting = self._joined[next(reversed(self._items))].waiting + 1 if self._items else 1
        self._items[one.half.id] = None
        self._joined.put(one.half.id, one)

    def remove(self, one: JoinedHalf) -> None:
        one.waiting = 0
        del self._items[one.half.id]
        self._joined.put(one.half.id, one)

    def excess(self) -> JoinedHalf | None:
        """The oldest, while there are too many."""
        return self._joined[next(iter(self._items))] if len(self._items) > self._limit else None
