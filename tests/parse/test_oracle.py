"""Our readers of events and ads beside HTCondor's own, on the files of real pools."""

import gzip
import re
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import pytest

from pipeline.parse.classads import LongAd
from pipeline.parse.events import read_event
from schemas.sources import AD_ATTRIBUTES, EVENT_ATTRIBUTES
from tests.support import require

POOL = Path(__file__).parents[1] / "read" / "pool"
EVENT_LOGS = sorted([*POOL.glob("*/EventLog*"), POOL / "mistakes.log.gz"])
# What the assembler takes from each kind of event.
USED = {
    0: "SubmitHost",
    1: "ExecuteHost SlotName",
    4: "Reason ReasonCode ReasonSubCode SentBytes ReceivedBytes",
    5: "TerminatedNormally ReturnValue TerminatedBySignal SentBytes ReceivedBytes Cpus Memory",
    7: "Message",
    9: "Reason",
    12: "HoldReason HoldReasonCode HoldReasonSubCode",
    21: "Daemon ExecuteHost ErrorMsg HoldReasonCode HoldReasonSubCode",
    22: "StartdName StartdAddr DisconnectReason",
    24: "StartdName Reason",
    40: "Type Host QueueingDelay",
}


@pytest.fixture(autouse=True)
def bindings():
    require(find_spec("htcondor2"), "HTCondor's Python package is not installed")


def our_events(text):
    records = re.split(r"(?m)^\.\.\.\n|(?<=^\}\n)|(?<=^</c>\n)", text)
    return [read_event(record.strip().split("\n")) for record in records if record.strip()]


@pytest.mark.parametrize("path", EVENT_LOGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_each_event_reads_as_htcondor_reads_it(path, tmp_path):
    import htcondor2

    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    (tmp_path / "log").write_bytes(data)
    theirs = [event for event in htcondor2.JobEventLog(str(tmp_path / "log")).events(stop_after=0) if event.type != 8]
    ours = [event for event in our_events(data.decode()) if event.type != 8]
    assert [(one.type, one.job) for one in ours] == [(int(one.type), f"{one.cluster}.{one.proc}") for one in theirs]
    compared = 0
    for event, expected in zip(ours, theirs, strict=True):
        assert int(datetime.fromisoformat(event.stamp).timestamp()) == expected.timestamp
        for name in USED.get(event.type, "").split():
            assert name in (*EVENT_ATTRIBUTES, *AD_ATTRIBUTES)
            if value := expected.get(name):
                # HTCondor's reader keeps the label that its writer puts before an eviction's reason.
                wanted = value.removeprefix("Reason: ") if isinstance(value, str) else value
                assert event.ad.get(name.lower()) == wanted, (event, name)
                compared += 1
    assert compared


def plain(value):
    """As our reader gives it."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    return {name.lower(): plain(value[name]) for name in value} if hasattr(value, "keys") else value


@pytest.mark.parametrize("name", ["history", "epoch_history"])
def test_each_listed_attribute_reads_as_htcondor_reads_it(name):
    import classad2

    compared = 0
    for text in re.split(r"(?m)^\*\*\* .*\n", (POOL / "submit3.example.org" / name).read_text())[:-1]:
        theirs = classad2.parseOne(text, classad2.ParserType.Old)
        ours = LongAd({key.lower(): value for key, _, value in (line.partition(" = ") for line in text.splitlines())})
        for attribute in AD_ATTRIBUTES:
            if attribute in theirs and not isinstance(theirs[attribute], classad2.ExprTree | classad2.Value):
                assert ours.get(attribute.lower()) == plain(theirs[attribute]), attribute
                compared += 1
    assert compared > 30
