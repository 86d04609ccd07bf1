"""The second schema: what event logs and job histories tell of an attempt, and daemons' starts and stops."""

from schemas.migrations import v1, v1_columns, v2_hours, v2_jobs
from schemas.migrations.ddl import (
    FLAG,
    INTEGER,
    MAYBE_INTEGER,
    MAYBE_NUMBER,
    MAYBE_TEXT,
    MAYBE_TIME,
    MAYBE_WORD,
    TEXT,
    TEXTS,
    TIME,
    WORD,
    Column,
    add_columns,
    record_table,
    view,
)

_NEW_IN_ATTEMPTS = [
    Column("node", MAYBE_INTEGER, "The node of a parallel job"),
    Column("site", MAYBE_WORD, "The slot's site, where job ads record it"),
    Column("pilot", MAYBE_TEXT, "The pilot's name: the middle of slot1@glidein_41_999@wn7"),
    Column("cpus", MAYBE_INTEGER, "CPUs that the slot had, or else that the job asked for"),
    Column("gpus", MAYBE_INTEGER, "GPUs, likewise"),
    Column("memory_mb", MAYBE_INTEGER, "Memory, likewise"),
    Column("accounting_group", MAYBE_WORD, "The job's accounting group"),
    Column("dag_job", MAYBE_TEXT, "The DAGMan job that submitted it, such as 7.0"),
    Column("dag_node", MAYBE_TEXT, "Its node's name in that DAG"),
    Column("container_image", MAYBE_TEXT, "The image that it runs in"),
    Column("input_files", TEXTS, "Its first 32 inputs, as whole paths and URLs"),
    Column("hold_reason", MAYBE_TEXT, "Why it was held, as condor_q shows it"),
    Column("eviction_reason", MAYBE_TEXT, "Why it was evicted"),
    Column("doubt", MAYBE_WORD, "What its sources cannot tell, and the file or setting that would"),
    Column("queue_seconds", MAYBE_NUMBER, "Idle before this attempt, since it was submitted, released or last ran"),
    Column("input_seconds", MAYBE_NUMBER, "How long its input transfer took"),
    Column("input_bytes", MAYBE_INTEGER, "The size of its input"),
    Column("input_queue_seconds", MAYBE_NUMBER, "Its input's wait in the transfer queue"),
    Column("output_seconds", MAYBE_NUMBER, "How long its output transfer took"),
    Column("output_bytes", MAYBE_INTEGER, "The size of its output"),
    Column("output_queue_seconds", MAYBE_NUMBER, "Its output's wait in the transfer queue"),
    Column("transferring_since", MAYBE_TIME, "Set while a transfer is queued or under way"),
    Column("job_ended", MAYBE_TIME, "When the job's own process ended"),
    Column("slot_freed", MAYBE_TIME, "When the starter was gone"),
    Column("lost_contact", MAYBE_TIME, "When the disconnect began that it did not survive"),
    Column("submit_version", MAYBE_WORD, "HTCondor's version on the submit host at that time"),
    Column("execute_version", MAYBE_WORD, "HTCondor's version on the execute host at that time"),
    *v2_hours.NEW_IN_ATTEMPTS,
]
_ATTEMPTS = [*v1_columns.ATTEMPTS, *_NEW_IN_ATTEMPTS]

_LOG_LINES = [
    column._replace(comment="The source, such as shadow, starter, events or epochs")
    if column.name == "daemon"
    else column
    for column in v1_columns.LOG_LINES
]

_DAEMON_CHANGES = [
    v1_columns.POOL,
    Column("id", TEXT, "The same on every run over the same logs"),
    Column("host", WORD, "The daemon's host"),
    Column("daemon", WORD, "master, schedd, startd, or another that the master runs"),
    Column("kind", WORD, "started, upgraded, reconfigured, draining, stopping, stopped or died"),
    Column("time", TIME, "By the host's own clock"),
    Column("condor_version", MAYBE_WORD, "The version that started"),
    Column("previous_version", MAYBE_WORD, "The version before an upgrade"),
]

_NEW_IN_INCIDENTS = [
    Column("fault_may_remain", FLAG, "Whether it is resolved only because failures stopped, with no success since"),
    Column("disconnected", INTEGER, "Of its attempts, those that have not failed yet, but wait for a reconnect"),
    Column("path_hosts", TEXTS, "The hosts that have the culprit, if it is a local path"),
    Column("last_ended", MAYBE_TIME, "When its last attempt ended"),
    Column("sites", TEXTS, "Sites at which its attempts failed; capped"),
    Column("without_owner", INTEGER, "Its attempts whose owner no log names"),
    Column("without_site", INTEGER, "Its attempts whose site no log names"),
    *v2_jobs.NEW_IN_INCIDENTS,
]
_INCIDENTS = [*v1_columns.INCIDENTS, *_NEW_IN_INCIDENTS]
_NEW_IN_HOSTS = [Column("stamp_error", MAYBE_NUMBER, "The stamp of a line just appended minus its arrival, in seconds")]
_NEW_IN_TICKETS = [Column("reason", MAYBE_TEXT, "Why the incident has no ticket of its own")]

# A position is committed once an insert has returned, so the insert, and any merge of its rows, must be on the disk.
_FLUSHED = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
_TABLES = (
    *("line_extents", "attempt_places", "stored_lines", "stored_attempts", "stored_memberships", "stored_incidents"),
    *("stored_findings", "stored_hosts", "stored_tickets", "stored_silences", "stored_daemon_changes"),
    *v2_jobs.TABLES,
)

_NEW_IN_FINDINGS = [Column("key", MAYBE_TEXT, "The directory, site or host that waiting slots have in common")]

STATEMENTS = [
    add_columns("stored_findings", _NEW_IN_FINDINGS, 2),
    add_columns("stored_incidents", _NEW_IN_INCIDENTS, 2),
    add_columns("stored_hosts", _NEW_IN_HOSTS, 2),
    add_columns("stored_tickets", _NEW_IN_TICKETS, 2),
    add_columns("stored_attempts", _NEW_IN_ATTEMPTS, 2),
    record_table("stored_daemon_changes", _DAEMON_CHANGES, "pool, id"),
    *v2_jobs.STATEMENTS,
    *(f"ALTER TABLE {table} MODIFY SETTING {_FLUSHED}" for table in _TABLES),
    view("attempts", "Each activation of a job on a slot", _ATTEMPTS, v1.ATTEMPTS_IN_INCIDENTS),
    view("incidents", "Storms and retry loops", _INCIDENTS, "stored_incidents FINAL WHERE state != 'merged'"),
    view("hosts", "Each host whose logs were read", [*v1_columns.HOSTS, *_NEW_IN_HOSTS], "stored_hosts FINAL"),
    view(
        "tickets",
        "Each incident's ticket at each target",
        [*v1_columns.TICKETS, *_NEW_IN_TICKETS],
        "stored_tickets FINAL",
    ),
    view(
        "findings",
        "Trouble with a host, its logs or its slots",
        [*v1_columns.FINDINGS, *_NEW_IN_FINDINGS],
        "stored_findings FINAL",
    ),
    view("log_lines", "Every log line, once", _LOG_LINES, "stored_lines FINAL WHERE NOT superseded"),
    view("daemon_changes", "Daemons' starts, stops and upgrades", _DAEMON_CHANGES, "stored_daemon_changes FINAL"),
]
