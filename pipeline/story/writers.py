"""Finds the node that should have written another's missing input."""

import posixpath
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from pipeline.story.plan import NodeFiles, Plan
from pipeline.text import some


class Origin(NamedTuple):
    writer: str | None
    words: str
    next_step: str | None = None


class Writers:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    @cached_property
    def _files(self) -> dict[str, NodeFiles]:
        return {name: files for name, read in self._plan.nodes.items() if (files := read())}

    @cached_property
    def _outputs(self) -> dict[str, list[tuple[str, str]]]:
        """Node and path by the file's name. All names with an unknown macro stand under `*`."""
        outputs = defaultdict(list)
        for node, files in self._files.items():
            for path in files.outputs:
                name = _name(path)
                outputs["*" if "*" in name else name].append((node, path))
        return dict(outputs)

    def origin(self, node: str, file: str) -> Origin | None:
        """None where the files show nothing."""
        name, ancestors = _name(file), self._plan.ancestors([node])
        inputs = self._files[node].inputs if node in self._files else ()
        wanted = next((path for path in inputs if _fits(name, _name(path))), None)
        declared = [*self._outputs.get(name, ()), *self._outputs.get("*", ())]
        declared = [(one, path) for one, path in declared if one != node and _fits(name, _name(path))]
        nearness = {one: number for number, one in enumerate(ancestors)}
        if above := [(one, path) for one, path in declared if one in nearness]:
            writer, path = min(above, key=lambda pair: (_elsewhere(pair[1], wanted), nearness[pair[0]]))
            return _declared_above(writer, path, node, wanted)
        if beside := [one for one, path in declared if wanted and path == wanted]:
            words = f"{beside[0]} writes it, but is no parent of {node}, which so could start first."
            return Origin(beside[0], words, f"Add PARENT {beside[0]} CHILD {node} to the DAG's description.")
        return self._undeclared(node, name)

    def _undeclared(self, node: str, name: str) -> Origin | None:
        parents = self._plan.parents(node)
        if not parents:
            return Origin(None, f"{node} has no parent, so the file had to be there before the DAG began.")
        if not all(parent in self._files for parent in parents):
            return Origin(None, f"Its parents are {some(parents)}; their submit files would show which returns it.")
        mention = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])")
        naming = [parent for parent in parents if mention.search(self._files[parent].words)]
        open_ended = [parent for parent in parents if self._files[parent].returns_all]
        likely = naming or open_ended
        if len(likely) != 1:
            words = f"No node lists it as an output. Its parents are {some(parents)}."
            return Origin(None, words, f"If a parent should write {name}, add it to its transfer_output_files.")
        (writer,) = likely
        if writer not in open_ended:
            words = (
                f"Its parent {writer} names it in its arguments, but not in transfer_output_files, so it stays behind."
            )
            return Origin(writer, words, f"Add {name} to the transfer_output_files of {writer}, and run that again.")
        proof = "names it in its arguments" if naming else "is the only one that could have returned it"
        words = f"No node lists it as an output. Its parent {writer} {proof}, and ended without doing so."
        advice = (
            f"Unless {name} is a file of your own, read the stderr of {writer} to see why it did not write it. "
            f"With {name} in its transfer_output_files, {writer} itself would have been held."
        )
        return Origin(writer, words, advice)


def _declared_above(writer: str, path: str, node: str, wanted: str | None) -> Origin:
    if _elsewhere(path, wanted):
        words = f"{writer} returns it as {path}, but {node} looks for {wanted}."
        return Origin(writer, words, f"Move {path} to {wanted} for now, and make the two submit files agree.")
    words = f"{writer} should have written it: its submit file lists it as an output."
    return Origin(writer, words, f"Find what has moved or deleted it since {writer} ran, or run {writer} again.")


def _elsewhere(output: str, wanted: str | None) -> bool:
    """A whole path and a relative one cannot be compared, as the DAG's folder may be a copy."""
    if not wanted or posixpath.isabs(output) != posixpath.isabs(wanted):
        return False
    return not (_fits(wanted, output) or _fits(output, wanted))


def _fits(path: str, pattern: str) -> bool:
    """A pattern that is nothing but a macro says nothing."""
    return path == pattern or (bool(pattern.strip("*.")) and fnmatchcase(path, re.sub(r"([?\[])", r"[\1]", pattern)))


def _name(path: str) -> str:
    return posixpath.basename(path.replace("\\", "/").rstrip("/"))
