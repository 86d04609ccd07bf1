"""What a host's status says when its logs' stamps are not the time of day."""

import time

import pytest

from pipeline.assemble.step import Assembler
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.raw import Chunk, Heartbeat
from schemas.records import HostStatus

NOW = 1_800_000_000
VERSION = "** $CondorVersion: 23.9.6 2024-08-08 BuildID: 1 $"
HOUR, DAY = 3600, 86400


class Host:
    def __init__(self):
        self._assembler, self._offsets, self.status = Assembler(Settings(), State()), {}, None

    def write(self, stamp, at, live=True, log="ShadowLog", lines=1, text=None):
        line = time.strftime("%m/%d/%y %H:%M:%S ", time.gmtime(stamp)) + (text or VERSION) + "\n"
        data, offset = line.encode() * lines, self._offsets.get(log, 0)
        self._offsets[log] = offset + len(data)
        self._apply(Chunk("default", "ap1", log, log, offset, data, at), at if live else None)

    def beat(self, at):
        self._apply(Heartbeat("default", "ap1", "1", at, 0, 0, 30), at)

    def _apply(self, record, received):
        records = self._assembler.apply(record, received).records
        self.status = next((one for one in records if isinstance(one, HostStatus)), self.status)


@pytest.mark.parametrize("live", [True, False])
def test_a_stamp_from_the_future_is_forgotten_once_the_clock_is_put_back(live):
    host = Host()
    host.write(NOW + DAY, NOW, live)
    host.write(NOW + 4, NOW + 4, live)
    assert host.status.last_event == NOW + 4


def test_a_future_stamp_in_a_quiet_log_yields_to_a_line_appended_to_another():
    host = Host()
    host.write(NOW, NOW, live=False)
    host.write(NOW + DAY, NOW, live=False, log="SchedLog")
    assert host.status.last_event == NOW + DAY
    host.write(NOW + 20, NOW + 20)
    assert host.status.last_event == NOW + 20


@pytest.mark.parametrize("first_live", [True, False])
def test_an_appended_line_shows_how_far_the_stamps_are_off(first_live):
    host = Host()
    host.write(NOW - 9 * HOUR, NOW - 5, first_live)
    assert host.status.stamp_error is None
    host.write(NOW - 6 * HOUR, NOW)
    assert host.status.stamp_error == -6 * HOUR


def test_a_busy_log_shows_it_too():
    host = Host()
    for tenth in range(15):
        host.write(NOW - 6 * HOUR + tenth // 10, NOW + tenth / 10)
    assert host.status.stamp_error == pytest.approx(-6 * HOUR, abs=1)


def test_the_early_part_of_a_long_log_that_is_still_written_is_not_taken_for_new():
    host = Host()
    host.beat(NOW)
    for step in range(3):
        host.write(NOW - DAY + step * HOUR, NOW + 2 * step, lines=3800)
    assert host.status.stamp_error is None


def test_an_old_log_that_another_shipper_reads_line_by_line_is_not_taken_for_new():
    host = Host()
    for step in range(100):
        host.write(NOW - DAY + step * 60, NOW + step / 20 + (step > 50) * 10)
    assert host.status.stamp_error is None


def test_a_line_that_no_rule_knows_says_nothing_of_the_clock():
    host = Host()
    host.write(NOW - DAY, NOW - DAY, log="SchedLog")
    host.write(NOW - 5, NOW - 5)
    host.write(NOW, NOW, log="SchedLog", text="Number of Active Workers 0")
    assert (host.status.stamp_error or 0, host.status.last_event >= NOW - 5) == (0, True)
