"""What must be equal between a disturbed run and an undisturbed one."""

from collections import Counter

from pipeline.tickets.entries import Ticket

# Aliases are the ids that an incident had on the way, which depend on the order of arrival. All else must be equal.
VIEWS = {
    "log_lines": "SELECT pool, host, stream, file_id, offset, time, job, pid, parsed, text FROM log_lines",
    "attempts": "SELECT * FROM attempts",
    "incidents": "SELECT * EXCEPT aliases FROM incidents WHERE state != 'withdrawn'",
    "job_events": "SELECT * FROM job_events",
    "held_jobs": "SELECT * FROM held_jobs",
    "daemon_changes": "SELECT * FROM daemon_changes",
    "gaps": "SELECT host, stream, start, end FROM gaps",
}


def count_lines(store):
    return store.query("SELECT count() FROM log_lines").rows[0][0]


def omissions(store, pool):
    """What the undisturbed run lacks of the simulation. Two runs that lack the same would compare as equal."""
    stored = set(store.query("SELECT DISTINCT host, stream FROM log_lines").rows)
    yield from (f"no line of {stream} from {host}" for host, stream in sorted(pool.streams - stored))
    if (attempts := store.query("SELECT count() FROM attempts").rows[0][0]) != pool.attempts:
        yield f"{attempts} attempts, not {pool.attempts}"
    if not store.incidents():
        yield "no incident"


def compare_views(disturbed, undisturbed):
    """For each view: its name, its rows in the undisturbed store, and the differences."""
    for name, sql in VIEWS.items():
        columns, expected = undisturbed.query(sql)
        yield name, len(expected), differences(columns, disturbed.query(sql).rows, expected)


def _text(value):
    """ClickHouse gives one Bool column as false or as 0, depending on whether it has restarted."""
    return str(int(value) if isinstance(value, bool) else value)


def differences(columns, found, expected):
    found, expected = (Counter(tuple(map(_text, row)) for row in rows) for rows in (found, expected))
    extra, missing = list((found - expected).elements()), list((expected - found).elements())
    said = []
    for row in missing[:200]:
        nearest = max(extra[:2000], key=lambda other: sum(map(str.__eq__, row, other)), default=None)
        changed = [item for item in zip(columns, nearest or row, row, strict=True) if item[1] != item[2]]
        if nearest and len(changed) < len(columns) / 3:
            extra.remove(nearest)
            said.append(f"{row[:5]} has " + "; ".join(f"{name} {has}, not {want}" for name, has, want in changed))
        else:
            said.append(f"missing: {row}")
    return said + [f"missing: {row}" for row in missing[200:]] + [f"extra: {row}" for row in extra]


def ticket_faults(store, tracker, lasting):
    """How the tickets differ from one per incident, in its state. `lasting` adds extra tickets, which stay."""
    due, extra, unclaimed = [], [], list(tracker.tickets)
    for incident in store.incidents():
        keys = [
            Ticket(target="", pool=incident.pool, incident_id=id, admitted=0).key
            for id in (incident.id, *incident.aliases)
        ]
        own = [ticket for ticket in tracker.tickets if any(key in ticket.body for key in keys)]
        unclaimed = [ticket for ticket in unclaimed if not any(ticket is one for one in own)]
        still_open, wanted = sum(not ticket.closed for ticket in own), int(incident.state != "withdrawn")
        if len(own) > wanted:
            extra.append(f"{len(own)} tickets for an incident that is {incident.state}: {incident.title}")
        if len(own) < wanted:
            due.append(f"no ticket: {incident.title}")
        elif still_open != (incident.state == "open"):
            due.append(f"{still_open} open tickets for an incident that is {incident.state}: {incident.title}")
    extra += [f"a ticket of no incident: {ticket.title}" for ticket in unclaimed]
    return due + extra if lasting else due
