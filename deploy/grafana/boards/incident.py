from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import variables as v
from deploy.grafana import widgets as w
from deploy.grafana.variables import IN_POOL
from deploy.grafana.widgets import HOURS_LOST

_ID = v.value("incident")
# An id from before a merge still finds the incident; no id at all finds the newest.
_CHOSEN = f"""(
            SELECT pool, id FROM incidents
            WHERE {IN_POOL} AND (id = {_ID} OR has(aliases, {_ID}) OR {_ID} = '' AND state != 'withdrawn')
            ORDER BY opened DESC, id, pool LIMIT 1)"""
_INCIDENT = f"incidents WHERE (pool, id) IN {_CHOSEN}"
# The time condition only lets ClickHouse skip other days.
_MEMBER = f"""(pool, incident_id) IN {_CHOSEN}
            AND failed_at BETWEEN (SELECT min(first_failure) - INTERVAL 1 HOUR FROM {_INCIDENT})
                AND (SELECT max(last_failure) + INTERVAL 1 HOUR FROM {_INCIDENT})"""


def build() -> Dashboard:
    panels = [
        w.rows(
            "Incident",
            f"""
            SELECT title, state, severity, first_failure, last_failure, attempts, jobs, hosts,
                round(slot_hours_lost, 2) AS `slot-hours lost`, held_jobs AS held, `taken by`, pool, id
            FROM incidents {w.WHO_HAS_IT} WHERE (pool, id) IN {_CHOSEN}""",
            "The one that is chosen above. A former id can be typed there too.",
            height=4,
            columns={"title": w.WRAPPED, "state": w.coloured(open="red", resolved="green")},
        ),
        w.rows(
            "Evidence",
            f"""
            SELECT item.1 AS about, item.2 AS text
            FROM (
                SELECT arrayJoin(arrayConcat(
                    [('Culprit', concat(replaceAll(kind, '_', ' '), ' ', key)), ('Cause', toString(cause))],
                    arrayMap(sentence -> ('Evidence', sentence), evidence),
                    arrayMap(sentence -> ('Ruled out', sentence), ruled_out),
                    [('Next step', ifNull(next_step, '')), ('Resolution', ifNull(resolution, ''))])) AS item
                FROM {_INCIDENT})
            WHERE text != ''""",
            "Why this culprit, and what to do.",
            width=12,
            columns={"text": w.WRAPPED},
        ),
        w.failures(
            "Course",
            "submit_host",
            f"$__timeFilter(failed_at) AND {_MEMBER}",
            "Its failures in the time range, by submit host.",
        ),
        w.rows(
            "Commands",
            f"""
            SELECT step.stage AS stage, step.purpose AS purpose, ifNull(step.host, 'any host') AS `run on`,
                step.shell AS shell, step.text AS command
            FROM (SELECT arrayJoin(commands) AS step FROM {_INCIDENT})""",
            "What to run, in order. Copy a command from its cell's inspector, which shows it unchanged.",
            columns={"purpose": w.WRAPPED, "command": w.INSPECTED},
        ),
        w.rows(
            "Held jobs by owner",
            f"""
            SELECT held.owner AS owner, held.jobs AS jobs, pool
            FROM (SELECT pool, arrayJoin(held_owners) AS held FROM {_INCIDENT})""",
            "Its jobs that are on hold now.",
            width=8,
            height=6,
            columns={"owner": w.link("owners", owner="owner")},
        ),
        w.rows(
            "Answers",
            f"""
            SELECT time, action, author, text, if((pool, incident_id) IN {_CHOSEN}, 'this', 'earlier') AS incident
            FROM answers
            WHERE incident = 'this'
                OR action = 'note' AND (pool, kind, key) IN (SELECT pool, kind, key FROM {_INCIDENT})
            ORDER BY time DESC, id LIMIT 200""",
            "Its acknowledgements, notes and disputes, and the notes on other incidents with its culprit.",
            width=16,
            height=6,
            columns={"text": w.WRAPPED},
        ),
        w.rows(
            "One attempt, from both sides",
            f"""
            SELECT fromUnixTimestamp64Milli(toInt64(JSONExtractFloat(line, 'time') * 1000), 'UTC') AS time,
                JSONExtractString(line, 'daemon') AS daemon, JSONExtractString(line, 'text') AS text,
                if(JSONExtractBool(line, 'deciding'), 'yes', '') AS deciding
            FROM (SELECT arrayJoin(JSONExtractArrayRaw(ifNull(sample, ''), 'lines')) AS line FROM {_INCIDENT})""",
            "The lines that explain a typical failure, on the submit host's clock.",
            columns={"text": w.WRAPPED},
        ),
        w.rows(
            "Affected jobs",
            f"""
            SELECT job, submit_host, max(owner) AS owner, count() AS failures, uniqExact(execute_host) AS hosts,
                {HOURS_LOST}, max(failed_at) AS latest, argMax(file, failed_at) AS file, pool
            FROM attempts WHERE {_MEMBER}
            GROUP BY pool, submit_host, job ORDER BY failures DESC, submit_host, job LIMIT 1000""",
            "The 1,000 with most failures, whatever the time range.",
            height=10,
            columns={"job": w.TO_JOB, "file": w.TO_FILE},
        ),
        w.rows(
            "Tickets",
            f"""
            SELECT target, state, ticket_id, url, updated, error FROM tickets
            WHERE (pool, incident_id) IN (SELECT pool, arrayJoin(arrayPushBack(aliases, id)) FROM {_INCIDENT})
            ORDER BY target, updated DESC""",
            "Its ticket at each target, and those of incidents merged into it.",
            width=12,
            height=6,
            columns=w.TICKET_STYLES,
        ),
        w.rows(
            "Same culprit",
            f"""
            SELECT id, first_failure, cause, attempts, resolution, pool, {w.INCIDENT_RANGE} FROM incidents
            WHERE state != 'withdrawn' AND (pool, id) NOT IN {_CHOSEN}
                AND (pool, kind, key) IN (SELECT pool, kind, key FROM {_INCIDENT})
            ORDER BY first_failure DESC LIMIT 50""",
            "Other incidents that blamed it.",
            width=12,
            height=6,
            columns={"id": w.link("incident", w.OWN_RANGE, incident="id"), **w.RANGE_COLUMNS},
        ),
    ]
    return w.board("incident", "Incident", panels, [v.incidents()])
