"""A small pool's bad day, with figures that can be worked out by hand. It ends now."""

import time

from schemas.records import Delivery, Finding, HostStatus, Membership
from tests.store.samples import DAY, attempt, batch, failure, incident

HOUR = 3600
NOW = int(time.time())
STORM = NOW // 60 * 60 - 1200
SERVER = "\\\\files1"
TOOL = '\\\\files1\\tools\\it\'s "new"\\'
INPUT = "\\\\files1\\data\\in.dat"
SKEW = 5400  # exec1's clock is ahead


def records(pool):
    return [*_storm(pool), *_other_trouble(pool), *_pipeline(pool), *_lines(pool)]


def _storm(pool):
    """Three jobs fail twice each within a minute, reading from a file server that has done this before."""
    for number in range(6):
        failed = failure(
            pool,
            f"storm{number}",
            STORM + 10 * number,
            job=f"12.{number % 3}",
            execute_host=f"exec{number % 2 + 1}",
            starter_pid=5200 + number,
            clock_offset=0 if number % 2 else SKEW,
            owner="alice",
            cause="file_server",
            summary="the file server drops connections",
            error=f"errno 64 after {number} blocks",
            next_step="Check the server.",
            suspects=("file", "file_server"),
            file=TOOL if number < 4 else INPUT,
            seconds_lost=600,
        )
        yield failed
        yield Membership(pool=pool, attempt_id=failed.id, incident_id="early" if number < 2 else "storm")
    same = {"kind": "file_server", "key": SERVER, "cause": "file_server"}
    times = {"first_failure": STORM + 2.25, "opened": STORM + 42.25, "last_failure": STORM + 52.25}
    told = {"evidence": ("6 of 6 failed",), "ruled_out": ("exec1: others fail too",), "next_step": "Check the server."}
    yield incident(pool, "storm", attempts=6, jobs=3, aliases=("early",), sample=failed, **same, **times, **told)
    yield incident(pool, "early", state="merged", **times)
    yield incident(pool, "before", attempts=9, resolution="It works again.", **same, **_resolved(NOW - 20 * DAY))
    yield Delivery(pool=pool, incident_id="early", target="rt", state="open", updated=NOW, url="https://rt/7")
    yield Delivery(pool=pool, incident_id="storm", target="jira", state="failed", updated=NOW, error="401")


def _other_trouble(pool):
    disk = {"cause": "disk_full", "error": "No space left", "suspects": ("execute_host",), "file": None, "owner": "bob"}
    for number in range(5):  # a black hole, and one that was repaired
        yield failure(
            pool,
            f"hole{number}",
            STORM + 120 * (number + 1),
            job=f"20.{number}",
            execute_host="exec8",
            execute_version="25.0.1",
            **disk,
        )
        yield failure(
            pool,
            f"was{number}",
            NOW - 30 * HOUR + 120 * number,
            job=f"19.{number}",
            execute_host="exec9",
            execute_version="24.0.1",
            **disk,
        )
    yield incident(pool, "repaired", kind="execute_host", key="exec9", cause="disk_full", **_resolved(NOW - 30 * HOUR))
    for number in range(4):
        started = NOW - (number + 2) * HOUR - 900
        done = {"outcome": "completed", "ended": started + 60, "ran": True, "logs": ("shadow",)}
        done["execute_version"] = "24.0.1"
        yield attempt(
            pool, f"done{number}", started, submit_host="submit1", job=f"30.{number}", execute_host="exec9", **done
        )
    for number in range(6):  # a job that never starts
        loop = {"job": "77.0", "execute_host": "exec3", "owner": "carol", "file": "/home/carol/in", "seconds_lost": 30}
        yield failure(pool, f"loop{number}", NOW - (number + 2) * HOUR, error="No such file", side="user", **loop)
    yield incident(pool, "loop", kind="job", key="submit1#77.0", **_resolved(NOW - 7 * HOUR) | {"state": "withdrawn"})
    yield Membership(pool=pool, attempt_id="loop5", incident_id="loop")
    busy = {"submit_host": "submit2", "cause": "shadow_unresponsive", "suspects": ("submit_host",), "file": None}
    yield failure(pool, "busy", STORM - 600, execute_host="exec4", **busy)
    place = {"submit_host": "submit2", "job": "40.0", "execute_host": "exec5", "slot": "slot1_7"}
    yield attempt(pool, "waiting", NOW - 10 * HOUR, disconnected_since=NOW - 900, **place)


def _resolved(first):
    times = {"first_failure": first, "opened": first + 480, "last_failure": first + 483, "resolved": first + HOUR}
    return {"state": "resolved", **times}


def _pipeline(pool):
    live = {"pool": pool, "heartbeat_interval": HOUR}
    yield HostStatus(host="submit1", last_heard=NOW - 10, lag_bytes=4096, **live)
    yield HostStatus(host="exec1", last_heard=NOW - 20, clock_offset=SKEW, **live)
    yield HostStatus(host="exec5", last_heard=NOW - 4 * HOUR, **live)
    yield Finding(pool=pool, id="gap", kind="gap", host="exec2", time=STORM, message="lost", start=100, end=350)


def _lines(pool):
    """Job 12.0 ran first on exec1 and then on exec2. On exec1, other jobs had the slot in the same seconds."""

    def log(host, stream, lines):
        seconds, jobs, pids, texts = map(list, zip(*lines, strict=True))
        daemon, slot = ("shadow", None) if stream == "ShadowLog" else ("starter", stream.partition(".")[2] or None)
        times = [(STORM + second + (SKEW if host == "exec1" else 0)) * 1000 for second in seconds]
        named = {"host": host, "stream": stream, "file_id": stream, "daemon": daemon, "slot": slot}
        parsed = [text != "garbage" for text in texts]
        return batch(pool, range(len(lines)), times_ms=times, jobs=jobs, pids=pids, texts=texts, parsed=parsed, **named)

    shadow = [(0, "12.0", 1, "asked"), (2, "12.1", 2, "another job"), (3, "12.0", 1, f"ERROR reading {TOOL}")]
    yield log("submit1", "ShadowLog", [*shadow, (30, "12.0", 3, "asked again"), (30, "", 0, "garbage")])
    yield log("submit2", "ShadowLog", [(-600, "12.0", 9, "same id, other schedd")])
    starter = [(0, "", 5100, "job before"), (0, "", 5200, "banner"), (1, "", 7777, "child"), (4, "", 5200, "exit")]
    yield log("exec1", "StarterLog.slot1_2", [*starter, (4, "", 5300, "job after")])
    yield log("exec1", "StarterLog.slot1_3", [(1, "", 5400, "other slot")])
    yield log("exec2", "StarterLog", [(20, "", 0, "too early"), (31, "", 0, "no pids here"), (40, "", 0, "too late")])
