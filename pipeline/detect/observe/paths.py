"""One spelling for each file, with the directories and the server above it."""

import re
from functools import lru_cache
from typing import NamedTuple

MAX_DEPTH = 24  # deeper directories are no candidates

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(?:[^/?#]*@)?([^/?#]*)([^?#]*)")
_EXTENDED = re.compile(r"[\\/]{2}[?.][\\/](UNC[\\/])?", re.IGNORECASE)
_UNC = re.compile(r"[\\/]{2}([^\\/]+)(.*)", re.DOTALL)
_DRIVE = re.compile(r"[A-Za-z]:(?=[\\/])")
_PORT = re.compile(r":\d*$")


class Place(NamedTuple):
    root: str  # `\\server`, `C:`, `https://host:port`, or nothing
    parts: tuple[str, ...]
    separator: str
    server: str | None = None
    remote: bool = False  # the same file from every host
    relative: bool = False

    def spelled(self, depth: int | None = None) -> str:
        parts = self.parts[:depth]
        return self.separator.join(parts if self.relative else (self.root, *parts))

    def folded(self, depth: int | None = None) -> str:
        """Equal for all spellings of the file, or of its directory at this depth."""
        return self.spelled(depth).lower() if self.separator == "\\" else self.spelled(depth)

    def directory_depths(self) -> range:
        if self.relative:
            return range(0)
        # A web server's root can lose its files; a file system's root or a whole drive says nothing.
        return range(0 if self.server and self.separator == "/" else 1, min(len(self.parts), MAX_DEPTH + 1))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


@lru_cache(maxsize=4096)
def locate(path: str) -> Place:
    if url := _URL.match(path):
        scheme, authority = url[1].lower(), url[2].lower()
        parts = tuple(part for part in url[3].split("/") if part)
        local = scheme == "file"
        return Place(
            f"{scheme}://{authority}", parts, "/", None if local else _PORT.sub("", authority) or None, not local
        )
    if extended := _EXTENDED.match(path):
        path = ("\\\\" if extended[1] else "") + path[extended.end() :]
    if unc := _UNC.match(path):
        server = "\\\\" + unc[1].lower()
        return Place(server, _parts(unc[2]), "\\", server, remote=True)
    if _DRIVE.match(path):
        return Place(path[:2].upper(), _parts(path[2:]), "\\")
    if "\\" in path and not path.startswith("/"):
        return Place("", _parts(path), "\\", relative=path[0] != "\\")
    return Place("", tuple(part for part in path.split("/") if part not in ("", ".")), "/", relative=path[:1] != "/")
