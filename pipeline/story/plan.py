"""What a DAG's own files say: its nodes and their order, and DAGMan's verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple


class NodeFiles(NamedTuple):
    """From a node's submit description. Paths are whole or relative to the DAG's folder; `*` is an unknown macro."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    returns_all: bool  # it lists no outputs, so whatever it writes comes back
    words: str  # its arguments, which may name a file; never for showing


@dataclass
class Plan:
    """A DAG's description."""

    nodes: dict[str, Callable[[], NodeFiles | None]] = field(default_factory=dict)  # each reads its submit file
    # Each PARENT line as it stands, since one line can make a million edges.
    links: list[tuple[list[str], list[str]]] = field(default_factory=list)
    done: set[str] = field(default_factory=set)  # before this run

    @cached_property
    def _links_of(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        as_parent, as_child = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for number, (parents, children) in enumerate(self.links):
            for names, index in ((parents, as_parent), (children, as_child)):
                for name in names:
                    index[name].append(number)
        return dict(as_parent), dict(as_child)

    def parents(self, name: str) -> list[str]:
        return list(dict.fromkeys(one for number in self._links_of[1].get(name, ()) for one in self.links[number][0]))

    def descendants(self, names: Iterable[str]) -> list[str]:
        """The nearest first."""
        return self._reach(names, 0)

    def ancestors(self, names: Iterable[str]) -> list[str]:
        return self._reach(names, 1)

    def _reach(self, names: Iterable[str], side: int) -> list[str]:
        queue, followed, found = list(names), set(), dict[str, None]()
        for name in queue:
            for number in self._links_of[side].get(name, ()):
                if number not in followed:
                    followed.add(number)
                    new = [one for one in self.links[number][1 - side] if one not in found]
                    found.update(dict.fromkeys(new))
                    queue += new
        return list(found)


class Verdict(NamedTuple):
    """DAGMan's last word on a node, where a script or a submission decides it and not its job."""

    state: Literal["done", "failed", "running"]
    why: str | None = None
    next_step: str | None = None


@dataclass
class DagRun:
    """DAGMan's latest run."""

    job: str | None = None
    name: str | None = None
    total: int | None = None  # nodes
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    ended: Literal["completed", "failed", "removed"] | None = None
    error: str | None = None  # its last complaint, for a run that ended before any node
    rescue_read: str | None = None
    rescue_written: str | None = None
    has_log: bool = False  # its dagman.out was read
