"""Builds the shipper as one file: `python -m deploy.build_shipper OUTPUT.pyz`. The same sources give the same bytes."""

import importlib.metadata
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath

_ROOT = Path(__file__).resolve().parent.parent
_OUR_SCHEMAS = ("__init__.py", "raw.py", "sources.py", "wire.py")
# The producer needs none of these. They would double the start-up time, and the consumer cannot load from a zip on 3.9.
_UNUSED = ("kafka/admin/", "kafka/benchmarks/", "kafka/cli/", "kafka/consumer/", "kafka/coordinator/")
_KAFKA_INIT = (
    b'"""kafka-python, cut down to its producer by the condorscope build."""\nfrom kafka.version import __version__\n'
)
_MAIN = b"""import sys

if sys.version_info < (3, 9):
    sys.exit("condorscope-ship needs Python 3.9 or newer; this is " + sys.version.split()[0])

import shippers.__main__
"""


def _is_needed(file: PurePath) -> bool:
    is_zone = file.parts[0] == "tzdata" and not file.suffix  # Windows has no zone database of its own
    return is_zone or (file.suffix in (".py", ".json") and not file.as_posix().startswith(_UNUSED))


def _library(name: str, package: str) -> Iterator[tuple[str, bytes]]:
    try:
        files = importlib.metadata.files(name) or []
    except importlib.metadata.PackageNotFoundError:
        sys.exit(f"the build needs {name}: run `make shipper`, or `pip install {name}`")
    for file in files:
        if file.name.startswith(("LICENSE", "NOTICE")):
            yield f"licenses/{name}/{file.name}", file.read_binary()
        elif file.parts[0] == package and _is_needed(file):
            yield file.as_posix(), file.read_binary()


def build(output: Path) -> None:
    ours = [*(_ROOT / "shippers").glob("*.py"), *(_ROOT / "schemas" / name for name in _OUR_SCHEMAS)]
    members = {
        **{path.relative_to(_ROOT).as_posix(): path.read_bytes() for path in ours},
        **dict(_library("kafka-python", "kafka")),
        **dict(_library("tomli", "tomli")),
        **dict(_library("tzdata", "tzdata")),
        **dict(_library("tzlocal", "tzlocal")),
        "kafka/__init__.py": _KAFKA_INIT,
        "__main__.py": _MAIN,
    }
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("wb") as file:
        file.write(b"#!/usr/bin/env python3\n")
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in sorted(members.items()):
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 9)
    output.chmod(0o755)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    target = Path(sys.argv[1])
    build(target)
    print(f"{target}: {target.stat().st_size:,} bytes")
