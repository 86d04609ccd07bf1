"""One attempt's lines in two columns: the submit host's and the execute host's, on one clock."""

import textwrap
from itertools import groupby, zip_longest

from pipeline.text import iso_time, printable
from schemas.records import Attempt, EvidenceLine
from schemas.sources import EXECUTE_SOURCES

_COLUMN = 54
_MAX_LINES = 16
_MAX_LINE_LENGTH = 800


def side_by_side(attempt: Attempt) -> list[str]:
    """The table's rows, with a > at the deciding line. Lines from one side only are left whole."""
    lines = _chosen(sorted(attempt.lines, key=lambda line: line.time))
    if len({line.daemon in EXECUTE_SOURCES for line in lines}) == 2:
        rows = [_row("UTC", "  shadow (submit host)", "  starter (execute host)")]
        for stamp, group in groupby(lines, key=_stamp):
            rows += _rows_of_one_second(stamp, list(group))
    else:
        rows = [f"{_stamp(line)} {_mark(line)}{line.daemon}: {_text(line)}" for line in lines]
    if len(lines) < len(attempt.lines):
        rows.append(f"[{len(attempt.lines) - len(lines)} more lines cut]")
    return rows


def _rows_of_one_second(stamp: str, lines: list[EvidenceLine]) -> list[str]:
    left: list[str] = []
    right: list[str] = []
    for line in lines:
        text = _text(line) if line.daemon in ("shadow", "starter") else f"{line.daemon}: {_text(line)}"
        parts = textwrap.wrap(
            text, _COLUMN, initial_indent=_mark(line), subsequent_indent="    ", break_on_hyphens=False
        )
        (right if line.daemon in EXECUTE_SOURCES else left).extend(parts)
    return [_row(*cells) for cells in zip_longest([stamp], left, right, fillvalue="")]


def _chosen(lines: list[EvidenceLine]) -> list[EvidenceLine]:
    """The lines nearest to the deciding one, and as many from each side."""
    if len(lines) <= _MAX_LINES:
        return lines
    centre = next((index for index, line in enumerate(lines) if line.deciding), len(lines))
    nearest = sorted(range(len(lines)), key=lambda index: abs(index - centre))
    submit = [index for index in nearest if lines[index].daemon not in EXECUTE_SOURCES]
    execute = [index for index in nearest if lines[index].daemon in EXECUTE_SOURCES]
    return [lines[index] for index in sorted(submit[: _MAX_LINES // 2] + execute[: _MAX_LINES // 2])]


def _stamp(line: EvidenceLine) -> str:
    return iso_time(line.time)[11:19]


def _mark(line: EvidenceLine) -> str:
    return "> " if line.deciding else "  "


def _text(line: EvidenceLine) -> str:
    return printable(line.text[:_MAX_LINE_LENGTH]) + (" [cut]" if len(line.text) > _MAX_LINE_LENGTH else "")


def _row(stamp: str, left: str, right: str) -> str:
    return f"{stamp:<8} {left:<{_COLUMN}} |{right}".rstrip()
