"""A shipper may cut an event log anywhere between two lines."""

import pytest

from pipeline.assemble.step import Assembler
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.raw import Chunk

LINES = [
    b"001 (012.003.000) 2026-03-02 08:00:00 Job executing on host: <192.0.2.20:9618>\n",
    b"\tSlotName: slot1@exec1.example.org\n",
    b"...\n",
    b"005 (014.000.000) 2026-03-02 08:10:00 Job terminated.\n",
    b"\t(1) Normal termination (return value 0)\n",
    b"...\n",
]


def stored(*parts):
    assembler, offset, rows = Assembler(Settings(), State(), keep_lines=True), 0, []
    for data in map(b"".join, parts):
        lines = assembler.apply(Chunk("default", "ap1", "EventLog", "f", offset, data, 1_772_440_000)).lines
        rows += zip(lines.offsets, lines.times_ms, lines.jobs, strict=True)
        offset += len(data)
    return rows


@pytest.mark.parametrize("cut", range(1, len(LINES)))
def test_an_events_lines_have_its_job_and_time_wherever_it_is_cut(cut):
    assert [job for *_, job in stored(LINES)] == ["12.3"] * 3 + ["14.0"] * 3
    assert stored(LINES[:cut], LINES[cut:]) == stored(LINES)
