"""Finds a DAG's files from any one of them. DAGMan names them all after the description."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import UserError
from pipeline.parse.decode import decode_text, encoding_of
from pipeline.story.description import done_in_rescue, read_description
from pipeline.story.plan import DagRun, Plan
from pipeline.story.verdicts import read_dagman_out, read_post_scripts

_SUFFIX = re.compile(r"\.(?:dagman\.(?:out|log)|nodes\.log|rescue\d{3}|condor\.sub|lib\.(?:out|err)|metrics|lock)$")
_NODE_LINE = re.compile(r"(?mi)^[ \t]*(?:JOB|NODE|SUBDAG[ \t]+EXTERNAL|SPLICE)[ \t]+\S+[ \t]+\S")
_HEAD = 1 << 20


class DagFiles(NamedTuple):
    run: DagRun
    plan: Plan | None
    logs: list[str]  # to analyse: the one with the nodes' events, and any others that were given
    notes: list[str]


def find_dag(paths: Sequence[str]) -> DagFiles | None:
    """None unless the paths have the files of exactly one DAG, or are one folder with one DAG's."""
    given = [Path(path) for path in paths]
    if len(given) == 1 and given[0].is_dir():
        given = list(given[0].glob("*.nodes.log")) if not any(given[0].glob("*Log")) else []
    bases = {base for path in given if (base := _base(path))}
    if len(bases) != 1:
        return None
    base = bases.pop()
    out, nodes = (Path(f"{base}.{suffix}") for suffix in ("dagman.out", "nodes.log"))
    if not (out.is_file() or nodes.is_file()):
        if base not in given:
            return None
        raise UserError(
            f"{base} is a DAG's description, with no {out.name} or {nodes.name} beside it: has it been run?"
        )
    log = out if out.is_file() else nodes
    with log.open("rb") as file:
        encoding = encoding_of(file.read(4096))
    with log.open(encoding=encoding, errors="replace") as lines:
        run = read_dagman_out(lines) if log == out else read_post_scripts(lines)
    run.name = run.name or base.name
    read, notes, plan = [path for path in (out, nodes) if path.is_file()], [], None
    if base.is_file():
        try:
            plan = read_description(base)
            plan.done |= done_in_rescue(base.parent / Path(run.rescue_read).name) if run.rescue_read else set()
            read.insert(0, base)
        except UserError as error:
            notes.append(f"{error}.")
    if not set(read) <= set(given):
        notes.append(f"Read {', '.join(path.name for path in read)} in {base.parent.resolve()}.")
    others = [str(path) for path in given if not _base(path) and path.suffix not in (".sub", ".submit")]
    return DagFiles(run, plan, [str(nodes if nodes.is_file() else out), *others], notes)


def _base(path: Path) -> Path | None:
    if not path.is_file():
        return None
    if (name := _SUFFIX.sub("", path.name)) not in (path.name, ""):
        return path.with_name(name)
    if Path(f"{path}.dagman.out").is_file() or Path(f"{path}.nodes.log").is_file():
        return path
    if path.suffix != ".dag":
        return None
    with path.open("rb") as file:
        return path if _NODE_LINE.search(decode_text(file.read(_HEAD))) else None
