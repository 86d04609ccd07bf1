"""What to simulate."""

from dataclasses import dataclass

from pipeline.errors import UserError

MAX_SLOTS = 100_000
MAX_SITES = 500
MAX_DURATION = 31 * 86400
JOB_LEASE = 1200
FILES = {
    "all": "everything that hosts would give us",
    "submit": "only the submit hosts' files",
    "daemons": "only ShadowLog, SchedLog, StartLog and StarterLog",
}


@dataclass(frozen=True)
class Release:
    number: tuple[int, int]
    version: str
    platform: str
    windows: bool = False

    @property
    def has_epoch_history(self) -> bool:
        """It is on by default only from 23.10.1. We take it that an admin has turned it on, like the EventLog."""
        return self.number >= (23, 0)

    @property
    def patched_version(self) -> str:
        """The version after an upgrade, which changes no wording."""
        number, _, rest = self.version.partition(" ")
        series, _, patch = number.rpartition(".")
        return f"{series}.{int(patch) + 1} {rest}"


RELEASES = {
    "8.6-windows": Release((8, 6), "8.6.3 May 08 2017 BuildID: 404928", "x86_64_Windows10", windows=True),
    "8.8": Release((8, 8), "8.8.17 Mar 11 2022", "x86_64_CentOS7"),
    "10.1": Release((10, 1), "10.1.0 2022-11-15", "X86_64-CentOS_7.9"),
    "23.9": Release((23, 9), "23.9.6 2024-08-08", "X86_64-Debian_13"),
    "25.14": Release((25, 14), "25.14.1 2026-10-16", "X86_64-Debian_13"),
}


@dataclass(frozen=True)
class Storm:
    """A fault to inject. The seed chooses its culprit."""

    name: str  # a key of `storms.STORMS`
    start: float  # seconds after the pool starts
    duration: float = 600
    share: float = 1.0  # of the attempts that meet the fault, how many fail
    site: str | None = None  # for a site's fault, in place of the seed's choice


@dataclass(frozen=True)
class Scenario:
    seed: int = 1
    slots: int = 200
    duration: float = 7200
    start: float = 1_772_438_400  # 2026-03-02 08:00 UTC
    mean_runtime: float = 600
    background: float = 0.03  # the share of attempts that fail for unrelated reasons
    skewed: float = 0.1  # the share of execute hosts with a wrong clock
    releases: tuple[str, ...] = ("8.6-windows", "10.1", "23.9", "25.14")
    storms: tuple[Storm, ...] = ()
    pool: str = "default"
    files: str = "daemons"  # a key of FILES
    sites: int = 0  # of a grid of pilots, which gets as many hosts as each release does
    # If set, the pool is a grid alone: Site1 has this share of it, and every fifth host of each site gives its logs.
    first_site: float = 0
    maintenance: bool = False

    @property
    def grid_release(self) -> Release:
        return max((RELEASES[name] for name in self.releases), key=lambda release: release.number)

    def __post_init__(self) -> None:
        _check("slots", self.slots, 8, MAX_SLOTS)
        _check("the duration in seconds", self.duration, 10, MAX_DURATION)
        _check("the start in epoch seconds", self.start, 946_684_800, 3_000_000_000)
        _check("the mean runtime in seconds", self.mean_runtime, 5, MAX_DURATION)
        _check("the background share", self.background, 0, 0.2)
        _check("the skewed share", self.skewed, 0, 1)
        if not self.releases or not set(self.releases) <= set(RELEASES):
            raise UserError(f"releases must be among {', '.join(RELEASES)}")
        if self.files not in FILES:
            raise UserError(f"files must be one of {', '.join(FILES)}")
        _check("sites", self.sites, 0, MAX_SITES)
        if self.sites and not self.grid_release.has_epoch_history:
            raise UserError("sites need the release 23.9 or 25.14")
        _check("the first site's share", self.first_site, 0, 1 if self.sites > 1 else 0)
        for storm in self.storms:
            _check(f"the start of {storm.name} in seconds", storm.start, 0, self.duration)
            _check(f"the length of {storm.name} in seconds", storm.duration, 1, MAX_DURATION)
            _check(f"the share of {storm.name}", storm.share, 0.01, 1)


def _check(what: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise UserError(f"{what} must be from {least:,} to {most:,}, not {value:,}")
