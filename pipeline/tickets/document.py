"""A ticket's text as blocks, so that structure comes from the template alone and each target writes it its own way."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pipeline.text import printable

# Stands before every value that a template inserts. No value can hold it, so none can begin a line of structure.
VALUE_MARK = "\x02"
_CUT_MARK = " [cut]"
_MAX_VALUE_LENGTH = 4000
LEFT_OUT = "This command cannot be shown here unchanged. The command condorscope incidents shows it."
_LINK = re.compile(r"\[([\w ,.'-]+)\]\((https?://[\w.~:/?#@!$&*+,;=%\[\]-]+)\)")


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "paragraph", "list", "code", "link"]
    lines: tuple[str, ...]  # the items of a list, the lines of code, a link's label and address; else one
    is_command: bool = False  # code to paste: cut or altered, it could hit other jobs

    def is_spoiled_as(self, text: str) -> bool:
        """Whether this is a command, which must be left out as a target would write it."""
        return self.is_command and text != "\n".join(self.lines)


Document = Sequence[Block]


def as_value(value: object) -> str:
    """What a template inserts for a value: one line, which is never structure."""
    text = "" if value is None else str(value)
    return VALUE_MARK + printable(text[:_MAX_VALUE_LENGTH]) + (_CUT_MARK if len(text) > _MAX_VALUE_LENGTH else "")


def parse(text: str) -> list[Block]:
    """Reads a template's output: `## heading`, `- item`, ``` fences, `[label](address)` lines, and paragraphs.

    What stands in a ```command fence is never cut.
    """
    blocks: list[Block] = []
    growing = fenced = is_command = False
    for marked in text.split("\n"):
        line = printable(marked.replace(VALUE_MARK, "").rstrip())
        if marked.startswith("```"):
            fenced, growing, is_command = not fenced, False, line == "```command"
            continue
        if fenced:
            block = Block("code", (line,), is_command)
        elif not line.strip():
            growing = False
            continue
        elif re.match(r"#{1,6} ", marked):
            block = Block("heading", (line.lstrip("#").strip(),))
        elif marked.startswith("- "):
            block = Block("list", (line[2:].strip(),))
        elif marked.startswith("[") and (link := _LINK.fullmatch(line)):
            block = Block("link", link.groups())
        else:
            block = Block("paragraph", (line.strip(),))
        if growing and blocks[-1].kind == block.kind:
            lines = blocks.pop().lines + block.lines
            block = replace(block, lines=(" ".join(lines),) if block.kind == "paragraph" else lines)
        blocks.append(block)
        growing = block.kind in ("code", "list", "paragraph")
    return [kept for block in blocks if (kept := _without_blanks(block)).lines]


def _without_blanks(block: Block) -> Block:
    keep_blanks = block.kind == "code" and any(block.lines)
    return block if keep_blanks else replace(block, lines=tuple(filter(None, block.lines)))


def length(text: str) -> int:
    """Length in UTF-16 units, which is never less than a tracker's own count of characters."""
    return len(text.encode("utf-16-le")) // 2


def cut_title(title: str, limit: int) -> str:
    """Cuts the middle, since a title begins with the culprit and ends with the cause."""
    keep = limit
    cut = title
    while length(cut) > limit:
        keep -= 1
        cut = f"{title[: keep // 2]}{_CUT_MARK} {title[len(title) - keep // 2 :]}"
    return cut


def fit(document: Document, fits: Callable[[Document], bool]) -> Document:
    """Halves the longest block until the whole fits, so that the link and the query at the end survive."""
    if fits(document):
        return document
    notice = Block("paragraph", ("This text was cut to fit. The command condorscope incidents shows all of it.",))
    blocks = list(document)
    while blocks and not fits([*blocks, notice]):
        sizes = [0 if block.kind == "link" else sum(map(len, block.lines)) + len(block.lines) for block in blocks]
        if max(sizes) < 200:
            del blocks[len(blocks) * 3 // 4 :]
        else:
            longest = sizes.index(max(sizes))
            blocks[longest] = _cut_block(blocks[longest], max(sizes) // 2)
    return [*blocks, notice]


def _cut_block(block: Block, room: int) -> Block:
    if block.is_command:
        return Block("paragraph", (LEFT_OUT,))
    lines = []
    for line in block.lines:
        if len(line) >= room:
            lines.append((line[:room] + _CUT_MARK).lstrip())
            break
        lines.append(line)
        room -= len(line) + 1
    return replace(block, lines=tuple(lines))


def write_within(document: Document, write: Callable[[Document], str], limit: int) -> str:
    return write(fit(document, lambda part: length(write(part)) <= limit))
