"""Scores the periods that are due, and brings the incidents into line with their episodes."""

import heapq
from collections.abc import Collection, Mapping
from math import ceil

from msgspec.structs import replace

from pipeline.detect.describe.evidence import Evidence
from pipeline.detect.describe.incident import id_of, write_up
from pipeline.detect.follow.episodes import Chain, Episode, episode_of, link
from pipeline.detect.follow.incidents import Incidents
from pipeline.detect.follow.resolution import Followed
from pipeline.detect.hosts import Hosts
from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import Failure, Failures
from pipeline.detect.observe.index import Index
from pipeline.detect.observe.restarts import Restarts
from pipeline.detect.observe.successes import Successes
from pipeline.detect.rules import LONGEST_LEASE, PERIOD, Rules, period_of
from pipeline.detect.score.cost import Standing
from pipeline.detect.score.loops import loops
from pipeline.detect.score.storms import Scorer
from pipeline.detect.throttle import Due
from pipeline.knowledge.model import Cause
from pipeline.state import State

MAX_TIES = 100


class Follower:
    def __init__(
        self,
        state: State,
        prefix: str,
        pool: str,
        failures: Failures,
        successes: Successes,
        hosts: Hosts,
        restarts: Restarts,
        incidents: Incidents,
        rules: Rules,
        causes: Mapping[str, Cause],
    ) -> None:
        self._pool, self._rules, self._causes = pool, rules, causes
        self._failures, self._restarts, self._incidents = failures, restarts, incidents
        self._scorer = Scorer(failures, successes, hosts, restarts, rules)
        self.episodes = state.table(f"{prefix}.episodes", Episode)
        self._by_family: dict[str, Index[int, Episode]] = {}  # and period
        for episode in self.episodes.values():
            self._by_family.setdefault(episode.family, Index()).add(episode.period, episode.key, episode)

    def update(self, due: Due) -> int:
        """Returns the work done, in failures looked at."""
        family, periods = due.family, set(due.periods)
        failed = self._failures.by_family.get(family) or Index()
        for job in due.jobs:
            periods.update(period_of(each.time) for each in self._failures.retries.at((family, job)).values())
        if due.stale_from is not None:
            periods.update(period for period in failed if period >= due.stale_from)
        self._scorer.work = 0
        queue, scored = sorted(periods), set()
        while queue:  # in order of time, since a period's episodes bear on the next ones
            period = heapq.heappop(queue)
            if period not in scored:
                scored.add(period)
                for later in range(period + 1, self._score(family, period) + 1):
                    heapq.heappush(queue, later)
        work = self._scorer.work + self._follow(family, scored)
        if due.stale_from is not None:
            since = due.stale_from if due.review_from is None else min(due.stale_from, due.review_from)
            for followed in list(self._incidents.of_family.at(family).values()):
                watched_until = followed.incident.last_failure + followed.quiet + self._rules.settings.reopen_within
                if followed.episodes and period_of(watched_until) >= since:
                    self._incidents.review(followed)
                    work += 20
        return work

    def seal(self, periods: Collection[int]) -> None:
        """Folds each incident's episodes in these periods into one that needs no failures."""
        for followed in list(self._incidents.table.values()):
            own = [self.episodes[key] for key in followed.episodes]
            old = [episode for episode in own if episode.past or episode.period in periods]
            if all(episode.past for episode in old):
                continue
            chain, incident = Chain(old, self._failures, self._rules, followed.culprit), followed.incident
            if not (chain.failures or any(episode.past for episode in old)):
                continue
            ties = dict.fromkeys(tie for e in reversed(own) for tie in (e.culprit, *e.ties) if not tie.hosts)
            sealed = replace(
                old[0],
                key=f"past {incident.id}",
                period=max(episode.period for episode in old),
                culprit=followed.culprit,
                cause=incident.cause,
                last=max(episode.last for episode in old),
                ended=max(episode.lasts_until for episode in old),
                reached=chain.reached,
                loop=any(episode.loop for episode in old),
                members=(),
                ties=tuple(ties)[:MAX_TIES],
                takes_over=(),
                past=chain.summary.capped(),
                relapses=chain.relapses,
                sample=incident.sample,
            )
            kept = [episode for episode in own if episode not in old]
            for episode in old:
                self.remove(episode)
            self.add(sealed)
            keys = tuple(e.key for e in sorted([sealed, *kept], key=lambda episode: (episode.first, episode.key)))
            self._incidents.put(replace(followed, episodes=keys))
        for episode in [each for each in self.episodes.values() if each.period in periods and not each.past]:
            self.remove(episode)
        for followed in list(self._incidents.table.values()):
            self._incidents.put(replace(followed, episodes=tuple(k for k in followed.episodes if k in self.episodes)))

    def keep_latest(self, count: int) -> None:
        """Drops the oldest incidents that are over, and that nothing can revise."""
        past = [
            (followed.incident.last_failure, id_)
            for id_, followed in self._incidents.table.items()
            if followed.incident.state != "open" and all(self.episodes[key].past for key in followed.episodes)
        ]
        for _, id_ in sorted(past)[:-count]:
            for key in self._incidents.table[id_].episodes:
                self.remove(self.episodes[key])
            self._incidents.discard(id_)

    def add(self, episode: Episode) -> None:
        self.episodes.put(episode.key, episode)
        self._by_family.setdefault(episode.family, Index()).add(episode.period, episode.key, episode)

    def remove(self, episode: Episode) -> None:
        self.episodes.drop(episode.key)
        self._by_family[episode.family].remove(episode.period, episode.key)
        if not self._by_family[episode.family]:
            del self._by_family[episode.family]

    def _during(self, family: str, first: int, last: int) -> list[Episode]:
        filed = self._by_family.get(family) or Index()
        found = [episode for period in range(first, last + 1) for episode in filed.at(period).values()]
        return sorted(found, key=lambda episode: (episode.last, episode.key))

    def _lingers_to(self, episode: Episode) -> int:
        """The last period in which its storm can go on below the threshold."""
        return period_of(episode.lasts_until) + ceil(self._rules.settings.resolve_after / PERIOD)

    def _score(self, family: str, period: int) -> int:
        """Replaces the period's episodes, and returns the last period on which that bears."""
        settings = self._rules.settings
        old = [episode for episode in self._during(family, period, period) if not episode.past]
        new: list[Episode] = []
        if own := self._failures.during(family, [period]):
            earlier = self._during(family, period - ceil((LONGEST_LEASE + settings.resolve_after) / PERIOD) - 1, period)
            before = [e for e in earlier if (e.past or e.period < period) and self._lingers_to(e) >= period]
            standing: dict[Culprit, Standing] = {
                part: Standing(episode.lasts_until, bool(episode.culprit.hosts))
                for episode in before
                if not episode.loop and (episode.past or period_of(episode.reached) < period)
                for part in episode.culprit.parts
            }
            storms = list(self._scorer.storms(family, period, standing))
            taken = {failure for storm in storms for failure in storm.failures}
            forgotten = [e for e in self._during(family, period - ceil(settings.loop_gap / PERIOD), period) if e.past]
            looping = {tie.key for episode in forgotten if episode.loop for tie in episode.ties}
            storms += loops([failure for failure in own if failure not in taken], self._failures, looping, settings)
            new = sorted((episode_of(storm, period, before) for storm in storms), key=lambda e: (e.last, e.key))
            members = {id_ for episode in new for id_ in episode.members}
            for failure in own:
                if failure.blamed != (failure.id in members):
                    failure.blamed = not failure.blamed
                    self._failures.table.put(failure.id, failure)
        if new == old:
            return period
        for episode in old:
            self.remove(episode)
        for episode in new:
            self.add(episode)
        return max(map(self._lingers_to, old + new))

    def _follow(self, family: str, scored: set[int]) -> int:
        """Writes up again each chain that has changed, or reaches into a period that was scored."""
        episodes = [episode for filed in self._by_family.get(family, {}).values() for episode in filed.values()]
        former = {each.episodes: id_ for id_, each in self._incidents.of_family.at(family).items() if each.episodes}
        drafts: list[tuple[Followed, list[Failure]]] = []
        work = len(episodes) // 5
        periods = set(scored)
        for linked in link(episodes, self._rules):
            keys = tuple(episode.key for episode in linked)
            if keys in former and all(episode.past or episode.period not in scored for episode in linked):
                del former[keys]
                continue
            periods.update(episode.period for episode in linked)
            chain = Chain(linked, self._failures, self._rules)
            work += 10 + len(chain.failures) // 3
            if draft := self._draft(chain):
                drafts.append((draft, chain.failures))
        self._incidents.succeed(set(former.values()), drafts)
        members = {failure for _, failures in drafts for failure in failures}
        untouched = self._incidents.of_family.at(family).keys() - {
            *former.values(),
            *(d.incident.id for d, _ in drafts),
        }
        for failure in self._failures.during(family, periods):
            if failure not in members and not (failure.blamed and failure.incident in untouched):
                self._incidents.assign(failure, None)
        return work

    def _draft(self, chain: Chain) -> Followed | None:
        """None if it is too small to be an incident."""
        summary, rules = chain.summary, self._rules
        only_loops = all(episode.loop for episode in chain.episodes)
        if summary.attempts < (rules.settings.loop_attempts if only_loops else rules.of(summary.cause).threshold):
            return None
        old = self._incidents.table.get(id_of(self._pool, summary))
        sample = next((episode.sample for episode in chain.episodes if episode.sample), None)
        sample = sample or self._failures.sample(chain.failures, summary.cause, old.incident.sample if old else None)
        evidence = Evidence(chain, self._failures, self._scorer, self._restarts) if chain.failures else None
        return write_up(self._pool, chain, evidence, sample, self._causes, rules.settings)
