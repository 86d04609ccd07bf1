"""Keeps the halves of event logs and histories joined to their attempts, for one pool."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from pipeline.pair.accounts import SLACK, Account, account_of, cost, line_up
from pipeline.pair.findings import zone_finding
from pipeline.pair.joined import JoinedHalf
from pipeline.pair.repeated_hour import moved
from pipeline.pair.submit_hosts import MAX_ZONE_ERROR, SubmitHost
from pipeline.pair.timeline import Timelines
from pipeline.state import Table
from schemas.halves import ZONE_STEP, Half
from schemas.records import Finding
from schemas.sources import PROCESS_LOGS, SOURCES, SUBMIT_SOURCES, SourceName

# A job may have thousands of attempts. A change decides the halves near it again, in view of as many more each way.
_NEAR = 24
_CLOSE_FIT = 2 * SLACK
_STOPPED = 86400  # seconds without a record after which a source is no longer waited for
_TELL_OF_ALL: tuple[SourceName, ...] = ("epochs", "events")
_TELL_OF_COMPLETED: tuple[SourceName, ...] = (*_TELL_OF_ALL, "history")

Job = tuple[str, str]  # the submit host, and the job's id
Line = list[tuple[float, str]]


class Jobs:
    def __init__(
        self,
        pool: str,
        joined: Table[JoinedHalf],
        hosts: Table[SubmitHost],
        touch: Callable[[JoinedHalf], None],
        unpack_host: Callable[[str], None],
    ) -> None:
        self._unpack_host = unpack_host
        self._pool = pool
        self._joined = joined
        self._hosts = hosts
        self._touch = touch
        # Only hosts with an event log or a history are indexed, so that daemon logs alone cost nothing here.
        self.indexed: set[str] = set()
        self._index: Timelines[Job] = Timelines()
        self._unsettled: dict[Job, set[float]] = {}
        self._other_zones: dict[str, float] = {}

    def host(self, name: str) -> SubmitHost:
        """Its entry, which is saved as if it had changed."""
        key = f"{self._pool}\x1f{name}"
        host = self._hosts.get(key) or SubmitHost()
        self._hosts.put(key, host)
        return host

    def restore(self, saved: Iterable[JoinedHalf]) -> None:
        for key, host in self._hosts.items():
            pool, _, name = key.partition("\x1f")
            if pool == self._pool and host.latest:
                self.indexed.add(name)
        for one in saved:
            self.add(one.half, unsettle=False)

    def admit(self, one: JoinedHalf, half: Half, is_new: bool) -> Half:
        """Returns a record's half on the clock of its host's other logs."""
        host = self.host(half.host)
        if half.host not in self.indexed:
            self.indexed.add(half.host)
            for known in self._on_host(half.host):
                self._index.add((half.host, known.half.job or ""), known.half.started, known.half.id)
        if is_new and half.in_utc:
            one.shift = host.zone_error
        half = moved(half, one.shift) if one.shift else half
        host.latest[half.daemon] = max(host.latest.get(half.daemon, 0.0), half.last)
        one.late = (is_new or one.late) and host.has_let_go(half.last, SLACK)
        return half

    def add(self, half: Half, unsettle: bool = True) -> None:
        if half.host in self.indexed and half.job and half.daemon in SUBMIT_SOURCES:
            self._index.add((half.host, half.job), half.started, half.id)
            if unsettle:
                self.unsettle(half)

    def remove(self, half: Half) -> None:
        if half.host in self.indexed and half.job and half.daemon in SUBMIT_SOURCES:
            self._index.remove((half.host, half.job), half.started, half.id)

    def unsettle(self, half: Half) -> None:
        if half.host in self.indexed and half.job and half.daemon in SUBMIT_SOURCES:
            self._unsettled.setdefault((half.host, half.job), set()).add(half.started)

    def awaits_more(self, lead: JoinedHalf, completed: bool) -> bool:
        """Whether a source of its host that tells of every such attempt has yet to tell this one's end."""
        if lead.half.host not in self.indexed:
            return False
        latest = self._hosts[f"{self._pool}\x1f{lead.half.host}"].latest
        ended = {half.daemon for item in lead.records if (half := self._joined[item].half).closed}
        due = _TELL_OF_COMPLETED if completed else _TELL_OF_ALL
        return any(latest.get(name, 0) > lead.half.last - _STOPPED for name in due if name not in ended)

    def settle(self) -> list[Finding]:
        self._line_up_changes()
        findings = []
        for name, error in sorted(self._other_zones.items()):
            findings.append(self._change_zone(name, error))
        if findings:
            self._line_up_changes()
        self._other_zones.clear()
        return findings

    def _line_up_changes(self) -> None:
        unsettled, self._unsettled = self._unsettled, {}
        for job, times in sorted(unsettled.items()):
            line, done = self._index.get(job, []), -1
            for time in sorted(times):
                if len(line) <= 2 * _NEAR:
                    self._line_up(line, 0, len(line))
                    break
                at = bisect_left(line, (time, ""))
                if self._walk(line, at, 1, _NEAR // 2) > done:
                    done = self._walk(line, at, 1, 2 * _NEAR)
                    self._line_up(line, self._walk(line, at, -1, _NEAR // 2), done)

    def _walk(self, line: Line, at: int, step: int, count: int) -> int:
        """The index so many halves away, never between two of one moment. Nodes and transfers do not count."""
        while at > 0 if step < 0 else at < len(line):
            passed = at - 1 if step < 0 else at
            if count <= 0 and 0 < at < len(line) and line[at - 1][0] != line[at][0]:
                break
            half = self._joined[line[passed][1]].half
            count -= not half.node and SOURCES[half.daemon].makes_attempts
            at += step
        return at

    def _line_up(self, line: Line, start: int, end: int) -> None:
        joined = self._joined
        in_view = [
            joined[item] for _, item in line[self._walk(line, start, -1, _NEAR) : self._walk(line, end, 1, _NEAR)]
        ]
        records = [one.half for one in in_view if one.half.daemon not in PROCESS_LOGS]
        if not records:
            return
        shadows = [self._account(one) for one in in_view if one.half.daemon in PROCESS_LOGS and one.leads]
        accounts = line_up(shadows, records)
        leads = {half.id: account.lead.id for account in accounts for half in account.members}
        for _, item in line[start:end]:
            if (one := joined[item]).half.daemon not in PROCESS_LOGS and one.lead != leads.get(item):
                self._move(one, leads.get(item))
        for account in accounts:
            self._check_zone(account, line)

    def _account(self, one: JoinedHalf) -> Account:
        return account_of(one.half, self._joined[one.mate].half if one.mate else None)

    def _move(self, one: JoinedHalf, lead: str | None) -> None:
        item = one.half.id
        if one.lead:
            former = self._joined[one.lead]
            former.records = tuple(other for other in former.records if other != item)
            self._touch(former)
        one.lead = lead
        self._touch(one)
        if lead:
            leader = self._joined[lead]
            leader.records = tuple(sorted((*leader.records, item)))
            self._touch(leader)
            for follower in one.records:
                self._move(self._joined[follower], lead)

    def _check_zone(self, account: Account, line: Line) -> None:
        """An attempt that is told both in UTC and in local time shows whether the zone is right."""
        halves = [account.lead, *account.members]
        in_utc = next((half for half in halves if half.in_utc and half.start_seen and half.peer_name), None)
        if in_utc is None:
            return
        key = f"{self._pool}\x1f{in_utc.host}"
        host, shift = self._hosts[key], self._joined[in_utc.id].shift
        local = next((half for half in halves if not half.in_utc and half.start_seen), None)
        if local and abs(local.started - in_utc.started) <= _CLOSE_FIT:
            if shift == host.zone_error:
                self.host(in_utc.host).agree()
        elif len(errors := set(self._zone_errors(in_utc, line))) == 1:
            error = errors.pop() + shift
            if error != host.zone_error and abs(error) <= MAX_ZONE_ERROR:
                if host.support:
                    self.host(in_utc.host).support -= 1
                else:
                    self._other_zones[in_utc.host] = error

    def _zone_errors(self, in_utc: Half, line: Line) -> Iterator[float]:
        """The whole zones by which the half would have to move to fit one in local time."""
        for time, item in line if len(line) <= 4 * _NEAR else chain(line[: 2 * _NEAR], line[-2 * _NEAR :]):
            error = round((time - in_utc.started) / ZONE_STEP) * ZONE_STEP
            if error and abs(time - in_utc.started - error) <= _CLOSE_FIT:
                other = self._joined[item].half
                if not other.in_utc and other.start_seen and other.peer_name:
                    paid = cost(account_of(other), moved(in_utc, error))
                    if paid is not None and paid <= 3 * SLACK:
                        yield float(error)

    def _change_zone(self, name: str, error: float) -> Finding:
        """A zone that was proven has changed, as at the end of daylight saving, so what was joined in it stays."""
        host, joined = self.host(name), self._joined
        self._unpack_host(name)
        for one in [one for one in self._on_host(name) if one.half.in_utc]:
            lead = joined[one.lead] if one.lead else one
            is_placed = any(not joined[item].half.in_utc for item in (lead.half.id, *lead.records))
            if not (host.proven and is_placed):
                self.remove(one.half)
                self.unsettle(one.half)
                one.half, one.shift = moved(one.half, error - one.shift), error
                one.late = host.has_let_go(one.half.last, SLACK)
                self.add(one.half)
                self._touch(one)
        host.zone_error, host.support, host.proven = error, 0, False
        return zone_finding(self._pool, name, error, max(host.latest.values()))

    def _on_host(self, name: str) -> list[JoinedHalf]:
        return [
            one
            for one in self._joined.values()
            if (half := one.half).host == name and half.pool == self._pool and half.job
            if half.daemon in SUBMIT_SOURCES
        ]
