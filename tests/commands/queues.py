"""Failures that end in holds, and HTCondor's own ClassAd library to say which jobs a command would touch."""

import shlex
from importlib.util import find_spec

from schemas.jobs import JobEvent
from tests.detect.support import MISSING, START, failure
from tests.support import require

HOST = "submit1"


def event(kind, at, job, source="events", host=HOST, **fields):
    place = {"pool": "default", "submit_host": host, "source": source, "stream": source}
    return JobEvent(kind=kind, time=START + at, job=job, turn=round(at), **place, **fields)


def held(at, job, how=MISSING, file="/data/ref.fa", code=13, reason="why", submit=HOST, **fields):
    """An attempt that fails, and the event log's word on the hold."""
    attempt = failure(at, how, job=job, file=file, submit=submit, held=True, hold_reason=reason, **fields)
    return [attempt, event("held", at, job, host=submit, reason=reason, hold_code=code)]


def storm(jobs, at=0, every=1, **fields):
    return [record for number, job in enumerate(jobs) for record in held(at + number * every, job, **fields)]


def texts(incident, program):
    return [command.text for command in incident.commands if command.text.startswith(program)]


def job_ad(job, status=5, code=13, at=0, **more):
    cluster, proc = map(int, job.split("."))
    ad = {"ClusterId": cluster, "ProcId": proc, "JobStatus": status, "EnteredCurrentStatus": int(START + at), **more}
    return ad | ({"HoldReasonCode": code} if status == 5 else {})


def picked(lines, ads):
    """The jobs among these ads that the lines' constraints are true of."""
    require(find_spec("classad2"), "HTCondor's Python package is not installed")
    import classad2 as classad

    split = map(shlex.split, lines)
    constraints = [words[-1 if words[0] == "sh" else words.index("-constraint") + 1] for words in split]
    test = classad.ExprTree(" || ".join(f"({constraint})" for constraint in constraints) or "false")
    return {f"{ad['ClusterId']}.{ad.get('ProcId')}" for ad in ads if test.eval(classad.ClassAd(ad)) is True}
