from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import widgets as w
from deploy.grafana.widgets import HOURS_LOST, IN_POOL

_ID = w.value("incident")
# An id from before a merge still finds the incident; no id at all finds the newest.
_CHOSEN = f"""(
            SELECT id FROM incidents
            WHERE {IN_POOL} AND (id = {_ID} OR has(aliases, {_ID}) OR {_ID} = '' AND state != 'withdrawn')
            ORDER BY opened DESC, id LIMIT 1)"""
_INCIDENT = f"incidents WHERE {IN_POOL} AND id IN {_CHOSEN}"
# The time condition only lets ClickHouse skip other days.
_MEMBER = f"""{IN_POOL} AND incident_id IN {_CHOSEN}
            AND failed_at BETWEEN (SELECT min(first_failure) - INTERVAL 1 HOUR FROM {_INCIDENT})
                AND (SELECT max(last_failure) + INTERVAL 1 HOUR FROM {_INCIDENT})"""


def build() -> Dashboard:
    panels = [
        w.rows(
            "Incident",
            f"""
            SELECT title, state, severity, first_failure, last_failure, attempts, jobs, hosts,
                round(slot_hours_lost, 2) AS `slot-hours lost`, id
            FROM {_INCIDENT}""",
            "The one whose id is in the box above, or else the pool's newest.",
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
                {HOURS_LOST}, max(failed_at) AS latest, argMax(file, failed_at) AS file
            FROM attempts WHERE {_MEMBER}
            GROUP BY submit_host, job ORDER BY failures DESC, submit_host, job LIMIT 1000""",
            "The 1,000 with most failures, whatever the time range.",
            height=10,
            columns={"job": w.TO_JOB, "file": w.TO_FILE},
        ),
        w.rows(
            "Tickets",
            f"""
            SELECT target, state, ticket_id, url, updated, error FROM tickets
            WHERE {IN_POOL} AND incident_id IN (SELECT arrayJoin(arrayPushBack(aliases, id)) FROM {_INCIDENT})
            ORDER BY target, updated DESC""",
            "Its ticket at each target, and those of incidents merged into it.",
            width=12,
            height=6,
            columns=w.TICKET_STYLES,
        ),
        w.rows(
            "Same culprit",
            f"""
            SELECT id, first_failure, cause, attempts, resolution, {w.INCIDENT_RANGE} FROM incidents
            WHERE {IN_POOL} AND state != 'withdrawn' AND id NOT IN {_CHOSEN}
                AND (kind, key) IN (SELECT kind, key FROM {_INCIDENT})
            ORDER BY first_failure DESC LIMIT 50""",
            "Other incidents that blamed it.",
            width=12,
            height=6,
            columns={"id": w.link("incident", w.OWN_RANGE, incident="id"), **w.RANGE_COLUMNS},
        ),
    ]
    return w.board("incident", "Incident", panels, {"incident": "Incident id"})
