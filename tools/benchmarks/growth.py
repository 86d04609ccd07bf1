"""Whether CPU time grows with the length of hostile text, and no faster: `make bench-growth`."""

import signal
import sys
import time
import timeit
from functools import partial

from pipeline.paste.paste import read_paste
from shippers.mask import mask
from tests.core.delivery import SETTINGS, Core
from tests.core.hostile import FILLERS, hostile_chunk
from tests.paste.bits import BITS, SHADOW

FACTOR = 16  # so quadratic growth takes 256 times as long
MOST_GROWTH = 64
LEAST_SECONDS = 0.02  # work is repeated for this long, as a CPU clock may tick only every few milliseconds
ROUNDS = 5
GIVE_UP_SECONDS = 30

PASTE_UNITS = [*BITS, "x\n", "<a ", "ShadowLog:\n" + SHADOW + "a\n", "About to exec x\ny ", "1", "*"]
MASK_TRIGGERS = [
    *(">#1", ">#1#1#[", "to exec ", 'to exec "', "Create_Process(", "with arguments "),
    *("://", "://a:", "eyJ", " -e a", "key=a", "_condor_priv"),
]


def pasting(unit, length):
    return partial(read_paste, [("-", f"{SHADOW}begins {unit * (length // len(unit))}".encode())], SETTINGS, None)


def masking(unit, length):
    return partial(mask, unit.encode() * (length // len(unit)))


def diagnosing(unit, length):
    chunk = hostile_chunk(unit, length)
    return lambda: Core().feed(chunk).attempts()


WORK = [(pasting, PASTE_UNITS, 2_000), (masking, MASK_TRIGGERS, 25_000), (diagnosing, FILLERS, 20_000)]


def give_up(*_):
    raise TimeoutError


def cpu_seconds(work):
    signal.setitimer(signal.ITIMER_PROF, GIVE_UP_SECONDS)
    try:
        number = 1
        while (seconds := timeit.timeit(work, timer=time.process_time, number=number)) < LEAST_SECONDS:
            number *= 4
        return seconds / number
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def growth(short, long):
    """A busy machine only ever adds time, so the best of several rounds counts."""
    short()  # fills the caches, which would flatter the long run
    best_short = best_long = float("inf")
    for _ in range(ROUNDS):
        best_short, best_long = min(best_short, cpu_seconds(short)), min(best_long, cpu_seconds(long))
        if (ratio := best_long / best_short) <= MOST_GROWTH / 2:
            break
    return ratio


def main():
    signal.signal(signal.SIGPROF, give_up)
    failed = False
    for prepare, units, length in WORK:
        ratios = {}
        for unit in units:
            try:
                ratios[unit] = growth(prepare(unit, length), prepare(unit, FACTOR * length))
            except TimeoutError:
                ratios[unit] = float("inf")
        steep = [unit for unit, ratio in ratios.items() if ratio > MOST_GROWTH]
        failed |= bool(steep)
        for unit in steep or [max(ratios, key=ratios.get)]:
            verdict = "TOO STEEP" if steep else f"the steepest of {len(units)}"
            print(f"{prepare.__name__} {FACTOR} times as much {unit!r}: {ratios[unit]:.0f} times the CPU, {verdict}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
