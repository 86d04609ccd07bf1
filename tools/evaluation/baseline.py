"""The alarm that a site would write in an afternoon: five failures on one file in ten minutes."""

from collections import defaultdict
from typing import NamedTuple

THRESHOLD, WINDOW = 5, 600
REARM = 4500  # as long as an incident can be reopened, so that the two flap alike


class Alarm(NamedTuple):
    kind: str
    key: str
    cause: str
    first_failure: float
    last_failure: float
    announced: float


def count_per_file(failures):
    by_file = defaultdict(list)
    for attempt in sorted(failures, key=lambda attempt: attempt.failed_at):
        if attempt.file:
            runs = by_file[attempt.pool, attempt.file]
            if not runs or attempt.failed_at - runs[-1][-1].failed_at > REARM:
                runs.append([])
            runs[-1].append(attempt)
    for (_, file), runs in by_file.items():
        for run in runs:
            pairs = zip(run, run[THRESHOLD - 1 :], strict=False)
            if fifth := next((last for first, last in pairs if last.failed_at - first.failed_at <= WINDOW), None):
                times = run[0].failed_at, run[-1].failed_at, fifth.failed_at
                yield Alarm("file", file, fifth.cause, *times)
