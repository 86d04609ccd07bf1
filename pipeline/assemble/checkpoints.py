"""Finds a job's checkpoints, which no log names in every release: they are uploads after which the job goes on."""

from pipeline.assemble.effects import learn, unlearn
from schemas.halves import Half

# Last output, and an upload that fails or is broken off, are followed by the attempt's end sooner than this.
_GOES_ON = 3  # seconds


def note_checkpoint(half: Half, time: float, seconds: float) -> None:
    learn(half, checkpointed=time, checkpoint_seconds=round(half.facts.get("checkpoint_seconds", 0.0) + seconds, 3))


def judge_upload(half: Half, time: float) -> None:
    """On the submit side, at the first news of the attempt after an upload."""
    if half.upload and time - half.upload[0] > _GOES_ON:
        note_checkpoint(half, *half.upload)
    half.upload = None


def note_process(half: Half, time: float) -> None:
    """The starter has started a process: the job, a helper, or the job again after it exited to save its state."""
    exited = half.facts.get("job_ended")
    if not half.ran:
        learn(half, job_started=time)
    elif half.job_ended and exited is not None and (half.exit_code or half.exit_signal):
        if not any(fault.cause == "checkpoint_failed" and fault.time >= exited for fault in half.faults):
            note_checkpoint(half, time, time - exited)
        unlearn(half, "job_ended")
