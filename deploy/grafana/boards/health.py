from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana import widgets as w
from deploy.grafana.variables import IN_POOL
from deploy.grafana.widgets import STARTED_IN_RANGE

_UNPARSED = f"log_lines WHERE {IN_POOL} AND NOT parsed AND $__timeFilter(time)"


def build() -> Dashboard:
    panels = [
        w.number(
            "Lag",
            f"""
            SELECT dateDiff('second', min(newest), now()) AS seconds
            FROM (SELECT max(last_heard) AS newest FROM hosts WHERE {IN_POOL} GROUP BY pool)""",
            "The age of the newest line or heartbeat that has come all the way to ClickHouse, in the slowest pool.",
            width=4,
            unit="s",
            red_from=300,
        ),
        w.number(
            "Not yet shipped",
            f"SELECT sum(lag_bytes) AS bytes FROM hosts WHERE {IN_POOL}",
            "Written by HTCondor and not yet in Kafka, as of each host's last heartbeat.",
            width=4,
            unit="bytes",
        ),
        w.number(
            "Silent shippers",
            f"SELECT countIf(silent) AS hosts FROM hosts WHERE {IN_POOL}",
            "Hosts that have missed three heartbeats.",
            width=4,
            red_from=1,
        ),
        w.number(
            "Gaps",
            f"SELECT count() AS gaps FROM gaps WHERE {IN_POOL} AND $__timeFilter(time)",
            "Stretches of log that were lost in the time range.",
            width=4,
            red_from=1,
        ),
        w.number(
            "Unparsed lines",
            f"SELECT count() AS lines FROM {_UNPARSED}",
            "Lines without a readable header. A few are normal: some messages span several lines.",
            width=4,
        ),
        w.number(
            "Pairing rate",
            f"""
            SELECT countIf(has(logs, 'shadow') AND has(logs, 'starter')) / nullIf(count(), 0) AS rate
            FROM attempts WHERE {STARTED_IN_RANGE}""",
            "Attempts with both a shadow's and a starter's half. It is low where few execute hosts have a shipper.",
            width=4,
            unit="percentunit",
        ),
        w.rows(
            "Shippers",
            f"""
            SELECT host, multiIf(silent, 'silent', last_heard IS NULL, 'not live', 'live') AS state, last_heard,
                lag_bytes, clock_offset, condor_version, shipper_version, pool
            FROM hosts WHERE {IN_POOL}
            ORDER BY silent DESC, lag_bytes DESC, abs(clock_offset) DESC, host LIMIT 500""",
            "The silent first, then the lagging, then those with wrong clocks.",
            columns={
                "state": w.coloured(silent="red", live="green"),
                "lag_bytes": w.in_unit("bytes"),
                "clock_offset": w.in_unit("s"),
            },
        ),
        w.bars(
            "Pairing",
            f"""
            SELECT $__timeInterval(started) AS time, toString(pair_confidence) AS label, count() AS attempts
            FROM attempts WHERE {STARTED_IN_RANGE}
            GROUP BY time, label ORDER BY time""",
            "A rise in unpaired attempts means that one side's logs are not arriving.",
            colours={"certain": "green", "likely": "blue", "ambiguous": "orange", "unpaired": "red"},
        ),
        w.rows(
            "Unparsed lines by log",
            f"""
            SELECT host, stream, count() AS lines, argMax(text, (time, offset)) AS latest FROM {_UNPARSED}
            GROUP BY host, stream ORDER BY lines DESC, host, stream LIMIT 50""",
            "A log with very many probably has its own DEBUG_TIME_FORMAT.",
            width=12,
        ),
        w.rows(
            "Gaps and other findings",
            f"""
            SELECT time, host, kind, active, message, pool FROM findings
            WHERE {IN_POOL} AND ($__timeFilter(time) OR active AND kind != 'gap')
            ORDER BY time DESC, id LIMIT 500""",
            "Those from the time range, and those that still hold.",
            width=12,
        ),
        w.rows(
            "Tickets that did not get through",
            f"""
            SELECT updated, target, state, tries, error, url, incident_id, pool, from_ms, to_ms FROM tickets
            LEFT JOIN (SELECT pool AS its_pool, id, {w.INCIDENT_RANGE} FROM incidents) AS own
                ON pool = its_pool AND incident_id = id
            WHERE {IN_POOL} AND state IN ('failed', 'retrying') ORDER BY updated DESC LIMIT 200""",
            "Deliveries that have failed for good, or are being retried.",
            width=12,
            columns={**w.TICKET_STYLES, "incident_id": w.ATTEMPT_LINKS["incident_id"], **w.RANGE_COLUMNS},
        ),
    ]
    return w.board("health", "Pipeline health", panels)
