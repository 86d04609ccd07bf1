"""Held jobs and commands in SQL."""

from schemas.records import Command, OwnerJobs
from tests.store.samples import AWKWARD, incident


def test_an_incident_keeps_its_commands_and_held_jobs(store, unique_name):
    pool = unique_name
    commands = (
        Command(stage="check", purpose="Look", host=None, shell="sh", text=AWKWARD),
        Command(stage="recover", purpose="Release", host="submit1", shell="cmd", text="condor_release 12.0"),
    )
    held = incident(pool, held_jobs=3, held_owners=(OwnerJobs("ann", 2), OwnerJobs(None, 1)), commands=commands)
    store.write([held], 1)
    assert store.incidents(pool=pool) == [held]
    sql = """SELECT held_jobs, held_owners[1].owner, held_owners[2].owner, command.host, command.text
        FROM incidents ARRAY JOIN commands AS command WHERE pool = {pool:String} ORDER BY command.stage"""
    assert store.query(sql, {"pool": pool}).rows == [
        (3, "ann", None, None, AWKWARD),
        (3, "ann", None, "submit1", "condor_release 12.0"),
    ]
