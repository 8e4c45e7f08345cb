"""Pulses and rings on one channel, told apart from the edges of sags and swells.

Only stretches that stand out from the channel's own cycles are examined. There the fundamental
is fitted afresh on each side, and a transient is what no passage from one to the other explains.
"""

from typing import NamedTuple

import numpy as np

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import (
    Samples,
    Values,
    angle,
    magnitude,
    peak,
    sum_of_squares,
)
from railwatch.processors.diagnosis.measuring.background import subtract_background
from railwatch.processors.diagnosis.measuring.cycles import Cycles

PULSE, RING, OTHER = range(3)  # OTHER is too wide for either
SCREEN = 0.6  # of the limit: a ring's sampled peak can be this far below its amplitude
_EDGE_ERROR = 0.2  # the share of a step that its fit may leave behind


class Search(NamedTuple):
    floor: float  # the least peak worth examining
    noise: float
    harmonic_peak: float
    harmonic_slope: float  # the most that the harmonics change by, per radian of the fundamental
    per_ms: float  # samples


@step
def find_transients(
    pure: Samples,
    rest: Samples,
    cycles: Cycles,
    c: int,
    search: Search,
    found: Values,
    excess: Values,
) -> None:
    """Keeps in `found[kind]` the size and position of the largest of each kind.

    `pure` is channel `c` without harmonics, and `rest` without the fundamental too. `excess` gets
    the rms that transients may have added to each half cycle.
    """
    edges, samples = cycles.edges, len(pure)
    halves, ringing, edge_at = len(edges) - 1, False, -1e30
    for quarter in range(2 * halves + 2):
        k = min(quarter // 2, halves - 1)
        half = edges[k + 1] - edges[k]
        first = min(int(edges[k] + (quarter - 2 * k) * half / 2), samples)
        last = min(int(edges[k] + (quarter - 2 * k + 1) * half / 2), samples)
        last = samples if quarter == 2 * halves + 1 else last
        if peak(rest, first, last) < search.floor:
            ringing = False
            continue
        start = max(first - int(3 * search.per_ms) - 1, 0)
        stop = min(last + int(3 * search.per_ms) + 1, samples)
        before, after = _around(cycles, c, k)
        if magnitude(before if start == 0 else after) < 0.35 and (start == 0 or stop == samples):
            continue  # a sliver of voltage between an outage and the window's edge
        e, change, step_at = subtract_background(
            pure, cycles.carrier, start, stop, half, search.per_ms
        )
        if min(change, magnitude(after - before)) > 0.25 and 0 < step_at < stop - start:
            edge_at = start + step_at
        top = _summit(e, first - start, last - start, search)
        # A real fault arcs and rings as it begins and clears. That belongs to the sag.
        if top >= 0 and not -2 < (start + top - edge_at) / search.per_ms < 9:
            kind, size = _name(e, top, search, start + len(e) == samples)
            size -= max(_EDGE_ERROR * (change - 0.25 * abs(e[top]) - 0.1), 0.0)
            size -= _leftover(before, after, search)
            if size > found[kind, 0] and not (ringing and kind == PULSE):
                found[kind, 0], found[kind, 1] = size, start + top
            if kind != OTHER and size > 0.8 * search.floor:
                ringing |= kind == RING
                for near in range(max(k - 1, 0), min(k + 2, halves)):
                    low = min(max(int(edges[near]) - start, 0), len(e))
                    high = min(max(int(edges[near + 1]) - start, 0), len(e))
                    if peak(e, low, high) > 0.25 * abs(e[top]):
                        added = np.sqrt(2 * sum_of_squares(e, low, high) / half)
                        excess[near] = max(excess[near], added)
        if ringing:
            excess[k] = max(excess[k], np.sqrt(4 * sum_of_squares(rest, first, last) / half))


@step
def _summit(e: Samples, first: int, last: int, search: Search) -> int:
    """The highest point from `first` to `last`, or -1 if it is low or a neighbour's slope."""
    top, reach = first, int(2.5 * search.per_ms)
    for i in range(first, last):
        if abs(e[i]) > abs(e[top]):
            top = i
    around = peak(e, max(top - reach, 0), min(top + reach + 1, len(e)))
    return top if abs(e[top]) >= max(search.floor, 0.9 * around) else -1


@step
def _around(cycles: Cycles, c: int, k: int) -> tuple[complex, complex]:
    """The fundamentals of the whole cycles before and after the one that holds half cycle `k`."""
    own, last = k - k % 2, cycles.phasors.shape[1] - 1
    return cycles.phasors[c, max(own - 2, 0)], cycles.phasors[c, min(own + 2, last)]


@step
def _leftover(before: complex, after: complex, search: Search) -> float:
    """How much of the harmonics a step in level or phase may have left uncancelled."""
    turned = abs(angle(after * before.conjugate()))
    grown = abs(magnitude(after) - magnitude(before))
    bound = search.harmonic_slope * max(turned - 0.05, 0.0) + search.harmonic_peak * grown
    return min(0.9 * bound, 1.7 * search.harmonic_peak)


@step
def _name(e: Samples, top: int, search: Search, at_end: bool) -> tuple[int, float]:
    """The kind and size of the excursion that peaks at `top`."""
    per_ms, height = search.per_ms, float(abs(e[top]))
    sign = 1.0 if e[top] > 0 else -1.0
    first = last = top
    while first > 0 and sign * e[first - 1] > 0.4 * height:
        first -= 1
    while last < len(e) - 1 and sign * e[last + 1] > 0.4 * height:
        last += 1
    if last - first > 2.4 * per_ms:
        return OTHER, height

    low, high = max(top - int(2.5 * per_ms), 0), min(top + int(6 * per_ms) + 1, len(e))
    onset, lobes, side, opposite = top, 0, 0.0, 0.0
    for i in range(low, high):
        value = sign * e[i]
        opposite += min(value, 0.0) ** 2
        if abs(value) > 0.4 * height:
            onset = min(onset, i)
        if i >= onset and abs(value) > 0.17 * height and value * side <= 0:
            lobes, side = lobes + 1, value
    opposite -= (high - low) * search.noise**2 / 2
    cut_short = at_end and len(e) - top < 4 * per_ms
    swings = opposite > 0.15 * sum_of_squares(e, first, last + 1)
    gap, reach = int(0.6 * per_ms), int(3 * per_ms)
    if swings and lobes >= (2 if cut_short else 3):
        unrest = _unrest(e, onset - gap - reach, onset - gap, search)
        return RING, max(_amplitude(e, onset, search), height - 2 * search.noise) - 1.5 * unrest
    if swings and opposite > 0.5 * per_ms * height**2:
        return OTHER, height
    # A pulse stands alone. One side may hold its tail, or a step that is no part of it.
    early = _unrest(e, first - gap - reach, first - gap, search)
    late = _unrest(e, last + 1 + 2 * gap, last + 1 + 2 * gap + reach, search)
    alone = first > gap + 1 and last + 2 * gap + 2 < len(e)
    unrest = (early + late + min(early, late)) / 3 if alone else early + late
    return PULSE, height - 2 * unrest if height > 6 * search.noise else 0.0


@step
def _unrest(e: Samples, first: int, last: int, search: Search) -> float:
    """The rms of a stretch, beyond noise."""
    first, last = min(max(first, 0), len(e)), min(max(last, 0), len(e))
    square = sum_of_squares(e, first, last) / max(last - first, 1)
    return np.sqrt(max(square - 2 * search.noise**2, 0.0))


@step
def _amplitude(e: Samples, onset: int, search: Search) -> float:
    """A ring's amplitude at its onset, from the energy of two stretches of 3 ms."""
    length = int(3 * search.per_ms + 0.5)
    middle, last = min(onset + length, len(e)), min(onset + 2 * length, len(e))
    early = max(sum_of_squares(e, onset, middle) / (middle - onset) - search.noise**2, 1e-12)
    late = sum_of_squares(e, middle, last) / max(last - middle, 1) - search.noise**2
    decay = min(max(late / early, 0.13), 0.99) if last - middle == length else 0.5
    return np.sqrt(2 * early * np.log(decay) / (decay - 1))
