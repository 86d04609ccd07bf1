import os
import shutil
import time
from datetime import UTC, datetime

import pytest

from schemas.raw import FULL_CHUNK, Gap
from shippers import files
from shippers.names import oldest_first, stream_of
from shippers.tail import CHUNK_BYTES, Tailer
from tests.shippers.support import append, lines, text_of, trimmed

BANNER = b"01/02/25 03:04:05 ******\n"


class Reader:
    def __init__(self, logs):
        self.ahead = 0
        self._logs, self._now = logs, time.time()
        self.tailer = Tailer(str(logs), "pool", "host", clock=lambda: self._now + self.ahead)
        self.records = []

    def poll(self):
        # No time passes after the last write, however slow the machine.
        self._now = max([self._now, *(path.lstat().st_mtime for path in self._logs.glob("*"))])
        while records := self.tailer.poll():
            self.records += records
        return text_of(self.records)

    def gaps(self):
        return [(gap.start, gap.end) for gap in self.records if isinstance(gap, Gap)]


@pytest.fixture
def reader(logs):
    return Reader(logs)


@pytest.fixture
def live(logs):
    return logs / "ShadowLog"


@pytest.fixture
def old(logs):
    return logs / "ShadowLog.old"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ShadowLog", ("ShadowLog", False)),
        ("schedlog.OLD", ("SchedLog", True)),
        ("StartLog.20250903T070501", ("StartLog", True)),
        ("ShadowLog.1", ("ShadowLog", True)),
        ("ShadowLog-20250903", ("ShadowLog", True)),
        ("StarterLog", ("StarterLog", False)),
        ("StarterLog.slot1_2.old", ("StarterLog.slot1_2", True)),
        ("StarterLog.slot1.2", ("StarterLog.slot1", True)),
        ("StarterLog.12", ("StarterLog.12", False)),
        ("StarterLog.12.3", ("StarterLog.12.3", False)),
        ("StarterLog.12.3.old", ("StarterLog.12.3", True)),
        ("history.20250314T090000", ("history", True)),
        ("startd_history", None),
        *((name, None) for name in ("UserLog", "ShadowLock", "ShadowLog.1.gz", "StarterLog.slot1.gz", "ShadowLog~")),
    ],
)
def test_names(name, expected):
    assert stream_of(name) == expected


def test_order_of_names():
    for names in (
        ["Log.old", "Log.20250101T000000", "Log.20250102T000000", "Log"],
        ["Log.10", "Log.2", "Log.1", "Log"],
    ):
        assert sorted(names[1:] + names[:1], key=oldest_first) == names


def test_a_partial_line_waits_so_that_its_secret_is_masked_whole(reader, live):
    append(live, BANNER + b"Received match <192.0.2.1:1>#13")
    assert reader.poll() == [BANNER]
    assert reader.tailer.lag_bytes() == 31
    append(live, b"83\r\n")
    assert reader.poll() == [BANNER + b"Received match <192.0.2.1:1>#****\r\n"]
    assert reader.tailer.lag_bytes() == 0


def test_arguments_that_go_on_after_a_poll_are_masked(reader, live):
    for line in (b"01/02/25 03:04:05 About to exec run.sh 'a\n", b"hunter2\n", b"b'\n", BANNER, b"other\n"):
        append(live, line)
        (text,) = reader.poll()
    assert text == b"01/02/25 03:04:05 About to exec run.sh **\n*******\n**\n" + BANNER + b"other\n"


def test_a_rotated_files_unfinished_line_is_sent_in_the_end(reader, old):
    append(old, BANNER + b"cut sho")
    assert reader.poll() == [BANNER]
    reader.ahead = 10
    assert reader.poll() == [BANNER + b"cut sho"]


def test_late_lines_in_a_renamed_file(reader, live, old):
    append(live, lines(0, 2))
    reader.poll()
    live.rename(old)
    append(live, lines(10, 2))
    reader.poll()
    append(old, lines(2, 1))
    assert reader.poll() == [lines(0, 3), lines(10, 2)]
    assert not reader.gaps()


@pytest.mark.parametrize("rotate", [os.rename, shutil.copyfile])
def test_a_new_file_that_begins_with_all_that_was_read_of_the_old(reader, live, old, rotate):
    append(live, BANNER)
    reader.poll()
    append(live, lines(0, 2))
    rotate(live, old)
    live.write_bytes(BANNER + lines(10, 5))
    assert reader.poll() == [BANNER + lines(0, 2), BANNER + lines(10, 5)]
    assert not reader.gaps()


def test_lines_written_between_the_copy_and_the_truncation(reader, live, old):
    append(live, lines(0, 3))
    shutil.copyfile(live, old)
    append(live, lines(3, 3))
    reader.poll()
    live.write_bytes(lines(10, 1))
    assert reader.poll() == [lines(0, 6), lines(10, 1)]
    assert reader.gaps() == [(len(lines(0, 6)), None)]


def test_a_truncated_file_that_has_already_outgrown_its_former_size(reader, live):
    append(live, BANNER + lines(0, 2))
    reader.poll()
    live.write_bytes(BANNER + lines(10, 9))
    assert reader.poll() == [BANNER + lines(0, 2), BANNER + lines(10, 9)]
    assert reader.gaps() == [(len(BANNER + lines(0, 2)), None)]


def test_a_rotated_file_lost_unread_is_a_gap_with_its_range(reader, live, old):
    append(old, lines(0, 4))
    append(live, lines(10, 1))
    reader.tailer.look()
    live.replace(old)
    assert reader.poll() == [lines(10, 1)]
    assert reader.gaps() == [(0, len(lines(0, 4)))]


def test_a_long_outage_keeps_a_bounded_number_of_gaps(reader, live, old):
    for number in range(150):
        append(live, lines(number, 1))
        live.replace(old)
        reader.tailer.look()
    assert reader.poll() == [lines(149, 1)]
    assert len(reader.gaps()) == 100
    assert reader.gaps()[-1] == (0, None)


@pytest.mark.parametrize(("idle_seconds", "gaps"), [(3600, 0), (1, 1)])
def test_deleting_an_idle_log_is_no_gap(reader, live, idle_seconds, gaps):
    append(live, lines(0, 2))
    reader.poll()
    reader.ahead = idle_seconds
    live.unlink()
    reader.poll()
    assert len(reader.gaps()) == gaps
    assert not reader.tailer.progress().streams


def test_an_overlong_line_is_cut_and_the_rest_is_a_gap(reader, live):
    long = b"About to exec /bin/sim " + b"s" * 3 * CHUNK_BYTES + b"\n"
    append(live, BANNER + long + lines(0, 1))
    assert reader.poll() == [BANNER + long[:23].ljust(CHUNK_BYTES - 1, b"*") + b"\n" + lines(0, 1)]
    assert reader.gaps() == [(len(BANNER) + CHUNK_BYTES, len(BANNER + long))]


def test_ids_differ_between_logs_and_come_back_without_a_checkpoint(logs):
    for number, name in enumerate(["ShadowLog.old", "ShadowLog", "SchedLog"]):
        append(logs / name, BANNER + lines(number, 1))
    first, second = Reader(logs), Reader(logs)
    first.poll()
    second.poll()
    assert len({chunk.file_id for chunk in first.records}) == 3
    assert trimmed(first.records + second.records) == trimmed(first.records)


def test_files_from_before_7_5_5_keep_their_ids_when_the_oldest_is_gone(logs, live, old):
    append(old, b"Now in new log file ShadowLog\n" + lines(0, 1))
    append(live, b"Now in new log file ShadowLog\n" + lines(1, 1))
    before = Tailer(str(logs), "pool", "host").poll()
    old.unlink()
    assert Tailer(str(logs), "pool", "host").poll() == before[1:]


def test_a_backfilled_chunk_carries_its_files_time(reader, live):
    append(live, lines(0, 1))
    then = datetime(2017, 5, 18, tzinfo=UTC).timestamp()
    os.utime(live, (then, then))
    reader.poll()
    assert reader.records[0].clock == then


def test_one_busy_log_does_not_starve_the_others(reader, logs):
    append(logs / "ShadowLog", lines(0, 50_000))
    append(logs / "SchedLog", lines(0, 50_000))
    assert {reader.tailer.poll(limit=1)[0].stream for _ in range(2)} == {"ShadowLog", "SchedLog"}


def test_what_cannot_be_read_is_reported_once_and_the_rest_goes_on(reader, logs, live, old, monkeypatch, caplog):
    def refuse_old(path, real=files.open_shared):
        if path.endswith(".old"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(files, "open_shared", refuse_old)
    append(old, lines(0, 1))
    append(logs / "SchedLog", "About to exec sim secret\n".encode("utf-16"))
    os.mkfifo(logs / "StartLog")
    (logs / "StarterLog").symlink_to("StarterLog")
    for number in (1, 2):
        append(live, lines(number, 1))
        reader.poll()
    assert [record.data for record in reader.records] == [lines(1, 1), lines(2, 1)]
    assert sorted(message.split()[0] for message in caplog.messages) == ["cannot", "skipping"]


def test_a_file_is_read_once_its_permissions_are_mended(reader, live, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    append(live, lines(0, 1))
    with monkeypatch.context() as patch:
        patch.setattr(files, "open_shared", refuse)
        assert reader.poll() == []
    live.chmod(0o640)
    reader.ahead = 100
    assert reader.poll() == [lines(0, 1)]


def test_a_directory_that_is_away_for_a_while_loses_nothing(reader, logs, live):
    append(live, lines(0, 1))
    reader.poll()
    logs.rename(logs.with_name("away"))
    reader.poll()
    logs.with_name("away").rename(logs)
    append(live, lines(1, 1))
    assert reader.poll() == [lines(0, 2)]
    assert not reader.gaps()


RECORDS = {
    "history": b'Owner = "ann"\nJobStatus = 4\n*** ProcId = 0 ClusterId = 7\n',
    "EventLog": b'{\n    "Cluster": 7,\n    "EventTime": "2026-03-02T08:00:00"\n}\n',
}


@pytest.mark.parametrize("stream", RECORDS)
def test_a_backlog_is_cut_between_records(reader, logs, stream):
    record = RECORDS[stream]
    (logs / stream).write_bytes(record * (3 * CHUNK_BYTES // len(record)))
    reader.poll()
    assert len(reader.records) > 2
    assert {len(chunk.data) % len(record) for chunk in reader.records} == {0}


@pytest.mark.parametrize("stream", RECORDS)
def test_an_unfinished_record_waits_a_moment_and_is_not_lost(reader, logs, stream):
    record = RECORDS[stream]
    beginning = record[: record.index(b"\n") + 1]
    (logs / stream).write_bytes(record + beginning)
    reader.poll()
    assert [chunk.data for chunk in reader.records] == [record]
    reader.ahead = 10
    reader.poll()
    assert [chunk.data for chunk in reader.records] == [record, beginning]


def test_a_huge_ad_does_not_make_a_backlogs_chunk_look_like_the_files_end(reader, logs):
    huge = b'Environment = "' + b"x" * 1000 + b'"\n'
    (logs / "history").write_bytes((RECORDS["history"] + huge * 300 + RECORDS["history"]) * 3)
    reader.poll()
    assert min(len(chunk.data) for chunk in reader.records[:-1]) >= FULL_CHUNK
