"""Loads the files of a paste, within its limits. docs/explain.md states the same figures."""

from collections.abc import Sequence

from pipeline.errors import UserError
from pipeline.read.archives import Unpacker
from pipeline.read.limits import MIB, Unreadable
from pipeline.read.readers import Scratch
from pipeline.read.sources import find_sources

MAX_PASTE = 2 * MIB  # anything larger is first tried as whole logs
MAX_TOOL_OUTPUT = 16 * MIB
MAX_PASTED_FILES = 200
MAX_PIPED = 256 * MIB


def read_texts(paths: Sequence[str], size: int, most: int) -> list[tuple[str, bytes]] | None:
    """Each file's name and unpacked content. None past `size` bytes in all, or past `most` files."""

    def refuse(label: str, fault: object) -> None:
        raise UserError(f"{label} {fault}")

    scratch, texts = Scratch(), list[tuple[str, bytes]]()
    for found in find_sources(paths, scratch, refuse):
        if found.size > size:
            return None
        for source, _ in Unpacker(scratch, refuse).unpack(found):
            if (size := size - source.size) < 0 or len(texts) == most:
                return None
            name = "-" if source.name == "-" else found.label if source is found else source.label
            try:
                texts.append((name, source.open().read(source.size)))
            except Unreadable as error:
                refuse(name, error)
    return texts
