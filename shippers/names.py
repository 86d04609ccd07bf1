"""The names that HTCondor and logrotate give the logs."""

from __future__ import annotations

import re
from functools import lru_cache

from schemas.sources import SOURCES

# Users' own logs have no setting and no fixed name, so they are never among these.
_STREAMS = {name.lower(): name for source in SOURCES.values() if source.setting for name in source.files}
_NAME = re.compile(rf"(starterlog)((?:\.[\w@-]+)*)|({'|'.join(_STREAMS)})", re.IGNORECASE)
_ROTATION = re.compile(r"\.(?P<old>old)$|[.-](?P<time>\d{8}T\d{6}|(?<=-)\d{8})$|\.(?P<count>\d{1,3})$", re.IGNORECASE)
# These numbers are a cluster or a job, not logrotate's count.
_JOB_LOG = re.compile(r"starterlog(?:\.\d+){1,2}", re.IGNORECASE)
_NO_LOG = re.compile(r"\.(?:gz|bz2|xz|zst|zip|lock|swp|tmp|bak)$", re.IGNORECASE)


def _rotation(file_name: str) -> re.Match[str] | None:
    return None if _JOB_LOG.fullmatch(file_name) else _ROTATION.search(file_name)


@lru_cache(maxsize=8192)
def stream_of(file_name: str) -> tuple[str, bool] | None:
    """The stream that a file belongs to and whether the file is a rotated one; None for any other file."""
    rotation = _rotation(file_name)
    found = _NAME.fullmatch(file_name[: rotation.start()] if rotation else file_name)
    if not found or _NO_LOG.search(file_name):
        return None
    return _STREAMS[(found[1] or found[3]).lower()] + (found[2] or ""), bool(rotation)


def is_rotation_of(live_name: str, file_name: str) -> bool:
    return file_name.startswith(live_name) and bool(_ROTATION.fullmatch(file_name, len(live_name)))


def oldest_first(file_name: str) -> tuple[int, int, str]:
    """A sort key for one stream's files. Where there are timestamped ones, `.old` is older than them all."""
    rotation = _rotation(file_name)
    if not rotation:
        return 2, 0, file_name
    return 0 if rotation["old"] else 1, -int(rotation["count"] or 0), file_name
