"""Feeds saved logs to the pipeline second by second, with heartbeats, as shippers would have."""

from collections import defaultdict
from itertools import groupby

from pipeline.drivers.local import LocalDriver
from pipeline.read.logs import LogSet
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from schemas.raw import Heartbeat
from schemas.records import HostStatus, Incident, LineBatch
from tests.tickets.bench import Bench

_SETTINGS = Settings(logs=LogSettings(timezone="UTC"))
_HEARTBEAT = 30
_AFTERMATH = 1800


def feed_as_if_live(logs, targets, clock, zones=None, skews=None, **options):
    """`zones` and `skews` give a host's UTC offset and its clock's error, in seconds. Returns the bench."""
    zones, skews = defaultdict(int, zones or {}), defaultdict(int, skews or {})
    by_second = _by_second(logs, zones, skews)
    hosts = sorted({chunk.host for chunks in by_second.values() for chunk in chunks})
    first, last = min(by_second), max(by_second)
    clock.now = first
    bench, driver = Bench(targets, clock, **options), LocalDriver(_SETTINGS)
    for now in sorted({*by_second, *range(first, last + _AFTERMATH, _HEARTBEAT)}):
        bench.run(now - clock())
        records = list(by_second.get(now, ()))
        if (now - first) % _HEARTBEAT == 0:
            records += [
                Heartbeat("default", host, "0", now + skews[host], zones[host], 0, _HEARTBEAT) for host in hosts
            ]
        results = [*(result for record in records for result in driver.feed(record, now)), *driver.flush()]
        statuses = [result for result in results if isinstance(result, HostStatus)]
        bench.submit(*(result for result in results if isinstance(result, Incident)), statuses=statuses)
    return bench


def _by_second(logs, zones, skews):
    reader, by_second, latest = LocalDriver(_SETTINGS, keep_lines=True), defaultdict(list), defaultdict(int)
    for chunk in LogSet([logs], _SETTINGS).chunks():
        [batch] = [result for result in reader.feed(chunk) if isinstance(result, LineBatch)]
        host, stream, seconds = chunk.host, (chunk.host, chunk.stream), []
        for stamp in batch.times_ms:  # a file is read in its own order, whatever its stamps say
            latest[stream] = max(latest[stream], stamp // 1000 - zones[host] - skews[host])
            seconds.append(latest[stream])
        by_time = groupby(zip(seconds, batch.offsets, strict=True), key=lambda line: line[0])
        starts = [next(lines) for _, lines in by_time]
        ends = [*(offset for _, offset in starts[1:]), chunk.offset + len(chunk.data)]
        for (second, start), end in zip(starts, ends, strict=True):
            data = chunk.data[start - chunk.offset : end - chunk.offset]
            place = {"clock": second + skews[host], "utc_offset": zones[host], "timezone": None}
            by_second[second].append(chunk._replace(offset=start, data=data, **place))
    return by_second
