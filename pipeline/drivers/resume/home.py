"""The store of a run that sends tickets or serves pages, and was given none."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from pipeline.settings.root import Settings
from schemas.records import derive_id

_KEEP_DAYS = {"keep_lines_days": 14, "keep_attempts_days": 90}


def default_store(
    paths: Iterable[str | Path], settings: Settings, needed: bool = False
) -> tuple[Path | None, Settings]:
    """A folder for these logs in the user's state folder, and settings under which it cannot grow for ever.

    Without one, the next run could not know which storms have their ticket. With `needed` there is one
    even if no ticket is sent.
    """
    if not needed and (settings.tickets.dry_run or not settings.tickets.all_targets()):
        return None, settings
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    kept = {name: getattr(settings.clickhouse, name) or days for name, days in _KEEP_DAYS.items()}
    directory = home / "condorscope" / derive_id(*sorted(map(os.path.realpath, paths)))
    return directory, replace(settings, clickhouse=replace(settings.clickhouse, **kept))
