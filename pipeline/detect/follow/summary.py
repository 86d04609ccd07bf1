"""What an incident says of its failures, in a form that can be added up once they are forgotten."""

from collections import Counter
from heapq import nsmallest
from math import fsum

from msgspec import Struct
from msgspec.structs import replace

from pipeline.detect.observe.failures import Failure, Origin, Trial
from pipeline.detect.observe.index import commonest
from pipeline.detect.observe.paths import locate
from schemas.records import Side

MAX_KEPT_NAMES = 500


class Summary(Struct, kw_only=True):
    first_id: str
    first: float
    last: float
    ended: float
    causes: dict[str, int]
    sides: dict[Side | None, int]
    trials: dict[Trial, int]
    seconds_lost: float
    names: dict[str, set[str]]  # the distinct jobs, hosts, files and so on
    more: dict[str, int] = {}  # how many of those were let go
    unnamed: dict[str, int] = {}  # how many failures have no known owner, and how many no site

    @classmethod
    def of(cls, failures: list[Failure]) -> "Summary":
        """They are in order of time."""
        origins = {failure.origin for failure in failures}
        names = {field: {getattr(origin, field) for origin in origins} for field in Origin.__struct_fields__}
        names |= {field: {getattr(f, field) for f in failures} for field in ("job", "execute_host", "file")}
        files = {failure.file_host or failure.origin.submit_host: failure.file for failure in failures if failure.file}
        names["file_host"] = {host for host, file in files.items() if not locate(file).remote}
        names["submit_log"] = {f.origin.submit_host for f in failures if "submit" in f.sides_heard}
        names["execute_log"] = {f.execute_host for f in failures if "execute" in f.sides_heard}
        return cls(
            first_id=failures[0].id,
            first=failures[0].time,
            last=max(failure.failed_at for failure in failures),
            ended=max(failure.ended for failure in failures),
            causes=dict(Counter([failure.cause for failure in failures])),
            sides=dict(Counter([failure.side for failure in failures])),
            trials=dict(Counter([failure.trial for failure in failures])),
            seconds_lost=fsum([failure.seconds_lost for failure in failures]),
            names={field: found - {None} for field, found in names.items()},
            unnamed=dict(Counter(name for f in failures for name in ("owner", "site") if not getattr(f.origin, name))),
        )

    def __add__(self, other: "Summary") -> "Summary":
        return replace(
            min(self, other, key=lambda summary: (summary.first, summary.first_id)),
            last=max(self.last, other.last),
            ended=max(self.ended, other.ended),
            causes=dict(Counter(self.causes) + Counter(other.causes)),
            sides=dict(Counter(self.sides) + Counter(other.sides)),
            trials=dict(Counter(self.trials) + Counter(other.trials)),
            seconds_lost=self.seconds_lost + other.seconds_lost,
            names={field: self.all(field) | other.all(field) for field in self.names.keys() | other.names.keys()},
            more=dict(Counter(self.more) + Counter(other.more)),
            unnamed=dict(Counter(self.unnamed) + Counter(other.unnamed)),
        )

    @property
    def attempts(self) -> int:
        return sum(self.causes.values())

    @property
    def cause(self) -> str:
        return commonest(self.causes)

    def all(self, field: str) -> set[str]:
        return self.names.get(field, set())

    def count(self, field: str) -> int:
        return len(self.all(field)) + self.more.get(field, 0)

    def some(self, field: str, limit: int) -> tuple[str, ...]:
        return tuple(nsmallest(limit, self.all(field)))

    def capped(self) -> "Summary":
        names = {field: set(self.some(field, MAX_KEPT_NAMES)) for field in self.names}
        # Jobs and files keep coming; hosts and owners recur, and would be counted again each time.
        more = {field: self.count(field) - len(names.get(field, ())) for field in ("job", "cluster", "file")}
        return replace(self, names=names, more=more)
