"""What a command's placeholders stand for in one incident. A value that is not known, or not safe, is left out."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import ceil, log2
from typing import NamedTuple

from pipeline.detect.commands import constraints
from pipeline.detect.commands.holds import Hold, Holds
from pipeline.detect.commands.quote import Unsafe, classad_string
from pipeline.detect.follow.resolution import Followed
from pipeline.detect.observe.paths import locate
from pipeline.knowledge.commands import CommandRule
from pipeline.text import counted
from schemas.records import Incident

MAX_DRAINED = 3  # hosts of a group that get a command each
HOSTS_PER_COMMAND = 25
_HOST = re.compile(r"[A-Za-z0-9][\w.-]{0,252}", re.ASCII)
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}", re.ASCII)
_ACCOUNT = re.compile(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)
_WEB = ("http://", "https://")
_PATHS = ("file", "directory")

Row = dict[str, str]


class Request(NamedTuple):
    per_megabyte: int
    unstated: str  # where the hold's reason has no figure


_REQUESTS = {"more_memory": Request(1, "MemoryUsage * 2"), "more_disk": Request(1024, "DiskUsage * 2")}


class Values:
    def __init__(
        self, followed: Followed, held: Mapping[str, Sequence[Hold]], holds: Holds, site_attribute: str
    ) -> None:
        """`held` has the incident's held jobs, by submit host."""
        self._incident = incident = followed.incident
        self._held, self._holds, self._site_attribute = held, holds, site_attribute
        self._clusters, self._workflows = _by_host(followed.clusters), _by_host(followed.workflows)
        self._on_pilots = bool(incident.sample and incident.sample.pilot)
        self._blamed: Sequence[str] = ()
        if incident.kind in ("execute_host", "site"):
            alone = [incident.key] if incident.kind == "execute_host" else incident.execute_hosts
            self._blamed = [host for host in followed.culprit.hosts or alone if _HOST.fullmatch(host)]
        self._common = {name: value for name, value in _of_incident(incident).items() if value}
        self._parts: dict[tuple[str, str | None], list[Row]] = {}
        self.avoids_others = False

    def rows(self, rule: CommandRule) -> list[Row]:
        """The values for each line of that command. Its host is under the name that `rule.on` has."""
        needed = (rule.placeholders | {rule.on}) - {"any"}
        request = min(needed & _REQUESTS.keys(), default=None)
        repeats: dict[str, Callable[[Row], Iterable[Row]]] = {
            "submit_host": self._submit_hosts,
            "execute_host": self._execute_hosts,
            "file_host": self._file_hosts,
            "culprit_host": self._culprit_host,
            "culprit_hosts": self._culprit_hosts,
            "pilots": self._pilots,
            "at_address": self._addresses,
            "held_jobs": lambda row: self._held_jobs(row["submit_host"], request),
            "waiting_jobs": self._waiting_jobs,
            "clusters": self._failed_clusters,
            "dag_job": self._dag_jobs,
            "dag_file": self._failed_dags,
        }
        rows = [self._common]
        for name, repeat in repeats.items():
            if name in needed:
                rows = [row | more for row in rows for more in repeat(row)]
        return [row for row in rows if needed <= row.keys()]

    def _submit_hosts(self, _: Row) -> Iterator[Row]:
        """Those with the most held jobs first."""
        hosts = {*self._incident.submit_hosts, *self._held}
        for host in sorted(filter(_HOST.fullmatch, hosts), key=lambda host: (-len(self._held.get(host, ())), host)):
            jobs = [job.rpartition("#")[2] for job in self._incident.job_ids if job.rpartition("#")[0] == host]
            known = next(filter(re.compile(r"\d+\.\d+", re.ASCII).fullmatch, jobs), None)
            yield {"submit_host": host} | ({"job": known} if known else {})

    def _execute_hosts(self, _: Row) -> list[Row]:
        """Nobody can log in to a pilot's host, and HTCondor's tools do not know it by that name."""
        sample = self._incident.sample
        hosts = self._blamed or ([sample.execute_host] if sample and sample.execute_host else [])
        return [{"execute_host": host} for host in hosts if _is_name(host) and not self._on_pilots]

    def _file_hosts(self, _: Row) -> list[Row]:
        incident, sample = self._incident, self._incident.sample
        hosts = incident.path_hosts or ([sample.file_host or sample.submit_host or ""] if sample else [])
        reachable = [host for host in hosts if not self._on_pilots or host in incident.submit_hosts]
        return [{"file_host": host} for host in reachable if _HOST.fullmatch(host)]

    def _drainable(self) -> list[str]:
        return [] if self._on_pilots else list(filter(_is_name, self._blamed))

    def _culprit_host(self, _: Row) -> list[Row]:
        hosts = self._drainable()
        return [{"culprit_host": host} for host in hosts] if len(hosts) <= MAX_DRAINED else []

    def _culprit_hosts(self, _: Row) -> list[Row]:
        hosts = self._drainable()
        return [{"culprit_hosts": " ".join(some)} for some in _batches(hosts)] if len(hosts) > MAX_DRAINED else []

    def _pilots(self, _: Row) -> Iterator[Row]:
        if self._on_pilots and self._incident.kind == "site":
            with suppress(Unsafe):
                yield {"pilots": f"{self._site_attribute} == {classad_string(self._incident.key)}"}
        elif self._on_pilots:
            for some in _batches(list(filter(_is_name, self._blamed))):
                yield {"pilots": f"member(Machine, {{{','.join(map(classad_string, some))}}})"}

    def _addresses(self, _: Row) -> list[Row]:
        hosts = filter(_ADDRESS.fullmatch, self._blamed)
        return [{"at_address": f'substr(MyAddress, 1, {len(host) + 1}) == "{host}:"'} for host in hosts]

    def _held_jobs(self, host: str, request: str | None) -> list[Row]:
        if (host, request) not in self._parts:
            self._parts[host, request] = list(self._pick(host, request))
        return self._parts[host, request]

    def _pick(self, host: str, request: str | None) -> Iterator[Row]:
        """Jobs that need different requests get different commands."""
        groups: dict[str, list[Hold]] = defaultdict(list)
        for hold in self._held.get(host, ()):
            groups[_higher(hold, _REQUESTS[request]) if request else ""].append(hold)
        for value, wanted in sorted(groups.items()):
            parts = constraints.held(wanted, self._others(host, wanted))
            left = len(wanted) - sum(part.jobs for part in parts)
            for part in parts:
                row = {"held_jobs": part.constraint, "count": counted(part.jobs, "held job")}
                if left and part is parts[-1]:
                    row["more"] = f"{left:,} more get their commands once these are released"
                yield row | ({request: value} if request else {})

    def _others(self, host: str, wanted: list[Hold]) -> Iterator[Hold]:
        """It is read only where the wanted jobs are too many to list."""
        self.avoids_others, own = True, set(map(id, wanted))
        yield from (hold for hold in self._holds.on_host.at(host).values() if id(hold) not in own)

    def _waiting_jobs(self, row: Row) -> list[Row]:
        """A job in a retry loop is seldom idle."""
        incident, host = self._incident, row["submit_host"]
        if incident.kind == "job":
            cluster, _, proc = row.get("job", "").partition(".")
            tests = [f"JobStatus <= 2 && ClusterId == {cluster} && ProcId == {proc}"] if proc else []
        elif incident.kind == "workflow":
            dags = _by_host([incident.key]).get(host, ())
            tests = [f"JobStatus == 1 && DAGManJobId == {dag} && ProcId >= 0" for dag in dags]
        else:
            tests = [f"JobStatus == 1 && {each['clusters']}" for each in self._failed_clusters(row)]
        return [{"waiting_jobs": test} for test in tests]

    def _failed_clusters(self, row: Row) -> list[Row]:
        parts = constraints.in_clusters(self._clusters.get(row["submit_host"], ()))
        return [{"clusters": part.constraint} for part in parts]

    def _dag_jobs(self, row: Row) -> list[Row]:
        return [{"dag_job": str(cluster)} for cluster in sorted(self._workflows.get(row["submit_host"], ()))]

    def _failed_dags(self, row: Row) -> Iterator[Row]:
        """Those of its DAGs that gave up, and have not ended again since."""
        host = row["submit_host"]
        jobs = {f"{cluster}.0" for cluster in self._workflows.get(host, ())}
        for _, end in sorted(self._holds.dags.items()) if jobs else ():
            file, directory, owner = end.dag_file or "", end.directory or "", end.owner or ""
            failed = end.submit_host == host and end.job in jobs and end.exit_code
            if failed and _is_whole(file) and _is_whole(directory) and _ACCOUNT.fullmatch(owner) and owner != "root":
                yield {"dag_file": file, "dag_directory": directory, "dag_owner": owner}


def _of_incident(incident: Incident) -> dict[str, str | None]:
    """Where the culprit is no path or user, those of the sample attempt stand in."""
    sample = incident.sample
    owner = incident.key if incident.kind == "owner" else sample and sample.owner
    file = (sample and sample.file) or ""
    file = incident.key if incident.kind == "file" or (not file and incident.kind in _PATHS) else file
    is_url = "://" in file
    server = (incident.key if incident.kind == "file_server" else locate(file).server or "").lstrip("\\")
    path = incident.key if incident.kind in _PATHS else file
    return {
        "incident": incident.id,
        "tag": str(int(incident.id[:7], 16)),
        "owner": owner if owner and _ACCOUNT.fullmatch(owner) else None,
        "path": path if not is_url and _is_whole(path) else None,
        "url": file if is_url and locate(file).server else None,
        "web_url": file if file.lower().startswith(_WEB) else None,
        "server": server if _HOST.fullmatch(server) else None,
    }


def _higher(hold: Hold, request: Request) -> str:
    """Half as much again as the reason's largest figure, rounded up to 256, 384, 512, 768 MB and so on."""
    if not (hold.ending and hold.ending.megabytes):
        return request.unstated
    wanted = max(1.5 * hold.ending.megabytes, 4)
    power: int = 2 ** ceil(log2(wanted))
    return str((power * 3 // 4 if wanted <= power * 3 // 4 else power) * request.per_megabyte)


def _is_name(host: str) -> bool:
    return bool(_HOST.fullmatch(host)) and not _ADDRESS.fullmatch(host)


def _is_whole(path: str) -> bool:
    return bool(path) and not locate(path).relative


def _by_host(clusters: Iterable[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for host, _, number in (cluster.rpartition("#") for cluster in clusters):
        if number.isascii() and number.isdigit() and len(number) < 10:
            found[host].append(int(number))
    return found


def _batches(hosts: Sequence[str]) -> list[Sequence[str]]:
    return [hosts[start : start + HOSTS_PER_COMMAND] for start in range(0, len(hosts), HOSTS_PER_COMMAND)]
