"""The fundamental under a short stretch, where its amplitude or phase may be changing."""

import numpy as np

from railwatch.processors.compiled import step
from railwatch.processors.diagnosis.measuring.arrays import (
    Samples,
    clamp,
    magnitude,
    span,
    sum_of_squares,
)
from railwatch.processors.diagnosis.measuring.cycles import COS, SIN


@step
def subtract_background(
    pure: Samples, carrier: Samples, start: int, stop: int, half: float, per_ms: float
) -> tuple[Samples, float, int]:
    """`pure` less its fundamental, from `start` to 4 ms past `stop`.

    The fundamental passes from that of the half cycle before to that of the half cycle after,
    by a step or by a ramp, whichever fits better. Also returns the size of that change, and
    where in the stretch a step would lie.
    """
    before, after = _flanks(pure, carrier, start, stop, half, per_ms)
    length, core = min(stop + int(4 * per_ms), len(pure)) - start, stop - start
    e, gap = np.empty(length, np.float32), np.empty(length, np.float32)
    for i in range(length):
        cos, sin = carrier[COS, start + i], carrier[SIN, start + i]
        e[i] = pure[start + i] - before.real * cos + before.imag * sin
        gap[i] = (after - before).real * cos - (after - before).imag * sin

    # Errors are counted from that of staying at `before`.
    step_error, step_at, error = 0.0, core, 0.0
    gg = ggt = ggtt = 1e-9
    ge = get = 0.0
    for i in range(core - 1, -1, -1):
        g, t = float(gap[i]), i / core - 0.5
        error += g * (g - 2 * e[i])
        if error < step_error:
            step_error, step_at = error, i
        gg, ggt, ggtt = gg + g * g, ggt + g * g * t, ggtt + g * g * t * t
        ge, get = ge + g * e[i], get + g * e[i] * t
    slope = max((gg * get - ggt * ge) / max(gg * ggtt - ggt * ggt, 1e-18), 0.0)
    middle, ramp_error = (ge - slope * ggt) / gg, 0.0
    for i in range(core):
        g = gap[i] * clamp(middle + slope * (i / core - 0.5), 0.0, 1.0)
        ramp_error += g * (g - 2 * e[i])

    change = magnitude(after - before)
    for i in range(length):
        if change < 0.08:
            e[i] -= gap[i] * (i + half / 2) / (core + half)
        elif ramp_error < step_error:
            e[i] -= gap[i] * clamp(middle + slope * (i / core - 0.5), 0.0, 1.0)
        elif abs(i - step_at) < 4 * per_ms:  # a real step takes a moment
            e[i] -= clamp(float(e[i]), 0.0, float(gap[i]))
        elif i >= step_at:
            e[i] -= gap[i]
    return e, change, step_at


@step
def _flanks(
    pure: Samples, carrier: Samples, start: int, stop: int, half: float, per_ms: float
) -> tuple[complex, complex]:
    first, last = max(start - int(half + 0.5), 0), min(stop + int(half + 0.5), len(pure))
    before, after = _fit(pure, carrier, first, start), _fit(pure, carrier, stop, last)
    reach = int(2.6 * per_ms) + 1
    if start - first < half / 3:
        before = _beyond(pure, carrier, 0, min(reach, len(pure)), after)
    elif last - stop < half / 3:
        after = _beyond(pure, carrier, max(len(pure) - reach, 0), len(pure), before)
    return before, after


@step
def _beyond(pure: Samples, carrier: Samples, first: int, last: int, inner: complex) -> complex:
    """The fundamental at a window's very edge, which leaves no room for a flank."""
    outer, change, misfit = _fit(pure, carrier, first, last), 0.0, 0.0
    for i in range(first, last):
        cos, sin = carrier[COS, i], carrier[SIN, i]
        change += (pure[i] - inner.real * cos + inner.imag * sin) ** 2
        misfit += (pure[i] - outer.real * cos + outer.imag * sin) ** 2
    level = magnitude(inner)
    if misfit < 0.06 * change and magnitude(outer) < max(level, 1.0) + 0.8:
        return outer  # a step that has lasted longer than any pulse
    if abs(level - 1) > 0.12 and 0.1 < level < 2:
        return inner * (1 / level)  # a sag or swell may end here
    return inner


@step
def _fit(pure: Samples, carrier: Samples, first: int, last: int) -> complex:
    """The least-squares phasor."""
    cos, sin = carrier[COS], carrier[SIN]
    vc = vs = cs = np.float32(0)
    for i in span(first, last):
        vc += pure[i] * cos[i]
        vs += pure[i] * sin[i]
        cs += cos[i] * sin[i]
    cc = sum_of_squares(cos, first, last)
    ss = last - first - cc
    scale = 1 / max(cc * ss - np.float64(cs * cs), 1e-6)
    return complex(scale * (vc * ss - vs * cs), scale * (vc * cs - vs * cc))
