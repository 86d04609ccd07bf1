"""Other shippers' events. rsyslog is the real program; the others' events are written from their manuals."""

import json

import pytest

from pipeline.foreign import decode_any
from schemas.wire import WireError
from tests.shippers.rsyslog import MISSING, rsyslog, rsyslogd
from tests.shippers.support import append, lines
from tests.support import require

LINE = "01/02/25 03:04:05 About to exec /bin/sim hunter2"
PATH = "/var/log/condor/StarterLog.slot1"
RECEIVED = 1735787100.0
EVENTS = {
    "filebeat": {
        "@timestamp": "2025-01-02T03:04:06.000Z",
        "message": LINE,
        "log": {"offset": 0, "file": {"path": r"C:\condor\log\StarterLog.slot1.old"}},
        "host": {"name": "exec1"},
        "fields": {"pool": "main"},
        "event": {"timezone": "-05:30"},
    },
    "vector": {"timestamp": "2025-01-02T03:04:06.123456789Z", "message": LINE, "file": PATH, "host": "exec1"}
    | {"pool": "main", "timezone": "America/Chicago", "source_type": "file"},
    "fluent-bit": {"@timestamp": 1735787046.5, "log": LINE, "file": PATH, "host": "exec1", "pool": "main"},
}


def decode(event, key=None):
    return decode_any(event if isinstance(event, bytes) else json.dumps(event).encode(), key, RECEIVED, "default")


@pytest.mark.parametrize(
    ("shipper", "zone"), [("filebeat", (-19800, None)), ("vector", (0, "America/Chicago")), ("fluent-bit", (0, None))]
)
def test_an_event_becomes_a_masked_line(shipper, zone):
    chunk = decode(EVENTS[shipper])
    assert (chunk.pool, chunk.host, chunk.stream, chunk.offset) == ("main", "exec1", "StarterLog.slot1", None)
    assert chunk.data == b"01/02/25 03:04:05 About to exec /bin/sim *******\n"
    assert (chunk.utc_offset, chunk.timezone) == zone
    assert RECEIVED - 60 < chunk.clock <= RECEIVED


def test_the_key_and_the_workers_pool_fill_in_and_each_log_has_its_own_id():
    one, other = (decode({"message": "", "file": name}, b"exec2") for name in ("StartLog", "StarterLog"))
    assert (one.pool, one.host, one.data) == ("default", "exec2", b"\n")
    assert one.file_id != other.file_id


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (b"", "empty"),
        (LINE.encode(), "nor a JSON object"),
        (b"[" * 100_000, "nor a JSON object"),
        ({"file": PATH, "host": "exec1"}, "no message field"),
        ({"message": LINE, "host": "exec1"}, "no file field"),
        ({"message": LINE, "file": PATH, "host": 7}, "no host field"),
        ({**EVENTS["vector"], "file": "/var/log/secure"}, "none of the daemon logs"),
        ({**EVENTS["vector"], "timezone": "+99:00"}, "utc_offset is not valid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_event_is_refused_without_quoting_it(event, message):
    with pytest.raises(WireError, match=message) as refusal:
        decode(event)
    assert "hunter2" not in str(refusal.value)


def test_real_rsyslog_through_a_rotation(kafka, topic, logs, tmp_path):
    require(rsyslogd(), MISSING)
    odd = b'\tError from "slot1": C:\\caf\xe9\\in.dat\r\n01/02/25 03:04:05 Received match <192.0.2.1:1>#123\n'
    append(logs / "StarterLog.slot1", lines(0, 200) + odd)
    append(logs / "ShadowLog", lines(0, 1))

    def sent(stream):
        return b"".join(chunk.data for chunk in topic.records() if chunk.stream == stream)

    with rsyslog(kafka.address, f"{topic.prefix}.raw", logs, tmp_path / "rsyslog") as program:
        program.wait_until(lambda: len(topic.records()) >= 203, "send", 60)
        (logs / "StarterLog.slot1").rename(logs / "StarterLog.slot1.old")
        append(logs / "StarterLog.slot1", lines(200, 5))
        program.wait_until(lambda: lines(204, 1) in sent("StarterLog.slot1"), "follow the rotation", 60)
        program.stop()
    assert sent("StarterLog.slot1") == lines(0, 200) + odd.replace(b"123", b"***") + lines(200, 5)
    assert sent("ShadowLog") == lines(0, 1)
    assert {(chunk.pool, chunk.host) for chunk in topic.records()} == {("main", "submit1.example.org")}
    assert {message.key for message in topic.messages} == {b"submit1.example.org"}
