"""Every execute host as a cell, in groups: its site, or else its domain."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pipeline.parse.names import is_ip
from pipeline.web.queries.activity import HostCount
from schemas.records import Incident

MAX_CELLS = 5000
MAX_GROUPS = 120
_FEW_FAILURES = 3

Kind = Literal["site", "domain", "submit"]


@dataclass
class Group:
    pool: str
    name: str
    kind: Kind
    hosts: int = 0
    attempts: int = 0
    failed: int = 0
    cells: list[HostCount] = field(default_factory=list)  # by name, so that the hosts of a rack lie together

    @property
    def suffix(self) -> str:
        """The domain that all its hosts share, which their labels can do without."""
        domains = {host.name.partition(".")[2] if not is_ip(host.name) else "" for host in self.cells}
        return f".{domains.pop()}" if len(domains) == 1 else ""


def level(attempts: int, failed: int) -> int:
    """0 to 4, by the share that failed. One or two failures say little, whatever their share."""
    share = failed / max(attempts, 1)
    found = (share > 0) + (share >= 0.1) + (share >= 0.5) + (share >= 0.9)
    return found if failed >= _FEW_FAILURES else min(found, 1)


def group_name(host: HostCount) -> str:
    return host.site or ("" if is_ip(host.name) else host.name.partition(".")[2])


def groups(hosts: Sequence[HostCount]) -> list[Group]:
    """Sites first, then by name. Past the limits, hosts and groups with the fewest failures are counted, not drawn."""
    members: dict[tuple[str, str, bool], list[HostCount]] = defaultdict(list)
    for host in hosts:
        members[host.pool, group_name(host), bool(host.site)].append(host)
    drawn = {id(host) for host in hosts[:MAX_CELLS]}
    found = [
        _group(pool, name, "site" if is_site else "domain", own, drawn)
        for (pool, name, is_site), own in members.items()
    ]
    found = sorted(found, key=lambda group: -group.failed)[:MAX_GROUPS]
    return sorted(found, key=lambda group: (group.pool, group.kind != "site", not group.name, group.name.lower()))


def submit_groups(hosts: Sequence[HostCount]) -> list[Group]:
    drawn = {id(host) for host in hosts[:MAX_CELLS]}
    pools = sorted({host.pool for host in hosts})
    return [_group(pool, "", "submit", [host for host in hosts if host.pool == pool], drawn) for pool in pools]


def _group(pool: str, name: str, kind: Kind, hosts: Sequence[HostCount], drawn: set[int]) -> Group:
    cells = sorted((host for host in hosts if id(host) in drawn), key=_natural)
    attempts, failed = sum(host.attempts for host in hosts), sum(host.failed for host in hosts)
    return Group(pool, name, kind, len(hosts), attempts, failed, cells)


def blamed_hosts(incidents: Iterable[Incident]) -> set[tuple[str, str]]:
    """As pool and name."""
    return {
        (one.pool, name)
        for one in incidents
        if one.kind in ("execute_host", "submit_host")
        for name in (one.key, *(one.execute_hosts if one.is_of_several_hosts else ()))
    }


def worst(hosts: Sequence[HostCount], blamed: set[tuple[str, str]], most: int) -> list[HostCount]:
    """Those that failed most. Up to half of the places go to blamed hosts, however few their failures."""
    failing = [host for host in hosts if host.failed]
    first = {id(host) for host in [one for one in failing if (one.pool, one.name) in blamed][: most // 2]}
    return sorted(sorted(failing, key=lambda host: id(host) not in first)[:most], key=lambda host: -host.failed)


def _natural(host: HostCount) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), host.name.lower())
