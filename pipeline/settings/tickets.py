"""The [tickets] section: timing, routing, and what targets have in common. The rest is in each target's module."""

import re
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from pipeline.settings.section import Section
from schemas.records import Kind, Severity, Side

DIRECTORY_TARGET = "files"  # the name of the target that `tickets.directory` adds


def _check_url(name: str, url: str | None) -> None:
    if url is None:
        return
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s<>|()\[\]]", parts.path):
        raise ValueError(f"{name} must be an http:// or https:// address")
    if "@" in parts.netloc:
        raise ValueError(f"{name} must not hold a user or password")


class Match(Section, kw_only=True):
    """Matches an incident that fits every list given."""

    pools: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    sides: tuple[Side, ...] = ()
    kinds: tuple[Kind, ...] = ()
    patterns: tuple[Literal["storm", "retry_loop"], ...] = ()
    owners: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    min_severity: Severity = "minor"


class TargetSettings(Section, kw_only=True):
    is_archive: ClassVar[bool] = False  # it alerts no one, so it takes history too and needs no cap

    only: Annotated[tuple[Match, ...], Meta(description="Send only incidents that match one of these.")] = ()
    unless: Annotated[tuple[Match, ...], Meta(description="Never send incidents that match one of these.")] = ()
    max_new: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="Replaces tickets.max_new for this target.")
    ] = None
    own_mistakes: Annotated[bool, Meta(description="Also take the incidents that are mailed to their owner.")] = False


class RemoteSettings(TargetSettings, kw_only=True):
    secret_env: Annotated[str | None, Meta(description="The variable that holds this target's secret.")] = None
    secret_file: Annotated[str | None, Meta(description="The file that holds this target's secret.")] = None
    ca_file: Annotated[str | None, Meta(description="Certificates to trust instead of the system's.")] = None
    allow_plaintext: Annotated[bool, Meta(description="Send the secret to another host without TLS.")] = False

    def __post_init__(self) -> None:
        _check_url("url", getattr(self, "url", None))
        if self.secret_env and self.secret_file:
            raise ValueError("give secret_env or secret_file, not both")


class TrackerSettings(RemoteSettings, kw_only=True):
    search_lag: Annotated[
        float, Meta(ge=0, description="Seconds that a new ticket may take to show up in the tracker's search.")
    ] = 60


class TicketSettings(Section, kw_only=True):
    # Left as tables, so that a command which sends nothing loads no target's code.
    targets: Annotated[
        dict[str, dict[str, Any]],
        Meta(description="The targets by name. Read and checked by `doctor` and the commands that send tickets."),
    ] = field(default_factory=dict)
    directory: Annotated[str | None, Meta(description="Also write each ticket as a Markdown file here.")] = None
    grafana_url: Annotated[str | None, Meta(description="Grafana's address, for the link in each ticket.")] = None
    template: Annotated[str | None, Meta(description="A Jinja file that overrides the ticket's wording.")] = None
    dry_run: Annotated[bool, Meta(description="Show what would be sent, and send nothing.")] = False
    backfill: Annotated[bool, Meta(description="Open tickets for old and already resolved incidents too.")] = False
    max_age: Annotated[
        float, Meta(gt=0, description="An incident whose last failure is more seconds ago than this is history.")
    ] = 3600
    settle: Annotated[
        float, Meta(ge=0, description="Seconds that an incident must stay open, or ended, before its ticket follows.")
    ] = 30
    comment_interval: Annotated[float, Meta(ge=0, description="Least seconds between comments on changes.")] = 900
    max_new: Annotated[
        int, Meta(ge=1, description="New tickets per pool, target and cap_window; the rest share one ticket.")
    ] = 10
    cap_window: Annotated[float, Meta(gt=0, description="Seconds over which max_new is counted.")] = 3600
    timeout: Annotated[float, Meta(gt=0, description="Seconds to wait for a target's answer.")] = 20
    max_backoff: Annotated[float, Meta(gt=0, description="Longest pause between tries, in seconds.")] = 300

    def __post_init__(self) -> None:
        _check_url("grafana_url", self.grafana_url)
        for name in self.targets:
            if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
                raise ValueError(f"the target name {name!r} may hold only letters, digits, - and _")

    def all_targets(self) -> dict[str, dict[str, Any]]:
        """The named targets, and the one for `directory`, which replaces a target named `files`."""
        if not self.directory:
            return dict(self.targets)
        return {**self.targets, DIRECTORY_TARGET: {"type": "files", "directory": self.directory}}
