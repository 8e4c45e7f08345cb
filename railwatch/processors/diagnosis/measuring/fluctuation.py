"""Modulation of the rms at 2-25 Hz, told apart from load steps and sags.

A rectangular event puts at most 0.4 / p of its variance into a sinusoid that has p periods in
the window, so a sinusoid with much more than that is a modulation. The envelope is fitted whole,
and again with a level of its own between each pair of steps.
"""

import numpy as np

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import (
    Flags,
    Samples,
    Values,
    angle,
    bounds,
    calm,
    magnitude,
    span,
)
from railwatch.processors.diagnosis.measuring.cycles import Cycles
from railwatch.processors.diagnosis.measuring.layout import Limits

SLOWEST_HZ, FASTEST_HZ = 2.0, 25.0
CLEAR_PERIODS = 1.7  # with fewer, a sag or a load step looks much the same
_RIPPLE = 0.02  # the most that a healthy inverter has


@step
def fluctuation(
    rms: Values, cycles: Cycles, rate_hz: float, limits: Limits, in_range: bool, steady: bool
) -> float:
    """The deepest modulation of any phase, as a share of its level. Far below its limit, a bound.

    `in_range` is that the window has no sag or swell, and `steady` that its frequency holds.
    """
    quiet = 0.45 * limits.fluctuation
    deepest, beats, others = 0.0, 0, 0
    for c in range(len(rms)):
        if deepest < 2 * _RIPPLE and bounds(rms[c])[1] > 2 * limits.dead:
            depth, is_beat = _modulation(
                rms[c], cycles, c, rate_hz, limits.fluctuation, quiet, in_range, steady
            )
            deepest, beats = max(deepest, depth), beats + is_beat
            others += depth >= limits.fluctuation and not is_beat
    if beats >= max(others, 1) and deepest < 2 * _RIPPLE:
        return max(deepest - _RIPPLE, min(deepest, quiet))
    return deepest


@step
def _modulation(
    rms: Values,
    cycles: Cycles,
    c: int,
    rate_hz: float,
    limit: float,
    quiet: float,
    in_range: bool,
    steady: bool,
) -> tuple[float, bool]:
    """One phase's depth, and whether it is the beat of ripple that aliases near the fundamental."""
    count, total, squares, highest = len(rms), 0.0, 0.0, 1e-9
    for k in range(count):
        total, squares = total + rms[k], squares + rms[k] ** 2
        highest = max(highest, rms[k])
    deviation = np.sqrt(max(squares * count / max(total**2, 1e-18) - 1, 0.0))
    if deviation < quiet:
        return deviation, False

    logs, changes = np.empty(count), np.empty(count)
    live = np.empty(count, np.bool_)
    for k in range(count):
        live[k] = rms[k] > 0.25 * highest
        logs[k] = np.log(max(rms[k] / highest, 0.25))
    for k in range(count):
        before, after = max(k - 1, 0), min(k + 1, count - 1)
        changes[k] = abs(logs[after] - logs[before]) if live[before] or live[after] else -1.0
    level, steps, stepping = calm(changes, 0.018), 0, 0
    for k in range(count):
        level[k] &= live[k]
        steps += k > 0 and level[k] != level[k - 1]
        stepping += live[k] and not level[k]
    edges, margin = cycles.edges, 1.0 if steps else 1.4
    depth, hz = _fit(logs, level, edges, rate_hz, quiet, margin, in_range or steps > 0)
    if (steps > 4 or stepping > count / 5) and depth < 1.3 * limit:
        for k in range(count):  # a fade is no modulation
            level[k] = live[max(k - 3, 0)] and live[k] and live[min(k + 3, count - 1)]
        whole, whole_hz = _fit(logs, level, edges, rate_hz, quiet, 1.4, in_range)
        if whole > depth:
            depth, hz = whole, whole_hz
    if not (steady and hz and depth < 2 * _RIPPLE):
        return depth, False
    if hz > FASTEST_HZ + 0.6 * rate_hz / edges[-1]:
        return depth, True
    # Unlike a modulation of amplitude, a beat swings the phase as well.
    return depth, 0.35 * depth < _phase_swing(cycles, c, level, hz / rate_hz) < 2.5 * depth


@step
def _phase_swing(cycles: Cycles, c: int, used: Flags, per_sample: float) -> float:
    """The amplitude in radians of the phase's modulation at this frequency."""
    edges, phasors = cycles.edges, cycles.phasors
    hop = edges[-1] / (len(edges) - 1)
    total, turns, mean, count = 0j, 0j, 0.0, 1e-9
    for k in range(len(used) - 1):
        if used[k] and used[k + 1]:
            length = (edges[k + 3] + edges[k + 2] - edges[k + 1] - edges[k]) / 4
            gained = (np.pi + angle(phasors[c, k + 1] * phasors[c, k].conjugate())) * hop / length
            phase = 2 * np.pi * per_sample * edges[k + 1]
            turn = complex(np.cos(phase), np.sin(phase))
            total, turns = total + gained * turn, turns + turn
            mean, count = mean + gained, count + 1
    half_step = np.pi * per_sample * hop
    gain = np.sin(half_step) * np.sin(2 * half_step) / (2 * half_step)
    return magnitude(total - turns * (mean / count)) / count / gain


@step
def _fit(
    logs: Values,
    used: Flags,
    edges: Values,
    rate_hz: float,
    quiet: float,
    margin: float,
    brief: bool,
) -> tuple[float, float]:
    """The best sinusoid's depth and frequency, with a free level for each run of `used` cycles.

    `brief` admits a sinusoid of a single period.
    """
    count = len(logs)
    rows, runs = np.empty((5, count), np.float32), np.empty(count + 1, np.int64)
    y, cos, sin, turn_cos, turn_sin = rows[0], rows[1], rows[2], rows[3], rows[4]
    times, kept, parts = np.empty(count), 0, 0
    for k in range(count):
        if used[k]:
            if k == 0 or not used[k - 1]:
                runs[parts], parts = kept, parts + 1
            y[kept], times[kept], kept = logs[k], edges[k + 1] / rate_hz, kept + 1
    runs[parts], variance = kept, 0.0
    for part in range(parts):
        mean = 0.0
        for i in range(runs[part], runs[part + 1]):
            mean += y[i] / (runs[part + 1] - runs[part])
        for i in range(runs[part], runs[part + 1]):
            y[i] -= mean
            variance += y[i] * y[i]
    if kept - parts < (7 if kept == count else 12):
        return 0.0, 0.0
    if variance < kept * quiet**2:
        return np.sqrt(variance / kept), 0.0

    hop_s = edges[-1] / (len(edges) - 1) / rate_hz
    grid_hz, lowest_hz = 0.25 / (count * hop_s), max(0.9 * SLOWEST_HZ, 0.9 / (kept * hop_s))
    for i in range(kept):
        phase = 2 * np.pi * times[i]
        cos[i], sin[i] = np.cos(phase * lowest_hz), np.sin(phase * lowest_hz)
        turn_cos[i], turn_sin[i] = np.cos(phase * grid_hz), np.sin(phase * grid_hz)
    best = depth = best_hz = 0.0
    for line in range(int((min(FASTEST_HZ + 1.5, 0.3 / hop_s) - lowest_hz) / grid_hz) + 1):
        hz = lowest_hz + line * grid_hz
        periods = hz * (kept + 1) * hop_s
        explained, amplitude = _sinusoid(rows, runs, parts)
        share = explained / variance
        clear = share >= min(0.88, margin / periods) and (brief or periods >= CLEAR_PERIODS)
        if clear and explained > best:
            best, depth, best_hz = explained, amplitude, hz
        for i in span(0, kept):
            c, s = cos[i], sin[i]
            cos[i], sin[i] = c * turn_cos[i] - s * turn_sin[i], s * turn_cos[i] + c * turn_sin[i]
    if not best or (best_hz * kept * hop_s < 4 and _two_steps(y, kept) < variance - best):
        return quiet, 0.0
    if best < 0.7 * variance:
        depth = max(depth, _burst(y, times, kept, best_hz, hop_s))
    smoothing = 2 * np.pi * best_hz * hop_s  # an rms over one cycle damps fast modulation
    return depth * smoothing / np.sin(smoothing), best_hz


@step
def _sinusoid(rows: Samples, runs: np.ndarray, parts: int) -> tuple[float, float]:
    """The sum of squares that rows 1 and 2 explain of row 0, and their amplitude."""
    cc = cs = yc = ys = np.float32(0)
    cc_level = cs_level = ss_level = 0.0
    for part in range(parts):
        c = s = np.float32(0)
        for i in span(runs[part], runs[part + 1]):
            y, cos, sin = rows[0, i], rows[1, i], rows[2, i]
            c, s, cc, cs = c + cos, s + sin, cc + cos * cos, cs + cos * sin
            yc, ys = yc + y * cos, ys + y * sin
        share = 1 / (runs[part + 1] - runs[part])
        cc_level, cs_level = cc_level + c * c * share, cs_level + c * s * share
        ss_level += s * s * share
    ridge = 0.002 * runs[parts]  # short runs must not imply a huge, slow wave
    a, b, d = cc - cc_level + ridge, cs - cs_level, runs[parts] - cc - ss_level + ridge
    real, imag = (yc * d - ys * b) / (a * d - b * b), (ys * a - yc * b) / (a * d - b * b)
    return real * yc + imag * ys, np.sqrt(real * real + imag * imag)


@step
def _two_steps(y: Samples, kept: int) -> float:
    """The least squared error of three levels. A step spoils one cycle, which is left out."""
    sums = np.empty((2, kept + 2))
    sums[0, 0] = sums[1, 0] = 0.0
    for i in range(kept + 1):
        value = y[i] if i < kept else 0.0
        sums[0, i + 1], sums[1, i + 1] = sums[0, i] + value, sums[1, i] + value * value
    least = 1e30
    for a in range(kept - 1):
        early = sums[1, a] - sums[0, a] ** 2 / max(a, 1)
        for b in range(a + 1, kept):
            between = (sums[0, b] - sums[0, a + 1]) ** 2 / max(b - a - 1, 1)
            late = (sums[0, kept] - sums[0, b + 1]) ** 2 / max(kept - b - 1, 1)
            squares = sums[1, kept] - sums[1, a + 1] - (sums[1, b + 1] - sums[1, b])
            least = min(least, early + squares - between - late)
    return least


@step
def _burst(y: Samples, times: Values, kept: int, hz: float, hop_s: float) -> float:
    """The greatest amplitude over whole periods, at least four of them and a quarter second."""
    length = int(max(4, int(0.25 * hz + 1)) / hz / hop_s + 0.5)
    terms = np.empty(kept, np.complex128)
    total, greatest = 0j, 0.0
    for i in range(kept):
        phase = 2 * np.pi * hz * times[i]
        terms[i] = complex(y[i] * np.cos(phase), y[i] * np.sin(phase))
        total += terms[i] - (terms[i - length] if i >= length else 0j)
        if i >= length - 1:
            greatest = max(greatest, total.real**2 + total.imag**2)
    return 2 * np.sqrt(greatest) / length
