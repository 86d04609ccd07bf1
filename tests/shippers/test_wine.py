"""Windows Python under Wine, which enforces Windows' sharing rules between Windows processes."""

from pathlib import Path

from deploy.stack.process import Process
from schemas.raw import Chunk
from tests.shippers.support import lines, ship_arguments, text_of, trimmed

HOLD_AND_RENAME = """
import os, sys
sys.path.insert(0, sys.argv[1])
from shippers.files import open_shared
for hold in (open, open_shared):
    held = hold(sys.argv[2] + hold.__name__)
    try:
        os.replace(sys.argv[2] + hold.__name__, sys.argv[2] + ".old")
        print("renamed")
    except PermissionError:
        print("refused")
"""

# Each replacement has the same size and time, so the shipper never has a reason to open it.
POLL_AND_REPLACE = """
import os, sys, threading
sys.path.insert(0, sys.argv[1])
from shippers.tail import Tailer
logs, line = sys.argv[2], b"01/02/25 03:04:05 line\\n"

def replace_old(data):
    with open(logs + "/next", "wb") as file:
        file.write(data)
    os.utime(logs + "/next", (1e9, 1e9))
    try:
        os.replace(logs + "/next", logs + "/ShadowLog.old")
    except PermissionError:
        return "refused"

def keep_polling():
    while not done.is_set():
        tailer.poll()

replace_old(line)
tailer, done = Tailer(logs, "pool", "host"), threading.Event()
tailer.poll()
poller = threading.Thread(target=keep_polling)
poller.start()
print([replace_old(line) for _ in range(500)].count("refused"))
done.set()
poller.join()
replace_old(line * 3)
print(sum(record.data.count(line) for record in tailer.poll()))
"""


def test_an_ordinary_reader_blocks_a_rename_and_ours_does_not(wine, built, tmp_path):
    for name in ("open", "open_shared"):
        (tmp_path / f"Log{name}").write_text("text")
    output = wine.run("-c", HOLD_AND_RENAME, built, tmp_path / "Log")
    assert output.split() == ["refused", "renamed"], output


def test_polling_leaves_an_unchanged_old_file_free_to_be_replaced(wine, built, logs):
    output = wine.run("-c", POLL_AND_REPLACE, built, logs)
    assert output.split() == ["0", "2"], "expected no refusal, then the two late lines"


def test_no_rename_is_refused_and_no_line_is_lost(wine, built, kafka, topic, logs, tmp_path):
    (tmp_path / "ship.toml").write_text("[ship]\npoll_seconds = 0.01\n")
    arguments = [
        str(built),
        "--config",
        str(tmp_path / "ship.toml"),
        *ship_arguments(kafka.address, topic.prefix, tmp_path),
    ]
    expected = lines(0, 8 * 100).replace(b"\n", b"\r\n")
    (tmp_path / "arrivals").mkdir()
    writer = wine.command(
        Path(__file__).with_name("windows_daemon.py"), logs / "ShadowLog", tmp_path / "arrivals", 8, 100
    )

    def all_arrived():
        files = text_of(topic.records())
        for number in range(len(files)):
            (tmp_path / "arrivals" / str(number)).touch()
        return b"".join(files).endswith(expected[-30:]) and daemon.output()

    with (
        Process("the shipper", wine.command(*arguments), tmp_path / "ship.log", wine.environment) as shipper,
        Process("the daemon", writer, tmp_path / "daemon.log", wine.environment) as daemon,
    ):
        shipper.wait_until(all_arrived, "send every line")
        assert daemon.output().split() == ["0"], "renames were refused"
        assert "another shipper is running" in wine.run(*arguments)
    files = text_of(topic.records())
    assert b"".join(files) == expected
    assert len(files) == 8
    assert {(one.code_page, bool(one.timezone)) for one in topic.records() if isinstance(one, Chunk)} == {(1252, True)}
    assert not trimmed(topic.records())[1]
