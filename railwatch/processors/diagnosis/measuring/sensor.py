"""Channels that show the sensor and not the supply: stuck, clipped, or only noise."""

import numpy as np

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import Samples
from railwatch.processors.diagnosis.measuring.cycles import Cycles
from railwatch.processors.diagnosis.measuring.harmonics import Distortion

# Harmonics 3 to 9 of a cosine cut at each of these heights, over its fundamental. Lighter
# clipping can't be told from the flat tops of real mains.
_HEIGHTS = np.linspace(0.02, 0.82, 41)[:, None]
_CUT = np.fft.rfft(np.clip(np.cos(np.arange(1024) * np.pi / 512), -_HEIGHTS, _HEIGHTS)).real
_CLIPPED_ORDERS = np.ascontiguousarray(_CUT[:, :10] / _CUT[:, 1:2])


@step
def shapeless_cycles(cycles: Cycles, c: int, dead: float) -> tuple[int, int, int]:
    """How many cycles are live, how many of those hold no sine wave, and how many none at all."""
    live = shapeless = flat = 0
    for k in range(cycles.levels.shape[1]):
        square = (cycles.squares[c, k] + cycles.squares[c, k + 1]) / 2
        if square > dead**2:
            live += 1
            shapeless += cycles.levels[c, k] ** 2 < 0.4 * square
            flat += cycles.levels[c, k] ** 2 < 0.0005 * square
    return live, shapeless, flat


@step
def is_clipped(v: Samples, found: Distortion, dead: float) -> bool:
    top = bottom = 1.0
    for h in range(2, len(found.orders)):
        top += found.orders[h].real
        bottom += found.orders[h].real if h % 2 else -found.orders[h].real
    if min(top, bottom) > 0.99:
        return False
    for rail in _rails(v):
        # A sensor that saturates only during a swell has still shown the swell.
        if dead < abs(rail) < 1.1 * found.level and _rests_on(v, rail):
            return True
    return _has_clipped_shape(found)


@step
def _rails(v: Samples) -> tuple[float, float]:
    """The lowest and highest sample, counting zero. Comparing their bits vectorises."""
    high, low = np.int32(0), np.uint32(0x80000000)
    for i in range(len(v)):
        signed, unsigned = np.float32(v[i]).view(np.int32), np.float32(v[i]).view(np.uint32)
        high = signed if signed > high else high
        low = unsigned if unsigned > low else low
    return np.float64(np.uint32(low).view(np.float32)), np.float64(np.int32(high).view(np.float32))


@step
def _rests_on(v: Samples, rail: float) -> bool:
    """Whether samples pile up at exactly `rail`. A rounded crest has as many just below it."""
    exact, near = np.float32(rail), np.float32(0.985 * rail * rail)
    at = close = np.int32(0)
    for i in range(len(v)):
        at = np.int32(at + (v[i] == exact))
        close = np.int32(close + (v[i] * exact > near))
    return bool(at > 0.085 * len(v) and close - at < at / 3)


@step
def _has_clipped_shape(found: Distortion) -> bool:
    """Whether the harmonics are those of clipping, which shows through any later noise."""
    if found.thd < 0.07:
        return False
    for height in range(len(_CLIPPED_ORDERS)):
        misfit = 0.0
        for h in range(2, _CLIPPED_ORDERS.shape[1]):
            misfit += (found.orders[h].real - _CLIPPED_ORDERS[height, h]) ** 2
            misfit += found.orders[h].imag ** 2
        if misfit < (0.12 * found.thd) ** 2:
            return True
    return False
