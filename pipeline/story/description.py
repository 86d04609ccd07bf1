"""Reads a DAG's description, and on demand its submit files. Of those, only the names of files are ever shown."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path

from pipeline.errors import UserError
from pipeline.parse.decode import decode_text
from pipeline.story.plan import NodeFiles, Plan

MAX_DESCRIPTION = 64 << 20  # bytes, with each file that it includes or splices, each time that it does
MAX_NESTING = 16
MAX_SUBMIT_FILE = 1 << 20
_MAX_VALUE = 1 << 16
_MACRO_ROUNDS = 8
_NODES = ("JOB", "NODE", "FINAL", "PROVISIONER", "SERVICE", "SUBDAG")
_VARIABLE = re.compile(r'(?<![\w.+])([\w.+]+)\s*=\s*"((?:[^"\\]|\\.)*+)"')
_MACRO = re.compile(r"\$(\w{0,20})\(([^$()]{0,200})\)")
_SETTING = re.compile(r"([\w.+]+)\s*=\s*(.*)")

Settings = Mapping[str, str]


def read_description(path: Path) -> Plan:
    """Paths in it are taken to be relative to its folder, as when condor_submit_dag is run there."""
    reader = _Reader(path.parent)
    reader.read(path.name, "", "", 0)
    return reader.finish()


def done_in_rescue(path: Path) -> set[str]:
    rows = (line.split() for line in _lines(_text(path, MAX_DESCRIPTION) or ""))
    return {words[1] for words in rows if len(words) == 2 and words[0].upper() == "DONE"}


def _text(path: Path, limit: int) -> str | None:
    try:
        return decode_text(path.read_bytes()) if path.is_file() and path.stat().st_size <= limit else None
    except (OSError, ValueError):
        return None


def _lines(text: str) -> Iterator[str]:
    lines = re.sub(r"\\[ \t]*\r?\n", " ", text).splitlines()
    return (line for line in map(str.strip, lines) if line and line[0] != "#")


def _settings(lines: Iterator[str]) -> dict[str, str]:
    return {found[1].lower(): found[2] for found in map(_SETTING.fullmatch, lines) if found}


class _Reader:
    def __init__(self, root: Path) -> None:
        self._root, self._plan, self._allowance = root, Plan(), MAX_DESCRIPTION
        self._inline: dict[str, Settings] = {}
        self._variables: dict[str, dict[str, str]] = {}
        self._splices: dict[str, tuple[list[str], list[str]]] = {}  # the first and the last nodes of each
        self._submit_file = cache(self._read_submit_file)

    def finish(self) -> Plan:
        self._plan.links = [(self._ends(parents, 1), self._ends(children, 0)) for parents, children in self._plan.links]
        return self._plan

    def _ends(self, names: list[str], end: int) -> list[str]:
        return [node for name in names for node in (self._splices[name][end] if name in self._splices else [name])]

    def read(self, file: str, folder: str, scope: str, depth: int) -> None:
        path = self._root / folder / file
        text = _text(path, self._allowance) if depth <= MAX_NESTING else None
        if text is None:
            limits = f"{MAX_DESCRIPTION >> 20} MiB, in files nested {MAX_NESTING} deep"
            raise UserError(f"{path} cannot be read, or takes the DAG's description past {limits}")
        self._allowance -= len(text) + 4096
        lines = _lines(text)
        for line in lines:
            keyword, *words = line.split()
            keyword, words = keyword.upper(), words[1:] if keyword.upper() in ("SUBDAG", "WEAK") else words
            if len(words) == 1 and keyword == "INCLUDE":
                self.read(words[0], folder, scope, depth + 1)
            elif len(words) == 1 and keyword == "DONE":
                self._plan.done.add(scope + words[0])
            elif len(words) < 2:
                continue
            elif keyword in _NODES or keyword.replace("_", "-") == "SUBMIT-DESCRIPTION":
                self._node(keyword, words, lines, folder, scope)
            elif keyword == "PARENT" and "CHILD" in (upper := [word.upper() for word in words]):
                names, at = [scope + word for word in words], upper.index("CHILD")
                self._plan.links.append((names[:at], names[at + 1 :]))
            elif keyword == "VARS":
                node = scope + (words[0].upper() if words[0].upper() == "ALL_NODES" else words[0])
                values = {name.lower(): value for name, value in _VARIABLE.findall(line[:_MAX_VALUE])}
                self._variables.setdefault(node, {}).update(values)
            elif keyword == "SPLICE":
                self._splice(scope + words[0], words[1], _within(folder, words), depth)

    def _node(self, keyword: str, words: list[str], lines: Iterator[str], folder: str, scope: str) -> None:
        name, description = scope + words[0], words[1]
        if description == "{" or description.startswith("@="):
            end, inline = "}" if description == "{" else "@" + description[2:], []
            for line in lines:
                if line.split()[0] == end:
                    words = [*words, *line.split()[1:]]
                    break
                inline.append(line)
            self._inline[name], description = _settings(iter(inline)), words[0]
        if keyword in _NODES and keyword != "SERVICE":
            files = partial(self._files, name, scope, description, _within(folder, words))
            self._plan.nodes[name] = files if keyword != "SUBDAG" else lambda: None
            if "DONE" in map(str.upper, words[2:]):
                self._plan.done.add(name)

    def _splice(self, name: str, file: str, folder: str, depth: int) -> None:
        plan = self._plan
        outer, links = plan.nodes, len(plan.links)
        plan.nodes = {}
        self.read(file, folder, name + "+", depth + 1)
        parents = {node for names, _ in plan.links[links:] for node in self._ends(names, 1)}
        children = {node for _, names in plan.links[links:] for node in self._ends(names, 0)}
        first, last = ([node for node in plan.nodes if node not in inner] for inner in (children, parents))
        self._splices[name] = first, last
        outer.update(plan.nodes)
        plan.nodes = outer

    def _read_submit_file(self, path: Path) -> Settings | None:
        text = _text(path, MAX_SUBMIT_FILE)
        return None if text is None else _settings(_lines(text))

    def _files(self, node: str, scope: str, description: str, folder: str) -> NodeFiles | None:
        given = self._inline.get(scope + description) or self._submit_file(self._root / folder / description)
        if given is None:
            return None
        variables = self._variables.get(scope + "ALL_NODES", {}) | self._variables.get(node, {})
        return _node_files({**given, **variables, "job": node, "dag_node_name": node}, folder)


def _within(folder: str, words: list[str]) -> str:
    options = [word.upper() for word in words[2:-1]]
    return posixpath.join(folder, words[3 + options.index("DIR")]) if "DIR" in options else folder


def _node_files(settings: Settings, folder: str) -> NodeFiles:
    def value(*names: str) -> str:
        return _expanded(next((settings[name] for name in names if name in settings), ""), settings).strip('"')

    def listed(name: str) -> list[str]:
        return [item.strip() for item in value(name).split(",") if item.strip()]

    def placed(paths: list[str]) -> tuple[str, ...]:
        files = (path.replace("\\", "/") for path in paths if path and "://" not in path)
        return tuple(posixpath.normpath(posixpath.join(home, path)) for path in files)

    home = posixpath.join(folder, value("initialdir", "initial_dir", "iwd"))
    remaps = [remap.partition("=") for remap in value("transfer_output_remaps").split(";")]
    renamed = {old.strip(): new.strip() for old, _, new in remaps}
    names = (posixpath.basename(path.rstrip("/")) for path in listed("transfer_output_files"))
    return NodeFiles(
        inputs=placed([*listed("transfer_input_files"), value("input"), value("executable")]),
        outputs=placed([*(name for name in names if name not in renamed), *renamed.values(), value("output")]),
        returns_all="transfer_output_files" not in settings,
        words=value("arguments"),
    )


def _expanded(text: str, settings: Settings) -> str:
    """A macro that only HTCondor can fill in, such as $(Cluster), becomes `*`."""
    room = _MAX_VALUE

    def fill(macro: re.Match[str]) -> str:
        nonlocal room
        name, has_default, default = macro[2].partition(":")
        value = "*" if macro[1] else settings.get(name.lower(), default if has_default else "*")
        room -= len(value)
        return value if room >= 0 else "*"

    for _ in range(_MACRO_ROUNDS):
        text = _MACRO.sub(fill, text[:_MAX_VALUE]) if "$" in text else text
    return text
