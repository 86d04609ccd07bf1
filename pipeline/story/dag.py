"""Tells which nodes of a DAG have stopped, why, and what waits on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from pipeline.story.job import Narrator
from pipeline.story.model import DagState, DagStory, JobStory, Node, NodeState, Trouble
from pipeline.story.plan import DagRun, Plan
from pipeline.story.writers import Writers
from pipeline.text import counted
from schemas.jobs import JobEvent
from schemas.records import Attempt

MAX_TROUBLES = 50  # kinds; the nodes of all further ones make one more
MAX_TRACED = 100  # missing inputs whose writer is looked for
_STOPPED: tuple[NodeState, ...] = ("failed", "held", "removed")
_ORDER: tuple[NodeState, ...] = get_args(NodeState)
# Of a node's several jobs, the first of these decides. DAGMan removes the others when one fails.
_DECIDING: tuple[NodeState, ...] = ("failed", "held", "running", "idle", "removed", "unknown", "done")
_STANDS: dict[DagState, str] = {
    "running": "is running",
    "stuck": "is stuck",
    "failed": "has failed",
    "completed": "has completed",
    "removed": "was removed",
    "unknown": "has no job in the queue",
}


def tell_dag(
    narrator: Narrator,
    attempts: Iterable[Attempt],
    events: Iterable[JobEvent],
    run: DagRun,
    plan: Plan | None = None,
) -> DagStory:
    """The records are of one DAG's nodes, and may include DAGMan's own. Without files, `run` needs only `job`."""
    stories = list(job_stories(narrator, attempts, events))
    own = next((story for story in stories if story.job == run.job), None)
    # A dagman.out keeps the earlier runs too, whose jobs have lower numbers.
    jobs = [one for one in stories if one.dag_node and (not run.job or _cluster(one.job) > _cluster(run.job))]
    nodes = _nodes(jobs, run, plan)
    counts = Counter(node.state for node in nodes)
    state = _state(counts, run, own, knows_all=plan is not None or run.total == len(nodes))
    name = " ".join(filter(None, ("DAG", run.name, run.job and (f"(job {run.job})" if run.name else run.job))))
    tally = ", ".join(f"{counts[one]:,} {one}" for one in _ORDER if counts[one])
    unseen = max(0, (run.total or 0) - len(nodes))
    tally = f"Of {counted(len(nodes) + unseen, 'node')}: {tally}{f', {unseen:,} without a job' * bool(unseen)}."
    incidents = {incident.id: incident for story in jobs for incident in story.incidents}
    return DagStory(
        name=run.name,
        job=run.job,
        submit_host=next((story.submit_host for story in stories if story.submit_host), None),
        state=state,
        headline=f"{name if name != 'DAG' else 'The DAG'} {_STANDS[state]}. {tally if nodes else 'No node has run.'}",
        next_step=_next_step(state, run, counts),
        as_of=max((story.as_of for story in stories), default=0.0),
        counts={one: counts[one] for one in _ORDER if counts[one]},
        wasted_seconds=sum(story.seconds["wasted"] for story in jobs),
        troubles=_troubles(nodes, plan),
        nodes=nodes,
        incidents=list(incidents.values()),
        notes=list(_notes(counts, run, plan)),
    )


def job_stories(narrator: Narrator, attempts: Iterable[Attempt], events: Iterable[JobEvent]) -> Iterator[JobStory]:
    """One for each job of each submit host."""
    jobs: dict[tuple[str, str], tuple[list[Attempt], list[JobEvent]]] = defaultdict(lambda: ([], []))
    for attempt in attempts:
        if attempt.job:
            jobs[attempt.job, attempt.submit_host or ""][0].append(attempt)
    # An attempt may know its submit host from a line that the event's own log lacks.
    hosts = Counter(job for job, _ in jobs)
    only_host = {job: host for job, host in jobs if hosts[job] == 1}
    for event in events:
        jobs[event.job, event.submit_host or only_host.get(event.job, "")][1].append(event)
    for _, records in sorted(jobs.items(), key=lambda item: (_cluster(item[0][0]), len(item[0][0]), item[0])):
        yield narrator.job(*records)


def _cluster(job: str) -> int:
    cluster = job.partition(".")[0]
    return int(cluster) if cluster.isdecimal() else 0


def _nodes(jobs: Sequence[JobStory], run: DagRun, plan: Plan | None) -> list[Node]:
    by_node: dict[str, list[JobStory]] = defaultdict(list)
    for story in jobs:
        by_node[story.dag_node or ""].append(story)
    names = dict.fromkeys([*(plan.nodes if plan else ()), *by_node, *run.verdicts])
    nodes = {name: _node(name, by_node.get(name, []), run) for name in names}
    if plan:
        begun = [name for name, node in nodes.items() if node.state != "waiting"]
        stopped = [name for name, node in nodes.items() if node.state in _STOPPED]
        passed = [*plan.done, *plan.ancestors(begun), *(plan.nodes if run.ended == "completed" else ())]
        marks: tuple[tuple[NodeState, list[str]], ...] = (("done", passed), ("blocked", plan.descendants(stopped)))
        for state, marked in marks:
            for name in marked:
                if name in nodes and nodes[name].state == "waiting":
                    nodes[name].state = state
        _trace_inputs(nodes.values(), Writers(plan))
    return list(nodes.values())


def _node(name: str, jobs: Sequence[JobStory], run: DagRun) -> Node:
    tries = {_cluster(story.job) for story in jobs}
    node = Node(name=name, state="waiting", tries=len(tries))
    if jobs:
        last_try = max(tries)
        latest = [story for story in jobs if _cluster(story.job) == last_try]
        story = min(latest, key=lambda one: _DECIDING.index(_node_state(one)))
        node.state, node.job, node.why = _node_state(story), story.job, story.why
        node.cause, node.file, node.next_step = story.cause, story.file, story.next_step
    if verdict := run.verdicts.get(name):
        if verdict.state != "failed" or node.state not in _STOPPED:
            node.why, node.next_step, node.cause, node.file = verdict.why, verdict.next_step, None, None
        node.state = verdict.state
    if node.state not in _STOPPED:
        node.next_step = None
    return node


def _node_state(story: JobStory) -> NodeState:
    return story.state if story.state != "completed" else "done" if story.succeeded else "failed"


def _trace_inputs(nodes: Iterable[Node], writers: Writers) -> None:
    lacking = [node for node in nodes if node.cause == "input_missing" and node.file]
    for node in lacking[:MAX_TRACED]:
        if origin := writers.origin(node.name, node.file or ""):
            node.writer, node.origin = origin.writer, origin.words
            node.next_step = origin.next_step or node.next_step


def _troubles(nodes: Sequence[Node], plan: Plan | None) -> list[Trouble]:
    kinds: dict[object, list[Node]] = {}
    for node in sorted((node for node in nodes if node.state in _STOPPED), key=lambda node: _ORDER.index(node.state)):
        kind = node.state, node.why
        kinds.setdefault(kind if kind in kinds or len(kinds) < MAX_TROUBLES else None, []).append(node)
    blocked = {node.name for node in nodes if node.state == "blocked"}
    return [
        Trouble(
            nodes=alike,
            waiting=[name for name in plan.descendants(one.name for one in alike) if name in blocked] if plan else None,
        )
        for alike in kinds.values()
    ]


def _state(counts: Counter[NodeState], run: DagRun, own: JobStory | None, knows_all: bool) -> DagState:
    if run.ended:
        return run.ended
    if own and own.state in ("completed", "removed"):
        return "removed" if own.state == "removed" else "completed" if own.succeeded else "failed"
    if counts["running"] or counts["idle"]:
        return "running"
    if counts["held"] or (own and own.state == "held"):
        return "stuck"
    if run.has_log or own:
        return "running"
    if counts["failed"] or counts["removed"]:
        return "failed"
    return "completed" if knows_all and counts["done"] == counts.total() else "unknown"


def _next_step(state: DagState, run: DagRun, counts: Counter[NodeState]) -> str | None:
    if state == "failed" and run.error and not any(counts[one] for one in _STOPPED):
        return f"Correct what DAGMan reports, and submit the DAG again: {run.error}"
    again = f"condor_submit_dag {run.name or 'FILE'} again"
    if state in ("failed", "removed") and run.rescue_written:
        return f"Once the causes are fixed, run {again}: with {run.rescue_written} it repeats no node that is done."
    if not counts["held"] or state in ("failed", "removed"):
        return None
    release = f"condor_release -constraint 'DAGManJobId == {_cluster(run.job)}'" if run.job else "condor_release them"
    later = f" Failed nodes run only after DAGMan has ended and you run {again}." * bool(counts["failed"])
    return f"DAGMan waits for held nodes. Once their causes are fixed, {release}.{later}"


def _notes(counts: Counter[NodeState], run: DagRun, plan: Plan | None) -> Iterator[str]:
    if not plan and any(counts[one] for one in _STOPPED):
        yield (
            f"`condorscope explain {run.name or 'FILE.dag'}` in the DAG's folder would show what waits on these nodes, "
            "and which parent should have written a missing input."
        )
    if not run.has_log:
        yield "Without its dagman.out, a failed PRE script or submission does not show, nor a retry that is still due."
