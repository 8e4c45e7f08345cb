"""The rms of each cycle, refreshed every half cycle: interruptions, sags and swells."""

import numpy as np

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import (
    Flags,
    Samples,
    Values,
    angle,
    clamp,
    sum_of_squares,
)
from railwatch.processors.diagnosis.measuring.cycles import COS, SIN, Cycles

_HALF_CYCLE_DOUBT = 1.5  # an offset or a phase jump can shrink the rms of a half cycle this much


@step
def envelope(cycles: Cycles, excess: Values) -> Values:
    """(channels, cycles) of rms, without what transients added: `excess`, by half cycle."""
    channels, halves = cycles.squares.shape
    rms = np.empty((channels, halves - 1))
    for c in range(channels):
        previous = 0.0
        for k in range(halves):
            square = cycles.squares[c, k]
            if excess[c, k]:
                # Half cycles an even number apart share the effect of an offset.
                before = after = k
                while before >= 0 and excess[c, before]:
                    before -= 2
                while after < halves and excess[c, after]:
                    after += 2
                before, after = (
                    after if before < 0 else before,
                    before if after >= halves else after,
                )
                if 0 <= before < halves:
                    own = np.sqrt(square)
                    clean = np.sqrt(
                        clamp(square, cycles.squares[c, before], cycles.squares[c, after])
                    )
                    square = clamp(clean, own - 1.3 * excess[c, k], own + 1.3 * excess[c, k]) ** 2
            if k:
                rms[c, k - 1] = np.sqrt((previous + square) / 2)
            previous = square
    return rms


@step
def extremes(rms: Values, cycles: Cycles, skip: Flags) -> tuple[float, int, float, int]:
    """The lowest rms outside `skip` and the highest of all, each with its cycle."""
    low, low_at, high, high_at = 1e30, 0, 0.0, 0
    count = rms.shape[1]
    for c in range(len(rms)):
        for k in range(count):
            value = rms[c, k]
            if value > high or (value < low and not skip[k]):
                # A cycle that holds a phase jump sees an arc twice or not at all, and overshoots.
                before, after = max(k - 2, 0), min(k + 2, count - 1)
                least, most = min(rms[c, before], rms[c, after]), max(rms[c, before], rms[c, after])
                shift = abs(angle(cycles.phasors[c, after] * cycles.phasors[c, before].conjugate()))
                if 0.1 < least < 0.93 and most < value < most + shift / 6:
                    value = most
                elif most > 1.07 and least - shift / 6 < value < least:
                    value = least
                if value > high:
                    high, high_at = value, k
                if value < low and not skip[k]:
                    low, low_at = value, k
    return low if low < 1e30 else 1.0, low_at, high, high_at


@step
def strongest_phase(rms: Values, cycles: Cycles) -> Values:
    """The highest phase's rms in each cycle, or less if a half cycle is plainly dead."""
    levels = np.empty(rms.shape[1])
    for k in range(len(levels)):
        whole = early = late = 0.0
        for c in range(len(rms)):
            whole = max(whole, rms[c, k])
            early, late = max(early, cycles.squares[c, k]), max(late, cycles.squares[c, k + 1])
        levels[k] = min(whole, _HALF_CYCLE_DOUBT * np.sqrt(min(early, late)))
    return levels


@step
def edge_level(x: Samples, cycles: Cycles, at_end: bool, dead: float, per_ms: float) -> float:
    """The level at the window's edge, which may cut a silence too short for a cycle to show."""
    channels, samples = x.shape
    k = cycles.phasors.shape[1] - 1 if at_end else 0
    count, found, expected = 0, 0.0, 0.0
    while count < samples:
        i = samples - 1 - count if at_end else count
        square = model = 0.0
        for c in range(channels):
            phasor = cycles.phasors[c, k]
            wave = phasor.real * cycles.carrier[COS, i] - phasor.imag * cycles.carrier[SIN, i]
            square, model = max(square, x[c, i] ** 2), max(model, wave**2)
        if square > (1.3 * dead) ** 2:
            break
        count, found, expected = count + 1, found + square, expected + model
    # One phase passes through zero, and a notch may hold it there. Three never do so together.
    least = 2 if channels == 3 else 3.5 * per_ms
    if count >= least and expected > count * (2.5 * dead) ** 2:
        return min(np.sqrt(found / count), 0.7 * dead)
    half, energy = int(cycles.edges[k + 1] - cycles.edges[k] + 0.5), 0.0
    first = samples - half if at_end else 0
    for c in range(channels):
        energy = max(energy, sum_of_squares(x[c], first, first + half))
    return _HALF_CYCLE_DOUBT * np.sqrt(2 * energy / half)


@step
def edge_is_live(x: Samples, dead: float, per_ms: float) -> bool:
    """Whether there is voltage in the first or last 2 ms."""
    samples, reach = x.shape[1], int(2 * per_ms) + 1
    for c in range(len(x)):
        first = sum_of_squares(x[c], 0, min(reach, samples))
        last = sum_of_squares(x[c], max(samples - reach, 0), samples)
        if max(first, last) > reach * (2 * dead) ** 2:
            return True
    return False


@step
def outage(rms: Values, is_dead: Flags, sag: float) -> Flags:
    """The dead cycles, and the ramps down to them and up again. A plateau on the way is a sag."""
    count = len(is_dead)
    flags = np.empty(count, np.bool_)
    for k in range(count):
        flags[k] = is_dead[k]
    for direction in (1, -1):
        away = -1
        for i in range(count):
            k = i if direction > 0 else count - 1 - i
            if is_dead[k]:
                away = 0
            elif away >= 0:
                away += 1
                flags[k] |= away == 1 or _rising(rms, k, direction, sag)
                away = away if flags[k] else -1
    return flags


@step
def _rising(rms: Values, k: int, direction: int, sag: float) -> bool:
    """Whether a phase is low at `k`, and none of the low ones holds its level for 2.5 cycles."""
    low = False
    for c in range(len(rms)):
        if rms[c, k] < sag:
            low, spread = True, 0.0
            for ahead in range(1, 4):
                later = k + ahead * direction
                inside = 0 <= later < rms.shape[1]
                spread = max(spread, abs(rms[c, later] - rms[c, k]) if inside else 1.0)
            if spread < 0.02 and 0.25 < rms[c, k] < sag - 0.03:
                return False
    return low
