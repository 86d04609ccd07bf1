"""Seeded pools of storms, noise and revisions, delivered in different ways."""

from random import Random

import pytest
from msgspec.structs import replace

from pipeline.detect import throttle
from pipeline.detect.observe import readers
from schemas.records import Incident
from tests.detect.support import (
    BROKEN,
    DISK,
    LOST,
    MISSING,
    START,
    STORAGE,
    UNKNOWN,
    Run,
    attempt,
    failure,
    status,
)

SPAN = 9000
HOSTS = [f"exec{n}" for n in range(5)]
SUBMITS = ["submit1", "submit2"]
FILES = ["/data/a/x", "/data/a/y", "/data/b/z", r"\\fs\s\A", r"\\FS\s\a", r"\\fs\t\b", "out.dat"]
ERRORS = ["Odd state red in the pump", "Odd state blue in the pump", "Odd thing of a new kind"]


def histories(random):
    """For each attempt or host, its versions in order."""

    def anywhere():
        return {"on": random.choice(HOSTS), "submit": random.choice(SUBMITS), "cluster": random.randrange(4)}

    def any_failure(at, how, **fixed):
        file = random.choice(FILES) if how in (MISSING, STORAGE) else None
        return failure(at, how, **{**anywhere(), "file": file, "error": random.choice(ERRORS), **fixed})

    kinds = [MISSING, STORAGE, DISK, LOST, BROKEN, UNKNOWN]
    finals = [attempt(random.uniform(0, SPAN), outcome="completed", ran=True, **anywhere()) for _ in range(150)]
    finals[::2] = [replace(each, input_files=(FILES[n % len(FILES)],)) for n, each in enumerate(finals[::2])]
    finals += [any_failure(random.uniform(0, SPAN), random.choice(kinds)) for _ in range(25)]
    for _ in range(6):
        how, start, length = random.choice(kinds), random.uniform(0, SPAN), random.choice((60, 600, 2000))
        fixed = random.choice([{"on": random.choice(HOSTS)}, {"submit": "submit1"}, {"file": random.choice(FILES)}])
        finals += [any_failure(start + random.uniform(0, length), how, **fixed) for _ in range(random.randint(4, 20))]
        if random.random() < 0.5:
            times = [start + random.uniform(0, length) for _ in range(20)]
            finals += [attempt(at, outcome="completed", ran=True, **anywhere() | fixed) for at in times]
    finals += [any_failure(n * 700, BROKEN, job="9.0", submit="submit2") for n in range(random.randint(6, 12))]
    for _ in range(3):  # several hosts lost at once, while other jobs may run on
        start, hosts = random.uniform(0, SPAN), random.sample(HOSTS, random.randint(2, 5))
        source = random.choice([{}, {"submit": "submit1"}])
        for host in hosts * random.randint(2, 7):
            finals.append(any_failure(start + random.uniform(0, 90), LOST, on=host, seconds_lost=900, **source))
        for _ in range(random.choice((0, 12))):
            ended = START + start + random.uniform(0, 900)
            finals.append(attempt(start - 900, ended=ended, outcome="completed", **anywhere() | {"submit": "submit2"}))
    result = [[status(host, at) for at in range(0, random.randrange(1, 2 * SPAN), 3000)] for host in HOSTS + SUBMITS]
    for final in finals:
        if final.ran and random.random() < 0.5:  # a long job, whose end is news for few of the periods that it ran in
            final = replace(final, started=final.started - 3000)
        shifted = final.started + random.choice((0, 0, 700))
        drafts = [
            replace(final, outcome="unknown", ran=random.choice((None, True)), ended=None),
            replace(final, outcome="unknown", ended=None, logs=("shadow",), input_files=()),
            replace(final, outcome="failed", failed_at=shifted, **random.choice(kinds)),
            replace(final, outcome="completed", started=shifted),
        ]
        last = replace(final, superseded=random.random() < 0.05)
        result.append([*random.sample(drafts, random.choice((0, 0, 1, 2))), last])
    return result


def deliver(random, versions):
    """Any interleaving that keeps each history in order, in batches of any size."""
    turns = [history for history in map(iter, versions) for _ in range(history.__length_hint__())]
    random.shuffle(turns)
    records = [next(history) for history in turns]
    while records:
        size = random.choice((1, 1, 5, 40))
        yield records[:size]
        records = records[size:]


@pytest.fixture(autouse=True)
def throttled(monkeypatch, seed):
    """Odd seeds postpone most of the work, as a huge storm would."""
    if seed % 2:
        monkeypatch.setattr(throttle, "FREE", 10)
        monkeypatch.setattr(throttle, "PER_FAILURE", 0)
        monkeypatch.setattr(readers, "POPULAR", 1)


@pytest.mark.parametrize("seed", range(25))
def test_order_batches_and_revisions_do_not_change_the_result(seed):
    random = Random(seed)
    versions = histories(random)
    expected = Run().feed([history[-1] for history in versions]).finish()
    assert expected.incidents
    run = Run().feed(*deliver(random, versions)).finish()
    assert run.outcome() == expected.outcome()

    incidents, members = run.outcome()
    assert {incident.id: incident.attempts for incident in incidents} == {
        id_: list(members.values()).count(id_) for id_ in set(members.values())
    }
    aliases = [alias for each in run.by_id.values() for alias in each.aliases]
    assert sorted(aliases) == sorted(id_ for id_, each in run.by_id.items() if each.state == "merged")


@pytest.mark.parametrize("seed", range(100, 110))
def test_a_restart_at_any_point_changes_no_output(seed):
    random = Random(seed)
    batches = list(deliver(random, histories(random)))
    limit = random.choice((100, 100_000))
    restarted = Run(saved={}, max_attempts=limit)
    for batch in batches:
        restarted.feed(batch).restart()
    steady = Run(max_attempts=limit).feed(*batches)
    assert restarted.finish().output == steady.finish().output
    assert any(isinstance(record, Incident) for record in steady.output)
