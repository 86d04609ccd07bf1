"""The kinds of culprit, one row each, and the culprits that a failure can have."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Literal, NamedTuple

from pipeline.detect.observe.failures import Failure
from pipeline.detect.observe.paths import locate
from schemas.records import Kind, Side


class KindRow(NamedTuple):
    name_in: Callable[[Failure], str | None] | None  # None for a path, which `paths_of` reads off the file
    within: Literal["jobs", "paths", "execute", "submit"]  # kinds within the same one differ only in width
    suspect: Kind  # it is possible where the cause suspects this
    cost: float  # of one fault: the higher, the more evidence it takes
    cost_if: Mapping[Side | None, float]  # replaces `cost` where the failures point to that side
    wording: str  # what follows "8 attempts"


def _of(field: str) -> Callable[[Failure], str | None]:
    return attrgetter(field)


_HOST: Mapping[Side | None, float] = {"user": 11, "storage": 10, "submit": 12}
# fmt: off
KINDS: dict[Kind, KindRow] = {
    "job": KindRow(_of("job"), "jobs", "job", 6, {}, "of job {key} failed"),
    "cluster": KindRow(_of("origin.cluster"), "jobs", "cluster", 12.5, {"user": 4.5}, "of cluster {key} failed"),
    "workflow": KindRow(_of("origin.workflow"), "jobs", "cluster", 14, {"user": 8}, "of workflow {key} failed"),
    "owner": KindRow(_of("origin.owner"), "jobs", "cluster", 15, {"user": 10}, "of user {key} failed"),
    "file": KindRow(None, "paths", "file", 7, {"user": 4.4}, "failed {reading} {key}"),
    "directory": KindRow(None, "paths", "directory", 7.1, {"user": 4.45}, "failed {reading} {from_} {key}"),
    "file_server": KindRow(None, "paths", "file_server", 7.6, {}, "failed {reading} {from_} {key}"),
    "execute_host": KindRow(_of("execute_host"), "execute", "execute_host", 6.5, _HOST, "failed on execute host {key}"),
    "site": KindRow(_of("origin.site"), "execute", "execute_host", 7, {"user": 11.5, "storage": 10.5, "submit": 13},
                    "failed at site {key}"),
    "submit_host": KindRow(_of("origin.submit_host"), "submit", "submit_host", 11, {"user": 12, "submit": 7},
                           "failed on submit host {key}"),
}
# fmt: on


class Culprit(NamedTuple):
    kind: Kind
    key: str  # a path is in the spelling that all its spellings share
    depth: int = 0  # of a path: the names in it
    scope: str = ""  # whose a relative path is
    hosts: tuple[str, ...] = ()  # execute hosts that fail together, sorted; `key` is the first to fail

    @property
    def within(self) -> str:
        return KINDS[self.kind].within

    @property
    def parts(self) -> list["Culprit"]:
        """The hosts of a group, or else itself."""
        return [Culprit("execute_host", host) for host in self.hosts] or [self]

    def contains(self, other: "Culprit") -> bool:
        """Whether the other is a path at or below this one."""
        return self == other or (other.kind in ("file", "directory") and self in paths_of(other.key + "/x", ""))

    def among(self, failures: list[Failure]) -> list[Failure]:
        """Those that involve it, whatever their cause suspects."""
        if name_in := KINDS[self.kind].name_in:
            names = set(self.hosts or [self.key])
            return [failure for failure in failures if name_in(failure) in names]
        return [failure for failure in failures if failure.file and self in paths_of(failure.file, _scope(failure))]


def group_of(hosts: list[str]) -> Culprit:
    """The culprit for these execute hosts, given in the order in which they failed."""
    distinct = tuple(sorted(set(hosts)))
    return Culprit("execute_host", hosts[0], hosts=distinct if len(distinct) > 1 else ())


def deepest_of(directory: Culprit, failures: list[Failure]) -> Culprit:
    """The deepest directory, from this one down, that has all their files; or their file, if it is but one."""
    below = [path for path in paths_of(failures[0].file or "", "") if path.depth > directory.depth]
    below.sort(key=attrgetter("depth"))
    for failure in failures:
        if not (below := [path for path in below if path in paths_of(failure.file or "", "")]):
            return directory
    return below[-1]


def culprits_of(failure: Failure) -> list[Culprit]:
    """Those that its cause allows."""
    suspects = failure.suspects or KINDS
    found = [Culprit(kind, name) for kind, name_in in _named(failure.suspects) if (name := name_in(failure))]
    if failure.file:
        found += [path for path in paths_of(failure.file, _scope(failure)) if path.kind in suspects]
        # A site's proxy or cache can answer in a server's place, whatever the answer.
        if failure.origin.site and "execute_host" not in suspects and locate(failure.file).server:
            found.append(Culprit("site", failure.origin.site))
    return found


@lru_cache(maxsize=256)
def _named(suspects: tuple[Kind, ...]) -> list[tuple[Kind, Callable[[Failure], str | None]]]:
    allowed = suspects or KINDS
    return [
        (kind, row.name_in)
        for kind, row in KINDS.items()
        if row.name_in and (row.suspect in allowed or kind in allowed)
    ]


@lru_cache(maxsize=16384)
def paths_of(file: str, scope: str) -> tuple[Culprit, ...]:
    """The file, the directories above it, and its server."""
    place = locate(file)
    if place.relative:
        return (Culprit("file", place.folded(), scope=scope),) if scope else ()
    paths = [Culprit("file", place.folded(), len(place.parts))]
    paths += [Culprit("directory", place.folded(depth), depth) for depth in place.directory_depths()]
    return (*paths, Culprit("file_server", place.server)) if place.server else tuple(paths)


def _scope(failure: Failure) -> str:
    return failure.origin.owner or failure.origin.cluster or ""
