"""From a column of sample times to a sample rate, and to the holes that must not be joined."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from railwatch.connectors.recordings.recording import Spool, Stretch

MAX_HOLES = 10_000
BLOCK = 1 << 20
RARE = 0.005  # steps rarer than this are holes; commoner ones are the stamps' rounding
DRIFT = 0.002  # of a stretch's length: recorders that track the mains vary their rate this much


def find_stretches(times: Spool) -> tuple[Stretch, ...] | None:
    """The evenly spaced runs in `times`, in seconds, or None where they have no steady step."""
    if times.length < 2:
        return None
    # Printing to so many digits rounds the last times most.
    ends = (times.rows(0, min(BLOCK, times.length)), _last_block(times))
    steps = np.sort(np.concatenate([np.diff(end[:, 0]) for end in ends]))
    rare = max(2, int(RARE * len(steps))) if len(steps) > 8 else 0
    common = steps[rare : len(steps) - rare]
    step, rounding = float(common.mean()), float(common[-1] - common[0])
    if not (step > 0 and common[0] >= 0):
        return None
    holes = find_holes(times, 0, times.length, step, max(0.5 * step, 1.01 * rounding))
    if holes is None:
        return None
    edges = list(pairwise([0, *holes, times.length]))
    start, stop = max(edges, key=lambda edge: edge[1] - edge[0])
    rate = _fitted_rate(times, start, stop, rounding)
    if rate is None:
        return None
    return placed([Stretch(start, stop, 0.0, rate) for start, stop in edges], times)


def find_holes(
    times: Spool, start: int, stop: int, step: float, tolerance: float
) -> list[int] | None:
    """The samples that do not follow the one before by `step`; None where there are too many."""
    holes: list[int] = []
    for at in range(start, stop - 1, BLOCK):
        steps = np.diff(times.rows(at, min(at + BLOCK + 1, stop))[:, 0])
        holes += (at + 1 + np.flatnonzero(~(np.abs(steps - step) <= tolerance))).tolist()
        if len(holes) > MAX_HOLES:
            return None
    return holes


def placed(stretches: list[Stretch], times: Spool) -> tuple[Stretch, ...]:
    """Each stretch at its own stamp; where the clock went back, straight after the one before."""
    result = stretches[:1]
    for stretch in stretches[1:]:
        before = result[-1]
        elapsed_s = float(_at(times, stretch.start) - _at(times, before.start))
        start_s = round(max(before.end_s, before.start_s + elapsed_s), 12)
        result.append(Stretch(stretch.start, stretch.stop, start_s, stretch.sample_rate_hz))
    return tuple(result)


def _at(times: Spool, sample: int) -> np.float64:
    return times.rows(sample, sample + 1)[0, 0]


def _last_block(times: Spool) -> NDArray:
    return times.rows(max(0, times.length - BLOCK), times.length)


def _fitted_rate(times: Spool, start: int, stop: int, rounding: float) -> float | None:
    """The roundest rate that the stamps allow, or None where they stray from a straight line."""
    if stop - start < 2:
        return None
    stride = 1 + (stop - start) // 100_000
    blocks = [(at, min(at + BLOCK, stop)) for at in range(start, stop, BLOCK)]
    samples = np.concatenate([np.arange(*block, stride) for block in blocks]) - start
    stamps = np.concatenate([times.rows(*block)[::stride, 0].copy() for block in blocks])
    stamps -= stamps[0]
    step, offset = np.polyfit(samples, stamps, 1)
    stray = float(np.ptp(stamps - offset - step * samples))
    duration = step * samples[-1]
    allowed = 1.1 * rounding + 0.25 * step
    if rounding < 0.5 * step:
        allowed += DRIFT * duration
    if step <= 0 or stray > allowed:
        return None
    rate = float(1 / step)
    doubt = rate * min(max(stray / duration, 1e-9), 1e-3) / 2
    roundings = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next(rounded for rounded in roundings if abs(rounded - rate) <= doubt)
