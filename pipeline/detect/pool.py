"""Detection for one pool."""

from collections.abc import Mapping
from zlib import crc32

import msgspec

from pipeline.detect.docket import CREDIT_PER_SECOND, Docket
from pipeline.detect.failure import Failure, failure_of
from pipeline.detect.forget import drop_past_incidents, seal, stalest_periods
from pipeline.detect.hosts import Hosts
from pipeline.detect.judge import Changes
from pipeline.detect.ledger import Ledger, slice_of
from pipeline.detect.register import Register
from pipeline.detect.rules import PERIOD, TICKS_PER_PERIOD, Rules
from pipeline.detect.successes import success_of
from pipeline.state import State
from schemas.records import Attempt, Finding, HostStatus, Incident, Membership, derive_id

Output = list[Incident | Membership | Finding]

_encode = msgspec.msgpack.Encoder().encode


class PoolDetector:
    def __init__(self, pool: str, state: State, rules: Rules, families: Mapping[str, str]) -> None:
        prefix = f"detect.{derive_id(pool)}"
        self._rules, self._families = rules, families
        self._ledger = Ledger(state, prefix)
        self._hosts = Hosts(state, prefix, pool, rules.settings)
        self._docket = Docket(state, prefix, self._ledger, rules)
        self._register = Register(state, prefix, pool, self._ledger, self._hosts, rules)
        self._counters = state.table(f"{prefix}.counters", int)
        self._touched = state.table(f"{prefix}.periods", int)  # the sequence number of each period's last change
        self._sequence = self._counters.get("records", 0)
        self._findings: list[Finding] = []
        self._ticks: set[int] = set()
        self.horizon = 0.0
        self._earn()

    def add(self, record: Attempt | HostStatus | Finding) -> None:
        self._sequence += 1
        if isinstance(record, Attempt):
            self._add_attempt(record)
        elif isinstance(record, HostStatus):
            host = self._hosts.table.get(record.host)
            before = (host and host.read_until) or 0.0
            self._findings += self._hosts.update(record)
            self._register.host_changed(record.host, (self._hosts.table[record.host].read_until or 0.0) < before)
        elif record.kind == "gap":
            self._hosts.note_gap(record)
            self._register.host_changed(record.host, went_back=True)

    def settle(self, everything: bool = False) -> Output:
        """Does the work that is due, or all of it, and returns what has changed."""
        self._counters.put("records", self._sequence)
        self._judge(everything)
        silent, gone = self._hosts.sweep()
        for host in gone:
            self._register.host_left(host)
        findings, self._findings = self._findings + silent, []
        return [*self._register.take_output(), *findings]

    def _add_attempt(self, attempt: Attempt) -> None:
        ledger = self._ledger
        for tick in ledger.successes.set(attempt.id, success_of(attempt)):
            self._ticks.add(tick)
            self._touched.put(str(tick // TICKS_PER_PERIOD), self._sequence)
        old = ledger.failures.get(attempt.id)
        if self._counts(attempt):
            whole = _encode(attempt)
            if old and old.digest == crc32(whole):
                return
            cause = attempt.cause or "unknown"
            new = failure_of(attempt, self._families.get(cause, cause), crc32(whole))
            if old:
                self._remove(old)
                new.incident = old.incident
                new.verdict = old.verdict if slice_of(old) == slice_of(new) else None
            ledger.add_failure(new, self._sequence, whole)
            self._docket.failure_changed(new)
            self._touched.put(str(slice_of(new)[1]), self._sequence)
        elif old:
            self._remove(old)
            self._register.release(old)
        if len(ledger.failures) + len(ledger.successes.table) > self._rules.settings.max_attempts:
            self._forget()

    def _counts(self, attempt: Attempt) -> bool:
        if attempt.outcome != "failed" or attempt.superseded or not self._rules.of(attempt.cause or "unknown").enabled:
            return False
        # Several shadows fit this starter, and each counts as an attempt already, with the cause of this symptom.
        is_echo = attempt.pair_confidence == "ambiguous" and "shadow" not in attempt.logs
        return not is_echo or attempt.side == "execute"

    def _remove(self, failure: Failure) -> None:
        self._ledger.remove_failure(failure)
        self._docket.failure_changed(failure)

    def _earn(self) -> None:
        self._docket.earned = self._sequence + CREDIT_PER_SECOND * self._hosts.now

    def _judge(self, everything: bool) -> None:
        self._earn()
        changes = Changes()
        self._docket.successes_changed(self._ticks)
        self._docket.hear(changes, everything)
        if changes.verdicts or changes.incidents or changes.released:
            for family, work in self._register.follow(changes).items():
                self._docket.charge(family, work)
        self._register.successes_changed(self._ticks)
        self._ticks.clear()
        self._ledger.trim_samples()

    def _forget(self) -> None:
        self._judge(everything=True)
        periods = stalest_periods(self._ledger, self._touched, self._rules.settings.max_attempts)
        seal(periods, self._ledger, self._register, self._sequence)
        self._ledger.forget(periods)
        self._docket.forget(periods)
        for period in periods:
            self._touched.drop(str(period))
            self.horizon = max(self.horizon, (period + 1) * PERIOD)
        drop_past_incidents(self._ledger, self._register)
