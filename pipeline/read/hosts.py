"""Decides which host wrote each file. The name is empty where nothing tells."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from pipeline.parse.names import is_ip
from pipeline.read.display import undo_display
from pipeline.read.files import LogFile
from pipeline.read.limits import MAX_TITLE
from pipeline.read.sniff import LOG_NAMES
from schemas.sources import SOURCES, SourceName

_OWN_ALIAS = re.compile(r"[Cc]ommand [Ss]ocket at <[^>\n]{0,600}?[?&]alias=([\w.-]{1,253})")
_OWN_ADDRESS = re.compile(r"[Cc]ommand [Ss]ocket at <(\[[0-9a-fA-F:]+\]|[\d.]+):")
_SUBMITTED_FROM = r'(?:Job submitted from host: |"SubmitHost"\s*:\s*"|"SubmitHost"><s>)(?:<|&lt;)'
_SUBMIT_ALIAS = re.compile(_SUBMITTED_FROM + r"[^>\n]{0,600}?[?&;]alias=([\w.-]{1,253})")
_SUBMIT_ADDRESS = re.compile(_SUBMITTED_FROM + r"(\[[0-9a-fA-F:]+\]|[\d.]+):")
_SCHEDD_NAME = re.compile(r'(?m)^GlobalJobId = "(?:[^"#@\n]{1,100}@)?([\w.-]{1,253})#')
_GENERIC_FOLDER = re.compile(
    r"(?i)var|lib|spool|glide_\w+|usr|opt|tmp|local|(?:ht)?condor[-_.]?(?:logs?)?|logs?|old|rotated|archived?|backups?|cop(?:y|ies)"
    r"|(?:19|20)\d\d(?:[-_.]?\d\d){0,2}|\d\d|[a-z]:?"
)
_HOST_IN_FILE_NAME = re.compile(
    r"(?i)([a-z][a-z_-]*[\d.][\w.-]*?)[-_.](?:(?:shadow|sched|startd?|starter|master|event|xferstats)log|(?:epoch_)?history)"
)
_QUALIFIED_NAME = re.compile(r"(?i)[a-z0-9][\w-]*(?:\.[\w-]+)+\.[a-z]+")
_SHADOW_AND_NAME = re.compile(r'with shadow <([\d.]+):[^\n]*\n[^\n]{0,100}Submitting machine is "([\w.-]{1,253})"')
_NAME_AND_STARTD = re.compile(
    r"Request to run on (?:[\w.-]{1,253}@){0,3}([\w.-]{1,253}) <([\d.]+):(?![^>\n]{0,600}CCBID)"
)


def assign_hosts(files: Sequence[LogFile], given_host: str | Mapping[str, str] | None) -> None:
    """Below a given directory the folder names the host. In the directory itself `given_host` or the logs do.

    `given_host` may be one name, or a name for each given path.
    """
    folder_of = cache(_host_folder)

    def given(file: LogFile) -> str:
        return (given_host.get(file.source.label) if isinstance(given_host, Mapping) else given_host) or ""

    # Event logs and histories can lie anywhere below a host's folder, in folders of any name.
    known = {_place(file) for file in files if file.form == "lines" or not (file.is_users or file.renamed)}
    plain: dict[tuple[str, ...], list[LogFile]] = defaultdict(list)
    for file in files:
        home, *folders = place = _own_place(file, known)
        file.host = folder_of(tuple(folders)) or given(file)
        if not file.host:
            plain[(*_without_generic(home.split(os.sep)), *place[1:])].append(file)
    several = len({_place(file) for files in plain.values() for file in files if not file.is_users}) > 1
    for place, neighbours in plain.items():
        addresses = name_from_logs(neighbours)
        folder = _host_folder(place)
        names = {file.host for file in neighbours} - {""}
        # `Downloads` is no host, but several directories side by side, as from `analyze pool/*`, are.
        if (several and not all(file.is_users for file in neighbours)) or _QUALIFIED_NAME.fullmatch(folder):
            for file in neighbours:
                file.host = file.host or (next(iter(names)) if len(names) == 1 else folder)
        for file in neighbours:
            file.host = file.host or addresses[file]
    _place_users_logs(files)


def _place(file: LogFile) -> tuple[str, ...]:
    """The given directory, and the folders down to the one that may name a host."""
    return file.source.home, *_without_generic(file.source.folders)


def _without_generic(folders: Sequence[str]) -> Sequence[str]:
    while folders and _GENERIC_FOLDER.fullmatch(folders[-1]):
        folders = folders[:-1]
    return folders


def _own_place(file: LogFile, known: set[tuple[str, ...]]) -> tuple[str, ...]:
    """The place that stands for the file's host."""
    place = _place(file)
    if place in known:
        return place
    above = [place[:depth] for depth in range(len(place), 1, -1)]
    fitting = [one for one in above if one in known] or [one for one in above if _QUALIFIED_NAME.fullmatch(one[-1])][
        -1:
    ]
    return fitting[0] if fitting else place[:1] if file.is_users else place


def _place_users_logs(files: Sequence[LogFile]) -> None:
    """A user's log that names no host belongs to the submit host, if the other files know of just one."""
    name = _only(
        file.host for file in files if SOURCES[file.daemon].side == "submit" and file.host and not is_ip(file.host)
    )
    for file in files:
        if file.is_users and not file.host:
            file.host = name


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
    addresses, schedds = {}, {}
    for file in files:
        text = undo_display(file.head(MAX_TITLE)).decode("latin-1")
        addresses[file] = _only(_own_addresses(file.daemon, text))
        file.host = file.host or _only((_SUBMIT_ALIAS if file.form == "events" else _OWN_ALIAS).findall(text))
        if file.form != "lines":
            schedds[file] = _only(_SCHEDD_NAME.findall(text))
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
    submit_side = [file for file in files if SOURCES[file.daemon].side == "submit"]
    _name_from_ads(submit_side, schedds, addresses)
    for side in submit_side, [file for file in files if SOURCES[file.daemon].side == "execute"], files:
        name = _only(file.host for file in side if file.host)
        address = _only(addresses[file] for file in side if addresses[file])
        for file in side:
            if side is not files or SOURCES[file.daemon].side == "either":
                file.host = file.host or ("" if addresses[file] else name)
                addresses[file] = addresses[file] or ("" if file.daemon in LOG_NAMES else address)
    return addresses


def _name_from_ads(side: Sequence[LogFile], schedds: dict[LogFile, str], addresses: dict[LogFile, str]) -> None:
    """A job ad names its schedd. That may not be the host's name, so one submit host's logs outrank it."""
    names = set(schedds.values()) - {""}
    hosts = {file.host for file in side if file.host}
    if len(names) > 1 or len(hosts) > 1:
        for file, name in schedds.items():
            file.host = file.host or name
    elif names and not hosts:
        one_address = len({addresses[file] for file in side} - {""}) <= 1
        for file in side if one_address else schedds:
            file.host = next(iter(names))


def _own_addresses(daemon: SourceName, text: str) -> list[str]:
    if SOURCES[daemon].form == "events":
        return _SUBMIT_ADDRESS.findall(text)
    return _OWN_ADDRESS.findall(text) or re.findall(rf"{daemon.upper()} at ([\d.]{{7,15}}) ", text)


def _only(values: Iterable[str]) -> str:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else ""
