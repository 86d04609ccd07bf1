"""Bytes to text. chardet tells the encoding."""

from collections.abc import Sequence

_WESTERN = "cp1252"
_SAVED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", _WESTERN)
_CODE_PAGES = {page: f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))} | {936: "gb18030", 950: "big5hkscs"}


def encoding_of(data: bytes, among: Sequence[str] = _SAVED) -> str:
    # Measured: chardet takes 120 ms to load and 0.1 ms or more a call, so plain text does not go to it.
    if data.isascii() and b"\0" not in data:
        return "utf-8"
    import chardet

    size = len(data)
    found = chardet.detect(
        data, max_bytes=size, include_encodings=among, no_match_encoding=among[-1], compat_names=False
    )
    return found["encoding"] or "utf-8"


def decode_text(data: bytes) -> str:
    """The text of a file as an editor, a mail program or PowerShell saved it."""
    return data.decode(encoding_of(data), "backslashreplace")


def decode_lines(data: bytes, code_page: int | None = None) -> tuple[str, int]:
    """A log's text, and how many lines were in the host's Windows code page.

    Each line is an input of its own, because a log quotes other hosts and must read the same however it is cut.
    """
    if "\ufffd" not in (text := data.decode(errors="replace")):  # measured: 100 times as fast as line by line
        return text, 0
    among = ("utf-8", _CODE_PAGES.get(code_page or 0, _WESTERN))
    lines = [(line, encoding_of(line, among)) for line in data.split(b"\n")]
    text = "\n".join(line.decode(encoding, "backslashreplace") for line, encoding in lines)
    return text, sum(encoding != "utf-8" for _, encoding in lines)
