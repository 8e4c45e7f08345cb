"""Measures windows one at a time, so that all passes over one stay in the processor's cache."""

from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import borrowed, kernel, step
from railwatch.processors.diagnosis import wavelet_packet
from railwatch.processors.diagnosis.measuring import layout as at
from railwatch.processors.diagnosis.measuring.arrays import (
    Samples,
    Values,
    bounds,
    peak,
    sum_of_squares,
)
from railwatch.processors.diagnosis.measuring.cycles import Cycles, lock
from railwatch.processors.diagnosis.measuring.envelope import edge_is_live, envelope
from railwatch.processors.diagnosis.measuring.layout import Limits, Measurements
from railwatch.processors.diagnosis.measuring.shape import measure_shape
from railwatch.processors.diagnosis.measuring.supply import measure_supply
from railwatch.processors.diagnosis.wavelet_packet import decompose, packet_scratch

_LARGEST_PU = 1e6  # sums of squares stay far inside float32


def measure(
    windows: Samples, rate_hz: float, nominal_v: float, nominal_hz: float, limits: Values
) -> Measurements:
    """`windows` are (windows, phases, samples) in volts, and `limits` in the order of Limits."""
    count = len(windows)
    found = Measurements(
        np.zeros((count, len(limits))),
        np.zeros((count, len(limits))),
        np.full((count, at.READINGS), -1.0),
        np.zeros((count, 3, 8)),
        np.zeros(count, np.int64),
    )
    channels, samples = windows.shape[1:]
    spare = np.empty((channels + 5) * samples + 16, np.float32)
    first = -spare.ctypes.data % 64 // 4  # a vector load that spans two cache lines takes two
    scratch = spare[first : first - 16].reshape(channels + 5, samples)
    _compiled(
        np.require(windows, np.float32, ["C", "W", "A"]),  # any other layout would be compiled anew
        float(rate_hz),
        float(nominal_v),
        float(nominal_hz),
        limits,
        scratch,
        packet_scratch(samples, 3),
        np.empty(samples, np.uint8),
        np.zeros((channels, int(3 * samples * nominal_hz / rate_hz) + 4)),
        *found,
    )
    return found


def _measure(
    windows: Samples,
    rate_hz: float,
    nominal_v: float,
    nominal_hz: float,
    limit_values: Values,
    scratch: Samples,
    packet: Samples,
    bins: NDArray[np.uint8],
    excess: Values,
    all_sizes: Values,
    all_places: Values,
    all_readings: Values,
    bands: Values,
    states: NDArray[np.int64],
) -> None:
    scratch, bins, excess, bands = (
        borrowed(scratch),
        borrowed(bins),
        borrowed(excess),
        borrowed(bands),
    )
    windows, packet, v = borrowed(windows), borrowed(packet), limit_values
    limits = Limits(v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8])
    channels, samples = windows.shape[1], windows.shape[2]
    carrier, spare, x = scratch[:3], scratch[3:5], scratch[5:]
    half_cycle, per_ms = rate_hz / nominal_hz / 2, rate_hz / 1000
    for w in range(len(windows)):
        sizes, places, readings = (
            borrowed(all_sizes)[w],
            borrowed(all_places)[w],
            borrowed(all_readings)[w],
        )
        unit_v, top = _per_unit(windows[w], nominal_v * np.sqrt(2.0), x)
        readings[at.RMS_V] = 0.0
        for c in range(channels):
            square = sum_of_squares(x[c], 0, samples) / max(samples, 1)
            readings[at.RMS_V] += unit_v * np.sqrt(square) / channels
        if samples:
            _bands(x, packet, bands[w])
        if not top < _LARGEST_PU:
            states[w] = at.OUT_OF_RANGE
            continue
        if top < 1 / _LARGEST_PU:
            readings[at.RMS_MIN_PU] = readings[at.RMS_MAX_PU] = readings[at.RMS_V] / nominal_v
            states[w] = at.OFF if samples else at.TOO_SHORT
            continue
        if samples < 2 * at.LEAST_CYCLES * half_cycle:
            states[w] = at.OFF if top < limits.dead else at.TOO_SHORT
            continue

        cycles, locked = lock(x, half_cycle, carrier)
        readings[at.RMS_V] = nominal_v * _whole_cycle_rms(cycles)
        state = at.MEASURED
        for c in range(channels):
            for k in range(excess.shape[1]):
                excess[c, k] = 0.0
            own = measure_shape(
                x[c], cycles, c, per_ms, limits, spare, bins, excess[c], sizes, places, readings
            )
            state = max(state, own)
        rms = envelope(cycles, excess)
        lowest, highest = bounds(rms.ravel())
        readings[at.RMS_MIN_PU], readings[at.RMS_MAX_PU] = lowest, highest
        if highest < limits.dead and not edge_is_live(x, limits.dead, per_ms):
            state = at.OFF
        elif state < at.OFF:
            own = measure_supply(
                x, cycles, locked, rms, excess, rate_hz, nominal_hz, limits, sizes, places, readings
            )
            state = max(state, own)
        states[w] = state


# Numba drops a cached function only when its own file changes, but this one holds the code of
# many. The name of its cache file therefore follows them all.
_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(wavelet_packet.__file__)]
_measure.__qualname__ += f"_{crc32(b''.join(path.read_bytes() for path in _SOURCES)):08x}"
_compiled = kernel(_measure)


@step
def _per_unit(window: Samples, nominal_peak_v: float, x: Samples) -> tuple[float, float]:
    """Fills `x`. Returns the volts in one unit of it, and the window's peak per unit.

    A window far from nominal is scaled by its own peak, to keep it inside float32.
    """
    top = 0.0
    for c in range(len(window)):
        own = peak(window[c], 0, window.shape[1])
        top = max(top, own) if own < np.inf else np.inf
    usual = 1 / _LARGEST_PU <= top / nominal_peak_v < _LARGEST_PU
    unit_v = max(nominal_peak_v if usual else top, 1e-30)
    factor = np.float32(max(1 / unit_v, 1e-37))
    for c in range(len(window)):
        for i in range(window.shape[1]):
            x[c, i] = window[c, i] * factor if top < np.inf else np.float32(0)
    return 1 / np.float64(factor) if top < np.inf else 0.0, top / nominal_peak_v


@step
def _bands(x: Samples, packet: Samples, found: Values) -> None:
    total = 0.0
    for c in range(len(x)):
        total += _add_bands(decompose(x[c], 3, packet), len(x), found)
    for band in range(8):
        found[0, band] /= max(total, 1e-300)


@step
def _add_bands(coefficients: Samples, channels: int, found: Values) -> float:
    """Mean square and peakiness leave out the ends, where the transform wraps around."""
    width, total = coefficients.shape[1], 0.0
    first, last = min(4, width // 3), width - min(4, width // 3)
    for band in range(8):
        row = coefficients[band]
        inner = sum_of_squares(row, first, last)
        whole = inner + sum_of_squares(row, 0, first) + sum_of_squares(row, last, width)
        found[0, band] += whole
        total += whole
        square = inner / (last - first)
        found[1, band] += square / (4 * channels)
        found[2, band] = max(found[2, band], peak(row, first, last) / np.sqrt(square + 1e-6))
    return total


@step
def _whole_cycle_rms(cycles: Cycles) -> float:
    """The mean of the channels. A part of a cycle would bias a short window."""
    channels, halves = cycles.squares.shape
    halves -= halves % 2
    mean = 0.0
    for c in range(channels):
        total = 0.0
        for k in range(halves):
            total += cycles.squares[c, k] * (cycles.edges[k + 1] - cycles.edges[k])
        mean += np.sqrt(total / cycles.edges[halves]) / channels
    return mean
