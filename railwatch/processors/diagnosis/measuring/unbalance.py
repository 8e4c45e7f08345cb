"""The steady negative sequence of three phases, in either rotation."""

import numpy as np

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import Values, magnitude, median
from railwatch.processors.diagnosis.measuring.cycles import Cycles

_TURN = complex(-0.5, 0.75**0.5)


@step
def unbalance(cycles: Cycles, rms: Values, sag: float, swell: float) -> tuple[float, float, bool]:
    """Negative and zero sequence over positive, and whether sags and swells could be left out."""
    count = rms.shape[1]
    within, highs = np.empty(count, np.bool_), np.empty(count)
    top = 0.0
    for k in range(count):
        highest = max(rms[0, k], rms[1, k], rms[2, k])
        within[k] = min(rms[0, k], rms[1, k], rms[2, k]) >= sag and highest <= swell
        highs[k], top = highest, max(top, highest)
    clear = 0
    chosen = np.empty(count, np.bool_)
    for k in range(count):
        chosen[k] = within[max(k - 1, 0)] and within[k] and within[min(k + 1, count - 1)]
        clear += chosen[k]
    apart = clear >= min(3, count // 8 + 1)

    rows = np.empty((3, count))
    kept, forward, backward = 0, 0.0, 0.0
    for k in range(count):
        chosen[k] = chosen[k] if apart else highs[k] >= 0.5 * top
        if chosen[k]:
            one, other, _ = _sequences(cycles, k)
            forward += one.real**2 + one.imag**2
            backward += other.real**2 + other.imag**2
    lowest, highest, total = 1e30, 0.0, 0j
    for k in range(count):
        if chosen[k]:
            one, other, zero = _sequences(cycles, k)
            positive, negative = (one, other) if forward >= backward else (other, one)
            scale = 1 / max(positive.real**2 + positive.imag**2, 1e-12)
            ratio = negative * positive.conjugate() * scale
            rows[0, kept], rows[1, kept] = ratio.real, ratio.imag
            rows[2, kept] = (zero.real**2 + zero.imag**2) * scale
            square = ratio.real**2 + ratio.imag**2
            lowest, highest, total = min(lowest, square), max(highest, square), total + ratio
            kept += 1
    zero_share = 0.0
    for i in range(kept):
        zero_share += rows[2, i] / kept
    size = magnitude(total) / kept
    if np.sqrt(highest) - np.sqrt(lowest) > 0.015:  # more than noise: keep to what is steady
        size = magnitude(complex(median(rows[0], 0, kept), median(rows[1], 0, kept)))
    return size, np.sqrt(zero_share), apart


@step
def _sequences(cycles: Cycles, k: int) -> tuple[complex, complex, complex]:
    a, b, c = cycles.phasors[0, k], cycles.phasors[1, k], cycles.phasors[2, k]
    back = _TURN.conjugate()
    return a + _TURN * b + back * c, a + back * b + _TURN * c, a + b + c
