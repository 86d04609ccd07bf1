"""Real rsyslog on its recipe, a real broker and a real worker."""

from collections import defaultdict

from deploy.stack.deployment import Deployment
from pipeline.drivers.local import analyze_records
from tests.drivers.stream.conftest import QUICK
from tests.drivers.stream.samples import by_id, one_storm
from tests.drivers.stream.support import read_topic
from tests.foreign.rsyslog import MISSING, rsyslog, rsyslogd
from tests.shippers.support import append
from tests.support import require

HOST = "submit1.example.org"
ODD = b'\tError from "slot1": C:\\caf\xe9\\in.dat\r\n01/02/25 03:04:05 Received match <192.0.2.1:1>#123\n'


def test_rotations_and_a_kill_give_our_own_shippers_attempts(kafka, clickhouse, tmp_path, unique_name):
    require(rsyslogd(), MISSING)
    chunks = [chunk._replace(pool="main") for chunk in one_storm(duration=330) if chunk.host == HOST]
    lines = defaultdict(list)
    for chunk in chunks:
        lines[chunk.stream] += chunk.data.splitlines(keepends=True)
    (logs := tmp_path / "log").mkdir()
    (logs / "StarterLog.slot1").write_bytes(ODD)

    def write(fifth, rotate_to=None):
        for name, own in lines.items():
            if rotate_to:
                (logs / name).rename(logs / f"{name}.{rotate_to}")
            append(logs / name, b"".join(own[len(own) * fifth // 5 : len(own) * (fifth + 1) // 5]))
        return {line.rstrip()[-40:] for own in lines.values() for line in own[: len(own) * (fifth + 1) // 5]}

    with Deployment(kafka, clickhouse, tmp_path, unique_name, kafka={"partitions": 1}, worker=QUICK) as deployment:
        raw = deployment.topics.input("assemble")
        program = rsyslog(kafka.address, raw, logs, tmp_path / "rsyslog")
        program.environment = {"TZ": "UTC"}

        def wait_for(ends):
            def arrived():
                sent = b"".join(record.value for record in read_topic(deployment, raw)).replace(b"\\/", b"/")
                return all(end in sent for end in ends if b'"' not in end and b"\t" not in end)

            program.wait_until(arrived, "send", 60)

        write(0)
        ends = write(1, "20260302T080100")
        with program:
            wait_for(ends)
            wait_for(write(2, "20260302T080200"))
        write(3)
        ends = write(4, "20260302T080400")
        with program:
            wait_for(ends)
        assert len(read_topic(deployment, raw)) > sum(map(len, lines.values())) + 100, "nothing was sent twice"
        deployment.worker()
        deployment.drain()

        expected = analyze_records(chunks, deployment.settings)
        assert by_id(deployment.store.attempts()) == by_id(expected.attempts) != {}
        stored = deployment.store.query("SELECT stream, count() FROM log_lines GROUP BY stream").rows
        assert dict(stored) == {"StarterLog.slot1": 2, **{name: len(own) for name, own in lines.items()}}
        odd = deployment.store.query("SELECT text FROM log_lines WHERE slot = 'slot1' ORDER BY offset").rows
        assert [text[-8:] for (text,) in odd] == ["é\\in.dat", "1:1>#***"]
        assert deployment.store.findings() == []
