"""A step's memory, kept so that saving it costs what changed."""

from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

import msgspec

from pipeline.errors import UserError

STATE_VERSION = 1

V = TypeVar("V")


class Table(dict[str, V], Generic[V]):
    """A dict to read from. Change it only with `put` and `drop`, and `put` a value again after mutating it.

    A restored table's order is arbitrary, so no result may depend on the order of iteration.
    """

    def __init__(self, tracked: bool) -> None:
        super().__init__()
        self.changed: dict[str, bool] | None = {} if tracked else None  # each with whether it has a saved value

    def put(self, key: str, value: V) -> None:
        if self.changed is not None and key not in self.changed:
            self.changed[key] = key in self
        self[key] = value

    def drop(self, key: str) -> None:
        if self.pop(key, None) is not None and self.changed is not None and not self.changed.setdefault(key, True):
            del self.changed[key]  # it came and went between two saves


class State:
    """Named tables. Without `saved`, changes are not tracked: that is for a run that never resumes."""

    def __init__(self, saved: Mapping[str, bytes] | None = None) -> None:
        self._tracked = saved is not None
        self._tables: dict[str, Table[Any]] = {}
        self._saved: dict[str, dict[str, bytes]] = {}
        for full_key, value in (saved or {}).items():
            name, _, key = full_key.partition("/")
            self._saved.setdefault(name, {})[key] = value

    def table(self, name: str, value_type: type[V]) -> Table[V]:
        table: Table[V] = Table(self._tracked)
        decode = msgspec.msgpack.Decoder(value_type).decode
        for key, value in self._saved.pop(name, {}).items():
            if value[0] > STATE_VERSION:
                raise UserError(
                    f"the saved state has format {value[0]}, and this condorscope reads up to {STATE_VERSION}: "
                    "upgrade it"
                )
            table[key] = decode(value[1:])
        self._tables[name] = table
        return table

    def take_changes(self) -> Iterator[tuple[str, bytes | None]]:
        """Each key changed since the last call, with its value, or None if it was dropped."""
        encode = msgspec.msgpack.Encoder().encode
        for name, table in self._tables.items():
            if table.changed:
                changed, table.changed = table.changed, {}
                for key in sorted(changed):
                    yield f"{name}/{key}", bytes([STATE_VERSION]) + encode(table[key]) if key in table else None
