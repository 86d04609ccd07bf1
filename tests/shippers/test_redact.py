import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from shippers.redact import Redactor

POOL = Path(__file__).parents[1] / "read" / "pool"
REDACT = Redactor().redact
LEAKY = [
    "Failed to execute 'a' with arguments hunter2 \"hunter2\" <hunter2> & hunter2\\",
    'cannot get "https://files.example.org/a?sig=hunter2&b=hunter2" twice',
    "claim <192.0.2.1:9618>#17#6#hunter2 is gone",
]


def whole(host, name):
    return b"".join(path.read_bytes() for path in sorted(POOL.glob(f"{host}.*/{name}*"), reverse=True))


def json_events(data):
    return json.loads(b"[" + data.replace(b"\n}\n{", b"\n},\n{") + b"]")


@pytest.mark.parametrize(
    ("host", "stream"),
    [*((f"submit{n}", "EventLog") for n in (1, 2, 3)), ("submit3", "history"), ("submit3", "epoch_history")],
)
def test_real_files_lose_their_secrets_wherever_they_are_cut(host, stream):
    data = whole(host, stream)
    redacted = REDACT(stream, data)
    assert b"hunter2" in data
    assert b"hunter2" not in redacted
    assert b"Exec format error" in redacted or stream == "history"
    assert len(redacted) == len(data)
    assert b"".join(REDACT(stream, line) for line in data.splitlines(keepends=True)) == redacted
    assert REDACT(stream, data.replace(b"\n", b"\r\n")) == redacted.replace(b"\n", b"\r\n")


def test_json_and_xml_stay_well_formed_with_the_listed_values():
    execute = next(
        one for one in json_events(REDACT("EventLog", whole("submit1", "EventLog"))) if "ExecuteProps" in one
    )
    assert (execute["ExecuteProps"]["Memory"], "Machine" in execute["ExecuteProps"]) == (128, False)
    root = ElementTree.fromstring(b"<all>" + REDACT("EventLog", whole("submit2", "EventLog")) + b"</all>")
    names = {one.get("n") for one in root.iter("a")}
    assert {"HoldReason", "Owner", "Memory"} <= names
    assert not {"Args", "Environment", "Token", "Machine"} & names


@pytest.mark.parametrize("indent", [None, 2, "\t"])
@pytest.mark.parametrize("reason", LEAKY)
def test_masking_keeps_a_json_string_whole(reason, indent):
    ad = {"Reason": reason, "Mine": {"a": "hunter2", "b": ["hunter2", 7]}, "N": 1, "Proc": 3}
    redacted = REDACT("UserLog:job.log", json.dumps(ad, indent=indent).encode() + b"\n")
    assert b"hunter2" not in redacted
    kept = json.loads(redacted)
    assert (kept["Reason"][:10], kept["Proc"], set(kept)) == (reason[:10], 3, {"Reason", "Proc", ""})


@pytest.mark.parametrize("reason", LEAKY)
def test_masking_keeps_an_xml_string_whole(reason):
    text = reason.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    ad = f'<c>\n <a n="Reason"><s>{text}</s></a>\n <a n="Mine"><l><s>hunter2</s></l></a>\n</c>\n'
    redacted = REDACT("EventLog", ad.encode())
    assert b"hunter2" not in redacted
    assert ElementTree.fromstring(redacted).findtext("a[@n='Reason']/s")[:10] == reason[:10]


@pytest.mark.parametrize(
    ("stream", "line", "left"),
    [
        ("history", 'HoldReason = "ran with arguments a b"', 'HoldReason = "ran with arguments ***"'),
        ("history", "holdreasoncode=13", "holdreasoncode=13"),
        ("history", 'the rest of a value"', '???????????????????"'),
        ("history", "Cpus = 4", ""),
        ("EventLog", '\tToken = "x"', ""),
        ("EventLog", "\tthe job's Token = 4", "\tthe job's Token = 4"),
        ("EventLog", '    [ Token = "a; b]"; DAGNodeName = "n"; T = 1 ]', '[ DAGNodeName = "n"; ]'),
        (
            "EventLog",
            "033 (001.000.000) 03/14 09:00:00 Setting job attribute Token to 5",
            "033 (001.000.000) 03/14 09:00:00 Setting job attribute Token",
        ),
    ],
)
def test_lines(stream, line, left):
    redacted = REDACT(stream, line.encode() + b"\n")
    assert (redacted.decode().split(), len(redacted)) == (left.split(), len(line) + 1)


def test_a_site_adds_attributes_but_never_secret_ones():
    lines = [b'Project = "a"\n', b'MachineAttrCentre0 = "b"\n', b'MATCH_EXP_JOB_Centre = "b"\n', b'Args = "c"\n']
    assert REDACT("history", b"".join(lines)).isspace()
    redacted = Redactor(["project", "args"], "Centre").redact("history", b"".join(lines))
    assert redacted.rstrip() == b"".join(lines[:3]).rstrip()
