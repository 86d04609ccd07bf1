"""The part of the second schema that divides the time for which slots were claimed into classes."""

from schemas.migrations.ddl import MAYBE_NUMBER, MAYBE_TIME, MAYBE_WORD, Column

NEW_IN_ATTEMPTS = [
    Column("job_started", MAYBE_TIME, "When the job's own process started, or else when its input was in place"),
    Column("checkpointed", MAYBE_TIME, "When it last saved a checkpoint"),
    Column("checkpoint_seconds", MAYBE_NUMBER, "How long it took to upload its checkpoints"),
    Column("reconnected", MAYBE_TIME, "When it last recovered from a disconnect"),
    Column("claim_ended", MAYBE_TIME, "When both sides were done with it, or else its last trace"),
    Column("open_on", MAYBE_WORD, "Set while it holds its slot: the host whose logs will tell the end"),
    Column("eviction", MAYBE_WORD, "Why it was evicted or removed, as an id such as drained or preempted"),
]
