"""What repeats in every cycle of one channel, and what is left without it.

The cycles, less their fundamental, are folded on top of each other by phase. Noise, ripple and
transients average away, and the harmonics stay.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import (
    Samples,
    Values,
    angle,
    magnitude,
    peak,
    select,
    span,
)
from railwatch.processors.diagnosis.measuring.cycles import COS, SIN, TURNS, Cycles

HIGHEST_ORDER = 40
_BINS = 256
_HALF = _BINS // 2
_ANGLES = 2 * np.pi * np.outer(np.arange(HIGHEST_ORDER + 1), np.arange(_HALF)) / _BINS
_COSINES, _SINES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_BIN_GAINS = np.sinc(np.arange(HIGHEST_ORDER + 1) / _BINS)
_BURST_CYCLES = 6  # longer than any ring


class Distortion(NamedTuple):
    orders: NDArray[np.complex128]  # each harmonic, over the fundamental and in its phase
    thd: float
    offset: float
    noise: float  # the deviation of what does not repeat
    level: float  # of the fundamental, in the cycles that were folded; 0 if there were none
    gains: Values  # the size of the harmonics in each whole cycle, and in the tail


@step
def highest_order(cycle_samples: float) -> int:
    return min(HIGHEST_ORDER, int((cycle_samples - 0.5) / 2))


@step
def distortion(
    v: Samples,
    cycles: Cycles,
    c: int,
    dead: float,
    thd_limit: float,
    rest: Samples,
    bins: NDArray[np.uint8],
) -> Distortion:
    """Fills `rest` with `v` less its fundamental, and `bins` with each sample's phase."""
    edges = cycles.edges
    whole = (len(edges) - 1) // 2
    gains, powers = np.empty(whole + 1), np.empty(whole + 1)
    _remove_fundamental(v, cycles, c, rest, bins, gains, powers)
    weights = _weights(gains, powers, cycles.levels[c], dead, thd_limit)
    fold = np.empty(_BINS, np.float32)
    count, weighted, squared, energy = _fold(rest, bins, edges, weights, powers, fold)

    highest = highest_order(edges[-1] / (len(edges) - 1) * 2)
    orders = _spectrum(fold, highest, 2 / max(squared, 1e-30))
    if not count:
        return Distortion(orders, 0.0, 0.0, 0.0, 0.0, gains)
    offset, total = orders[0].real / 2 * squared / weighted, 0.0
    for h in range(2, len(orders)):
        total += orders[h].real ** 2 + orders[h].imag ** 2
    unexplained = energy - count * offset**2 - squared * total / 2
    # Rounding phases to bins can overstate harmonics, but they hold no more than all there is.
    total += 2 * min(unexplained, 0.0) / squared
    variance = max(unexplained, 0.0) / max(count - 2 * highest, count / 4)
    total -= 4 * (highest - 1) * variance / squared  # the share of the noise in these bins
    thd = np.sqrt(max(total, 0.0))
    return Distortion(orders, thd, offset, np.sqrt(variance), weighted / count, gains)


@step
def _remove_fundamental(
    v: Samples,
    cycles: Cycles,
    c: int,
    rest: Samples,
    bins: NDArray[np.uint8],
    gains: Values,
    powers: Values,
) -> None:
    """Also fills in each whole cycle's fundamental, and the mean square of its `rest`."""
    turns, cos, sin = cycles.carrier[TURNS], cycles.carrier[COS], cycles.carrier[SIN]
    for j in range(len(gains)):
        first, last = _bounds(cycles.edges, j, len(v))
        phasor = _undisturbed(cycles.phasors, c, j)
        a, b, power = np.float32(phasor.real), np.float32(phasor.imag), np.float32(0)
        shift = np.float32((angle(phasor) / (2 * np.pi) + 1) * _BINS + 0.5)
        for i in span(first, last):
            left = v[i] - a * cos[i] + b * sin[i]
            rest[i] = left
            power += left * left
            bins[i] = np.int32(turns[i] * np.float32(_BINS) + shift)
        gains[j], powers[j] = magnitude(phasor), power / max(last - first, 1)


@step
def _fold(
    rest: Samples,
    bins: NDArray[np.uint8],
    edges: Values,
    weights: Values,
    powers: Values,
    fold: Samples,
) -> tuple[float, float, float, float]:
    """Over the samples folded: their number, and their summed weights, weights² and squares."""
    for place in range(_BINS):
        fold[place] = 0
    count = weighted = squared = energy = 0.0
    for j in range(len(weights)):
        if weights[j]:
            first, last = _bounds(edges, j, len(rest))
            weight = np.float32(weights[j])
            for i in span(first, last):
                fold[bins[i]] += weight * rest[i]
            count += last - first
            weighted += (last - first) * weights[j]
            squared += (last - first) * weights[j] ** 2
            energy += (last - first) * powers[j]
    return count, weighted, squared, energy


@step
def remove_harmonics(
    v: Samples,
    edges: Values,
    found: Distortion,
    bins: NDArray[np.uint8],
    rest: Samples,
    pure: Samples,
) -> float:
    """Takes harmonics and offset from `rest`, and from `v` into `pure`. Returns their peak."""
    shape = np.empty(_BINS, np.float32)
    for place in range(_BINS):
        shape[place] = 0
    for h in range(2, len(found.orders)):
        a, b = np.float32(found.orders[h].real), np.float32(found.orders[h].imag)
        mirror = np.float32(1 - 2 * (h % 2))
        for place in span(0, _HALF):
            value = a * _COSINES[h, place] - b * _SINES[h, place]
            shape[place] += value
            shape[place + np.uint64(_HALF)] += mirror * value
    offset = np.float32(found.offset)
    for j in range(len(found.gains)):
        first, last = _bounds(edges, j, len(v))
        gain = np.float32(found.gains[j])
        for i in span(first, last):
            pure[i] = gain * shape[bins[i]]
    for i in range(len(v)):
        rest[i] -= pure[i] + offset
        pure[i] = v[i] - pure[i] - offset
    return peak(shape, 0, _BINS)


@step
def _undisturbed(phasors: NDArray[np.complex128], c: int, j: int) -> complex:
    """The fundamental of whole cycle `j`, or its neighbours' if a transient has moved it alone."""
    count = phasors.shape[1]
    k = min(2 * j, count - 1)
    own = phasors[c, k]
    if count < 8:
        return own
    before = phasors[c, k - 2 if k >= 2 else k + 6]
    after = phasors[c, k + 2 if k + 2 < count else k - 6]
    further = phasors[c, k + 4 if k + 4 < count else k - 4]
    usual = (before + after) * 0.5
    moved = (own - usual).real ** 2 + (own - usual).imag ** 2
    if moved > 0.02**2:
        spread = magnitude(before - after) + magnitude(further - usual)
        if spread < 0.7 * np.sqrt(moved):
            return usual
    return own


@step
def _bounds(edges: Values, j: int, samples: int) -> tuple[int, int]:
    last = int(edges[2 * j + 2] + 0.5) if 2 * j + 2 < len(edges) else samples
    return int(edges[2 * j] + 0.5), last


@step
def _weights(
    gains: Values, powers: Values, levels: Values, dead: float, thd_limit: float
) -> Values:
    """Which cycles to fold: the typical ones, or else those of a burst of harmonics.

    Outside a burst, `gains` are set to zero.
    """
    whole = len(gains) - 1
    shares, weights = np.empty(whole), np.empty(whole)
    strongest, live = 0.0, 0
    for j in range(whole):
        strongest = max(strongest, gains[j])
    floor, least, most = max(dead, 0.3 * strongest), 1e30, 0.0
    for j in range(whole):
        change = abs(levels[max(2 * j - 1, 0)] - levels[min(2 * j + 1, len(levels) - 1)])
        shares[j] = -1.0  # dead, or at a deep step
        if gains[j] > floor and change < 0.25 * gains[j]:
            shares[j] = weights[live] = 2 * powers[j] / gains[j] ** 2
            least, most, live = min(least, shares[j]), max(most, shares[j]), live + 1
    typical = 2 * least + 0.02**2
    if most > typical:
        typical = 2 * select(weights, live, live // 4) + 0.02**2
    strong, run, burst = max(2 * typical, thd_limit**2), 0, False
    for j in range(whole):
        run = run + 1 if shares[j] > strong and gains[j] > 0.8 * strongest else 0
        burst |= run >= _BURST_CYCLES
    for j in range(whole):
        if burst and shares[j] <= strong:
            gains[j] = 0.0
        weights[j] = gains[j] if shares[j] >= 0 and (burst or shares[j] <= typical) else 0.0
    if burst:
        gains[whole] = gains[whole - 1]
    return weights


@step
def _spectrum(fold: Samples, highest: int, scale: float) -> NDArray[np.complex128]:
    """Even orders repeat in both halves of a cycle, and odd ones change sign."""
    halves = np.empty((2, _HALF), np.float32)
    for place in range(_HALF):
        halves[0, place] = fold[place] + fold[place + _HALF]
        halves[1, place] = fold[place] - fold[place + _HALF]
    orders = np.empty(HIGHEST_ORDER + 1, np.complex128)
    for h in range(HIGHEST_ORDER + 1):
        real = imag = np.float32(0)
        for place in range(_HALF):
            real += halves[h % 2, place] * _COSINES[h, place]
            imag += halves[h % 2, place] * _SINES[h, place]
        gain = scale / _BIN_GAINS[h] if h <= highest else 0.0
        orders[h] = complex(gain * real, -gain * imag)
    return orders
