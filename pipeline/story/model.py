"""The shapes of a story. Times are UTC epoch seconds, and all text may quote a log, so it is untrusted."""

from typing import Literal

from msgspec import Struct

from schemas.records import Attempt, Incident

JobState = Literal["idle", "running", "held", "completed", "removed", "unknown"]
# `unseen` is time of which the logs do not tell, as before the one run that a history keeps.
StepKind = Literal["submitted", "waiting", "attempt", "held", "released", "unseen", "finished", "removed"]
# `running` is an attempt that goes on or that gave the result, and `wasted` any other.
Use = Literal["waiting", "held", "wasted", "running", "unseen"]
# `blocked` waits on a node that has failed, is held or was removed; `waiting` only has not had its turn.
NodeState = Literal["failed", "held", "removed", "blocked", "running", "idle", "waiting", "done", "unknown"]
DagState = Literal["running", "stuck", "failed", "completed", "removed", "unknown"]


class Step(Struct, kw_only=True):
    """A moment or a stretch of a job's life."""

    kind: StepKind
    start: float
    text: str
    seconds: float | None = None  # None for a moment
    use: Use | None = None  # what a stretch counts as
    kept_seconds: float = 0.0  # of a wasted attempt: up to its last checkpoint, which counts as running
    goes_on: bool = False  # it had not ended by the story's `as_of`
    attempt: Attempt | None = None
    incident_id: str | None = None


class JobStory(Struct, kw_only=True):
    job: str
    submit_host: str | None
    owner: str | None
    dag_job: str | None
    dag_node: str | None
    state: JobState
    headline: str
    why: str | None  # it is held, was removed or ended badly
    cause: str | None  # of the failure that it is held or idle after, with the next
    file: str | None
    next_step: str | None
    succeeded: bool  # it completed, with exit code 0 where that is known
    as_of: float  # how far the logs go
    seconds: dict[Use, float]
    steps: list[Step]
    incidents: list[Incident]
    notes: list[str]


class Node(Struct, kw_only=True):
    name: str
    state: NodeState
    job: str | None = None  # of its latest try; of several, the one that decides its state
    tries: int = 0
    why: str | None = None
    cause: str | None = None
    file: str | None = None
    writer: str | None = None  # the node that should have written the missing `file`
    origin: str | None = None  # in words, what the DAG's files show of where that should have come from
    next_step: str | None = None


class Trouble(Struct, kw_only=True):
    """Nodes that have stopped for one reason."""

    nodes: list[Node]
    waiting: list[str] | None  # the nodes that wait on them; None without the DAG's description


class DagStory(Struct, kw_only=True):
    name: str | None  # its description's file
    job: str | None  # DAGMan's own
    submit_host: str | None
    state: DagState
    headline: str
    next_step: str | None
    as_of: float
    counts: dict[NodeState, int]
    wasted_seconds: float
    troubles: list[Trouble]
    nodes: list[Node]
    incidents: list[Incident]
    notes: list[str]
