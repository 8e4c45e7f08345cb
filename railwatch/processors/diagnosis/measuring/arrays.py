"""Loops that stand in for NumPy routines which Numba compiles slowly or can't vectorise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import step

Samples = NDArray[np.float32]
Values = NDArray[np.float64]
Flags = NDArray[np.bool_]


@step
def span(start: int, stop: int) -> Any:
    """An unsigned range. Signed indexes might count from the end, which defeats vectorising."""
    return range(np.uint64(start), np.uint64(stop))


@step
def peak(samples: Samples, start: int, stop: int) -> float:
    """The greatest magnitude. Floats order as their bits do, and integer maxima vectorise."""
    top = np.int32(0)
    for i in span(start, stop):
        bits = np.int32(np.float32(samples[i]).view(np.int32) & 0x7FFFFFFF)
        top = bits if bits > top else top
    return np.float64(np.int32(top).view(np.float32))


@step
def bounds(values: Values) -> tuple[float, float]:
    """The least and the greatest of values that are not negative, by their bits like `peak`."""
    least, greatest = np.float64(1e30).view(np.int64), np.int64(0)
    for i in range(len(values)):
        bits = np.float64(values[i]).view(np.int64)
        least = bits if bits < least else least
        greatest = bits if bits > greatest else greatest
    return np.int64(least).view(np.float64), np.int64(greatest).view(np.float64)


@step
def sum_of_squares(samples: Samples, start: int, stop: int) -> float:
    total = np.float32(0)
    for i in span(start, stop):
        total += samples[i] * samples[i]
    return np.float64(total)


@step
def select(values: Values, count: int, rank: int) -> float:
    """The value of this rank among the first `count`, which are reordered (Hoare's method)."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return values[rank]


@step
def median(values: Values, start: int, stop: int) -> float:
    copy = np.empty(stop - start)
    for i in range(len(copy)):
        copy[i] = values[start + i]
    return select(copy, len(copy), len(copy) // 2)


@step
def calm(changes: Values, floor: float) -> Flags:
    """False at and beside each step: a change above `floor` and far above the usual one.

    A negative change stands for one that is not known.
    """
    flags, known = np.empty(len(changes), np.bool_), np.empty(len(changes))
    largest, count = 0.0, 0
    for k in range(len(changes)):
        flags[k], known[count] = True, changes[k]
        largest, count = max(largest, changes[k]), count + (changes[k] >= 0)
    if largest > floor:
        # The median of a few changes may itself be a step.
        usual = select(known, count, count // 2) if count > 16 else 0.0
        for k in range(len(changes)):
            if changes[k] > max(floor, 2.5 * usual):
                flags[max(k - 1, 0)] = flags[k] = flags[min(k + 1, len(flags) - 1)] = False
    return flags


@step
def clamp(value: float, a: float, b: float) -> float:
    """The nearest point between `a` and `b`, in either order."""
    return min(max(value, min(a, b)), max(a, b))


@step
def magnitude(z: complex) -> float:
    return np.sqrt(z.real * z.real + z.imag * z.imag)


@step
def angle(z: complex) -> float:
    """To 0.00001 radians, and several times as quick as the maths library."""
    across, up = abs(z.real), abs(z.imag)
    t = min(across, up) / max(across, up, 1e-300)
    s = t * t
    a = t * (0.9998660 + s * (-0.3302995 + s * (0.1801410 + s * (-0.0851330 + s * 0.0208351))))
    a = np.pi / 2 - a if up > across else a
    a = np.pi - a if z.real < 0 else a
    return -a if z.imag < 0 else a
