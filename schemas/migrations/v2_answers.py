"""People's answers to incidents, and silences by owner and site."""

from schemas.migrations.ddl import FLAG, INTEGER, MAYBE_TEXT, TEXT, TIME, WORD, Column, add_columns, record_table, view
from schemas.migrations.v1_columns import POOL, SILENCES

_ANSWERS = [
    POOL,
    Column("id", TEXT, "The answer's own id"),
    Column("incident_id", TEXT, "The incident's current id"),
    Column("action", WORD, "ack, unack, note or dispute"),
    Column("time", TIME, "When it was given"),
    Column("author", TEXT, "Who gave it"),
    Column("text", MAYBE_TEXT, "What they wrote"),
    Column("kind", WORD, "The incident's culprit kind at that time"),
    Column("key", TEXT, "Its culprit at that time"),
    Column("cause", WORD, "Its cause at that time"),
    Column("severity", WORD, "Its severity at that time"),
    Column("first_failure", TIME, "Its earliest failure"),
    Column("hosts", INTEGER, "Its number of hosts at that time"),
    Column("reopened", INTEGER, "Its relapses until that time"),
    Column("right_kind", MAYBE_TEXT, "The culprit kind that a dispute gives; none if it was no incident"),
    Column("right_key", MAYBE_TEXT, "The culprit that a dispute gives"),
    Column("right_cause", MAYBE_TEXT, "The cause that a dispute gives"),
]
_IN_FORCE = Column("in_force", FLAG, "True for the one ack that keeps its incident quiet now")

# As `pipeline.answers.AnswerIndex`; a test compares the two.
_SEVERITIES = "['minor', 'major', 'critical']"
_WITH_THEIR_INCIDENTS = f"""(
    SELECT answer.* EXCEPT incident_id, if(current_id = '', answer.incident_id, current_id) AS incident_id,
        toBool(action = 'ack'
        AND (time, id) = maxIf((time, id), action IN ('ack', 'unack')) OVER (PARTITION BY pool, incident_id)
        AND (kind, key, cause, kind = 'execute_host' AND hosts > 1) = blame_now
        AND indexOf({_SEVERITIES}, severity) >= indexOf({_SEVERITIES}, severity_now)
        AND reopened >= reopened_now) AS in_force
    FROM stored_answers AS answer FINAL
    LEFT ANY JOIN (
        SELECT pool AS known_pool, arrayJoin(arrayPushBack(aliases, id)) AS known_id, id AS current_id,
            (kind, key, cause, kind = 'execute_host' AND hosts > 1) AS blame_now,
            severity AS severity_now, reopened AS reopened_now
        FROM stored_incidents FINAL WHERE state != 'merged'
    ) AS known ON pool = known_pool AND answer.incident_id = known_id
)"""

_NEW_IN_SILENCES = [
    Column("owner", MAYBE_TEXT, "The one user whose jobs an incident must have hit; NULL matches any"),
    Column("site", MAYBE_TEXT, "The site at which all its failures must be; NULL matches any"),
]

STATEMENTS = [
    add_columns("stored_silences", _NEW_IN_SILENCES, 2),
    view("silences", "Silences, ended ones too", [*SILENCES, *_NEW_IN_SILENCES], "stored_silences FINAL"),
    record_table("stored_answers", _ANSWERS, "id"),
    "ALTER TABLE stored_answers MODIFY SETTING "
    "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1",
    view("answers", "Acknowledgements, notes and disputes", [*_ANSWERS, _IN_FORCE], _WITH_THEIR_INCIDENTS),
]
