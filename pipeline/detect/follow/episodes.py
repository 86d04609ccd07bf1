"""An episode is a storm's part in one period. Linked through time, episodes are an incident."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property, reduce

from msgspec import Struct

from pipeline.detect.follow.summary import Summary
from pipeline.detect.observe.culprits import Culprit, culprits_of, group_of, paths_of
from pipeline.detect.observe.failures import BY_TIME, Failure, Failures
from pipeline.detect.observe.index import commonest
from pipeline.detect.rules import LONGEST_LEASE, Rules, period_of
from pipeline.detect.score.storms import Storm
from schemas.records import Attempt

CROWD = 10  # so many hosts' storms with one cause in one period are one incident, however they began
NEARLY_ALL = 0.9
SPREAD = 120  # seconds from a path's last failure to the first of those around it


class Episode(Struct, kw_only=True):
    key: str
    family: str
    period: int
    culprit: Culprit
    cause: str
    first: float
    last: float
    ended: float = 0.0  # its last attempt: after a disconnect, that can take a whole lease
    reached: float
    loop: bool = False
    usual: float | None = None
    members: tuple[str, ...] = ()  # ids of failures
    ties: tuple[Culprit, ...] = ()  # what else it goes by
    takes_over: tuple[Culprit, ...] = ()  # from the period before
    # Once its failures are forgotten, all such episodes of an incident are one, with these:
    past: Summary | None = None
    relapses: int = 0
    sample: Attempt | None = None

    @property
    def lasts_until(self) -> float:
        return min(max(self.last, self.ended), self.last + LONGEST_LEASE)

    @property
    def attempts(self) -> int:
        return self.past.attempts if self.past else len(self.members)


def episode_of(storm: Storm, period: int, before: list[Episode]) -> Episode:
    own = [failure for failure in storm.failures if period_of(failure.time) == period]
    first, ids = own[0], {failure.id for failure in storm.failures}
    ties = []
    if storm.culprit.kind == "job":  # looping jobs of one cluster or file are one trouble
        ties = [Culprit("cluster", first.origin.cluster or ""), *_files(first)]
    return Episode(
        key=f"{period} {first.family} {first.id}",
        family=first.family,
        period=period,
        culprit=storm.culprit,
        cause=commonest([failure.cause for failure in storm.failures]),
        first=first.time,
        last=own[-1].time,
        ended=max(failure.ended for failure in own),
        reached=storm.reached,
        loop=storm.loop,
        usual=storm.usual,
        members=tuple(failure.id for failure in own),
        ties=tuple(ties),
        takes_over=tuple(old.culprit for old in before if 2 * len(ids.intersection(old.members)) > old.attempts),
    )


def _files(failure: Failure) -> list[Culprit]:
    return [culprit for culprit in culprits_of(failure) if culprit.kind == "file"]


def _is_path_storm(episode: Episode) -> bool:
    return episode.culprit.within == "paths" and not episode.loop


def link(episodes: Iterable[Episode], rules: Rules) -> list[list[Episode]]:
    """One family's episodes as chains, each in order of time."""
    ordered = sorted(episodes, key=lambda episode: (episode.first, episode.key))
    root = list(range(len(ordered)))

    def find(n: int) -> int:
        while root[n] != n:
            root[n] = root[root[n]]
            n = root[n]
        return n

    def join(n: int, earlier: int | None, pause: float) -> None:
        if earlier is not None and ordered[n].first - ordered[earlier].last <= pause:
            root[find(n)] = find(earlier)

    latest: dict[object, int] = {}
    groups: list[int] = []
    crowds: dict[tuple[int, str], list[int]] = defaultdict(list)
    quiet, reopen = rules.settings.resolve_after, rules.settings.reopen_within
    for n, episode in enumerate(ordered):
        culprit = episode.culprit
        names: list[object] = [culprit, *episode.ties]
        for name in (*names, *episode.takes_over):
            if (earlier := latest.get(name)) is not None:
                join(n, earlier, rules.quiet(episode.loop or ordered[earlier].loop) + reopen)
        if culprit.kind == "execute_host":
            # A group can cover much of the pool. It goes on in any of its hosts, but comes back only in most of them.
            names += [(part, episode.cause) for part in culprit.parts]
            for part in culprit.parts:
                join(n, latest.get((part, episode.cause)), quiet)
            crowds[episode.period, episode.cause].append(n)
        if culprit.hosts:
            groups = [old for old in groups if episode.first - ordered[old].last <= quiet + reopen]
            for old in groups:
                hosts = ordered[old].culprit.hosts
                common = len(set(hosts).intersection(culprit.hosts))
                if ordered[old].cause == episode.cause and 2 * common >= max(len(hosts), len(culprit.hosts)):
                    join(n, old, quiet + reopen)
            groups.append(n)
        latest |= {name: n for name in names if name not in latest or episode.last >= ordered[latest[name]].last}
    # A fault that began in one path, and goes on there while all around it fails too, has spread.
    paths = {(episode.period, episode.culprit): n for n, episode in enumerate(ordered) if _is_path_storm(episode)}
    for (period, culprit), n in paths.items():
        for above in paths_of(culprit.key, "") if culprit.kind != "file_server" else ():
            for wider in (paths.get((period, above), n), paths.get((period + 1, above), n)):
                if ordered[wider].first - SPREAD <= ordered[n].last and ordered[n].first <= ordered[wider].last:
                    root[find(n)] = find(wider)
    for crowd in crowds.values():
        if len({ordered[n].culprit for n in crowd}) >= CROWD:
            for n in crowd:
                root[find(n)] = find(crowd[0])
    chains: dict[int, list[Episode]] = defaultdict(list)
    for n, episode in enumerate(ordered):
        chains[find(n)].append(episode)
    return list(chains.values())


class Chain:
    """Linked episodes, added up."""

    def __init__(
        self, episodes: list[Episode], failures: Failures, rules: Rules, culprit: Culprit | None = None
    ) -> None:
        self.episodes = episodes
        held = sorted([failures.table[id_] for episode in episodes for id_ in episode.members], key=BY_TIME)
        self.culprit = culprit or _culprit(episodes, held)
        self.failures = self.culprit.among(held)  # those that are not forgotten
        self.quiet = rules.quiet(any(episode.loop for episode in episodes))
        self.loop = 2 * sum(e.attempts for e in episodes if e.loop) > sum(e.attempts for e in episodes)
        self.reached = min(episode.reached for episode in episodes)
        self.relapses, last = 0, episodes[0].last
        for episode in episodes:
            self.relapses += episode.relapses + (episode.first - last > self.quiet)
            last = max(last, episode.lasts_until)

    @cached_property
    def summary(self) -> Summary:
        parts = [episode.past for episode in self.episodes if episode.past]
        return reduce(Summary.__add__, [*parts, Summary.of(self.failures)] if self.failures else parts)


def _culprit(episodes: list[Episode], failures: list[Failure]) -> Culprit:
    """Of the culprits that involve nearly as many failures as any, the one blamed for most, or a path above it."""
    hosts = [host for e in episodes if e.culprit.kind == "execute_host" for host in (e.culprit.key, *e.culprit.hosts)]
    group = group_of(hosts) if hosts else None
    several_jobs = len({episode.culprit for episode in episodes if episode.culprit.kind == "job"}) > 1
    blamed: Counter[Culprit] = Counter()
    forgotten: Counter[Culprit] = Counter()
    for episode in episodes:
        names = [group] if group and episode.culprit.kind == "execute_host" else [episode.culprit]
        if several_jobs and episode.culprit.kind == "job":
            names = list(episode.ties)
        blamed.update(dict.fromkeys(names, episode.attempts))
        if episode.past:
            forgotten.update(dict.fromkeys((*names, *episode.ties), episode.attempts))
    if len(blamed) == 1:
        return next(iter(blamed))
    involved = {c: len(c.among(failures)) + forgotten[c] for c, _ in blamed.most_common(20)}
    fitting = [culprit for culprit, count in involved.items() if count >= NEARLY_ALL * max(involved.values())]
    best = max(fitting, key=lambda culprit: (blamed[culprit], culprit.kind == "file" and not culprit.scope))
    return min(
        [culprit for culprit in blamed if culprit.contains(best)],
        key=lambda path: (path.kind != "file_server", path.depth),
    )
