"""A made-up incident, for test tickets and for trying a site's template."""

from schemas.records import Attempt, Command, EvidenceLine, Incident, OwnerJobs, derive_id

COMMAND = 'condor_q -constraint "JobStatus == 5 && ClusterId < 2 && member(ProcId, {0,1})"'


def example_incident(now: float, pool: str = "default") -> Incident:
    path = r"\\files.example.org\tools\new\run.exe"
    error = f"ReliSock::put_file: Failed to open file {path}, errno = 2."
    sample = Attempt(
        pool=pool,
        id=derive_id("example attempt", now),
        started=now - 2,
        submit_host="submit.example.org",
        job="1.0",
        execute_host="exec.example.org",
        slot="slot1",
        outcome="failed",
        logs=("shadow", "starter"),
        cause="test",
        summary="this is a test ticket, and nothing is wrong",
        error=error,
        lines=(
            EvidenceLine("shadow", now - 1, error, deciding=True),
            EvidenceLine("starter", now, "Failed to transfer files"),
        ),
    )
    return Incident(
        pool=pool,
        id=derive_id("example incident", now),
        kind="file",
        key=path,
        cause="test",
        title="This is a test ticket from condorscope: every name and figure in it is made up",
        state="open",
        first_failure=now - 60,
        last_failure=now,
        opened=now,
        side="storage",
        attempts=5,
        jobs=1,
        hosts=1,
        job_ids=("submit.example.org#1.0",),
        execute_hosts=("exec.example.org",),
        submit_hosts=("submit.example.org",),
        files=(path,),
        held_jobs=1,
        held_owners=(OwnerJobs("user", 1),),
        commands=(
            Command(stage="check", purpose="List the held job", host=sample.submit_host, shell="sh", text=COMMAND),
        ),
        next_step="Check that the right people got this, and that the path and the command arrived unchanged.",
        sample=sample,
    )
