"""Writes a simulation as a tree of logs, at once or in real time."""

import json
import re
import time
from pathlib import Path

from pipeline.errors import UserError
from pipeline.simulate import events
from pipeline.simulate.simulation import Simulation
from schemas.raw import Chunk

EVENT_LOG_ROTATIONS = 999
_HEADER = re.compile(rb"Global JobLog: ctime=(\d+) id=0\.(\d+)\S+ sequence=(\d+)[^\r\n]*")


def write_tree(simulation: Simulation, directory: Path, *, speed: float | None = None, rotate: int = 0) -> None:
    """Writes logs/HOST/LOG, then expected.json. `speed` is simulated seconds per second; `rotate` a size in bytes."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if any(directory.iterdir()):
            raise UserError(f"{directory} is not empty; name a new directory")
        (directory / "logs").mkdir()
        began = time.monotonic()
        for now, chunks in simulation.steps(1 if speed else 60 if rotate else 600):
            if speed:
                time.sleep(max(0.0, began + (now - simulation.scenario.start) / speed - time.monotonic()))
            for chunk in chunks:
                of_pilot = chunk.stream == "StartLog" and chunk.host in simulation.pilot_hosts
                _append(directory / "logs" / chunk.host / ("StartdLog" if of_pilot else chunk.stream), chunk, rotate)
        text = json.dumps(simulation.truth()).replace('{"submit_host"', '\n{"submit_host"')
        (directory / "expected.json").write_text(text + "\n")
    except OSError as error:
        raise UserError(f"cannot write {error.filename or directory}: {error.strerror}") from error


def _append(path: Path, chunk: Chunk, rotate: int) -> None:
    if not chunk.offset:
        path.parent.mkdir(exist_ok=True)
    elif rotate and path.name == "EventLog" and path.stat().st_size >= rotate:
        rotate_events(path)
    elif rotate and path.stat().st_size >= rotate:
        old = path.with_name(path.name + time.strftime(".%Y%m%dT%H%M%S", time.gmtime(chunk.clock)))
        if not old.exists():
            path.rename(old)
    with path.open("ab") as log:
        log.write(chunk.data)


def rotate_events(path: Path) -> None:
    """Completes the header in place, moves each file up one number, and begins the next file with its own header."""
    text = path.read_bytes()
    header = _HEADER.search(text)
    assert header
    created, pid, sequence = map(int, header.groups())
    if sequence > EVENT_LOG_ROTATIONS:
        return
    whole = events.header(created, pid, sequence, len(text), text.count(b"\n...") - 1)
    with path.open("r+b") as log:  # a shipper must never see it truncated
        log.seek(header.start())
        log.write(whole.encode())
    for number in reversed(range(sequence)):
        older = path.with_suffix(f".{number}") if number else path
        older.rename(path.with_suffix(f".{number + 1}"))
    first_event = b"".join(text[:1000].splitlines(keepends=True)[:2])
    path.write_bytes(first_event.replace(header[0], events.header(created, pid, sequence + 1).encode()))
