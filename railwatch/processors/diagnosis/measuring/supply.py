"""The size of every fault in one live window, with each other's side effects taken out."""

import numpy as np

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring import layout as at
from railwatch.processors.diagnosis.measuring.arrays import Flags, Samples, Values, median
from railwatch.processors.diagnosis.measuring.cycles import Cycles, Frequency, frequency
from railwatch.processors.diagnosis.measuring.envelope import (
    edge_level,
    extremes,
    outage,
    strongest_phase,
)
from railwatch.processors.diagnosis.measuring.fluctuation import fluctuation
from railwatch.processors.diagnosis.measuring.layout import Limits
from railwatch.processors.diagnosis.measuring.unbalance import unbalance

# A sag or swell up to this many times its limit may be the side effect of a steady fault.
_SLIGHT = 1.45
_PHASE_JUMP = 0.2  # radians
_LEAST_STEADY = 6  # overlapping cycles


@step
def measure_supply(
    x: Samples,
    cycles: Cycles,
    locked: Frequency,
    rms: Values,
    excess: Values,
    rate_hz: float,
    nominal_hz: float,
    limits: Limits,
    sizes: Values,
    places: Values,
    readings: Values,
) -> int:
    """Fills in all but harmonics and transients, and returns the window's state."""
    channels, count = rms.shape
    edges = cycles.edges

    skip = _interruption(x, cycles, rms, rate_hz / 1000, limits, sizes, places)
    low, low_at, high, high_at = extremes(rms, cycles, skip)
    sizes[at.SAG], places[at.SAG] = (1 - low) / (1 - limits.sag), edges[low_at + 1]
    sizes[at.SWELL], places[at.SWELL] = (high - 1) / (limits.swell - 1), edges[high_at + 1]
    in_range = sizes[at.SAG] < 1 and sizes[at.SWELL] < 1 and sizes[at.INTERRUPTION] < 1
    crosses = max(sizes[at.SAG], sizes[at.SWELL]) >= 1

    supplied = 0
    for k in range(count):
        supplied += not skip[k]
    if supplied < min(_LEAST_STEADY, count // 4):  # a sliver beside an outage holds nothing steady
        sizes[at.HARMONICS], readings[at.THD_PCT] = 0.0, -1.0
        return at.MEASURED

    disturbed, any_disturbed = np.empty(count + 1, np.bool_), False
    for k in range(count + 1):
        disturbed[k] = False
        for c in range(channels):
            disturbed[k] |= excess[c, k] > 0
        any_disturbed |= disturbed[k]
    found = frequency(cycles, rate_hz / nominal_hz / 2, disturbed) if any_disturbed else locked
    sizes[at.FREQUENCY] = abs(found.worst - 1) / limits.frequency
    places[at.FREQUENCY] = found.worst_at
    # The mean would hide an excursion that fills only part of the window.
    partial = sizes[at.FREQUENCY] >= 1 and abs(found.worst - found.mean) > 0.005
    if found.known:
        readings[at.FREQUENCY_HZ] = nominal_hz * (found.worst if partial else found.mean)

    steady = abs(found.worst - found.mean) < 0.008
    depth = fluctuation(rms, cycles, rate_hz, limits, in_range, steady)
    sizes[at.FLUCTUATION], places[at.FLUCTUATION] = depth / limits.fluctuation, edges[count // 2]
    if crosses and depth >= limits.fluctuation:
        lowest, highest = _medians(rms)
        if low > lowest * (1 - depth) - 0.03:
            _excuse(sizes, at.SAG, (1 - lowest) / (1 - limits.sag))
        if high < highest * (1 + depth) + 0.03:
            _excuse(sizes, at.SWELL, (highest - 1) / (limits.swell - 1))

    if channels == 3:
        negative, zero, apart = unbalance(cycles, rms, limits.sag, limits.swell)
        readings[at.UNBALANCE_PCT] = 100 * negative
        # One phase that sags or swells alone brings as much zero sequence as negative.
        if apart or (zero < 0.5 * negative and negative < 0.15):
            sizes[at.UNBALANCE] = negative / limits.unbalance
        if crosses and sizes[at.UNBALANCE] >= 1:
            lowest, highest = _medians(rms)
            mean = (lowest + highest) / 2
            if low > lowest - 0.04:
                _excuse(sizes, at.SAG, (1 - mean) / (1 - limits.sag))
            if high < highest + 0.04:
                _excuse(sizes, at.SWELL, (mean - 1) / (limits.swell - 1))
        if zero > 3:
            return at.IN_PHASE

    return at.ODD if found.jump > _PHASE_JUMP else at.MEASURED


@step
def _interruption(
    x: Samples,
    cycles: Cycles,
    rms: Values,
    per_ms: float,
    limits: Limits,
    sizes: Values,
    places: Values,
) -> Flags:
    """Returns the cycles whose low rms belongs to an interruption."""
    levels = strongest_phase(rms, cycles)
    levels[0] = min(levels[0], edge_level(x, cycles, False, limits.dead, per_ms))
    levels[-1] = min(levels[-1], edge_level(x, cycles, True, limits.dead, per_ms))
    is_dead, lowest = np.empty(len(levels), np.bool_), 1e30
    for k in range(len(levels)):
        is_dead[k] = levels[k] < limits.dead
        if levels[k] < lowest and lowest >= limits.dead:  # an outage shows best where it starts
            places[at.INTERRUPTION] = cycles.edges[k + 1]
        if k and is_dead[0] and is_dead[k - 1] and not is_dead[k]:
            places[at.INTERRUPTION] = cycles.edges[k + 1]
        lowest = min(lowest, levels[k])
    sizes[at.INTERRUPTION] = limits.dead / max(lowest, limits.dead / 10)
    return outage(rms, is_dead, limits.sag) if lowest < limits.dead else is_dead


@step
def _excuse(sizes: Values, fault: int, underlying: float) -> None:
    if sizes[fault] < _SLIGHT:
        sizes[fault] = min(sizes[fault], underlying)


@step
def _medians(rms: Values) -> tuple[float, float]:
    """The lowest and the highest of the phases' usual levels."""
    lowest, highest = 1e30, 0.0
    for c in range(len(rms)):
        usual = median(rms[c], 0, rms.shape[1])
        lowest, highest = min(lowest, usual), max(highest, usual)
    return lowest, highest
