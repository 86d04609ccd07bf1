"""Decides which host wrote each file. The name is empty where nothing tells."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pipeline.read.files import LogFile
from pipeline.read.limits import MAX_TITLE
from schemas.records import SUBMIT_DAEMONS, Daemon

_OWN_ALIAS = re.compile(r"[Cc]ommand [Ss]ocket at <[^>\n]{0,600}?[?&]alias=([\w.-]{1,253})")
_OWN_ADDRESS = re.compile(r"[Cc]ommand [Ss]ocket at <(\[[0-9a-fA-F:]+\]|[\d.]+):")
_GENERIC_FOLDER = re.compile(
    r"(?i)var|usr|opt|tmp|local|(?:ht)?condor[-_.]?(?:logs?)?|logs?|old|rotated|archived?|backups?|cop(?:y|ies)"
    r"|(?:19|20)\d\d(?:[-_.]?\d\d){0,2}|\d\d|[a-z]:?"
)
_HOST_IN_FILE_NAME = re.compile(r"(?i)([a-z][a-z_-]*[\d.][\w.-]*?)[-_.](?:shadow|sched|start|starter)log")
_QUALIFIED_NAME = re.compile(r"(?i)[a-z0-9][\w-]*(?:\.[\w-]+)+\.[a-z]+")
_SHADOW_AND_NAME = re.compile(r'with shadow <([\d.]+):[^\n]*\n[^\n]{0,100}Submitting machine is "([\w.-]{1,253})"')
_NAME_AND_STARTD = re.compile(
    r"Request to run on (?:[\w.-]{1,253}@){0,3}([\w.-]{1,253}) <([\d.]+):(?![^>\n]{0,600}CCBID)"
)


def assign_hosts(files: Sequence[LogFile], given_host: str | Mapping[str, str] | None) -> None:
    """Below a given directory the folder names the host. In the directory itself `given_host` or the logs do.

    `given_host` may be one name, or a name for each given path.
    """
    plain: dict[tuple[str, ...], list[LogFile]] = defaultdict(list)
    by_folders: dict[tuple[str, ...], str] = {}
    for file in files:
        folders = file.source.folders
        if folders not in by_folders:
            by_folders[folders] = _host_folder(folders)
        given = given_host.get(file.source.label) if isinstance(given_host, Mapping) else given_host
        file.host = by_folders[folders] or given or ""
        if not file.host:
            plain[file.source.home, *folders].append(file)
    for place, neighbours in plain.items():
        addresses = name_from_logs(neighbours)
        folder = _host_folder(place[0].split(os.sep))
        # `Downloads` is no host, but several directories side by side, as from `analyze pool/*`, are.
        if len(plain) > 1 or _QUALIFIED_NAME.fullmatch(folder):
            names = {file.host for file in neighbours} - {""}
            for file in neighbours:
                file.host = file.host or (next(iter(names)) if len(names) == 1 else folder)
        for file in neighbours:
            file.host = file.host or addresses[file]


def _host_folder(folders: Sequence[str]) -> str:
    for folder in reversed(folders):
        if folder and not _GENERIC_FOLDER.fullmatch(folder):
            return folder.removeprefix("local.")  # HTCondor's own $(LOCAL_DIR) is often local.HOST
    return ""


def name_from_logs(files: Sequence[LogFile]) -> dict[LogFile, str]:
    """The files may be from several hosts, so a name spreads only by address, or else within a side.

    Returns each file's own IP address, or an empty one: the last resort for a name.
    """
    names: dict[str, set[str]] = defaultdict(set)
    addresses = {}
    for file in files:
        text = file.head(MAX_TITLE).decode("latin-1")
        addresses[file] = _only(_own_addresses(file.daemon, text))
        file.host = file.host or _only(_OWN_ALIAS.findall(text))
        if not file.host and (prefix := _HOST_IN_FILE_NAME.match(file.source.name)):
            file.host = prefix[1]
        if file.host:
            names[addresses[file]].add(file.host)
        for address, name in _SHADOW_AND_NAME.findall(text):
            names[address + " by others"].add(name)
        for name, address in _NAME_AND_STARTD.findall(text):
            names[address + " by others"].add(name)
    for file, address in addresses.items():
        if address and not file.host:
            file.host = _only(names[address] or names[address + " by others"])
    for submit_side in (True, False):
        side = [file for file in files if (file.daemon in SUBMIT_DAEMONS) == submit_side]
        name = _only(file.host for file in side if file.host)
        for file in side:
            file.host = file.host or ("" if addresses[file] else name)
    return addresses


def _own_addresses(daemon: Daemon, text: str) -> list[str]:
    return _OWN_ADDRESS.findall(text) or re.findall(rf"{daemon.upper()} at ([\d.]{{7,15}}) ", text)


def _only(values: Iterable[str]) -> str:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else ""
