"""What the first page and the report both show of a whole pool."""

from dataclasses import dataclass

from pipeline.store.store import Store
from pipeline.web import hostmap
from pipeline.web.queries.activity import Activity, HostCourse, Share, activity, host_courses, shares
from pipeline.web.queries.incidents import Incidents
from pipeline.web.scope import Scope


@dataclass
class Overview:
    activity: Activity
    shares: dict[str, list[Share]]
    blamed: set[tuple[str, str]]
    worst: list[HostCourse]

    @property
    def seconds_lost(self) -> float:
        return sum(share.seconds_lost for share in self.shares["cause"])


def overview(store: Store, scope: Scope, counted: Activity | None, incidents: Incidents, hosts: int) -> Overview:
    """`counted` saves a query. `hosts` is how many of the worst get a row over time."""
    counted = counted or activity(store, scope)
    ever_blamed = hostmap.blamed_hosts(one.incident for one in incidents.shown)
    blamed = hostmap.blamed_hosts(one.incident for one in incidents.shown if one.incident.state == "open")
    worst = host_courses(store, scope, hostmap.worst(counted.named_hosts, ever_blamed, hosts))
    return Overview(counted, shares(store, scope), blamed, worst)
