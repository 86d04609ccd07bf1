"""Where a pilot runs. Only the ad at an attempt's end names its site, so until then others' ads tell."""

from collections import Counter

from msgspec import Struct

from pipeline.state import State

MIN_HOSTS = 2  # that must be known at one site, and none at another, before the rest of their domain is taken to be


class Seen(Struct, array_like=True, gc=False):
    site: str | None  # None once ads have named two: many sites have a wn001
    last: float


class Sites:
    def __init__(self, state: State, prefix: str) -> None:
        self._hosts = state.table(f"{prefix}.sites", Seen)
        self._domains: dict[str, Counter[str | None]] = {}  # how many of its hosts are at each site
        self._asked: dict[str, set[str]] = {}  # by domain: the hosts that no ad has placed
        for host, seen in self._hosts.items():
            self._count(host, seen.site, 1)

    def of(self, host: str | None) -> str | None:
        if not host:
            return None
        if seen := self._hosts.get(host):
            return seen.site
        self._asked.setdefault(domain := _domain(host), set()).add(host)
        return self._of_domain(domain)

    def note(self, host: str, site: str, time: float) -> list[str]:
        """Takes an ad's word, and returns the hosts for which `of` may have changed."""
        seen, domain = self._hosts.get(host), _domain(host)
        if seen and seen.site in (site, None):
            if time > seen.last:
                self._hosts.put(host, Seen(seen.site, time))
            return []
        before = self._of_domain(domain)
        if seen:
            self._count(host, seen.site, -1)
        self._hosts.put(host, now := Seen(None, max(seen.last, time)) if seen else Seen(site, time))
        self._count(host, now.site, 1)
        asked = self._asked.get(domain, set())
        asked.discard(host)
        return [host, *sorted(asked if self._of_domain(domain) != before else ())]

    def forget(self, before: float, busy: set[str]) -> None:
        """Pilots in a cloud never come back to a host."""
        for host in [host for host, seen in self._hosts.items() if seen.last < before and host not in busy]:
            self._count(host, self._hosts[host].site, -1)
            self._hosts.drop(host)
        self._domains = {domain: sites for domain, sites in self._domains.items() if sites}
        self._asked = {domain: left for domain, hosts in self._asked.items() if (left := hosts & busy)}

    def _of_domain(self, domain: str) -> str | None:
        sites = self._domains.get(domain)
        return next(iter(sites)) if domain and sites and len(sites) == 1 and sites.total() >= MIN_HOSTS else None

    def _count(self, host: str, site: str | None, more: int) -> None:
        sites = self._domains.setdefault(_domain(host), Counter())
        sites[site] += more
        if not sites[site]:
            del sites[site]


def _domain(host: str) -> str:
    """An address has none."""
    return "" if host[-1].isdigit() else host.partition(".")[2]
