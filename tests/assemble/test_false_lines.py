"""A job's text may hold line breaks. What follows them is no line of the daemon's, and no less secret."""

import pytest

from pipeline.assemble.step import Assembler
from pipeline.state import State
from shippers.mask import mask
from tests.core.delivery import SETTINGS, Core, chunk

LOST = 'ERROR "Can no longer talk to condor_starter <192.0.2.20:9618>" at line 1 in file x'
MISSING = "ReliSock::put_file_with_permissions(): Failed to stat file '{}': No such file or directory (errno: 2)"
HELD = "Job 2.0 going into Hold state (code 3,0): {}"


def attempt(stamp, job, pid, host, *messages, status=112):
    request = f"Request to run on slot1@{host} <192.0.2.20:9618> was ACCEPTED"
    messages = request, *messages, f"**** condor_shadow (condor_SHADOW) pid {pid} EXITING WITH STATUS {status}"
    return "".join(f"{stamp} ({job}) ({pid}): {message}\n" for message in messages)


def storm(stamp):
    return "".join(attempt(stamp, f"9.{n}", 900 + n, "good.example.org", LOST, status=4) for n in range(6))


def shadow_log(message, date="03/02/26"):
    """Job 1.0 runs throughout, and job 3.0 comes after the message."""
    start, end = attempt("@", "1.0", 100, "exec1", status=100).splitlines(keepends=True)
    text = start.replace("@", f"{date} 05:00:00", 1) + attempt(f"{date} 06:00:20", "2.0", 200, "exec1", message)
    text += attempt(f"{date} 06:01:00", "3.0", 300, "exec1", MISSING.format("/data/b"))
    return chunk("submit1", "ShadowLog", text + end.replace("@", f"{date} 07:00:00", 1))


def times(log):
    return [(one.job, one.started, one.ended) for one in Core().feed(log).attempts()]


def test_lines_inside_a_file_name_make_no_attempts():
    assert times(shadow_log(MISSING.format(f"/home/eve/x\n{storm('03/02/26 06:00:20')}"))) == times(shadow_log(HELD))


@pytest.mark.parametrize(
    ("date", "stamp"),
    [("03/02/26", "12/25/36 06:00:20"), ("03/02/26", "03/01/26 06:00:20"), ("03/02", "12/25 06:00:20")],
)
def test_lines_of_another_time_inside_a_hold_reason_move_nothing(date, stamp):
    assert times(shadow_log(HELD.format(f"x\n{storm(stamp)}"), date)) == times(shadow_log(HELD, date))


def test_lines_inside_a_reason_in_the_schedd_log_make_no_attempts():
    text = """
        06:00:00 (pid:5) SetAttribute received invalid attribute value '"x
        06:00:00 (pid:5) Started shadow for job 9.0 on slot1@good <192.0.2.20:9618> for eve, (shadow pid = 900)
        06:00:00 (pid:5) Shadow pid 900 for job 9.0 exited with status 4
        (by user eve)"' for job 2.0, ignoring
        06:30:00 (pid:5) Started shadow for job 3.0 on slot1@exec1 <192.0.2.21:9618> for ann, (shadow pid = 300)
    """
    assert [job for job, *_ in times(chunk("submit1", "SchedLog", text))] == ["3.0"]


def test_false_lines_in_two_messages_cannot_hide_the_true_ones_between():
    false = "x\n03/02/26 06:00:20 (9.0) (900): Hold state"
    text = attempt("03/02/26 06:00:20", "2.0", 200, "exec1", HELD.format(false))
    text += attempt("03/02/26 06:20:00", "3.0", 300, "exec1", LOST)
    text += attempt("03/02/26 06:40:00", "2.1", 201, "exec1", HELD.format(false))
    assert [job for job, *_ in times(chunk("submit1", "ShadowLog", text))] == ["2.0", "3.0", "2.1"]


def test_a_false_line_is_stored_as_written_under_its_messages_time():
    log = shadow_log(HELD.format(f"x\n{storm('12/25/36 06:00:20')}"))
    lines = Assembler(SETTINGS, State(), keep_lines=True).apply(log).lines
    assert lines.texts == log.data.decode().splitlines()
    assert lines.times_ms == sorted(lines.times_ms)
    assert "9.0" not in lines.jobs


def test_arguments_that_go_on_in_later_chunks_are_masked():
    assembler, stored = Assembler(SETTINGS, State(), keep_lines=True), []
    for line in (b"03/02/26 06:00:00 About to exec run.sh 'a", b"hunter2", b"", b"b'", b"03/02/26 06:00:01 Done", b"c"):
        piece = chunk("exec1", "StarterLog.slot1", "", data=mask(line + b"\n"), offset=None)
        stored += assembler.apply(piece).lines.texts
    assert stored[1:] == ["*******", "", "**", "03/02/26 06:00:01 Done", "c"]
