"""The shape of each phase's wave: harmonics, transients, and faults of the sensor."""

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring import layout as at
from railwatch.processors.diagnosis.measuring import transients
from railwatch.processors.diagnosis.measuring.arrays import Samples, Values, magnitude, peak
from railwatch.processors.diagnosis.measuring.cycles import Cycles
from railwatch.processors.diagnosis.measuring.harmonics import distortion, remove_harmonics
from railwatch.processors.diagnosis.measuring.layout import Limits
from railwatch.processors.diagnosis.measuring.sensor import is_clipped, shapeless_cycles
from railwatch.processors.diagnosis.measuring.transients import SCREEN, Search, find_transients

_LOUD_NOISE = 0.085  # of the peak: 18 dB
_LARGE_OFFSET = 0.1
_SPIKY_CREST = 6.5  # of the harmonics alone: it takes over 20 of them, all in line


@step
def measure_shape(
    v: Samples,
    cycles: Cycles,
    c: int,
    per_ms: float,
    limits: Limits,
    scratch: Samples,
    bins: NDArray[np.uint8],
    excess: Values,
    sizes: Values,
    places: Values,
    readings: Values,
) -> int:
    """Raises `sizes` and `readings` to those of channel `c`, and returns the channel's state."""
    live, shapeless, flat = shapeless_cycles(cycles, c, limits.dead)
    if flat >= 3 and flat > 0.6 * shapeless:
        return at.STUCK
    if 2 * live > len(cycles.edges) and shapeless > 0.85 * live:
        return at.NOISE_ONLY
    rest, pure = scratch[0], scratch[1]
    found = distortion(v, cycles, c, limits.dead, limits.thd, rest, bins)
    if not found.level:
        return at.MEASURED
    if is_clipped(v, found, limits.dead):
        return at.CLIPPED

    # Against the remnant of a phase, harmonics that did not shrink with it would look huge.
    thd = found.thd * min(found.level / (0.9 * limits.sag), 1.0)
    sizes[at.HARMONICS] = max(sizes[at.HARMONICS], thd / limits.thd)
    readings[at.THD_PCT] = max(readings[at.THD_PCT], 100 * found.thd)
    readings[at.NOISE_PU] = max(readings[at.NOISE_PU], found.noise)
    scale = max(found.level / limits.swell / 1.5, 1.0)  # for a nominal that is set far too low
    odd = found.noise > _LOUD_NOISE * scale or abs(found.offset) > _LARGE_OFFSET * scale

    floor = max(SCREEN * min(limits.pulse, limits.ring) * scale, 4 * found.noise)
    if peak(rest, 0, len(v)) > floor:
        crest = remove_harmonics(v, cycles.edges, found, bins, rest, pure) * found.level
        largest = np.empty((3, 2))
        for kind in range(3):
            largest[kind, 0] = largest[kind, 1] = 0.0
        if crest > max(floor, _SPIKY_CREST * found.thd * found.level / np.sqrt(2.0)):
            largest[transients.PULSE, 0] = crest  # a spike in every cycle
        if peak(rest, 0, len(v)) > floor:
            slope = 0.0
            for h in range(2, len(found.orders)):
                slope += (h * magnitude(found.orders[h]) * found.level) ** 2
            search = Search(floor, found.noise, crest, 1.5 * np.sqrt(slope), per_ms)
            find_transients(pure, rest, cycles, c, search, largest, excess)
        for fault, kind, limit in (
            (at.PULSE, transients.PULSE, limits.pulse),
            (at.RING, transients.RING, limits.ring),
        ):
            if largest[kind, 0] / (limit * scale) > sizes[fault]:
                sizes[fault], places[fault] = largest[kind, 0] / (limit * scale), largest[kind, 1]
        odd |= largest[transients.OTHER, 0] > 1.25 * limits.pulse * scale
    return at.ODD if odd or shapeless > 3 else at.MEASURED
