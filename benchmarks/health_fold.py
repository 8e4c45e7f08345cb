"""CPU time of the readings fold, and the size and cost of its snapshots."""

import time

import numpy as np

from railwatch.connectors.profiles import load_assessors
from railwatch.processors.health.windows import ReadingWindows
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.stream import NS_PER_S, ReadingBatch

START_NS = 1_800_000_000 * NS_PER_S
# Several indexes sit just off their ideal range, so that every SVM has to be evaluated.
TYPICAL = np.array([750, 200, 92, 30, 380, 200, 7, 1, 98, 50, 120, 100, 50, 4.5, 25, 110])


def batches(codes, vehicles, seconds, size):
    count = vehicles * seconds
    names = [f"T{number:04d}" for number in range(vehicles)] * seconds
    times_ns = START_NS + np.repeat(np.arange(seconds), vehicles) * NS_PER_S
    values = (TYPICAL * np.random.default_rng(0).normal(1, 0.01, (count, 16))).round(2)
    for first in range(0, count, size):
        part = slice(first, min(first + size, count))
        offsets = np.arange(part.start, part.stop)
        drives = [""] * len(offsets)
        yield ReadingBatch(offsets, names[part], drives, times_ns[part], codes, values[part])


def measure(assessors, vehicles, seconds, size):
    work = list(batches(assessors.codes, vehicles, seconds, size))
    windows = ReadingWindows(assessors)
    started = time.process_time()
    for batch in work:
        windows.feed(batch)
    fed = time.process_time()
    snapshot = windows.snapshot()
    saved = time.process_time()
    windows.finish()
    return (
        f"{vehicles:5} vehicles, batches of {size:4}: "
        f"{(fed - started) / vehicles / seconds * 1e6:5.2f} µs a reading; snapshot "
        f"{len(snapshot) / vehicles:5.0f} B and {(saved - fed) / vehicles * 1e6:3.0f} µs a drive"
    )


if __name__ == "__main__":
    built_in = load_assessors(HealthSettings())
    measure(built_in, 10, 200, 100)  # compiles
    # Each ends 40 s into a window, when the buffers are at their average size.
    for case in ((300, 1840, 2000), (3000, 340, 2000), (300, 400, 5)):
        print(measure(built_in, *case))
