"""What the ShadowLog and the SchedLog have in common: halves keyed by the shadow's pid, and found by job."""

from functools import cached_property

from pipeline.assemble.log import Log
from schemas.halves import Half

MAX_EARLIER_PIDS = 8


class SubmitLog(Log):
    @cached_property
    def _pid_of_job(self) -> dict[str, str]:
        return {}

    def restore(self, key: str, half: Half) -> None:
        super().restore(key, half)
        if half.job and not half.closed:
            self._pid_of_job[half.job] = key

    def restore_packed(self, key: str, job: str | None) -> None:
        super().restore_packed(key, job)
        self._pid_of_job[job or ""] = key

    def forget(self, key: str) -> None:
        self._release(key)
        super().forget(key)

    def running(self, job: str) -> tuple[str, Half] | None:
        """The pid and half of the job's open attempt."""
        pid = self._pid_of_job.get(job, "")
        half = self.halves.get(pid)
        return (pid, half) if half and half.job == job and not half.closed else None

    def begin(self, pid: str, job: str, time: float, start_seen: bool) -> Half:
        if earlier := self.running(job):
            self.close(*earlier)
        self._release(pid)
        half = self.open(pid, time, start_seen)
        half.job, half.pid = job, int(pid)
        self._pid_of_job[job] = pid
        return half

    def hand_over(self, old_pid: str, pid: str) -> Half:
        """After a schedd restart, a new shadow carries on the same attempt."""
        self._release(pid)
        half = self.move(old_pid, pid)
        half.pid, half.earlier_pids = int(pid), (*half.earlier_pids, int(old_pid))[-MAX_EARLIER_PIDS:]
        self._pid_of_job[half.job or ""] = pid
        return half

    def _release(self, pid: str) -> None:
        if (half := self.halves.get(pid)) and self._pid_of_job.get(half.job or "") == pid:
            del self._pid_of_job[half.job or ""]
