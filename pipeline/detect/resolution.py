"""Whether an incident is over. Only logs that reach past its quiet time can say so."""

from msgspec import Struct
from msgspec.structs import replace

from pipeline.detect.candidates import PATH_KINDS, Candidate, is_group, key_of, kind_of
from pipeline.detect.hosts import Hosts
from pipeline.detect.rules import TICK, tick_of
from pipeline.detect.successes import Successes
from pipeline.text import duration, plain_time, some
from schemas.records import Incident


class Entry(Struct, kw_only=True):
    """An incident, with what is needed to follow it up."""

    incident: Incident
    family: str
    culprit: Candidate
    ended: float  # its last attempt; the quiet time runs from here
    quiet: float
    early: bool
    stand_in: tuple[Candidate, ...]
    submit_logs: tuple[str, ...]  # the hosts whose logs told of it
    execute_logs: tuple[str, ...]
    left_pool: tuple[str, ...] = ()
    recovered: float | None = None  # the culprit's first success after the last failure
    back: tuple[str, ...] = ()  # of a group, the hosts that have succeeded since; it has recovered when all have

    def witnesses(self) -> tuple[str, ...]:
        if not self.submit_logs:
            return self.execute_logs
        # A recent shadow logs a broken starter as an eviction, so a blamed host's own log is needed too.
        needs_culprit = kind_of(self.culprit) == "execute_host" and self.recovered is None
        return self.submit_logs + tuple(host for host in self.execute_logs if needs_culprit and host not in self.back)

    def recovery_ticks(self, reopen_within: float) -> range:
        last = self.incident.last_failure
        return range(tick_of(last) + 1, tick_of(last + self.quiet + reopen_within) + 1)


def with_recovery(entry: Entry, successes: Successes, reopen_within: float) -> Entry:
    ticks = entry.recovery_ticks(reopen_within)
    if not is_group(entry.culprit):
        return replace(entry, recovered=_first_success(frozenset(entry.stand_in), entry.early, ticks, successes))
    firsts = {key_of(host): _first_success(frozenset([host]), entry.early, ticks, successes) for host in entry.stand_in}
    back = {host: time for host, time in firsts.items() if time is not None}
    return replace(entry, recovered=max(back.values()) if len(back) == len(firsts) else None, back=tuple(back))


def _first_success(keys: frozenset[Candidate], early: bool, ticks: range, successes: Successes) -> float | None:
    counts = successes.per_tick(keys, early, ticks)
    return next((float(tick * TICK) for tick, count in zip(ticks, counts, strict=True) if count), None)


def with_state(entry: Entry, hosts: Hosts) -> Incident:
    incident, witnesses = entry.incident, entry.witnesses()
    due = entry.ended + entry.quiet
    present = [hosts.table.get(name) for name in witnesses if name not in entry.left_pool]
    for gap in sorted(gap for host in present if host for gap in host.gaps):
        if incident.last_failure <= gap <= due:
            due = gap + entry.quiet  # failures may be among the lost lines
    vouching = [bool(host and host.read_until is not None and host.read_until >= due) for host in present]
    # Any submit host could be the one that still fails; of many execute hosts, some are always away.
    enough = all(vouching) or (not entry.submit_logs and 2 * sum(vouching) > len(vouching))
    incident = replace(incident, last_ended=entry.ended)
    if not (witnesses and enough):
        return replace(incident, state="open", resolved=None, resolution=None, fault_may_remain=False)
    unproven = entry.recovered is None
    return replace(incident, state="resolved", resolved=due, resolution=_resolution(entry), fault_may_remain=unproven)


def _resolution(entry: Entry) -> str:
    kind = kind_of(entry.culprit)
    quiet = f"No failure for {duration(entry.quiet)}"
    if entry.back:
        away = [host for host in map(key_of, entry.stand_in) if host not in entry.back]
        rest = f" Not yet: {some(away)}." if away else ""
        return f"{quiet}, and {len(entry.back)} of {len(entry.stand_in)} hosts checked have succeeded since.{rest}"
    if entry.recovered is not None:
        who = "cluster" if kind_of(entry.stand_in[0]) == "cluster" else "host"
        who = f"an affected {who}, standing in for the path, has" if kind in PATH_KINDS else f"the {who} has"
        return f"{quiet}, and {who} succeeded since, first at {plain_time(entry.recovered)}."
    if gone := sorted(set(entry.witnesses()) & set(entry.left_pool)):
        return f"Closed unverified: {', '.join(gone)} fell silent and is taken to have left the pool."
    if kind == "job" or not entry.stand_in:
        return f"{quiet}: the retries have stopped. Check whether the jobs ran, or were held or removed."
    return f"{quiet}, but no success either: jobs have stopped trying, and the fault may still be there."
