"""Undoes what a web page or a terminal does to the lines that it shows."""

import re

_NO_BREAK_SPACE = b"\xc2\xa0"
_COLOUR = re.compile(rb"\x1b\[[\d;]{0,20}[mK]")
_DISPLAYED_LINE = re.compile(rb"(?m)^(?:[^\n]{0,24}?(?:\xc2\xa0|\x1b\[)|\w+\xc2\xa0=|[^\n]*?m\x1b\[K)[^\n]*")


def undo_display(text: bytes) -> bytes:
    """Restores lines copied from a web page or a colouring terminal.

    Only a line whose header shows it, or that grep coloured, is touched: in a file name these may be the very fault.
    """
    if b"\x1b" not in text and (text.isascii() or _NO_BREAK_SPACE not in text):
        return text
    return _DISPLAYED_LINE.sub(lambda line: _COLOUR.sub(b"", line[0]).replace(_NO_BREAK_SPACE, b" "), text)
