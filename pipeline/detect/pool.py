"""Detection for one pool: takes in records, has the due work done, and keeps memory bounded."""

from math import inf
from zlib import crc32

import msgspec
from msgspec.structs import replace

from pipeline.detect.commands.holds import Holds
from pipeline.detect.commands.step import Remedies
from pipeline.detect.follow.follower import Follower
from pipeline.detect.follow.incidents import Incidents
from pipeline.detect.hosts import Hosts
from pipeline.detect.observe.failures import BAD_EXIT, Failure, Failures, cause_of, failure_of
from pipeline.detect.observe.index import shared
from pipeline.detect.observe.restarts import Restarts
from pipeline.detect.observe.sites import Sites
from pipeline.detect.observe.successes import Successes, success_of
from pipeline.detect.rules import HISTORY, PERIOD, Rules, period_of
from pipeline.detect.stalls.step import Stalls
from pipeline.detect.throttle import Throttle
from pipeline.detect.upgrade import upgrade
from pipeline.knowledge.tables import Knowledge
from pipeline.state import State
from schemas.jobs import HeldJob, JobEvent
from schemas.records import Attempt, DaemonChange, Finding, HostStatus, Incident, Membership, derive_id

KEEP = 0.9  # of `max_attempts`, so that forgetting is seldom needed
RUNNING = 2  # times `max_attempts` may run besides
MAX_PAST_INCIDENTS = 1000
TICK = 10  # seconds of logs after which waits are measured again

Output = list[Incident | Membership | HeldJob | Finding]

_encode = msgspec.msgpack.Encoder().encode


class PoolDetector:
    def __init__(self, pool: str, state: State, rules: Rules, knowledge: Knowledge, site_attribute: str) -> None:
        prefix, causes = f"detect.{derive_id(pool)}", knowledge.causes
        self._rules, self._causes = rules, causes
        self._hosts = hosts = Hosts(state, prefix, pool, rules.settings)
        self._sites = sites = Sites(state, prefix)
        self._failures = failures = Failures(state, prefix)
        self._successes = successes = Successes(state, prefix, sites)
        for host in failures.inferred:
            sites.of(host)  # so that it tells when their site becomes known
        self._restarts = restarts = Restarts(state, prefix, hosts)
        self._incidents = incidents = Incidents(state, prefix, pool, failures, successes, hosts, rules.settings)
        self._follower = Follower(state, prefix, pool, failures, successes, hosts, restarts, incidents, rules, causes)
        holds = Holds(state, prefix, pool, failures.table, rules.settings.max_attempts // 5)
        self._remedies = Remedies(state, prefix, holds, incidents.table, knowledge.commands.values(), site_attribute)
        self._stalls = Stalls(state, prefix, pool, hosts, rules.settings.stall_after)
        self._throttle = Throttle(state, prefix)
        self._counters = state.table(f"{prefix}.counters", int)
        self._touched = state.table(f"{prefix}.periods", int)  # the number of each period's last record
        self._counted = state.table(f"{prefix}.counted", int)  # failures that are folded into their incidents
        self._records = self._counters.get("records", 0)
        incidents.horizon = self._counters.get("horizon", 0)
        self._findings: list[Finding] = []
        self._changed_from = self._started_from = inf  # of the successes since the last `settle`
        for attempt in upgrade(state, prefix, self._follower, incidents, successes, self._counted):
            self.add(attempt)

    @property
    def horizon(self) -> float:
        return self._incidents.horizon

    def add(self, record: Attempt | HostStatus | DaemonChange | JobEvent | Finding) -> None:
        if isinstance(record, JobEvent):
            self._remedies.holds.add_event(record)
            return
        self._records += 1
        if isinstance(record, Attempt):
            if record.site and record.execute_host:
                for host in self._sites.note(record.execute_host, record.site, record.started):
                    self._place(host)
            self._add_success(record)
            if record.id not in self._counted:
                self._add_failure(record)
            self._remedies.holds.add_attempt(record)
            self._stalls.add(record)
            limit = self._rules.settings.max_attempts
            if self._successes.running > RUNNING * limit:
                self._successes.keep_running(int(KEEP * RUNNING * limit))
            if self._held() > limit:
                self._forget()
        elif isinstance(record, HostStatus):
            self._add_status(record)
            self._remedies.add_status(record)
        elif isinstance(record, DaemonChange):
            self._restarts.add(record)
            self._changed_from = min(self._changed_from, record.time - self._hosts.offset(record.host))
        elif record.kind == "gap":
            self._hosts.note_gap(record)
            self._incidents.host_changed(record.host, went_back=True)

    def settle(self, everything: bool = False) -> Output:
        """Does the work that is due, or all of it, and returns what has changed."""
        silent, gone, vouched = self._hosts.sweep()
        self._changed_from = min(self._changed_from, vouched)
        self._work(everything)
        for host in gone:
            self._incidents.host_left(host)
            self._remedies.host_left(host)
            self._restarts.table.drop(host)
        findings, self._findings = self._findings + silent + self._stalls.settle(everything), []
        return [*self._remedies.complete(self._incidents.take_output()), *findings]

    def _place(self, host: str) -> None:
        """Gives the attempts of a host's pilots the site that it is now taken to be at."""
        site = self._sites.of(host)
        self._changed_from = min(self._changed_from, self._successes.place(host, site))
        for failure in self._failures.inferred.at(host).values():
            if failure.origin.site != site:
                failure.origin = shared(replace(failure.origin, site=site))
                self._failures.table.put(failure.id, failure)
                self._failure_changed(failure)

    def _add_success(self, attempt: Attempt) -> None:
        success = success_of(attempt, self._sites)
        if (changed := self._successes.set(attempt.id, success)) < inf:
            self._changed_from = min(self._changed_from, changed)
            self._started_from = min(self._started_from, changed, attempt.started)
            if success and success.ended < inf:
                self._touched.put(str(period_of(success.ended)), self._records)

    def _add_failure(self, attempt: Attempt) -> None:
        old, cause, new = self._failures.table.get(attempt.id), cause_of(attempt), None
        if cause and self._rules.of(cause).enabled:
            whole = _encode(attempt)
            if old and old.digest == crc32(whole):
                return
            new = failure_of(attempt, cause, self._causes, self._sites, crc32(whole))
        if old:
            self._failures.remove(old)
            self._failure_changed(old)
            if old.waiting and (attempt.outcome == "completed" or not (new or attempt.ended or attempt.superseded)):
                self._incidents.note_reconnect(old)
            if new:
                new.incident, new.last_incident = old.incident, old.last_incident
            else:
                self._incidents.assign(old, None)
        if new:
            new.weight = self._weight(new)
            self._failures.add(new, self._records, whole)
            self._failure_changed(new)
            self._touched.put(str(period_of(new.time)), self._records)
            is_live_news = self._hosts.now and not (old and old.family == new.family and old.file == new.file)
            if is_live_news and self._failures.is_the_nth(new, self._rules.of(new.cause).threshold):
                self._throttle.hurry(new.family)

    def _add_status(self, status: HostStatus) -> None:
        hosts, name = self._hosts, status.host
        read_until, offset, vouched = hosts.read_until(name), hosts.offset(name), hosts.vouched_until(name)
        self._findings += hosts.update(status)
        if hosts.vouched_until(name) != vouched and self._successes.of(("submit_host", name)).by_start:
            self._changed_from = min(self._changed_from, vouched, hosts.vouched_until(name))
        self._incidents.host_changed(name, went_back := hosts.read_until(name) < read_until)
        if hosts.offset(name) != offset and name in self._restarts.table:
            self._changed_from = min(
                self._changed_from, self._restarts.table[name][0].time - max(offset, hosts.offset(name))
            )
        if hosts.read_until(name) // TICK == read_until // TICK:
            return
        for failure in self._failures.waiting.at(name).values():
            if (failure.weight < 1 or went_back) and failure.weight != (weight := self._weight(failure)):
                failure.weight = weight
                self._failures.table.put(failure.id, failure)
                self._failure_changed(failure)

    def _weight(self, failure: Failure) -> float:
        """Most disconnects heal, so an early warning takes more of them, or a longer wait."""
        if not failure.waiting:
            return 1.0
        waited = self._hosts.read_until(failure.witness) // TICK * TICK - failure.time
        return min(max(waited // self._rules.settings.disconnected_after, 0), 2) / 2

    def _failure_changed(self, failure: Failure) -> None:
        period, reach = period_of(failure.time), self._rules.reach
        retries = len(self._failures.retries.at((failure.family, failure.job)))
        job = failure.job if retries >= self._rules.settings.loop_attempts - 1 else None
        self._throttle.failure_changed(failure.family, range(period - reach, period + reach + 1), job)
        self._throttle.stale(failure.family, period + reach + 1)  # it is in their history

    def _work(self, everything: bool) -> None:
        self._counters.put("records", self._records)
        if self._changed_from < inf:
            changed, started = (
                period_of(time - PERIOD / 10) - self._rules.reach
                for time in (self._changed_from, min(self._changed_from, self._started_from))
            )
            for family in self._failures.by_family.keys() | self._incidents.of_family.keys():
                # How an attempt ends tells whether it started on a good host.
                self._throttle.stale(family, started if family == BAD_EXIT else changed, review_from=started)
            self._changed_from = self._started_from = inf
        now = self._records, self._hosts.now
        for due in self._throttle.due(*now, everything):
            self._throttle.done(due, self._follower.update(due), *now)

    def _held(self) -> int:
        return len(self._failures.table) + len(self._successes.table) - self._successes.running

    def _forget(self) -> None:
        """Lets the periods longest unchanged go. Age is no guide: backfills are old, and a wrong clock looks new."""
        self._work(everything=True)
        failures, excess = self._failures, self._held() - KEEP * self._rules.settings.max_attempts
        # Attempts that wait for a reconnect will be heard of again, and would then count twice.
        awaited = {period_of(each.time) for filed in failures.waiting.values() for each in filed.values()}
        ended = self._successes.ended_by_period()
        failed: list[Failure] = []
        periods: set[int] = set()
        for period in sorted(map(int, self._touched), key=lambda n: (n in awaited, self._touched[str(n)], n)):
            if excess <= 0:
                break
            periods.add(period)
            self._touched.drop(str(period))
            own = [failure for filed in failures.by_family.values() for failure in filed.at(period).values()]
            failed += own
            excess -= len(own) + len(ended[period])
        self._follower.seal(periods)
        self._successes.forget([id_ for period in periods for id_ in ended[period]])
        for failure in failed:
            failures.remove(failure)
            if failure.incident:  # a further log may yet revise it, and must not add it again
                self._counted.put(failure.id, period_of(failure.time))
        oldest_first = sorted(self._counted, key=lambda id_: (self._counted[id_], id_))
        for id_ in oldest_first[: -self._rules.settings.max_attempts // 2]:
            self._counted.drop(id_)
        self._incidents.horizon = horizon = max([int(self.horizon), *((period + 1) * PERIOD for period in periods)])
        self._counters.put("horizon", horizon)
        self._sites.forget(horizon - HISTORY, {*self._successes.hosts, *filter(None, failures.inferred)})
        self._follower.keep_latest(MAX_PAST_INCIDENTS)
