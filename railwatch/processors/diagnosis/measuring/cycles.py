"""Locks on to the fundamental, and cuts a window into its true half cycles.

Positions are in samples, where sample i lasts from i to i + 1. Cycle k is half cycles k and
k + 1, so cycles overlap by half. Rates are shares of the nominal frequency.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import (
    Flags,
    Samples,
    Values,
    angle,
    calm,
    clamp,
    magnitude,
    median,
    span,
)

SLOWEST, FASTEST = 0.5, 1.5
TURNS, COS, SIN = range(3)  # the rows of a carrier
_STEADY = 0.006  # noise at 30 dB moves the rate of one cycle by less than this
_PROBE = 16  # half cycles
_LONGEST_STEP = 16  # half cycles


class Cycles(NamedTuple):
    edges: Values  # (halves + 1,); less than a half cycle follows the last
    carrier: Samples  # (3, samples): the locked phase in turns, its cosine and its sine
    squares: Values  # (channels, halves): mean squares, 1 at nominal
    phasors: NDArray[np.complex128]  # (channels, halves - 1): each cycle's fundamental
    levels: Values  # their magnitudes


class Frequency(NamedTuple):
    track: Values  # the rate from each cycle to the next, without steps and jumps
    mean: float
    worst: float  # the rate furthest from nominal
    worst_at: float
    jump: float  # the largest sudden shift of phase, in radians
    known: bool  # False where no two cycles in a row are fit to compare


@step
def lock(x: Samples, half_cycle: float, carrier: Samples) -> tuple[Cycles, Frequency]:
    """Probe the first cycles at the nominal frequency, then cut until the cuts follow the wave."""
    halves = min(int(x.shape[1] / half_cycle + 1e-6), _PROBE)
    edges = np.empty(halves + 1)
    for k in range(halves + 1):
        edges[k] = k * half_cycle
    attempt = 0
    while True:
        cycles = _cut(x, edges, carrier)
        found = frequency(cycles, half_cycle, np.empty(0, np.bool_))
        error = 0.0
        for k in range(len(found.track)):
            length = edges[k + 2] - edges[k + 1]
            error = max(error, abs(found.track[k] * length / half_cycle - 1))
        if attempt == 4 or (attempt and error < (_STEADY if attempt > 1 else 0.0005)):
            return cycles, found
        edges = _follow(edges, found.track, half_cycle, x.shape[1])
        if len(edges) < 5:  # so short and slow that the probe is all there is
            return cycles, found
        attempt += 1


@step
def frequency(cycles: Cycles, half_cycle: float, disturbed: Flags) -> Frequency:
    """From the phase gained between cycles, away from steps and `disturbed` half cycles."""
    rates, live, usable = _rates(cycles, half_cycle)
    for half in range(len(disturbed)):
        if disturbed[half]:
            for k in range(max(half - 2, 0), min(half + 1, len(rates))):
                usable[k] = False
    kept, track = np.empty(len(rates)), np.empty(len(rates))
    count = _gather(rates, usable, kept)
    known = True
    if count < 2:  # a short window that is all edges
        count = _gather(rates, live, kept)
        known = count == len(rates)
        kept[0] = median(kept, 0, count) if known else 1.0
        count = 1
    # Parabolic weights make the mean the least-squares slope of the phase.
    total = weights = spread = 0.0
    for i in range(count):
        total += (i + 1.5) * (count + 0.5 - i) * kept[i]
        weights += (i + 1.5) * (count + 0.5 - i)
    mean = total / weights
    for i in range(count):
        spread = max(spread, abs(kept[i] - mean))

    width, passed = min(2 * (count // 10) + 1, 9), 0
    worst, worst_at, jump, slip = 1.0, 0.0, 0.0, 0.0
    for k in range(len(rates)):
        first = max(min(passed - width // 2, count - width), 0)
        track[k] = mean if spread < _STEADY else median(kept, first, first + width)
        passed += usable[k]
        if abs(track[k] - 1) > abs(worst - 1):
            worst, worst_at = track[k], cycles.edges[k + 2]
        slip = 0.8 * slip + rates[k] - track[k] if live[k] else 0.0
        jump = max(jump, np.pi * abs(slip))
    return Frequency(track, mean, worst, worst_at, jump, known)


@step
def _gather(rates: Values, wanted: Flags, kept: Values) -> int:
    count = 0
    for k in range(len(rates)):
        kept[count] = rates[k]
        count += wanted[k]
    return count


@step
def _rates(cycles: Cycles, half_cycle: float) -> tuple[Values, Flags, Flags]:
    """The rate from each cycle to the next; where there is voltage; where it is also calm."""
    edges, phasors, levels = cycles.edges, cycles.phasors, cycles.levels
    count = phasors.shape[1] - 1
    rates, changes, strengths = np.empty(count), np.empty(count), np.empty(count)
    strongest = 0.0
    for k in range(count):
        gain, change, strength = 0j, 0.0, 1e-9
        for c in range(len(phasors)):
            gain += phasors[c, k + 1] * phasors[c, k].conjugate()
            change = max(change, abs(levels[c, k + 1] - levels[c, k]))
            strength = max(strength, min(levels[c, k + 1], levels[c, k]))
        length = (edges[k + 3] + edges[k + 2] - edges[k + 1] - edges[k]) / 4
        rates[k] = clamp((1 + angle(gain) / np.pi) * half_cycle / length, SLOWEST, FASTEST)
        # Until the cuts follow the frequency, the levels ripple.
        ripple = min(4 * (rates[k] * length / half_cycle - 1) ** 2, 0.15)
        changes[k], strengths[k] = max(change / strength - ripple, 0.0), strength
        strongest = max(strongest, strength)
    live = np.empty(count, np.bool_)
    for k in range(count):
        live[k] = strengths[k] > 0.18 * strongest
        if k and not live[k] and not live[k - 1]:
            changes[k] = -1.0  # mere noise
    usable = calm(changes, 0.025)
    run = 0
    for k in range(count):
        run = run + 1 if live[k] and not usable[k] else 0
        if run > _LONGEST_STEP:  # unrest that lasts is no step, and may be a frequency to follow
            for earlier in range(k - _LONGEST_STEP, k + 1):
                usable[earlier] = True
        usable[k] &= live[k]
    return rates, live, usable


@step
def _follow(old: Values, track: Values, half_cycle: float, samples: int) -> Values:
    """New edges, from the rates that were measured between the `old` ones."""
    edges = np.empty(int(samples * FASTEST / half_cycle) + 3)
    edges[0], count, k = 0.0, 0, 0
    while edges[count] <= samples:
        while k < len(track) - 1 and old[k + 2] < edges[count] + half_cycle / 2:
            k += 1
        edges[count + 1] = edges[count] + half_cycle / track[k]
        count += 1
    return edges[:count]


@step
def _cut(x: Samples, edges: Values, carrier: Samples) -> Cycles:
    channels, samples = x.shape
    halves = len(edges) - 1
    _fill_carrier(edges, carrier)
    cos, sin = carrier[COS], carrier[SIN]
    squares, levels = np.empty((channels, halves)), np.empty((channels, halves - 1))
    phasors = np.empty((channels, halves - 1), np.complex128)
    for c in range(channels):
        v, before = x[c], 0j
        for k in range(halves):
            first, last = int(edges[k]), min(int(edges[k + 1]), samples - 1)
            real = imag = square = np.float32(0)
            for i in span(first, last):
                real += v[i] * cos[i]
                imag += v[i] * sin[i]
                square += v[i] * v[i]
            # The samples at the edges are shared with the neighbours.
            head, tail = (edges[k] - first) * v[first], (edges[k + 1] - last) * v[last]
            scale = 1 / (edges[k + 1] - edges[k])
            squares[c, k] = max(2 * scale * (square - head * v[first] + tail * v[last]), 0.0)
            half = complex(
                scale * (real - head * cos[first] + tail * cos[last]),
                -scale * (imag - head * sin[first] + tail * sin[last]),
            )
            if k:
                phasors[c, k - 1] = before + half
                levels[c, k - 1] = magnitude(before + half)
            before = half
    return Cycles(edges, carrier, squares, phasors, levels)


# sin(πu) / u
_SINE = np.array([3.14159264, -5.16771008, 2.55007738, -0.59829041, 0.07765591], np.float32)


@step
def _fill_carrier(edges: Values, carrier: Samples) -> None:
    turns, cos, sin = carrier[TURNS], carrier[COS], carrier[SIN]
    halves = len(edges) - 1
    end = min(len(turns), int(5 * edges[-1] - 4 * edges[-2]))  # past the tail, or a probe
    for k in range(halves):
        first = int(edges[k] + 0.5)
        last = int(edges[k + 1] + 0.5) if k < halves - 1 else end
        slope = np.float32(0.5 / (edges[k + 1] - edges[k]))
        start = np.float32(k % 2 / 2 + (first + 0.5 - edges[k]) * slope)
        for i in span(0, last - first):
            turns[np.uint64(first) + i] = start + slope * np.float32(np.int32(i))
    one, two, half = np.float32(1), np.float32(2), np.float32(0.5)
    for i in span(0, end):
        u = turns[i] - np.floor(turns[i] + half)
        s = _half_sine(u)
        cos[i] = one - two * s * s
        sin[i] = two * s * _half_sine(half - abs(u))


@step
def _half_sine(u: np.float32) -> np.float32:
    """sin(πu) for |u| ≤ ½. A call to the maths library would not vectorise."""
    v = u * u
    return u * (_SINE[0] + v * (_SINE[1] + v * (_SINE[2] + v * (_SINE[3] + v * _SINE[4]))))
