"""When daylight saving ends, logs in local time give what the same logs give in UTC."""

import re
from datetime import UTC, datetime
from random import Random
from zoneinfo import ZoneInfo

import pytest

from pipeline.cli.main import main
from pipeline.text import iso_time
from schemas.records import Finding
from schemas.sources import source_of
from tests.core.delivery import Core, chunk, cut_up, interleave, read_chunks

CHICAGO = ZoneInfo("America/Chicago")


def in_chicago(piece):
    def convert(found):
        time = datetime.strptime(found[0].decode(), "%m/%d/%y %H:%M:%S").replace(tzinfo=UTC)
        return time.astimezone(CHICAGO).strftime("%m/%d/%y %H:%M:%S").encode()

    return piece._replace(
        data=re.sub(rb"(?m)^\d\d/\d\d/\d\d \d\d:\d\d:\d\d", convert, piece.data), timezone=CHICAGO.key
    )


def facts(core):
    return sorted(
        (one.job, one.started, one.ended, one.outcome, one.cause, one.failed_at, one.logs, one.clock_offset)
        for one in core.attempts()
    )


@pytest.mark.parametrize(("seed", "runtime"), [(4, "60m"), (5, "90m"), (6, "40m")])
def test_quiet_starter_logs_take_the_hour_from_the_other_logs(tmp_path, seed, runtime):
    options = f"--slots 32 --duration 4h --runtime {runtime} --seed {seed} --skewed 0 --start 2026-11-01T05:00"
    assert main(["simulate", str(tmp_path / "pool"), *options.split(), "--release", "23.9"]) == 0
    chunks = [one for one in read_chunks(tmp_path / "pool" / "logs") if source_of(one.stream).form == "lines"]
    local, random = [in_chicago(piece) for piece in chunks], Random(seed)
    expected = facts(Core().feed(*chunks))
    assert len(expected) > 60
    for delivery in (local, interleave(cut_up(local, random, 40), random)):
        core = Core().feed(*delivery)
        assert facts(core) == expected
        assert not [record for record in core.history if isinstance(record, Finding)]


@pytest.mark.parametrize(("read_at", "started"), [("07:20:06", "07:20:05"), ("06:20:06", "06:20:05")])
def test_a_line_just_written_takes_the_hour_from_its_hosts_clock(read_at, started):
    line = "11/01/26 01:20:05 (12.3) (4532): Request to run on slot1@exec1 <192.0.2.20:9618> was ACCEPTED"
    clock = datetime.fromisoformat(f"2026-11-01T{read_at}Z").timestamp()
    written = chunk("submit1", "ShadowLog", line, clock=clock, timezone=CHICAGO.key)
    (attempt,) = Core().feed(written, received=clock).attempts()
    assert iso_time(attempt.started) == f"2026-11-01T{started}Z"
