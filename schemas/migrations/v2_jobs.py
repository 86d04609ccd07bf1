"""The part of the second schema on held jobs, and on the commands that an incident comes with."""

from schemas.migrations.ddl import INTEGER, Column

_OWNER = "Tuple(owner Nullable(String), jobs Int64)"
_COMMAND = "Tuple(stage String, purpose String, host Nullable(String), shell String, text String)"

NEW_IN_INCIDENTS = [
    Column("held_jobs", INTEGER, "Its jobs that are on hold now for one of its failures"),
    Column(
        "held_owners",
        f"Array({_OWNER})",
        "Whose they are, most first; capped",
        f"JSONExtract(record, 'held_owners', 'Array({_OWNER})')",
    ),
    Column(
        "commands",
        f"Array({_COMMAND})",
        "What to run to check, stop and recover, in order; a NULL host is any with HTCondor's tools",
        f"JSONExtract(record, 'commands', 'Array({_COMMAND})')",
    ),
]
