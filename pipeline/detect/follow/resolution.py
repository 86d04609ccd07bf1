"""Whether an incident is over, and whether it is fixed. Only logs that reach past its quiet time can say so."""

from msgspec import Struct
from msgspec.structs import replace

from pipeline.detect.hosts import Hosts
from pipeline.detect.observe.culprits import Culprit
from pipeline.detect.observe.failures import Trial
from pipeline.detect.observe.successes import Key, Successes
from pipeline.detect.observe.timeline import Success
from pipeline.text import duration, plain_time, some
from schemas.records import Incident

_PROOF: dict[Trial, str] = {
    "start": "started a job well",
    "run": "started a job well",
    "end": "completed a job",
    "exit": "run a job to a good exit",
}


class Followed(Struct, kw_only=True):
    """An incident, with what is needed to follow it up."""

    incident: Incident
    family: str
    culprit: Culprit
    episodes: tuple[str, ...]
    quiet: float
    trial: Trial  # what the culprit must pass to count as fixed
    checked: tuple[Key, ...]  # whose successes show that: the culprit, a group's hosts, or a path's stand-ins
    is_input: bool = False  # a path that job ads would name
    submit_logs: tuple[str, ...]  # the hosts whose logs told of it
    execute_logs: tuple[str, ...]
    left_pool: tuple[str, ...] = ()
    back: dict[str, float] = {}  # the first such success since the last failure, by name; a path's own is under ""
    reconnected: int = 0
    clusters: tuple[str, ...] = ()  # those of its failures, for its commands; capped
    workflows: tuple[str, ...] = ()

    @property
    def is_fixed(self) -> bool:
        return len(self.back) == len(self.checked) if self.culprit.hosts else bool(self.back)

    def witnesses(self) -> tuple[str, ...]:
        if not self.submit_logs:
            return self.execute_logs
        # A recent shadow logs a broken starter as an eviction, so a blamed host's own log is needed too.
        blamed = self.execute_logs if self.culprit.kind == "execute_host" else ()
        return self.submit_logs + tuple(host for host in blamed if host not in self.back)


def recovery(followed: Followed, successes: Successes, reopen_within: float, horizon: float) -> dict[str, float]:
    """A new value for `back`. What was seen before the horizon stands, though the attempts are forgotten."""
    incident, trial, culprit = followed.incident, followed.trial, followed.culprit
    since, until = incident.last_failure, incident.last_failure + followed.quiet + reopen_within

    def passed(key: Key) -> list[tuple[float, Success]]:
        timeline = successes.of(key)
        if trial == "end":
            return [(s.ended, s) for s in timeline.ended(since + 1, until) if s.fate in ("completed", "bad_exit")]
        good = ("completed",) if trial == "exit" else ("running", "completed", "bad_exit", "stopped")
        return [(s.started, s) for s in timeline.started(since + 1, until) if s.ran and s.fate in good]

    back = {name: time for name, time in followed.back.items() if since < time <= horizon}
    for key in followed.checked:
        times = [time for time, success in passed(key) if not (followed.is_input and success.inputs)]
        if times:
            back.setdefault(key[1], times[0])
    there = set(incident.path_hosts)
    read = [
        each.started
        for each in (successes.readers(culprit, since + 1, until) if followed.is_input else ())
        if each.fate != "lost" and (not there or there & {each.origin.submit_host, each.execute_host})
    ]
    if read:
        back.setdefault("", min(read))
    return back


def with_state(followed: Followed, hosts: Hosts) -> Incident:
    incident, witnesses = followed.incident, followed.witnesses()
    due = (incident.last_ended or incident.last_failure) + followed.quiet
    present = [hosts.table.get(name) for name in witnesses if name not in followed.left_pool]
    for gap in sorted(gap for host in present if host for gap in host.gaps):
        if incident.last_failure <= gap <= due:
            due = gap + followed.quiet  # failures may be among the lost lines
    vouching = [bool(host and host.read_until is not None and host.read_until >= due) for host in present]
    # Any submit host could be the one that still fails; of many execute hosts, some are always away.
    enough = all(vouching) or (not followed.submit_logs and 2 * sum(vouching) > len(vouching))
    if not (witnesses and enough) or (incident.disconnected and present):
        return replace(incident, state="open", resolved=None, resolution=None, fault_may_remain=False)
    why = _resolution(followed)
    return replace(incident, state="resolved", resolved=due, resolution=why, fault_may_remain=not followed.is_fixed)


def _resolution(followed: Followed) -> str:
    culprit, back, proof = followed.culprit, followed.back, _PROOF[followed.trial]
    quiet = f"No failure for {duration(followed.quiet)}"
    if back and culprit.hosts:
        away = [host for _, host in followed.checked if host not in back]
        rest = f" Not yet: {some(away)}." if away else ""
        return f"{quiet}, and {len(back)} of {len(followed.checked)} hosts checked have since {proof}.{rest}"
    if "" in back:
        return f"{quiet}, and a job has since read from the path, first at {plain_time(back[''])}."
    if back:
        who = f"the {followed.checked[0][0].replace('_', ' ')}"
        who = "an affected cluster, standing in for the path," if culprit.within == "paths" else who
        return f"{quiet}, and {who} has since {proof}, first at {plain_time(min(back.values()))}."
    if gone := sorted(set(followed.witnesses()) & set(followed.left_pool)):
        return f"Closed unverified: {', '.join(gone)} fell silent and is taken to have left the pool."
    if culprit.kind == "job":
        return f"{quiet}: the retries have stopped. Check whether the jobs ran, or were held or removed."
    return f"{quiet}, but no success either: jobs have stopped trying, and the fault may still be there."
