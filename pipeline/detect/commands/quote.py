"""Spells a program's arguments for a shell, or refuses to.

A line for Windows also runs nothing else if it is pasted into the other Windows shell, since people mix them up.
"""

import re
import shlex
import unicodedata
from collections.abc import Sequence

from schemas.records import Shell

_BARE = re.compile(r"-[\w-]+|[\w/][\w./-]*", re.ASCII)  # PowerShell splits an option at a dot or colon
_LIVE_IN_SH = re.compile(r'["$`\\!]')  # within double quotes
_LIVE_IN_POWERSHELL = re.compile(r'["`]|\$(?![\\/ ]|$)')  # likewise; \\files1\share$\data is common
_VARIABLE_IN_CMD = re.compile(r"%.*%|!.*!")  # also across arguments
_OPERATORS = re.compile(r"[&|<>^]")
# Both Windows shells take the inside of \"...\" to be outside all quotes.
_WITH_STRINGS = re.compile(r'[^"\\%!$`]*(?:"[\w .@:/+=,-]*"[^"\\%!$`]*)+', re.ASCII)
_LETTERS = ("Lu", "Ll", "Lo")  # Windows turns some other characters into quotes, to fit its code page


class Unsafe(ValueError):
    """No spelling is sure to reach the program unchanged."""


def command_line(words: Sequence[str], shell: Shell) -> str:
    """Double quotes are preferred, as they mean the same in all three shells."""
    if not all(word and word.isprintable() for word in words) or not _BARE.fullmatch(words[0]):
        raise Unsafe
    if shell == "sh":
        return " ".join(map(_for_sh, words))
    for word in words:
        if word.endswith("\\") or not (word.isascii() or all(map(_survives_code_page, word))):
            raise Unsafe
    if _VARIABLE_IN_CMD.search("".join(words)):
        raise Unsafe
    if shell == "cmd":
        return " ".join(map(_for_cmd, words))
    return " ".join(map(_for_powershell, words))


def classad_string(text: str) -> str:
    """Tools differ in how they read a backslash in a constraint, so a text that needs one is refused."""
    if '"' in text or "\\" in text:
        raise Unsafe
    return f'"{text}"'


def _for_sh(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    return shlex.quote(word) if _LIVE_IN_SH.search(word) else f'"{word}"'


def _for_cmd(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    if _WITH_STRINGS.fullmatch(word):
        return '"' + word.replace('"', '\\"') + '"'
    if _LIVE_IN_POWERSHELL.search(word):
        raise Unsafe
    return f'"{word}"'


def _for_powershell(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    if not _LIVE_IN_POWERSHELL.search(word):
        return f'"{word}"'
    # Versions 5.1 and 7.3 hand on a double quote differently, and cmd knows no single quotes.
    if '"' in word or _OPERATORS.search(word):
        raise Unsafe
    return "'" + word.replace("'", "''") + "'"


def _survives_code_page(character: str) -> bool:
    return character.isascii() or unicodedata.category(character) in _LETTERS
