"""Records for the pages' tests."""

from schemas.records import Attempt, Command, Delivery, EvidenceLine, Finding, HostStatus, Incident, Membership
from tests.store.samples import batch

START = 1_741_942_800  # 2025-03-14 09:00 UTC
HOSTILE = "</script></title></svg></textarea>\"'><img src=x onerror=\"document.title='owned'\">{{7*7}}&amp;\\\x1b\u202e"
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
COMMAND = "condor_release -constraint 'ClusterId == 12 && Owner != \"<b>\"'  -name ap1"


def attempt(pool, number, cause=None, **changes):
    time = START + number * 10
    fields = {"pool": pool, "id": f"{pool}-{number}", "started": time, "outcome": "completed", "job": f"{number}.0"}
    fields |= {"submit_host": "ap1", "execute_host": f"exec{number % 4}", "logs": ("shadow",), "ended": time + 5}
    if cause:
        lines = (
            EvidenceLine("shadow", time, f"symptom {number}"),
            EvidenceLine("starter", time, f"cause {number}", True),
        )
        fields |= {"outcome": "failed", "cause": cause, "failed_at": time, "lines": lines, "seconds_lost": 60.0}
    return Attempt(**{**fields, **changes})


def incident(pool, **changes):
    fields = {"pool": pool, "id": f"{pool}-i1", "kind": "execute_host", "key": "exec1", "cause": "scratch_full"}
    fields |= {"title": "exec1 has a full disk", "state": "open", "sample": attempt(pool, 1, "scratch_full")}
    fields |= {"commands": (Command(stage="recover", purpose="Release", host=None, shell="sh", text=COMMAND),)}
    return Incident(**{**fields, "first_failure": START, "last_failure": START + 1000, "opened": START, **changes})


def busy_pool(pool):
    """Of 400 attempts, the 100 on exec1 fail of one cause and are an incident's, and 4 on exec0 fail of another."""
    causes = ["scratch_full" if n % 4 == 1 else "input_missing" if n % 100 == 0 else None for n in range(400)]
    return [
        *(attempt(pool, number, cause, owner=f"user{number % 2}") for number, cause in enumerate(causes)),
        *(Membership(pool=pool, attempt_id=f"{pool}-{n}", incident_id=f"{pool}-i1") for n in range(1, 100, 4)),
        incident(pool),
        HostStatus(pool=pool, host="ap1"),
    ]


def hostile_pool(pool):
    """Every text that a log or a person can choose is markup."""
    texts = ("owner", "execute_host", "site", "slot", "summary", "file", "error", "next_step", "dag_node")
    more = {"lines": (EvidenceLine("shadow", START, HOSTILE, True),), "codes": (HOSTILE,), "shadow_pid": 4100}
    failed = attempt(pool, 0, HOSTILE, **dict.fromkeys(texts, HOSTILE), **more, job="12.0", dag_job="7.0")
    storm = incident(
        pool,
        **dict.fromkeys(("id", "key", "cause", "title", "next_step", "resolution"), HOSTILE),
        **dict.fromkeys(("job_ids", "owners", "execute_hosts", "files", "evidence"), (HOSTILE,)),
        sample=failed,
    )
    ticket = {"target": HOSTILE, "state": "open", "updated": 0, "ticket_id": HOSTILE, "url": "javascript:1"}
    return [
        failed,
        storm,
        Membership(pool=pool, attempt_id=failed.id, incident_id=HOSTILE),
        Finding(pool=pool, id="f", kind="gap", host=HOSTILE, time=START, message=HOSTILE),
        Delivery(pool=pool, incident_id=HOSTILE, **ticket),
        batch(pool, [0], START, host="ap1", texts=[HOSTILE]),
    ]
