"""Reads one event of a job event log. The classic form is given the attribute names of the JSON and XML forms."""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from pipeline.parse.classads import Ad, Unreadable, from_json, from_xml, parse_value


class EventType(IntEnum):
    SUBMITTED = 0
    EXECUTING = 1
    NOT_EXECUTABLE = 2
    EVICTED = 4
    TERMINATED = 5
    SHADOW_EXCEPTION = 7
    ABORTED = 9
    HELD = 12
    RELEASED = 13
    NODE_EXECUTING = 14
    NODE_TERMINATED = 15
    REMOTE_ERROR = 21
    DISCONNECTED = 22
    RECONNECTED = 23
    RECONNECT_FAILED = 24
    JOB_AD = 28
    FILE_TRANSFER = 40


class Event(Struct, gc=False):
    type: int
    job: str | None  # None for an event of a whole cluster, or the log's header
    stamp: str
    ad: Ad


_STAMP = r"(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?(?:/\d\d(?:\d\d)?)?)[ T]\d\d?:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
FIRST_LINE = re.compile(rf"(\d{{3}}) \((-?\d{{1,10}})\.(-?\d{{1,10}})\.-?\d{{1,10}}\) ({_STAMP}) ?(.*)", re.ASCII)
_is_stamp = re.compile(_STAMP, re.ASCII).fullmatch
_CODES = re.compile(r"\bCode (-?\d{1,10}) Subcode (-?\d{1,10})$")
_ATTRIBUTE = re.compile(r"(\w+) = (.*)")
_ENDING = re.compile(
    r"\(\d\) (?:Normal termination \(return value (-?\d{1,10})|Abnormal termination \(signal (-?\d{1,10}))"
)
_BYTES = re.compile(r"(\d{1,18}) +- +Run Bytes (Sent|Received) By")
_ALLOCATED = re.compile(r"(Cpus|G[Pp][Uu]s|Memory)(?: \(MB\))? *:(?: +[\d.]+)*? +(\d{1,10})(?: +[^\d\s].*)?$")
_NO_REASON = re.compile(r"\(\d\) |Usr \d|\d+ +- +\w|Job terminated (?:of|by) |Reason unspecified$")
_REMOTE_ERROR = re.compile(r"(\w+) from (\S+) on (.*):")
_TRANSFERS = {
    f"{stage} {direction} files": number
    for number, (direction, stage) in enumerate(
        (
            (direction, stage)
            for direction in ("input", "output")
            for stage in ("Entered queue to transfer", "Started transferring", "Finished transferring")
        ),
        1,
    )
}

Values = dict[str, Any]


def read_event(lines: Sequence[str]) -> Event:
    """`lines` are one whole event in any format, without the classic form's three dots."""
    if first := FIRST_LINE.match(lines[0]):
        number, cluster, proc, time, title = first.groups()
        read = _BODIES.get(kind := int(number))
        values = read(title.rstrip(), list(map(str.strip, lines[1:]))) if read else {}
        return Event(kind, _job(int(cluster), int(proc)), time, Ad(values))
    text = "\n".join(lines)
    if text[0] not in "{<":
        raise Unreadable("it does not begin as an event does")
    ad = from_json(text) if text[0] == "{" else from_xml(text)
    stated, stamp = ad.integer("eventtypenumber"), ad.text("eventtime")
    if stated is None or not stamp or not _is_stamp(stamp):
        raise Unreadable("it has no event number or no time")
    return Event(stated, _job(ad.integer("cluster"), ad.integer("proc")), stamp, ad)


@lru_cache(maxsize=1024)
def _job(cluster: int | None, proc: int | None) -> str | None:
    return f"{cluster}.{proc}" if cluster is not None and proc is not None and min(cluster, proc) >= 0 else None


def _attributes(_: str, body: list[str]) -> Values:
    return {found[1].lower(): parse_value(found[2]) for line in body if (found := _ATTRIBUTE.match(line))}


def _submitted(title: str, body: list[str]) -> Values:
    return {"submithost": title.partition("host: ")[2], "lognotes": body[0] if body else None}


def _executing(title: str, body: list[str]) -> Values:
    slot = next((line[10:] for line in body if line.startswith("SlotName: ")), None)
    values = {"executehost": title.partition("host: ")[2], "slotname": slot, "executeprops": _attributes(title, body)}
    return values | _node(title)


def _node(title: str) -> Values:
    return {"node": parse_value(title[5:].partition(" ")[0])} if title.startswith("Node ") else {}


def _ended(title: str, body: list[str]) -> Values:
    """An eviction, a termination or a shadow exception: a reason among figures."""
    values, reason, in_table = _node(title), [], False
    for line in body:
        if line.startswith("Partitionable Resources"):
            in_table = True
        elif in_table:
            if found := _ALLOCATED.match(line):
                values[found[1].lower()] = int(found[2])
        elif found := _BYTES.match(line):
            values[f"{found[2].lower()}bytes"] = int(found[1])
        elif found := _ENDING.match(line):
            values["terminatednormally"] = bool(found[1])
            values["returnvalue" if found[1] else "terminatedbysignal"] = int(found[1] or found[2])
        elif line.endswith(") Job terminated and was requeued"):
            values["terminatedandrequeued"] = True
        elif line and not _NO_REASON.match(line):
            reason.append(line.removeprefix("Reason: "))
    if codes := _CODES.search(title):
        values["reasoncode"], values["reasonsubcode"] = int(codes[1]), int(codes[2])
    values["message" if title.startswith("Shadow") else "reason"] = "\n".join(reason)
    return values


def _with_codes(name: str, body: list[str]) -> Values:
    values: Values = {}
    if body and (codes := _CODES.match(body[-1])):
        values, body = {"holdreasoncode": int(codes[1]), "holdreasonsubcode": int(codes[2])}, body[:-1]
    return values | {name: "\n".join(body).removeprefix("Reason unspecified")}


def _held(_: str, body: list[str]) -> Values:
    return _with_codes("holdreason", [line for line in body if line])


def _remote_error(title: str, body: list[str]) -> Values:
    values = _with_codes("errormsg", [line for line in body if line])
    if found := _REMOTE_ERROR.match(title):
        values |= {"criticalerror": found[1] == "Error", "daemon": found[2], "executehost": found[3]}
    return values


def _disconnected(_: str, body: list[str]) -> Values:
    target = next((line[23:] for line in body if line.startswith("Trying to reconnect to ")), "")
    name, _, address = target.partition(" ")
    return {"disconnectreason": body[0] if body else None, "startdname": name, "startdaddr": address}


def _reconnect_failed(_: str, body: list[str]) -> Values:
    target = next((line[21:] for line in body if line.startswith("Can not reconnect to ")), "")
    return {"reason": body[0] if body else None, "startdname": target.partition(",")[0]}


def _file_transfer(title: str, body: list[str]) -> Values:
    values: Values = {"type": _TRANSFERS.get(title)}
    for line in body:
        label, _, value = line.partition(": ")
        if label == "Transferring to host":
            values["host"] = value
        elif label == "Seconds spent in queue":
            values["queueingdelay"] = parse_value(value)
    return values


_BODIES: dict[int, Callable[[str, list[str]], Values]] = {
    EventType.SUBMITTED: _submitted,
    EventType.EXECUTING: _executing,
    EventType.EVICTED: _ended,
    EventType.TERMINATED: _ended,
    EventType.SHADOW_EXCEPTION: _ended,
    EventType.ABORTED: _ended,
    EventType.HELD: _held,
    EventType.RELEASED: _ended,
    EventType.NODE_EXECUTING: _executing,
    EventType.NODE_TERMINATED: _ended,
    EventType.REMOTE_ERROR: _remote_error,
    EventType.DISCONNECTED: _disconnected,
    EventType.RECONNECTED: lambda title, _: {"startdname": title.partition(" to ")[2]},
    EventType.RECONNECT_FAILED: _reconnect_failed,
    EventType.JOB_AD: _attributes,
    EventType.FILE_TRANSFER: _file_transfer,
}
