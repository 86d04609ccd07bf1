"""Makes the paths in a settings file mean the same wherever a command is run."""

from __future__ import annotations

import os
from typing import Any

_PATH_NAMES = ("directory", "rules", "template")
_PATH_ENDINGS = ("_file", "_dir")


def anchor_paths(table: object, settings_file: str | os.PathLike[str]) -> None:
    """Takes each relative path among a table's own settings from the settings file's folder."""
    folder = os.path.dirname(os.path.abspath(settings_file))
    settings: dict[str, Any] = table if isinstance(table, dict) else {}
    for name, value in settings.items():
        if value and isinstance(value, str) and (name in _PATH_NAMES or name.endswith(_PATH_ENDINGS)):
            settings[name] = os.path.join(folder, os.path.expanduser(value))
