"""Ways to hand the same logs to the core."""

from collections import defaultdict

import msgspec

from pipeline.assemble.step import Assembler
from pipeline.pair.step import Pairer
from pipeline.read.logs import LogSet
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.raw import Chunk
from schemas.records import Attempt

SETTINGS = Settings(logs=LogSettings(timezone="UTC"))
CLOCK = 1_790_000_000  # 2026-09-21


def chunk(host, stream, text, **fields):
    """A whole file. A line that starts with a time of day gets the date 2026-03-02."""
    lines = [line.strip() for line in text.strip().splitlines()]
    data = "".join(f"03/02/26 {line}\n" if line[2:6:3] == "::" else f"{line}\n" for line in lines).encode()
    return Chunk("default", host, stream, stream, 0, data, CLOCK)._replace(**fields)


def read_chunks(folder):
    return list(LogSet([folder], SETTINGS).chunks())


def cut_up(chunks, random, most_lines):
    for whole in chunks:
        lines, offset = whole.data.splitlines(keepends=True), whole.offset
        while lines:
            size = random.randint(1, most_lines)
            data, lines = b"".join(lines[:size]), lines[size:]
            yield whole._replace(offset=offset, data=data)
            offset += len(data)


def interleave(chunks, random):
    """Any order that keeps each log's own. Runs make one log get far ahead of the others."""
    streams = defaultdict(list)
    for piece in chunks:
        streams[piece.host, piece.stream].append(piece)
    queues = list(streams.values())
    while queues:
        queue = random.choice(queues)
        for _ in range(min(len(queue), random.choice((1, 1, 3, 50)))):
            yield queue.pop(0)
        queues = [queue for queue in queues if queue]


def with_repeats(chunks, random):
    """As after a shipper's crash: some chunks come again, joined to their successor."""
    last = {}
    for piece in chunks:
        key = piece.host, piece.stream, piece.file_id
        earlier, last[key] = last.get(key), piece
        if earlier and random.random() < 0.3:
            yield earlier
            yield earlier._replace(data=earlier.data + piece.data)
        else:
            yield piece


class Core:
    """Assembler and pairer as a worker runs them: one record at a time, with saved state."""

    def __init__(self, settings=SETTINGS):
        self.settings = settings
        self.saved = ({}, {})
        self.history = []
        self.restart()

    def restart(self):
        self._states = [State(saved) for saved in self.saved]
        self._assembler = Assembler(self.settings, self._states[0])
        self._pairer = Pairer(self.settings, self._states[1])

    def feed(self, *records, received=None):
        for record in records:
            self.history += self._pairer.apply(self._assembler.apply(record, received).records)
        return self

    def feed_at_once(self, *records):
        self.history += self._pairer.apply([one for record in records for one in self._assembler.apply(record).records])
        return self

    def save(self):
        """Returns the bytes written."""
        written = 0
        for state, saved in zip(self._states, self.saved, strict=True):
            for key, value in state.take_changes():
                saved.pop(key, None)
                if value is not None:
                    saved[key] = value
                    written += len(value)
        return written

    def attempts(self):
        latest = {record.id: record for record in self.history if isinstance(record, Attempt)}
        return sorted((one for one in latest.values() if not one.superseded), key=lambda one: (one.started, one.id))


def differences(ours, theirs):
    """Readable, where comparing two lists of attempts is not."""
    ours, theirs = ({one.id: msgspec.structs.asdict(one) for one in side} for side in (ours, theirs))
    found = [("only on one side", (ours | theirs)[name]) for name in ours.keys() ^ theirs.keys()]
    for name in ours.keys() & theirs.keys():
        if changed := {
            key: (value, theirs[name][key]) for key, value in ours[name].items() if value != theirs[name][key]
        }:
            found.append((ours[name]["job"], changed))
    return found
