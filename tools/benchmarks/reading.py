"""CPU time and memory of the reader alone, without parsing: python -m tools.benchmarks.reading PATH."""

import resource
import sys
import time

from pipeline.read.logs import LogSet
from pipeline.settings.root import Settings
from shippers.mask import mask


def main():
    start = time.process_time()
    logs = LogSet(sys.argv[1:], Settings())
    lines = masking = counting = 0
    for chunk in logs.chunks():
        before = time.process_time()
        mask(chunk.data)  # once more, to learn its share
        between = time.process_time()
        lines += chunk.data.count(b"\n")
        masking += between - before
        counting += time.process_time() - between
    reading = time.process_time() - start - 2 * masking - counting
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{lines:,} lines in {logs.files:,} files, peak {peak:.0f} MiB")
    print(f"CPU per line: {reading / lines * 1e6:.2f} µs reading, {masking / lines * 1e6:.2f} µs masking")


if __name__ == "__main__":
    main()
