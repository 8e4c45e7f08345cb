"""Splits a signal with a periodic carrier into a typical cycle, an envelope and a residual.

signal ≈ envelope(t) × typical cycle(phase) + residual. Steady distortion goes to the typical
cycle, sags and modulation to the envelope, and transients to the residual, so that faults
which occur together can still be seen apart.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import kernel, step

Floats = NDArray[np.float32]

BLOCKS_PER_CYCLE = 8
_HALF = BLOCKS_PER_CYCLE // 2
_TINY = 1e-12


class Cycles(NamedTuple):
    """Each array has a row for each signal. Those along time have a column for each block."""

    typical: Floats  # one cycle, with no offset and a mean square of 1
    envelope: Floats  # the rms of the typical cycle's part, over half a cycle
    phase: Floats  # the fundamental's over one cycle, in radians from the typical cycle's
    slow: Floats  # the mean square of the residual's straight-line part in a block
    fast: Floats  # the mean square of the rest of it
    residual: Floats  # sample by sample


def find_periods(windows: Floats, shortest: float, longest: float) -> NDArray[np.float64]:
    """The period in samples of each window's strongest tone. Channels should be of like size."""
    count, _, samples = windows.shape
    stride = max(1, int(shortest / 6))
    length = samples // stride
    coarse = np.add.reduceat(windows[..., : length * stride], np.arange(length) * stride, axis=-1)
    coarse *= np.sin(np.pi * (np.arange(length, dtype=np.float32) + 0.5) / length)
    size = 4 << (length - 1).bit_length()
    low = max(1, int(size * stride / longest))
    high = min(size // 2 - 1, max(low, int(size * stride / shortest)) + 1)
    # With padding, NumPy transforms one row at a time, so the batch can't change the rounding.
    tones = np.fft.rfft(coarse, size)[..., low - 1 : high + 2]
    power = np.log((tones.real**2 + tones.imag**2).sum(axis=1, dtype=float) + _TINY)
    peak = power[:, 1:-1].argmax(axis=1)
    left, top, right = (power[np.arange(count), peak + i] for i in range(3))
    between = np.clip(0.5 * (right - left) / np.maximum(2 * top - left - right, _TINY), -0.5, 0.5)
    return np.clip(size * stride / (low + peak + between), shortest, longest)


def split_cycles(signals: Floats, periods: NDArray[np.float64], usual_period: float) -> Cycles:
    """`signals` is (rows, samples), and a period may be at most half of the samples."""
    rows, samples = signals.shape
    points = BLOCKS_PER_CYCLE * max(4, math.ceil(usual_period / BLOCKS_PER_CYCLE))
    blocks = max(2 * BLOCKS_PER_CYCLE, round(BLOCKS_PER_CYCLE * samples / usual_period))
    turn = 2 * np.pi * np.arange(points) / points
    tone = np.array([np.cos(turn), np.sin(turn)], np.float32)
    typical = np.empty((rows, points), np.float32)
    series = np.empty((4, rows, blocks), np.float32)
    residual = np.empty_like(signals)
    _split(signals, periods, tone, typical, series, residual)
    return Cycles(typical, series[0], series[1], series[2], series[3], residual)


@kernel
def _split(
    signals: Floats,
    periods: NDArray[np.float64],
    tone: Floats,
    typical: Floats,
    series: Floats,
    residual: Floats,
) -> None:
    points, samples = typical.shape[1], signals.shape[1]
    width = points // BLOCKS_PER_CYCLE
    for row in range(len(signals)):
        stride = periods[row] / points
        blocks = max(BLOCKS_PER_CYCLE, int(samples / stride) // width)
        grid = np.empty(blocks * width, np.float32)
        _interpolate(signals[row], 0.0, stride, grid)
        _typical_cycle(grid, typical[row])
        found = np.empty((4, blocks), np.float32)
        _phases(grid, typical[row], tone, found[1])
        _take_out(grid, typical[row], found[0], found[2], found[3])
        _stretch(grid, residual[row], 1 / stride)
        for i in range(4):
            _stretch(found[i], series[i, row], (blocks - 1) / (series.shape[2] - 1))


@kernel
def resample(signal: Floats, start: float, stride: float, result: Floats) -> None:
    """Fill `result` from `signal` at `start + i * stride`, by cubic interpolation."""
    _interpolate(signal, start, stride, result)


@step
def _interpolate(signal: Floats, start: float, stride: float, result: Floats) -> None:
    last = len(signal) - 1
    for i in range(len(result)):
        place = min(start + i * stride, last)
        left = min(max(int(place), 1), last - 2)
        t = np.float32(place - left)
        a, b, c, d = signal[left - 1], signal[left], signal[left + 1], signal[left + 2]
        bend = (a - b - b + c) * np.float32(1 / 2)
        twist = (d - a + np.float32(3) * (b - c)) * np.float32(1 / 6)
        result[i] = b + t * (c - b + (t - np.float32(1)) * (bend + (t + np.float32(1)) * twist))


@step
def _stretch(values: Floats, result: Floats, stride: float) -> None:
    for i in range(len(result)):
        place = min(i * stride, len(values) - 1)
        left = min(int(place), len(values) - 2)
        result[i] = values[left] + np.float32(place - left) * (values[left + 1] - values[left])


@step
def _dot(a: Floats, b: Floats) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@step
def _typical_cycle(grid: Floats, typical: Floats) -> None:
    """A mean of the cycles in which odd ones count for little. Takes the offset off `grid`."""
    points = len(typical)
    count = len(grid) // points
    weights = np.empty(count, np.float32)
    for k in range(count):
        weights[k] = 1
    for _ in range(4):
        for i in range(points):
            typical[i] = 0
        for k in range(count):
            cycle, weight = grid[k * points : (k + 1) * points], weights[k]
            for i in range(points):
                typical[i] += weight * cycle[i]
        size, least = _dot(typical, typical) + _TINY, 1.0
        for k in range(count):
            cycle = grid[k * points : (k + 1) * points]
            weights[k] = 1 - _dot(cycle, typical) ** 2 / (size * _dot(cycle, cycle) + _TINY)
            least = min(least, weights[k])
        total = 0.0
        for k in range(count):
            weights[k] = 1 / (max(weights[k], 0) + 2 * max(least, 0) + 1e-5) ** 2
            total += weights[k]
        for k in range(count):
            weights[k] /= total
    offset = np.float32(0)
    for i in range(points):
        offset += typical[i]
    offset /= np.float32(points)
    for i in range(len(grid)):
        grid[i] -= offset
    for i in range(points):
        typical[i] -= offset
    gain = np.float32(1 / math.sqrt(_dot(typical, typical) / points + _TINY))
    for i in range(points):
        typical[i] *= gain


@step
def _phases(grid: Floats, typical: Floats, tone: Floats, phase: Floats) -> None:
    """A weak cycle has no phase worth reading, so each is scaled by its share of the strongest."""
    blocks, width = len(phase), len(typical) // BLOCKS_PER_CYCLE
    cosine, sine = _dot(typical, tone[0]), _dot(typical, tone[1])
    sums = np.zeros((2, blocks + 1))
    for b in range(blocks):
        block, slot = grid[b * width : (b + 1) * width], b % BLOCKS_PER_CYCLE * width
        x, y = _dot(block, tone[0, slot:]), _dot(block, tone[1, slot:])
        sums[0, b + 1] = sums[0, b] + x * cosine + y * sine
        sums[1, b + 1] = sums[1, b] + x * sine - y * cosine
    strongest = _TINY
    for b in range(blocks):
        first = min(max(b - _HALF, 0), blocks - BLOCKS_PER_CYCLE)
        along = sums[0, first + BLOCKS_PER_CYCLE] - sums[0, first]
        across = sums[1, first + BLOCKS_PER_CYCLE] - sums[1, first]
        phase[b] = across
        strongest = max(strongest, along * along + across * across)
    for b in range(blocks):
        phase[b] /= math.sqrt(strongest)


@step
def _take_out(grid: Floats, typical: Floats, envelope: Floats, slow: Floats, fast: Floats) -> None:
    """Fit the typical cycle to each half cycle of `grid`, and leave the residual there."""
    blocks, width = len(envelope), len(typical) // BLOCKS_PER_CYCLE
    sums = np.zeros((3, blocks + 1))
    for b in range(blocks):
        block, slot = grid[b * width : (b + 1) * width], b % BLOCKS_PER_CYCLE * width
        shape = typical[slot : slot + width]
        sums[0, b + 1] = sums[0, b] + _dot(block, shape)
        sums[1, b + 1] = sums[1, b] + _dot(shape, shape)
        sums[2, b + 1] = sums[2, b] + _dot(block, block)
    halves = blocks - _HALF + 1
    gains, misfits = np.empty(halves), np.empty(halves)
    for h in range(halves):
        shared = sums[0, h + _HALF] - sums[0, h]
        gains[h] = shared / (sums[1, h + _HALF] - sums[1, h] + 1e-6)
        misfits[h] = sums[2, h + _HALF] - sums[2, h] - gains[h] * shared
    middle = np.float32((width - 1) / 2)
    for b in range(blocks):
        envelope[b] = gains[min(max(b - _HALF // 2, 0), halves - 1)]
        # Of the half cycles that hold this block, the best fit lies wholly on one side of a step.
        best = min(b, halves - 1)
        for h in range(max(b - _HALF + 1, 0), best):
            if misfits[h] < misfits[best]:
                best = h
        block, shape = grid[b * width : (b + 1) * width], typical[b % BLOCKS_PER_CYCLE * width :]
        gain = np.float32(gains[best])
        total = moment = squares = np.float32(0)
        for i in range(width):
            block[i] -= gain * shape[i]
            total += block[i]
            moment += block[i] * (np.float32(i) - middle)
            squares += block[i] * block[i]
        slow[b] = (total**2 + moment**2 * 12 / (width * width - 1)) / (width * width)
        fast[b] = max(squares / width - slow[b], 0)
