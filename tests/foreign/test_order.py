"""Models of the other shippers: rotated files read side by side, lines sent again, and retries that overtake."""

import gzip
import json
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from random import Random

import pytest

from pipeline.foreign import order
from pipeline.foreign.events import decode_any
from pipeline.foreign.order import QUIET_SECONDS, LineOrder
from pipeline.settings.core import LogSettings
from pipeline.state import State
from schemas.raw import Chunk, Gap
from shippers.mask import mask

CAPTURE = Path(__file__).parents[1] / "captures/network-blip/logs"
LOGS = {"ShadowLog": "submit1.example.org", "StartLog": "exec1.example.org"}
NOW = 1.8e9


def log_lines(name):
    return mask(gzip.decompress((CAPTURE / LOGS[name] / f"{name}.gz").read_bytes())).splitlines(keepends=True)


def events(shipper, name, lines, inode=1):
    """One file's events. `plain` is a recipe that sends no offset."""
    for line, offset in zip(lines, accumulate(map(len, lines), initial=0), strict=False):
        text, path = line.decode().rstrip("\r\n"), f"/var/log/condor/{name}"
        yield {
            "filebeat": {"message": text, "log": {"offset": offset, "file": {"path": path, "inode": str(inode)}}},
            "fluent-bit": {"log": text, "file": path, "offset": offset},
            "plain": {"message": text, "file": path},
        }[shipper]


def alternating(*files):
    return [event for turn in zip_longest(*files) for event in turn if event]


def passed_on(sent, restart_every=97):
    """What reaches the assembler. A number among the events is a pause. The worker restarts now and then."""
    saved, records, now = {}, [], NOW
    lines = LineOrder(LogSettings(), state := State(saved))
    for number, event in enumerate([*sent, QUIET_SECONDS]):
        if number % restart_every == 0:
            saved = {key: value for key, value in (saved | dict(state.take_changes())).items() if value}
            lines = LineOrder(LogSettings(), state := State(saved))
        now += event if isinstance(event, int) else 0.001
        if isinstance(event, dict):
            records += lines.add(decode_any(json.dumps(event).encode(), b"host", now, "pool"), now)
        records += lines.release(now)
    assert not lines.waiting
    return records


def text(records):
    assert not [record for record in records if isinstance(record, Gap)]
    return b"".join(record.data for record in records).splitlines(keepends=True)


@pytest.mark.parametrize("shipper", ["filebeat", "fluent-bit", "plain"])
def test_a_rotated_file_read_beside_the_live_one_comes_first(shipper):
    lines = log_lines("ShadowLog")
    old, live = lines[: len(lines) // 2], lines[len(lines) // 2 :]
    sent = alternating(events(shipper, "ShadowLog", live, 2), events(shipper, "ShadowLog.old", old))
    assert text(passed_on(sent)) == lines


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shipper", ["filebeat", "fluent-bit"])
def test_rotations_repeats_and_overtaking_give_the_log_itself(shipper, seed):
    random = Random(seed)
    lines = log_lines(name := random.choice(list(LOGS)))
    seconds = sorted({line[:17] for line in lines if line[:1].isdigit()})  # a file lasts some seconds
    rotations = seconds[random.randint(2, 4) :: random.randint(3, 6)][:3]
    cuts = [random.choice([n for n, line in enumerate(lines) if line.startswith(second)]) for second in rotations]
    cuts = [0, *cuts, len(lines)]
    files = [list(events(shipper, name, lines[a:b], n % 2)) for n, (a, b) in enumerate(pairwise(cuts))]
    sent, tail = [], []
    for file in files:
        head = random.randint(1, 30)
        end = max(head, len(file) - random.randint(0, 30))
        body = file[head:end]
        late = random.randint(0, len(body))
        sent += [*alternating(file[:head], tail), 60, *body[:late], *body[late + 9 : late + 30], *body[late:]]
        tail = file[end:]
        sent += [60, *sent[random.choice([0, random.randrange(len(sent))]) :], 60]
    assert text(passed_on([*sent, *tail])) == lines


def test_lines_in_order_wait_only_at_the_start_of_a_file():
    sent = [decode_any(json.dumps(e).encode(), b"h", NOW, "p") for e in events("filebeat", "StartLog", [b"a\n"] * 2)]
    lines = LineOrder(LogSettings(), State())
    assert (lines.add(sent[0], NOW), lines.release(NOW + QUIET_SECONDS - 1), lines.waiting) == ([], [], True)
    assert text(lines.release(NOW + QUIET_SECONDS)) == text(lines.add(sent[1], NOW + QUIET_SECONDS)) == [b"a\n"]


def test_lost_lines_are_a_gap_though_an_older_file_was_longer():
    lines = log_lines("ShadowLog")
    cut = len(lines) * 2 // 3
    live = list(events("fluent-bit", "ShadowLog", lines[cut:]))
    records = passed_on([*events("fluent-bit", "ShadowLog", lines[:cut]), 60, *live[:60], 60, *live[70:]])
    (gap,) = [record for record in records if isinstance(record, Gap)]
    assert f"skipped {sum(map(len, lines[cut + 60 : cut + 70])):,} bytes" in gap.reason
    assert text([record for record in records if isinstance(record, Chunk)]) == lines[: cut + 60] + lines[cut + 70 :]


def test_a_clock_set_back_into_an_older_files_time_loses_nothing():
    lines = [b"11/01/26 01:%02d:00 line %d\n" % (number % 60, number) for number in range(120)]
    sent = [*events("fluent-bit", "StartLog", lines[:50]), 60, *events("fluent-bit", "StartLog", lines[50:])]
    assert text(passed_on(sent)) == lines


def test_windows_line_ends_and_replaced_bytes_are_neither_gaps_nor_repeats():
    lines = [b"01/02/25 03:04:05 caf??? %d\r\n" % number for number in range(5)]
    sent = [{**event, "log": event["log"].replace("?", "\ufffd")} for event in events("fluent-bit", "StartLog", lines)]
    assert len(text(passed_on(sent + sent))) == len(lines)


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("again", [0, 40, 10_000])
def test_without_offsets_a_repeat_is_dropped_and_a_daemons_own_twin_lines_stay(name, again):
    lines = log_lines(name)
    assert len(set(lines)) < len(lines)
    sent, half = list(events("plain", name, lines)), len(lines) // 2
    assert text(passed_on([*sent[:half], 60, *sent[max(0, half - again) :]])) == lines


def test_past_the_limit_lines_are_passed_on_rather_than_held(monkeypatch):
    monkeypatch.setattr(order, "MAX_HELD_BYTES", 1000)
    lines, held = LineOrder(LogSettings(), State()), log_lines("StartLog")[:20]
    sent = [decode_any(json.dumps(event).encode(), b"h", NOW, "p") for event in events("filebeat", "StartLog", held)]
    assert text([record for event in sent for record in lines.add(event, NOW)]) == held
