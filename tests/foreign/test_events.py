"""Other shippers' events, written from their manuals and sources, and the settings in their recipes."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from pipeline.foreign.events import decode_any
from schemas import wire
from schemas.raw import Chunk
from schemas.wire import WireError

RECIPES = Path(__file__).parents[2] / "deploy/shipper"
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
    chunk = decode(EVENTS[shipper]).chunk
    assert (chunk.pool, chunk.host, chunk.stream, chunk.offset) == ("main", "exec1", "StarterLog.slot1", None)
    assert chunk.data == b"01/02/25 03:04:05 About to exec /bin/sim *******\n"
    assert (chunk.utc_offset, chunk.timezone) == zone
    assert chunk.clock == pytest.approx(RECEIVED - 54, abs=0.6)


def test_what_an_older_shipper_let_through_is_masked():
    sent = Chunk("pool", "exec1", "StarterLog", "file", 0, b"01/02/25 03:04:05 JavaProc: Args=hunter2\n", RECEIVED)
    masked = sent._replace(data=sent.data.replace(b"hunter2", b"*******"))
    assert decode_any(wire.encode(sent), None, RECEIVED, "default") == masked


def test_the_key_and_the_workers_pool_fill_in_and_each_log_has_its_own_id():
    one, other = (decode({"message": "", "file": name}, b"exec2").chunk for name in ("StartLog", "StarterLog"))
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
        ({**EVENTS["vector"], "offset": -1}, "offset is not a count"),
        ({**EVENTS["vector"], "timezone": "+99:00"}, "utc_offset is not valid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_event_is_refused_without_quoting_it(event, message):
    with pytest.raises(WireError, match=message) as refusal:
        decode(event)
    assert "hunter2" not in str(refusal.value)


def test_filebeats_recipe_suits_kafka_4_and_short_logs():
    recipe = yaml.safe_load((RECIPES / "filebeat.yml").read_text())
    assert recipe["output.kafka"]["version"] == "2.1.0"
    assert recipe["filebeat.inputs"][0]["prospector.scanner.fingerprint"]["length"] == 128
    assert decode(EVENTS["filebeat"]).offset == 0


def test_fluent_bits_recipe_needs_no_new_folder_outlasts_an_outage_and_sends_offsets():
    recipe = yaml.safe_load((RECIPES / "fluent-bit.yaml").read_text())["pipeline"]
    (tail,), (kafka,) = recipe["inputs"], recipe["outputs"]
    assert Path(tail["db"]).parent == Path("/var/lib")
    assert (kafka["rdkafka.message.timeout.ms"], kafka["queue_full_retries"]) == (0, 0)
    assert decode({"log": LINE, "host": "exec1", tail["path_key"]: PATH, tail["offset_key"]: 7}).offset == 7


@pytest.mark.parametrize("recipe", ["filebeat.yml", "fluent-bit.yaml", "rsyslog.conf", "vector.toml"])
def test_a_recipe_sends_the_daemon_logs_and_no_file_with_job_ads(recipe):
    names = re.findall(r"/var/log/condor/(\w+)\*", (RECIPES / recipe).read_text())
    assert names == ["ShadowLog", "SchedLog", "StartLog", "StarterLog", "MasterLog"]
    assert [decode({**EVENTS["vector"], "file": f"{name}.old"}).chunk.stream for name in names] == names


def test_vectors_recipe_sends_offsets():
    source = tomllib.loads((RECIPES / "vector.toml").read_text())["sources"]["condor"]
    assert decode({**EVENTS["vector"], source["offset_key"]: 7}).offset == 7
