"""Retry loops: too slow for any period's score to see, so they are found by counting."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from pipeline.detect.observe.culprits import Culprit, culprits_of
from pipeline.detect.observe.failures import BY_TIME, Failure, Failures
from pipeline.detect.score.runs import runs
from pipeline.detect.score.storms import Storm
from pipeline.settings.detect import DetectSettings


def loops(left: list[Failure], failures: Failures, known: Collection[str], settings: DetectSettings) -> Iterator[Storm]:
    """The loops among failures that are in no storm. `known` jobs were looping when their failures were forgotten."""
    by_job: dict[str, list[Failure]] = defaultdict(list)
    for failure in left:
        if failure.trial == "start" and failure.job and not failure.waiting:
            by_job[failure.job].append(failure)
    for job, own in by_job.items():
        retries = failures.retries.at((own[0].family, job))
        if len(retries) < settings.loop_attempts and job not in known:
            continue
        for run in runs(sorted(retries.values(), key=BY_TIME), settings.loop_gap):
            enough = run[settings.loop_attempts - 1 :]
            since = next((each.time for each in enough if each.time - run[0].time >= settings.loop_duration), None)
            members = [failure for failure in own if run[0].time <= failure.time <= run[-1].time]
            if members and (since or job in known):
                yield Storm(_culprit(members[0], job), members, since or members[0].time, loop=True)


def _culprit(failure: Failure, job: str) -> Culprit:
    """The job, unless its cause allows only a server or one other culprit, whose victim it then is."""
    possible = [culprit for culprit in culprits_of(failure) if culprit.kind != "site"]
    only = [culprit for culprit in possible if len(possible) == 1 or culprit.kind == "file_server"]
    return Culprit("job", job) if Culprit("job", job) in possible or not only else only[0]
