"""lnav, SEC and HTCondor's own reader. All do less than condorscope: they neither pair, diagnose nor store."""

import json
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

_HEADER = r"^(?<timestamp>\d\d/\d\d/\d\d \d\d:\d\d:\d\d)(?:\.\d+)? (?<body>.*)$"
_WATCHED = (
    r"Request to run on (\S+)",
    r"Initializing a \w+ shadow",
    r"Communicating with shadow (\S+)",
    r"job with ID: (\S+)",
    r"Remote job ID is (\S+)",
    r"Process exited, pid=(\d+)",
    r"EXITING WITH STATUS (\d+)",
    r"is being evicted",
    r"DoUpload: (.*)",
    r"DoDownload: (.*)",
    r"condor_read\(\)(.*)",
    r'ERROR "(.*)',
)
# A child's peak memory starts at its parent's, so a small process must do the spawning.
_MEASURE = """
import os, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1]) or None])
began = time.monotonic()
_, status, used = os.wait4(subprocess.Popen(sys.argv[2:], stdin=subprocess.DEVNULL).pid, 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, time.monotonic() - began, file=sys.stderr)
sys.exit(bool(status))
"""
_READ_EVENTS = """
import sys, htcondor2
print(sum(1 for path in sys.argv[1:] for _ in htcondor2.JobEventLog(path).events(stop_after=0)))
"""


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float  # of its largest process
    seconds: float


def cost(command, cores=None, **variables):
    """Of a command that must print something."""
    wrapped = [sys.executable, "-S", "-c", _MEASURE, str(cores or 0), *map(str, command)]
    done = subprocess.run(wrapped, env=os.environ | variables, capture_output=True, check=False)
    if done.returncode or not done.stdout:
        sys.exit(f"{command[0]} failed or found nothing: {done.stderr.decode()[-500:]}")
    return Cost(*map(float, done.stderr.split()[-3:]))


def require_peers():
    if missing := [name for name in ("lnav", "sec") if not shutil.which(name)]:
        sys.exit(f"the peers are missing: apt-get install {' '.join(missing)}")


def job_event_log(files):
    """Reads each event, and does nothing with it."""
    return cost([sys.executable, "-c", _READ_EVENTS, *files])


def lnav(log, scratch):
    """Reads each header and counts the lines that say `failed`."""
    described = {
        "regex": {"line": {"pattern": _HEADER}},
        "timestamp-format": ["%m/%d/%y %H:%M:%S"],
        "sample": [{"line": "12/25/26 06:16:18 File transfer failed (status=0)."}],
    }
    folder = scratch / "formats" / "htcondor"
    folder.mkdir(parents=True, exist_ok=True)
    schema = "https://lnav.org/schemas/format-v1.schema.json"
    (folder / "format.json").write_text(json.dumps({"$schema": schema, "htcondor_log": described}))
    query = ";SELECT count(*) FROM htcondor_log WHERE log_body LIKE '%failed%'"
    return cost(["lnav", "-I", scratch, "-n", "-c", query, log], HOME=str(scratch))


def sec(log, scratch):
    """Matches 13 patterns, and counts one of them by file in a window."""
    counting = {"type": "SingleWithThreshold", "pattern": r"reading from file (\S+):", "desc": "$1"}
    rules = [counting | {"action": "write - $1", "window": 600, "thresh": 5}]
    rules += [{"type": "Single", "pattern": pattern, "desc": "seen", "action": "none"} for pattern in _WATCHED]
    blocks = ("".join(f"{key}={value}\n" for key, value in (rule | {"ptype": "RegExp"}).items()) for rule in rules)
    (scratch / "sec.rules").write_text("\n".join(blocks))
    return cost(["sec", f"--conf={scratch / 'sec.rules'}", f"--input={log}", "--notail", "--debug=1"])
