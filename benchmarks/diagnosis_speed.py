"""CPU time of the built-in diagnosis for each three-phase window of one second, verdict included.

python -m benchmarks.diagnosis_speed
"""

import time

import numpy as np

from benchmarks.acceptance_signals import make, pick_faults
from railwatch.connectors.diagnosers import load_diagnoser
from railwatch.schemas.diagnosis_settings import UnitSettings


def windows(count, rate_hz, fault_count):
    rng = np.random.default_rng(0)
    return np.stack(
        [
            make(rng, pick_faults(rng, fault_count, 3), rate_hz, 50.0, 3, int(rate_hz)).volts
            for _ in range(count)
        ]
    )


def microseconds(diagnose, signals, batch):
    best = np.inf
    for _ in range(7):
        started = time.process_time()
        for first in range(0, len(signals), batch):
            diagnose(signals[first : first + batch])
        best = min(best, time.process_time() - started)
    return 1e6 * best / len(signals)


def main():
    model = load_diagnoser(UnitSettings())
    for rate_hz, fault_count, batch, count in (
        (4096, 0, 100, 400),
        (4096, 0, 5, 400),
        (4096, 0, 1, 400),
        (4096, 1, 100, 400),
        (20_000, 0, 20, 60),
        (100_000, 0, 5, 20),
    ):
        signals = windows(count, float(rate_hz), fault_count)
        cost = microseconds(lambda some, hz=rate_hz: model.diagnose(some, hz), signals, batch)
        kind = "faulty" if fault_count else "healthy"
        print(f"{rate_hz} Hz, {kind}, {batch} a call: {cost:.0f} µs a window")


if __name__ == "__main__":
    main()
