from msgspec.structs import replace

from pipeline.reports.incident import describe_incident, list_incidents
from schemas.records import EvidenceLine
from tests.detect.support import MISSING, detect, failures

LINES = (
    EvidenceLine("shadow", 0, "Request to run was ACCEPTED"),
    EvidenceLine("shadow", 1, "cannot stat /data/ref.fa", deciding=True),
    EvidenceLine("starter", 1, "File transfer failed (status=0)."),
    EvidenceLine("starter", 2, "All jobs have exited"),
)


def incident(**fields):
    common = {"file": "/data/ref.fa", "owner": "ann", "on": "e1", "next_step": "Restore it.", "seconds_lost": 900}
    return detect(failures(6, MISSING, **{**common, "lines": LINES, **fields})).incidents[0]


def test_the_block_gives_culprit_time_impact_both_sides_and_the_next_step():
    lines = describe_incident(incident()).splitlines()
    assert lines[:5] == [
        "6 attempts failed reading /data/ref.fa on submit1: why",
        "  Culprit    file /data/ref.fa on submit1",
        "  Cause      input_missing (at fault: user)",
        "  When       from 2026-03-02 08:00:00 UTC, for 25 s",
        "  Impact     6 attempts of 6 jobs (ann) on 1 execute host; 1.5 slot-hours lost",
    ]
    after = next(number for number, line in enumerate(lines) if line.startswith("  Incident"))
    assert lines[after + 1].startswith("  Check      See whether the path is there")
    assert lines[after + 2].strip() == "namei -l /data/ref.fa"
    assert lines[after - 3 : after] == [
        "             shadow:  cannot stat /data/ref.fa",
        "             starter: File transfer failed (status=0).",
        "  Next step  For file /data/ref.fa: Restore it.",
    ]


def test_a_missing_side_is_named():
    assert "no log of the execute side" in describe_incident(incident(lines=LINES[:2], logs=("shadow",)))


def test_an_event_log_alone_speaks_for_the_submit_side():
    held = EvidenceLine("events", 1, "Transfer input files failure", deciding=True)
    text = describe_incident(incident(lines=(held,), logs=("events",)))
    assert "events:  Transfer input files failure" in text
    assert "no log of the submit side" not in text


def test_log_text_cannot_steer_the_terminal():
    hostile = replace(incident(file="/data/\x1b[2J\nx"), pool="\x07")
    for text in (describe_incident(hostile), list_incidents([hostile])):
        assert r"/data/\x1b[2J\nx" in text
        assert not {"\x1b", "\x07"} & set(text)
