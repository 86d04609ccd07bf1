"""Storms with awkward stamps, from a ShadowLog's lines to the tracker, under default settings."""

import time

import pytest

from pipeline.drivers.local import LocalDriver
from pipeline.settings.root import Settings
from schemas.raw import Chunk
from schemas.records import HostStatus, Incident

HOUR, DAY = 3600, 86400


class ShadowLog:
    def __init__(self, bench):
        self._bench, self._driver, self._offset, self._pid = bench, LocalDriver(Settings()), 0, 1000

    def attempt(self, job, began, lines, status, host="ex1"):
        self._pid += 1
        accepted = began, f"Request to run on slot{self._pid}@{host}.example.org <192.0.2.13:9618> was ACCEPTED"
        exiting = lines[-1][0], f"**** condor_shadow (condor_SHADOW) pid {self._pid} EXITING WITH STATUS {status}"
        return [(stamp, f"({job}) ({self._pid}): {text}") for stamp, text in (accepted, *lines, exiting)]

    def success(self, stamp):
        return self.attempt("1.0", stamp, [(stamp, "Job 1.0 terminated: exited with status 0")], 100)

    def storm(self, stamp):
        error = "ReliSock::put_file_with_permissions(): Failed to stat file '/data/ref.fa': No such file or directory"
        lines = [(stamp, f"{error} (errno: 2, si_error: 1)")]
        return [row for job in range(20) for row in self.attempt(f"5.{job}", stamp, lines, 112, f"ex{job % 7}")]

    def leases_run_out(self, lease, now):
        lines = [
            (now - lease - 599, "File transfer completed successfully."),
            (now - lease, "Can no longer talk to condor_starter <192.0.2.13:9618>"),
            (now - lease, "Trying to reconnect to disconnected job"),
            (now, f"Reconnect FAILED: Job disconnected too long: JobLeaseDuration ({lease} seconds) expired"),
        ]
        return [row for job in range(30) for row in self.attempt(f"7.{job}", now - lease - 600, lines, 107)]

    def read(self, rows, at_rest=False, then=5):
        rows, now = sorted(rows, key=lambda row: row[0]), self._bench.clock()
        data = "".join(time.strftime("%m/%d/%y %T ", time.gmtime(stamp)) + text + "\n" for stamp, text in rows).encode()
        chunk = Chunk("default", "ap1.example.org", "ShadowLog", "f", self._offset, data, now)
        self._offset += len(data)
        results = [*self._driver.feed(chunk, None if at_rest else now), *self._driver.finish()]
        statuses = [one for one in results if isinstance(one, HostStatus)]
        self._bench.submit(*(one for one in results if isinstance(one, Incident)), statuses=statuses)
        self._bench.run(then)


@pytest.fixture
def log(bench):
    return ShadowLog(bench)


def test_a_clock_that_was_a_day_ahead_for_one_job(log, github, clock):
    log.read(log.success(clock() - 9 * HOUR), at_rest=True)
    log.read(log.success(clock() + DAY))
    log.read(log.storm(clock()), then=600)
    assert [(ticket.closed, "State: open" in ticket.body) for ticket in github.tickets] == [(False, True)]


@pytest.mark.parametrize("zone", [-6 * HOUR, 9 * HOUR])
def test_logs_in_another_zone(log, github, clock, zone):
    log.read(log.success(clock() + zone - HOUR), at_rest=True)
    log.read(log.storm(clock() + zone), then=30)
    assert [ticket.closed for ticket in github.tickets] == [False]


@pytest.mark.parametrize("lease", [2400, 7200])
def test_leases_that_run_out(log, github, clock, lease):
    log.read(log.leases_run_out(lease, clock()), then=30)
    assert [ticket.closed for ticket in github.tickets] == [False]


def test_a_storm_that_fell_just_before_the_start(log, github, clock):
    log.read([*log.storm(clock() - 1200), *log.success(clock() - 5)], at_rest=True, then=30)
    assert [ticket.closed for ticket in github.tickets] == [False]


@pytest.mark.parametrize("at_rest", [True, False], ids=["watch", "shipper"])
def test_a_fresh_copy_of_old_logs_opens_nothing_even_when_they_go_on(log, bench, github, clock, at_rest):
    log.read(log.storm(clock() - DAY), at_rest, then=600)
    log.read(log.success(clock()), then=600)
    assert (github.requests, [bench.state(id_) for id_ in bench.incidents]) == ([], ["history"])
