"""Features for models that users train: any waveform, any number of channels.

They are rates, shares and order statistics, so they hardly depend on a window's length or, but
for the course, on where in it something happens. Sizes are logarithms, with a floor under which
detail is taken for noise. A window's features are bit-identical whatever else is in the batch.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from railwatch.processors.compiled import kernel
from railwatch.processors.diagnosis.learned_carrier import carrier_features, fundamentals
from railwatch.processors.diagnosis.learned_cycles import Floats, find_periods, split_cycles
from railwatch.processors.diagnosis.wavelet_packet import band_coefficients
from railwatch.schemas.trained_model import FeatureSettings

Groups = Iterator[tuple[str, NDArray[np.floating]]]

_BATCH_SAMPLES = 2**18  # keeps the working arrays in the processor's cache
_TINY = 1e-12


def learned_features(windows: Floats, settings: FeatureSettings) -> Floats:
    """(windows, channels, samples) -> (windows, features), led by each channel's log rms."""
    step = max(1, _BATCH_SAMPLES // windows[0].size)
    return np.vstack(
        [
            np.hstack([values for _, values in _groups(windows[i : i + step], settings)], dtype="f")
            for i in range(0, len(windows), step)
        ]
    )


def feature_groups(window: Floats, settings: FeatureSettings) -> list[str]:
    """The name of each feature's group, for windows like this (channels, samples) one."""
    return [name for name, values in _groups(window[None], settings) for _ in values[0]]


def _groups(windows: Floats, settings: FeatureSettings) -> Groups:
    count, channels, samples = windows.shape
    signals, means, sizes = _normalise(np.ascontiguousarray(windows).reshape(-1, samples))
    unit = signals.reshape(windows.shape)
    levels = np.log(sizes + settings.least_level)
    bands = _wide_bands(signals)
    groups = [
        ("level", levels[:, None]),
        ("shape", np.arcsinh(means / (sizes + settings.least_level) / 0.1)[:, None]),
        *_packet_features(signals, bands, settings.depth, settings.floor, ""),
    ]
    if settings.carrier:
        shortest, usual, longest = settings.carrier
        periods = find_periods(unit, min(shortest, samples / 2), min(longest, samples / 2))
        cycles = split_cycles(signals, np.repeat(periods, channels), usual)
        bands = _wide_bands(cycles.residual)
        groups += carrier_features(cycles, levels, settings.floor)
        groups += _packet_features(
            cycles.residual, bands, settings.depth - 1, settings.floor, "residual "
        )
    groups += [("rhythm", _rhythm(bands, settings.floor)), ("course", _course(signals))]
    for name, values in groups:
        yield name, values.reshape(count, -1)
    if settings.carrier:
        yield "frequency", np.log(periods)[:, None]
    if channels == 1:
        return
    # These let a fault that was seen on one channel be known on another.
    for name, values in groups:
        each = values.reshape(count, channels, -1).swapaxes(0, 1)
        yield f"pooled {name}", np.hstack([sum(each) / channels, each.min(0), each.max(0)])
    sizes, levels = sizes.reshape(count, channels), levels.reshape(count, channels)
    yield from _relations(unit, sizes, levels)
    if settings.carrier:
        phasors = fundamentals(cycles).reshape(count, channels) * sizes
        yield from _phasor_relations(phasors, settings.floor)


def _wide_bands(signals: Floats) -> Floats:
    """The packet at depth 3. It joins the ends, so they are faded: a jump fills every band."""
    places = np.arange(signals.shape[1], dtype="f") + 0.5
    ramp = np.minimum(np.minimum(places, places[::-1]) * 32 / len(places), 1)
    return band_coefficients(signals * np.sin(ramp * np.pi / 2) ** 2)


def _packet_features(
    signals: Floats, bands: Floats, depth: int, floor: float, prefix: str
) -> Groups:
    """Band energies at each depth from 3, the wide bands' peakiness, and the signal's own shape."""
    rows = len(signals)
    energies = _moments(band_coefficients(bands, max(1, depth - 3)))[..., 1].reshape(rows, -1)
    for level in range(max(4, depth), 2, -1):
        yield f"{prefix}bands {level}", np.log(energies + floor**2)
        energies = (energies[:, ::2] + energies[:, 1::2]) / 2
    mean, square, _, fourth, _, high = np.moveaxis(_moments(np.abs(bands)), -1, 0)
    square, peak = square + floor**2, high + floor
    ratios = [(mean + floor) ** 2 / square, fourth / square**2 + 1, peak**2 / square]
    yield f"{prefix}peakiness", np.log(np.hstack(ratios))
    _, square, third, fourth, low, high = _moments(signals).T
    square = square + floor**2
    shape = [np.arcsinh(third / square**1.5), np.log(fourth / square**2 + 1), np.log(square)]
    yield f"{prefix}shape", np.column_stack([*shape, np.arcsinh(low), np.arcsinh(high)])


def _rhythm(bands: Floats, floor: float) -> Floats:
    """Impacts repeat at a rate that tells their source: a second packet splits the envelopes."""
    envelopes = np.abs(bands)
    envelopes /= envelopes.mean(axis=-1, keepdims=True) + np.float32(floor)
    envelopes = np.stack([envelopes[:, 1:4].sum(axis=1), envelopes[:, 4:].sum(axis=1)], axis=1)
    envelopes -= envelopes.mean(axis=-1, keepdims=True)
    return np.log(_moments(band_coefficients(envelopes, 4))[..., 1] + 0.1).reshape(len(bands), -1)


def _course(signals: Floats) -> Floats:
    """The mean and spread in each of 16 stretches, for recordings that start on a trigger."""
    width = signals.shape[1] // 16
    stretches = signals[:, : 16 * width].reshape(-1, 16, width)
    means, squares, *_ = np.moveaxis(_moments(stretches), -1, 0)
    return np.hstack([means, np.log(np.abs(squares - means**2) + 1e-3)])


def _pairs(channels: int) -> list[tuple[int, int]]:
    """Of many channels, only those that lie close are compared."""
    return [(a, b) for a, b in combinations(range(channels), 2) if b - a < 6]


def _relations(unit: Floats, sizes: NDArray[np.floating], levels: NDArray[np.floating]) -> Groups:
    pairs = _pairs(unit.shape[1])
    ratios = np.column_stack([levels[:, a] - levels[:, b] for a, b in pairs])
    yield "relations", np.hstack([ratios, levels - levels.mean(axis=1, keepdims=True)])
    yield "pooled relations", np.log(np.ptp(levels, axis=1, keepdims=True) + 0.01)
    alike = np.column_stack([(unit[:, a] * unit[:, b]).mean(axis=-1) for a, b in pairs])
    yield "relations", np.arctanh(0.99 * np.clip(alike, -1, 1))
    # A lag or lead between channels shows in how one goes with the other's slope.
    slopes = unit[..., 2:] - unit[..., :-2]
    lags = [(unit[:, a, 1:-1] * slopes[:, b]).mean(axis=-1) for a, b in pairs]
    yield "relations", np.column_stack(lags)
    shares = (sizes / (sizes.sum(axis=1, keepdims=True) + _TINY)).astype("f")
    common = (unit * shares[..., None]).sum(axis=1)
    yield "pooled relations", np.log((common**2).mean(axis=-1, keepdims=True) + 1e-4)


def _phasor_relations(phasors: NDArray[np.complexfloating], floor: float) -> Groups:
    """Angles between fundamentals, and the symmetrical components of each three channels."""
    angles = np.angle(phasors)
    for a, b in _pairs(phasors.shape[1]):
        between = angles[:, a] - angles[:, b]
        yield "relations", np.column_stack([np.cos(between), np.sin(between)])
    for first in range(0, phasors.shape[1] - 2, 3):
        size, angle = np.abs(phasors[:, first : first + 3]), angles[:, first : first + 3]
        size = size / (size.sum(axis=1, keepdims=True) + _TINY)
        for order in range(3):
            turned = angle - angle[:, :1] + order * np.arange(3) * 2 * np.pi / 3
            x, y = (size * np.cos(turned)).sum(axis=1), (size * np.sin(turned)).sum(axis=1)
            length = np.hypot(x, y)
            yield "relations", np.column_stack([x, y, x / (length + 0.03), y / (length + 0.03)])
            yield "pooled relations", np.column_stack([length, np.log(length + floor)])


@kernel
def _normalise(signals: Floats) -> tuple[Floats, NDArray[np.float64], NDArray[np.float64]]:
    """Each row with a mean of 0 and a deviation of 1; and the means and deviations."""
    rows, samples = signals.shape
    unit, means, sizes = np.empty((rows, samples), np.float32), np.empty(rows), np.empty(rows)
    for row in range(rows):
        signal, result = signals[row], unit[row]
        total = squares = 0.0
        for i in range(samples):
            total += signal[i]
        mean = total / samples
        for i in range(samples):
            squares += (signal[i] - mean) ** 2
        means[row], sizes[row] = mean, np.sqrt(squares / samples)
        gain = 1 / max(sizes[row], 1e-6 * abs(mean), 1e-30)
        for i in range(samples):
            result[i] = (signal[i] - mean) * gain
    return unit, means, sizes


def _moments(values: Floats) -> Floats:
    """Along the last axis: the means of v, v², v³ and v⁴, the least and the greatest."""
    rows = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    return _row_moments(rows).reshape(*values.shape[:-1], 6)


@kernel
def _row_moments(rows: Floats) -> Floats:
    moments = np.empty((len(rows), 6), np.float32)
    share = np.float32(1 / rows.shape[1])
    for row in range(len(rows)):
        values, result = rows[row], moments[row]
        first = second = third = fourth = low = high = np.float32(0)
        for i in range(len(values)):
            square = values[i] * values[i]
            first += values[i]
            second += square
            third += square * values[i]
            fourth += square * square
        for i in range(len(values)):
            low, high = min(low, values[i]), max(high, values[i])
        result[0], result[1], result[2] = first * share, second * share, third * share
        result[3], result[4], result[5] = fourth * share, low, high
    return moments
