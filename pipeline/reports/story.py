"""A job's and a DAG's story as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict

from pipeline.reports.diagnosis import time_of_day
from pipeline.reports.explain import section_lines
from pipeline.reports.explanation import Section
from pipeline.story.job import USES
from pipeline.story.model import DagStory, JobStory, Node, Step, Trouble
from pipeline.text import counted, duration, iso_time, plain_time, some
from schemas.records import Incident

_FIRST_STEPS, _LAST_STEPS = 30, 30
_NODES_SHOWN = 12


def job_blocks(story: JobStory) -> Iterator[list[str]]:
    yield [story.headline]
    yield list(_course(story.steps))
    times = [f"{duration(seconds)} {USES[use]}" for use, seconds in story.seconds.items() if seconds >= 0.5]
    dag = story.dag_node and story.dag_node + (f" of DAG {story.dag_job}" if story.dag_job else "")
    facts = [
        ("From", " on ".join(filter(None, (story.owner, story.submit_host)))),
        ("DAG node", dag),
        *_rows("Time", times),
        ("As of", plain_time(story.as_of) + ", where the logs end" if story.steps[-1].goes_on else None),
        *_incidents(story.incidents),
        ("Next step", story.next_step),
    ]
    yield section_lines(Section("In all", [(label, text) for label, text in facts if text]))


def _course(steps: Sequence[Step]) -> Iterator[str]:
    day, hidden = None, range(_FIRST_STEPS, len(steps) - _LAST_STEPS)
    for number, step in enumerate(steps):
        if number in hidden:
            yield from [f"  ... {counted(len(hidden), 'more step')}; --json lists them all"] * (number == hidden[0])
            continue
        if day != (day := plain_time(step.start)[:10]):
            yield f"  {day} UTC"
        length = "" if step.seconds is None else duration(step.seconds) + "+" * step.goes_on
        incident = f"; incident {step.incident_id}" if step.incident_id else ""
        yield f"  {time_of_day(step.start)}  {length:>12}  {step.text}{incident}"


def dag_blocks(story: DagStory) -> Iterator[list[str]]:
    yield [story.headline]
    yield from (section_lines(trouble_section(trouble)) for trouble in story.troubles)
    active = [node.name for node in story.nodes if node.state in ("running", "idle")]
    wasted = story.wasted_seconds >= 0.5 and f"{duration(story.wasted_seconds)} {USES['wasted']}"
    facts = [
        ("From", story.submit_host),
        ("Under way", some(active)),
        ("Time", wasted),
        (
            "As of",
            story.as_of and story.state in ("running", "stuck") and f"{plain_time(story.as_of)}, where the logs end",
        ),
        *_incidents(story.incidents),
        ("Next step", story.next_step),
    ]
    if known := [(label, text) for label, text in facts if isinstance(text, str) and text]:
        yield section_lines(Section("In all", known))


def trouble_section(trouble: Trouble) -> Section:
    first, *alike = nodes = trouble.nodes
    state = {"failed": "failed", "held": "are held" if alike else "is held"}.get(first.state)
    state = state or ("were removed" if alike else "was removed")
    mixed = any(node.why != first.why for node in alike)
    subject = f"{len(nodes):,} nodes" if alike else f"Node {first.name}"
    why = f": {first.why}" + (f" ({first.cause})" if first.cause else "") if first.why else ""
    of_first = f" (for {first.name})" if alike and any(node.next_step != first.next_step for node in alike) else ""
    one_file = len({node.file for node in nodes}) == 1
    listed = [_node(node, not one_file, mixed) for node in nodes[:_NODES_SHOWN]] if alike else []
    listed += [f"and {len(nodes) - _NODES_SHOWN:,} more; --json lists them all"] * (len(nodes) > _NODES_SHOWN)
    facts = [
        *_rows("Nodes", listed),
        ("Job", None if alike else _job(first)),
        ("File", first.file if one_file else None),
        ("Origin", first.origin),
        ("Blocks", None if trouble.waiting is None else some(trouble.waiting) or "no other node"),
        ("Next step", first.next_step and not mixed and first.next_step + of_first),
    ]
    title = f"{subject} have stopped for other reasons." if mixed else f"{subject} {state}{why}".removesuffix(".") + "."
    return Section(title, [(label, text) for label, text in facts if isinstance(text, str) and text])


def _job(node: Node) -> str | None:
    return node.job and node.job + (f", the last of {node.tries} tries" if node.tries > 1 else "")


def _node(node: Node, with_file: bool, with_reason: bool) -> str:
    detail = node.why if with_reason else node.file if with_file else None
    writer = f", from {node.writer}" if with_file and node.writer else ""
    return node.name + (f" (job {_job(node)})" if node.job else "") + (f": {detail}{writer}" if detail else "")


def _rows(label: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    return [("" if number else label, text) for number, text in enumerate(texts)]


def _incidents(incidents: Sequence[Incident]) -> list[tuple[str, str]]:
    return _rows("Incident", [f"{one.id} ({one.state}): {one.title}" for one in incidents])


def job_json(story: JobStory) -> dict[str, Any]:
    """Attempts and incidents are named by their ids."""
    steps = [
        asdict(step) | {"start": iso_time(step.start), "attempt": step.attempt and step.attempt.id}
        for step in story.steps
    ]
    return asdict(story) | {"steps": steps} | _shared_json(story)


def dag_json(story: DagStory) -> dict[str, Any]:
    troubles = [{"nodes": [node.name for node in one.nodes], "waiting": one.waiting} for one in story.troubles]
    return asdict(story) | {"nodes": to_builtins(story.nodes), "troubles": troubles} | _shared_json(story)


def _shared_json(story: JobStory | DagStory) -> dict[str, Any]:
    return {"as_of": iso_time(story.as_of) if story.as_of else None, "incidents": [one.id for one in story.incidents]}
