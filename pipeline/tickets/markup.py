"""Writes a document as Markdown or plain text. Whatever could be read as markup goes into code."""

import re
from collections.abc import Iterator
from itertools import groupby

from pipeline.tickets.document import Block, Document

# Words, numbers, times and host names, with ordinary punctuation around them.
_ORDINARY = re.compile(r"""["(]?(?!www\.)[^\W_]+(?:(?:[.,'_-]|:(?=\d))[^\W_]+)*%?[")]?[.,:;?]?""")


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """Splits prose into runs of ordinary words and of literal ones, such as paths, which must be shown as code."""
    for clause in re.split(r"(?<=, )", text):
        words = re.findall(r"\S+\s*", clause)
        for literal, group in groupby(words, key=lambda word: not _ORDINARY.fullmatch(word.rstrip())):
            run = "".join(group)
            code = re.sub(r"(?<=\S)[.,:;]$", "", run.rstrip()) if literal else ""
            if code:
                yield code, True
            if rest := run[len(code) :]:
                yield rest, False


def without_mentions(title: str) -> str:
    """Replaces a mention's @. Titles have no code spans, and GitLab reads even entities in them as mentions."""
    title = re.sub(r"&(?=#|\w+;)", "\N{FULLWIDTH AMPERSAND}", title)
    return re.sub(r"(?<![A-Za-z0-9])@", "\N{FULLWIDTH COMMERCIAL AT}", title)


def markdown(document: Document) -> str:
    return "\n\n".join(map(_markdown_block, document))


def _markdown_block(block: Block) -> str:
    if block.kind == "code":
        # Indented, a line can neither close the fence nor be one of GitLab's quick actions.
        lines = (f"    {line}" if re.match(" {0,3}```|/", line) else line for line in block.lines)
        return "\n".join(("```", *lines, "```"))
    if block.kind == "link":
        return "[{}]({})".format(*block.lines)
    prefix = {"heading": "## ", "list": "- ", "paragraph": ""}[block.kind]
    return "\n".join(prefix + markdown_line(line) for line in block.lines)


def markdown_line(text: str) -> str:
    return "".join(_code_span(run) if literal else run for run, literal in runs(text))


def _code_span(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def plain_text(document: Document) -> str:
    return "\n\n".join(map(_plain_block, document))


def _plain_block(block: Block) -> str:
    if block.kind == "heading":
        return f"{block.lines[0]}\n{'-' * min(len(block.lines[0]), 72)}"
    if block.kind == "link":
        return "{}: {}".format(*block.lines)
    prefix = {"code": "    ", "list": "- ", "paragraph": ""}[block.kind]
    return "\n".join(prefix + line for line in block.lines)
