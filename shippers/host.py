"""What the shipper finds out about its host."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from zoneinfo import ZoneInfo

import tzlocal

from schemas.sources import SOURCES
from shippers.errors import ShipError
from shippers.files import digest

_WINDOWS = sys.platform == "win32"
_CONFIG_VAL = ("condor_config_val", r"C:\condor\bin\condor_config_val.exe") if _WINDOWS else ("condor_config_val",)
USUAL_LOG_DIRS = (r"C:\condor\log",) if _WINDOWS else ("/var/log/condor", "/var/lib/condor/log", "/home/condor/log")


def condor_setting(name: str) -> str | None:
    for program in _CONFIG_VAL:
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(
                [program, name], stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=True
            )
            return os.fsdecode(done.stdout).strip() or None
    return None


def log_directory() -> str:
    for directory in (condor_setting("LOG"), *USUAL_LOG_DIRS):
        if directory and os.path.isdir(directory):
            return directory
    raise ShipError(
        f"found no log directory, neither with `condor_config_val LOG` nor at {', '.join(USUAL_LOG_DIRS)}: "
        "give --log-dir"
    )


def runs_schedd() -> bool:
    return "SCHEDD" in re.findall(r"\w+", (condor_setting("DAEMON_LIST") or "SCHEDD").upper())


def configured_files(log_dir: str) -> dict[str, str]:
    """By stream, where this submit host's settings put the event log and the histories.

    Empty unless `log_dir` is this host's LOG, since logs copied from elsewhere have nothing to do with those.
    """
    own = condor_setting("LOG")
    if not own or os.path.realpath(own) != os.path.realpath(log_dir) or not runs_schedd():
        return {}
    settings = {one.files[0]: one.setting for one in SOURCES.values() if one.setting and one.form != "lines"}
    paths = {stream: condor_setting(setting) for stream, setting in settings.items()}
    return {stream: os.path.realpath(path) for stream, path in paths.items() if path and path != os.devnull}


def host_name() -> str:
    """HTCondor's own name for the host, which is the one in other hosts' logs."""
    name = condor_setting("FULL_HOSTNAME") or socket.gethostname()
    if "." in name:
        return name
    full = socket.getfqdn(name)
    return full if full.lower().startswith(name.lower() + ".") else name


def state_directory(log_dir: str) -> str:
    """One folder per log directory, so that a backfill does not disturb the running shipper."""
    base = os.environ.get("LOCALAPPDATA" if _WINDOWS else "XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(base, "condorscope-ship", digest(os.fsencode(log_dir))[:12])


def local_timezone() -> str | None:
    """The IANA name, if the system's zone has one that agrees with its clock."""
    try:
        zone = tzlocal.reload_localzone()
        tzlocal.assert_tz_offset(zone)  # type: ignore[no-untyped-call]
        return ZoneInfo(str(zone)).key
    except (OSError, ValueError, LookupError):
        return None


def code_page() -> int | None:
    """On Windows, the code page in which HTCondor writes what is not ASCII."""
    if sys.platform == "win32":
        import ctypes

        return int(ctypes.windll.kernel32.GetACP())
    return None


def check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (OSError, ValueError, KeyError):
        raise ShipError(f"unknown time zone {name}; use an IANA name such as America/Chicago") from None
