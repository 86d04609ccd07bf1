"""An incident's evidence and rivals. Each figure is counted here afresh, for the culprit that the incident names."""

from collections.abc import Iterator

from pipeline.detect.describe.load import load_sentence
from pipeline.detect.follow.episodes import Chain
from pipeline.detect.observe.culprits import KINDS, Culprit, culprits_of, group_of
from pipeline.detect.observe.failures import Failures, Trial
from pipeline.detect.observe.index import commonest
from pipeline.detect.observe.restarts import SLACK, Restarts
from pipeline.detect.observe.successes import POOL, Key
from pipeline.detect.observe.timeline import merged
from pipeline.detect.rules import PERIOD, periods_between
from pipeline.detect.score.cost import Costs, tried
from pipeline.detect.score.storms import Scorer
from pipeline.detect.score.trials import check_for, peers_of
from pipeline.text import NAMES_SHOWN, counted, duration, plain_time, some
from schemas.records import Kind

CLOSE = 4.8  # a rival that costs less than this more is named too
MIN_BYSTANDERS = 3  # successes that clear a rival
JUST_AFTER = 900  # seconds after a daemon's change in which a storm may be its doing

_DID_WELL: dict[Trial, str] = {"start": "started well", "run": "ran on", "end": "completed", "exit": "ran well"}
_RIVALS = ("cluster", "execute_host", "submit_host", "file_server", "site")
_WHOSE = {"execute_host": "on this host", "site": "at this site", "owner": "of this user"}
_CHANGED = {"started": "started", "reconfigured": "was reconfigured", "upgraded": "changed its version", "died": "died"}


def noun(kind: str) -> str:
    return kind.replace("_", " ")


def number(count: int) -> str:
    return f"{count:,}" if count else "none"


def name(culprit: Culprit) -> str:
    return counted(len(culprit.hosts), "execute host") if culprit.hosts else f"{noun(culprit.kind)} {culprit.key}"


class Evidence:
    """For a chain of which some failures are still held."""

    def __init__(self, chain: Chain, failures: Failures, scorer: Scorer, restarts: Restarts) -> None:
        self._chain, self._culprit, self._own, self._summary = chain, chain.culprit, chain.failures, chain.summary
        self._failures, self._restarts = failures, restarts
        self._first, self._last = tried(self._own[0]), self._own[-1].time
        self._trial: Trial = commonest([failure.trial for failure in self._own])
        self._trials = scorer.trials(self._first, self._last, self._last)
        self._suspects = {kind for suspects in {f.suspects for f in self._own} for kind in suspects or KINDS}
        self._did_well = _DID_WELL[self._trial]
        self._rivals = list(self._sole_others())
        self.rival = None if chain.loop else self._close_rival()

    def sentences(self) -> tuple[str, ...]:
        summary, culprit = self._summary, self._culprit
        found = [*self._rates(), self._spread(), self._restart()]
        if waiting := sum(failure.waiting for failure in self._own):
            found.insert(0, f"{counted(waiting, 'attempt')} can still reconnect until their leases end.")
        if (usual := self._chain.episodes[0].usual) is not None and self._chain.episodes[0].culprit == culprit:
            found.append(f"In the hours before, {usual:.1%} of such attempts failed.")
        if len(summary.causes) > 1:
            causes = sorted(summary.causes.items(), key=lambda item: (-item[1], item[0]))
            found.append(f"The one fault shows as {', '.join(f'{cause} ({count:,})' for cause, count in causes)}.")
        if culprit.hosts:
            hosts = some(summary.some("execute_host", NAMES_SHOWN), summary.count("execute_host"))
            found.append(f"The hosts are {hosts}; {culprit.key} only lends the incident its name.")
            late = sorted({f.execute_host or "" for f in self._own if f.time > self._last - 3 * PERIOD})
            if 2 * len(late) < len(culprit.hosts):
                found.append(f"In its last {duration(3 * PERIOD)}, only {some(late)} failed.")
        if self.rival:
            found.append(f"Not ruled out: {name(self.rival)}. Too little else ran meanwhile to tell the two apart.")
        if not self._chain.loop and self._trial in ("start", "end") and commonest(summary.sides) != "user":
            tally = merged(self._trials.against(culprit, self._own, self._trial), self._first, self._last)
            found.append(load_sentence(self._own, tally, "started" if self._trial == "start" else "ended"))
        return tuple(filter(None, found))

    def ruled_out(self) -> tuple[str, ...]:
        culprit, summary, found = self._culprit, self._summary, []
        if culprit.within == "execute" and self._trial != "run":
            everywhere = sum(self._count(Culprit("cluster", cluster)) for cluster in summary.all("cluster"))
            here = sum(
                self._trials.alike(part, self._own, self._trial).exactly(self._first, self._last)
                for part in culprit.parts
            )
            if self._trial != "exit" and everywhere - here >= MIN_BYSTANDERS:
                found.append(
                    f"Not the jobs: {everywhere - here:,} attempts of their clusters {self._did_well} elsewhere."
                )
        for rival in self._rivals:
            if rival != self.rival and (count := self._count(rival)) >= MIN_BYSTANDERS:
                whose = "attempts there" if rival.within == "execute" else "of its attempts"
                what = "the execute hosts" if rival.hosts else f"{name(rival)} as a whole"
                found.append(f"Not {what}: {count:,} {whose} {self._did_well} meanwhile.")
        kinds: tuple[Kind, ...] = ("file", "execute_host", "submit_host", "cluster")
        for kind in kinds:
            if summary.count(kind) > 1 and kind in self._suspects and kind != culprit.kind:
                found.append(f"Not one {noun(kind)}: {summary.count(kind):,} are affected.")
        if summary.count("execute_host") == 1 and "execute_host" not in self._suspects:
            host = summary.some("execute_host", 1)[0]
            found.append(f"Not {host}: every failure was there, but an execute host cannot cause this one.")
        return tuple(found)

    def _count(self, culprit: Culprit) -> int:
        return sum(t.exactly(self._first, self._last) for t in self._trials.against(culprit, self._own, self._trial))

    def _sole_others(self) -> Iterator[Culprit]:
        """The possible culprits of another sort that every failure has in common."""
        own = self._culprit.within
        for other in culprits_of(self._own[0]):
            is_jobs_file = {own, other.within} == {"jobs", "paths"}  # a cluster and its file are one trouble
            is_other = other.within != own and other.kind in _RIVALS and not is_jobs_file
            if is_other and len(other.among(self._own)) == len(self._own):
                yield other
        hosts = [failure.execute_host for failure in self._own if failure.execute_host]
        if own == "submit" and "execute_host" in self._suspects and len(set(hosts)) > 1:
            yield group_of(hosts)

    def _close_rival(self) -> Culprit | None:
        if not self._rivals:
            return None
        costs = Costs(self._trials, self._own, {}, 0)

        def cost(culprit: Culprit) -> float:
            # What hosts share, such as their power, can be one thing however many they are.
            return costs.fault(culprit, self._own).cost - (costs.naming(self._own) if culprit.hosts else 0)

        least, rival = min((cost(rival), rival) for rival in self._rivals)
        cleared = sum(t.count(self._first, self._last) for t in self._trials.against(rival, self._own, self._trial))
        return rival if least - cost(self._culprit) < CLOSE and cleared < MIN_BYSTANDERS else None

    def _rates(self) -> Iterator[str]:
        culprit, own, summary, did_well = self._culprit, self._own, self._summary, self._did_well
        if culprit.kind == "job" or self._chain.loop:
            who = "The job" if summary.count("job") == 1 else counted(summary.count("job"), "job")
            ending = " without ever running" if set(summary.trials) == {"start"} else ""
            yield f"{who} failed {summary.attempts:,} times in {duration(summary.last - summary.first)}{ending}."
            return
        since = f"Since {plain_time(own[0].time)}, " if len(own) < summary.attempts else ""
        went_wrong = "exited badly" if self._trial == "exit" else "failed"
        went_wrong = "lost contact" if any(failure.waiting for failure in own) else went_wrong
        if culprit.within == "paths":
            read = self._trials.readers(culprit, own, self._trial).exactly(self._first, self._last)
            unseen = self._count(culprit) - read
            sentence = f"{since}{counted(len(own), 'attempt')} failed on this path"
            if read or (self._trials.sees_inputs(own[0], self._trial) and not unseen):
                yield f"{sentence}, while {number(read)} whose job ads name it {did_well}."
            else:
                stand_ins = f"{number(unseen)} of the same clusters"
                yield f"{sentence}, while {stand_ins} {did_well} (they stand in for the path)."
            return
        whose = "on these hosts" if culprit.hosts else _WHOSE.get(culprit.kind, f"of this {noun(culprit.kind)}")
        check = check_for(own, self._trial)

        def passed_in(key: Key) -> int:
            return sum(tally.exactly(self._first, self._last) for tally in self._trials.of(key, check))

        peers = here = self._count(culprit)
        if peers_of(culprit, own, self._trial):
            here = passed_in((culprit.kind, culprit.key))
        which = " whose execute hosts' logs are read" if peers < here else ""
        yield f"{since}{counted(len(own), 'attempt')} {whose} {went_wrong}, while {number(peers)}{which} {did_well}."
        near = self._failures.during(own[0].family, periods_between(self._first, self._last))
        alike = [f for f in near if self._first <= f.time <= self._last and f.cause in summary.causes]
        failed = len(alike) - len(culprit.among(alike))
        passed = passed_in(POOL) - here
        if failed or passed:
            yield f"Elsewhere in that time, {number(failed)} {went_wrong} in this way and {number(passed)} {did_well}."

    def _spread(self) -> str | None:
        summary, parts = self._summary, []

        def amount(field: str) -> str:
            return counted(summary.count(field), noun(field))

        if summary.count("job"):
            parts.append(f"{amount('job')} in {amount('cluster')} of {amount('submit_host')}")
        if summary.count("execute_host"):
            parts.append(f"on {amount('execute_host')}")
        if summary.count("file") and self._culprit.kind != "file":
            parts.append(
                f"with the file {summary.some('file', 1)[0]}"
                if summary.count("file") == 1
                else f"with {amount('file')}"
            )
        return f"It struck {', '.join(parts)}." if parts else None

    def _restart(self) -> str | None:
        """The most telling change on the culprit's hosts, or the submit hosts, just before the first failure."""
        first = self._summary.first
        places = [(host, "schedd") for host in self._summary.some("submit_host", NAMES_SHOWN)]
        if self._culprit.within == "execute":
            places = [(host, "startd") for host in self._summary.some("execute_host", NAMES_SHOWN)]
        changes = [
            change
            for host, daemon in places
            for change in self._restarts.on(host, ("master", daemon))
            if change.kind in _CHANGED and -SLACK <= first - change.time <= JUST_AFTER
        ]
        if self._culprit.within in ("jobs", "paths"):  # a mere restart breaks neither
            changes = [change for change in changes if change.kind in ("upgraded", "reconfigured")]
        if not changes:
            return None
        change = max(changes, key=lambda each: (each.kind == "upgraded", each.time, each.id))
        versions = f" from {change.previous_version} to {change.condor_version}" if change.previous_version else ""
        what = f"the {change.daemon} on {change.host} {_CHANGED[change.kind]}{versions}"
        return f"It began {duration(max(first - change.time, 0))} after {what}."
