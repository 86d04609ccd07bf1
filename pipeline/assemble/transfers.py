"""The XferStatsLog: a line for each transfer that a shadow finished. It adds to attempts, and makes none."""

import re

from pipeline.assemble.effects import learn
from pipeline.assemble.reader import Reader
from pipeline.parse.clock import StreamClock
from pipeline.parse.header import SHADOW_PREFIX, STAMP, TAGS
from schemas.raw import Chunk

_find_transfers = re.compile(
    rf"^({STAMP}){TAGS}{SHADOW_PREFIX}File Transfer (Up|Down)load: JobId: (\d{{1,10}}\.\d{{1,10}}) files: \d+ "
    r"bytes: (\d{1,18}) seconds: (-?\d{1,10}(?:\.\d+)?)",
    re.ASCII | re.MULTILINE,
).findall


class TransferLog(Reader):
    def read(self, chunk: Chunk, text: str, clock: StreamClock) -> None:
        for stamp, _, _, pid, way, job, size, seconds in _find_transfers(text):
            if (time := clock.read(stamp)) is None:
                continue
            key, direction = f"{job} {self.stream.serial}", "input" if way == "Up" else "output"
            half = self.open(key, time, start_seen=False)
            half.job, half.pid, half.closed = job, int(pid), True
            # Some versions log an upload's start in the place of its length, as a negative number.
            length = float(seconds) if float(seconds) >= 0 else None
            learn(half, **{f"{direction}_bytes": int(size), f"{direction}_seconds": length})
            self.save(key, half)
            self.forget(key)
