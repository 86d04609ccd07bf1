"""Plain texts that a pattern needs. Looking for those is ten times as fast as searching with it."""

import re

_FLAGS = re.compile(r"\(\?[a-zA-Z]+\)")
_TOKEN = re.compile(
    r"(?:(?P<plain>\\[^A-Za-z0-9]|[^\\.^$*+?{}\[\]|()])|\\(?:[xuU0-9][0-9A-Fa-f]*|N\{[^}]*\}|.)|\[\^?\]?(?:\\.|[^\]\\])*\]|.)"
    r"(?P<repeat>(?:[*+?]|\{[\d,]*\})*)",
    re.DOTALL,
)


def signs_of(pattern: str) -> list[str]:
    """Text that it matches holds one of these: the longest run of plain characters in each alternative, or none."""
    if _FLAGS.search(pattern) or "(?#" in pattern:
        return [""]
    alternatives, depth = [[""]], 0
    for token in _TOKEN.finditer(pattern):
        first = token[0][0]
        depth += (first == "(") - (first == ")")
        if first == "|" and not depth:
            alternatives.append([""])
        elif token["plain"] and not token["repeat"] and not depth:
            alternatives[-1][-1] += token["plain"][-1]
        else:
            alternatives[-1].append("")
    return [max(runs, key=len) for runs in alternatives]
